package model

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/protocol"
)

// historyLimit is how many revisions of a Bundle are kept, beside those that are in use.
const historyLimit = 10

// revision is a ControllerRevision of a Bundle.
type revision struct {
	object *appsv1.ControllerRevision
	spec   *v1alpha1.BundleSpec
}

// SetRevision tells the model of a new or changed ControllerRevision. One whose data does not fit its name is ignored.
func (m *Model) SetRevision(object *appsv1.ControllerRevision) {
	owner, spec := object.Annotations[protocol.RevisionBundleAnnotation], &v1alpha1.BundleSpec{}
	if json.Unmarshal(object.Data.Raw, spec) != nil || spec.Artifact == nil || protocol.RevisionName(owner, spec) != object.Name {
		return
	}
	m.lock()
	defer m.unlock()
	s := m.space(object.Namespace)
	s.history.put(owner, object.Name, &revision{object, spec})
	m.historyChanged(s.bundles[owner])
}

// DeleteRevision tells the model that a ControllerRevision is gone.
func (m *Model) DeleteRevision(key Key) {
	m.lock()
	defer m.unlock()
	s := m.space(key.Namespace)
	m.historyChanged(s.bundles[s.history.remove(key.Name)])
}

func (m *Model) historyChanged(b *bundle) {
	if b == nil {
		return
	}
	if b.rollout != nil || b.object.Annotations[v1alpha1.UndoAnnotation] != "" {
		m.replace(b)
	}
	m.markBundle(b)
}

// SetApproval tells the model of a new Approval.
func (m *Model) SetApproval(object *v1alpha1.Approval) {
	m.lock()
	defer m.unlock()
	s := m.space(object.Namespace)
	s.approvals.put(object.Spec.Bundle, object.Name, object)
	m.markRollout(s.bundles[object.Spec.Bundle], false)
}

// DeleteApproval tells the model that an Approval is gone.
func (m *Model) DeleteApproval(key Key) {
	m.lock()
	defer m.unlock()
	s := m.space(key.Namespace)
	m.markRollout(s.bundles[s.approvals.remove(key.Name)], true)
}

// approvers says, by partition, who approved the bundle's target.
func (b *bundle) approvers() map[string]string {
	approvers := map[string]string{}
	for _, approval := range b.space.approvals.items[b.object.Name] {
		if spec := approval.Spec; spec.Digest == b.target.digest() {
			approvers[spec.Partition] = min(spec.Approver, cmp.Or(approvers[spec.Partition], spec.Approver))
		}
	}
	return approvers
}

// wasStable reports whether a digest has finished rolling out, now or before.
func (b *bundle) wasStable(digest string) bool {
	status := b.object.Status.Rollout
	stable := b.stored(status.Stable)
	return stable != nil && stable.spec.Artifact.Digest == digest || slices.Contains(status.FormerlyStable, digest)
}

// provenDigests returns those of the stored revisions that are or were stable, newest first.
func (b *bundle) provenDigests() []string {
	var digests []string
	for _, r := range b.history() {
		if digest := r.spec.Artifact.Digest; b.wasStable(digest) && !slices.Contains(digests, digest) {
			digests = append(digests, digest)
		}
	}
	return digests
}

// history returns the bundle's stored revisions, newest first.
func (b *bundle) history() []*revision {
	return slices.SortedFunc(maps.Values(b.space.history.items[b.object.Name]), func(x, y *revision) int {
		return cmp.Or(cmp.Compare(y.object.Revision, x.object.Revision), cmp.Compare(x.object.Name, y.object.Name))
	})
}

func (b *bundle) stored(name string) *revision { return b.space.history.items[b.object.Name][name] }

// unstored returns the ControllerRevision to create or update, so that the spec's revision is the newest, or nil.
func (b *bundle) unstored() *appsv1.ControllerRevision {
	if b.unplannable != nil || b.object.DeletionTimestamp != nil {
		return nil
	}
	history, number := b.history(), int64(1)
	if len(history) > 0 {
		if history[0].object.Name == b.latest.name {
			return nil
		}
		number = history[0].object.Revision + 1
	}
	object := &appsv1.ControllerRevision{ObjectMeta: metav1.ObjectMeta{
		Namespace: b.object.Namespace, Name: b.latest.name,
		Annotations:     map[string]string{protocol.RevisionBundleAnnotation: b.object.Name},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: v1alpha1.APIVersion, Kind: "Bundle", Name: b.object.Name, UID: b.object.UID}},
	}}
	if earlier := b.stored(b.latest.name); earlier != nil {
		object = earlier.object.DeepCopy()
	} else {
		data, _ := json.Marshal(b.latest.spec) // A revision holds no raw values, and nothing else can fail.
		object.Data = runtime.RawExtension{Raw: data}
	}
	object.Revision, object.Labels = number, map[string]string{protocol.RevisionLabel: "true"}
	if commit := b.object.Labels[v1alpha1.CommitLabel]; commit != "" {
		object.Labels[v1alpha1.CommitLabel] = commit
	}
	return object
}

// obsolete returns the revisions that nothing needs any more, and the approvals of their digests.
func (b *bundle) obsolete() (revisions []*appsv1.ControllerRevision, approvals []*v1alpha1.Approval) {
	history, deleted := b.history(), b.object.DeletionTimestamp != nil
	if !deleted && len(history) <= historyLimit {
		return nil, nil
	}
	inUse, kept, dropped := set[string]{}, set[string]{}, set[string]{}
	for _, s := range b.slots {
		if s.live() {
			inUse.put(digestOf(s.have), true)
			inUse.put(s.have.LastGood, true)
		}
	}
	undo := v1alpha1.ParseUndo(b.object.Annotations[v1alpha1.UndoAnnotation])
	for i, r := range history {
		digest, name := r.spec.Artifact.Digest, r.object.Name
		_, used := inUse[digest]
		_, hasNewer := kept[digest]
		if !deleted && (i < historyLimit || used && !hasNewer || name == b.object.Status.Rollout.Stable || name == undo.Revision) {
			kept.put(digest, true)
			continue
		}
		revisions = append(revisions, r.object)
		dropped.put(digest, !hasNewer)
	}
	for _, approval := range b.space.approvals.items[b.object.Name] {
		if _, spent := dropped[approval.Spec.Digest]; spent || deleted {
			approvals = append(approvals, approval)
		}
	}
	return revisions, approvals
}

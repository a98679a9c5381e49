package model

import (
	"fmt"
	"maps"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/match"
	"github.com/fleet/fleet/internal/controller/plan"
	"github.com/fleet/fleet/internal/protocol"
)

type bundle struct {
	// key is NAMESPACE/NAME.
	key string
	// object and space are nil if only entries name the bundle.
	object *v1alpha1.Bundle
	space  *space
	source *source
	edited bool
	// inherited is true while the spec is the one that the model was filled with.
	inherited bool

	// unplannable is why the spec cannot be acted on. If it is nil, latest and target are set.
	unplannable *v1alpha1.Problem
	// latest is the revision in the spec. target is the same, unless an undo pins another.
	latest, target *version
	// rollout is set if the target does not go to all clusters at once.
	rollout *staging
	pause   plan.Hold

	namespaces match.Namespaces
	// reach is worked out when it is next asked for, and kept until the targets or the clusters change.
	reach *reach
	removals

	slots map[*cluster]*slot
	// troubled holds the slots that count and are not Ready.
	troubled                              set[*slot]
	ready, readyObjects, running, leaving int
	// queued counts the slots that wait for their records to be written.
	queued int
	// news is true from a change to the Bundle, or its first failure, until its next roll-up.
	news bool
	// viewed is true if the bundle has BundleDeployments.
	viewed bool

	stale, staleRollout bool
}

// SetBundle tells the model of a new or changed Bundle.
func (m *Model) SetBundle(object *v1alpha1.Bundle) {
	m.lock()
	defer m.unlock()
	b := m.bundle(object.Namespace + "/" + object.Name)
	old := b.object
	b.inherited = b.inherited && old.UID == object.UID && old.Generation == object.Generation
	b.object, b.space = object, m.space(object.Namespace)
	b.space.bundles[object.Name] = b
	m.setSource(b)
	if m.viewsOf[b.key] > 0 {
		m.setViewed(b, m.options.MaxViews > 0)
	}
	if old == nil || old.Annotations[v1alpha1.ApproveRemovalAnnotation] != object.Annotations[v1alpha1.ApproveRemovalAnnotation] {
		b.approvalTaken, b.approvalLapsed = false, false
	}
	if old == nil || bearsOnPlanning(old, object) {
		built := object.Annotations[v1alpha1.BuiltSpecAnnotation]
		b.edited = built != "" && !object.Spec.Withdrawn && built != protocol.SpecHash(&object.Spec)
		m.replace(b)
		m.noteChange(b)
	}
	m.markBundle(b)
}

// bearsOnPlanning reports whether next differs from old in more than the status that follows from planning.
func bearsOnPlanning(old, next *v1alpha1.Bundle) bool {
	// The generation also grows when a deletion begins.
	return old.UID != next.UID || old.Generation != next.Generation || len(old.Finalizers) != len(next.Finalizers) ||
		!maps.Equal(old.Labels, next.Labels) || !maps.Equal(old.Annotations, next.Annotations) ||
		next.Spec.Inline() && !sameBuild(old.Status.Build, next.Status.Build) || rolloutMoved(old, next)
}

// DeleteBundle tells the model that a Bundle is gone. Entries that were not marked for removal by then stay.
func (m *Model) DeleteBundle(key Key) {
	m.lock()
	defer m.unlock()
	b := m.space(key.Namespace).bundles[key.Name]
	if b == nil {
		return
	}
	delete(b.space.bundles, key.Name)
	delete(m.mapped, b)
	m.setViewed(b, false)
	b.object, b.space, b.rollout, b.pause, b.removals = nil, nil, nil, plan.Hold{}, removals{}
	b.stale, b.staleRollout, b.inherited = false, false, false
	m.setSource(b)
	for c := range b.slots {
		m.rematch(b, c, false)
	}
	if len(b.slots) == 0 {
		delete(m.bundles, b.key)
	}
}

func (m *Model) bundle(key string) *bundle {
	b := m.bundles[key]
	if b == nil {
		b = &bundle{key: key, slots: map[*cluster]*slot{}, troubled: set[*slot]{}}
		m.bundles[key] = b
	}
	return b
}

func (b *bundle) objectKey() Key { return Key{Namespace: b.object.Namespace, Name: b.object.Name} }

// command returns a fleet rollout command for the bundle.
func (b *bundle) command(verb string) string {
	return fmt.Sprintf("fleet rollout %s %s -n %s", verb, b.object.Name, b.object.Namespace)
}

// replace works out anew all that follows from a Bundle and its namespace.
func (m *Model) replace(b *bundle) {
	b.pause = plan.Hold{}
	switch {
	case b.object.Spec.Paused:
		b.pause = plan.Hold{Reason: v1alpha1.ReasonPaused, Message: "changes are paused; set spec.paused to false on the source or Bundle to go on"}
	case b.object.Annotations[v1alpha1.RolloutPausedAnnotation] == "true":
		b.pause = plan.Hold{Reason: v1alpha1.ReasonPaused, Message: "the rollout is paused; to go on, run: " + b.command("resume")}
	}
	b.unplannable = b.compile()
	m.chooseRollout(b)
	m.mapNamespaces(b)

	for c := range m.candidates(b) {
		m.rematch(b, c, false)
	}
	for c := range b.slots {
		if !m.reaches(b, c.key.Namespace) {
			m.rematch(b, c, false)
		}
	}
	m.clustersChanged(b)
	b.announce()
	if b.rollout != nil {
		m.replan(b)
	} else {
		m.hasten(b)
	}
}

// intent is what the bundle asks of a cluster that its targets match.
func (b *bundle) intent() plan.Intent {
	switch {
	case b.object == nil:
		return plan.Unknown
	case b.object.DeletionTimestamp != nil:
		return plan.Deleted
	case b.object.Spec.Withdrawn:
		return plan.Unwanted
	case b.unplannable != nil:
		return plan.Unknown
	}
	return plan.Wanted
}

// count adds a slot's share to the counters, n times.
func (b *bundle) count(s *slot, n int) {
	b.ready += countIf(s.share.ready, n)
	b.readyObjects += int(s.share.objects) * n
	b.running += countIf(s.share.running, n)
	b.leaving += countIf(s.share.leaving, n)
	if s.share.counted && !s.share.ready {
		b.troubled.put(s, n > 0)
		if len(b.troubled) == 0 && len(b.slots) > narrowChange {
			// A map keeps the size that it once had.
			b.troubled = set[*slot]{}
		}
	}
	if b.source != nil {
		b.source.count(s, n)
	}
}

func (m *Model) markBundle(b *bundle) {
	if b.object != nil {
		m.mark(&b.stale, BundleStatus, b.objectKey())
	}
	if b.source != nil {
		m.markSource(b.source)
	}
}

package model

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/match"
	"github.com/fleet/fleet/internal/controller/plan"
	"github.com/fleet/fleet/internal/controller/rollout"
	"github.com/fleet/fleet/internal/text"
)

const (
	maxRejections = 20
	maxPartitions = 100
)

// staging is a Bundle's rollout. What has finished and what was rejected count only once the Bundle's status says so,
// so that a controller that takes over midway comes to the same decisions.
type staging struct {
	// earlier holds the stored revisions but the target, newest first. stable is one of them, the target, or nil.
	earlier []*version
	stable  *version
	mode    rollout.Mode

	// members and stages are worked out when they are next needed.
	members []*slot
	stages  *rollout.Stages
	plan    rollout.Output
	// suspect is true if some member has got worse since the plan was made, so that no grant may rest on it.
	suspect bool
	// crowded is true if a cluster that needs no budget has used some since, so that no healthy one may be taken down.
	crowded bool
}

// rolloutMoved reports whether the status of a Bundle that may be staged names other revisions than before.
func rolloutMoved(old, next *v1alpha1.Bundle) bool {
	before, after := old.Status.Rollout, next.Status.Rollout
	return before.Stable != after.Stable && rollout.Staged(next.Spec.RolloutStrategy) || !equality.Semantic.DeepEqual(before.Rejected, after.Rejected)
}

func (b *bundle) rejection(digest string) *v1alpha1.Rejection {
	rejected := b.object.Status.Rollout.Rejected
	if i := slices.IndexFunc(rejected, func(r v1alpha1.Rejection) bool { return r.Digest == digest }); i >= 0 {
		return &rejected[i]
	}
	return nil
}

// chooseRollout sets the bundle's target, and how it is to reach the clusters.
func (m *Model) chooseRollout(b *bundle) {
	previous, previousTarget := b.rollout, b.target
	b.rollout, b.target = nil, b.latest
	if b.intent() != plan.Wanted {
		return
	}
	undo := v1alpha1.ParseUndo(b.object.Annotations[v1alpha1.UndoAnnotation])
	if pinned := b.stored(undo.Revision); pinned != nil && undo.While == b.latest.digest() && b.rejection(pinned.spec.Artifact.Digest) == nil {
		if v, err := newVersion(b.object, pinned.spec); err == nil {
			b.target = v
		}
	}
	status := b.object.Status
	if !rollout.Staged(b.object.Spec.RolloutStrategy) && b.rejection(b.target.digest()) == nil {
		return
	}
	r := &staging{}
	for _, stored := range b.history() {
		if v, err := newVersion(b.object, stored.spec); err == nil && b.rejection(v.digest()) == nil {
			r.earlier = append(r.earlier, v)
			if v.name == status.Rollout.Stable {
				r.stable = v
			}
		}
	}
	switch {
	case b.rejection(b.target.digest()) != nil:
		r.mode = rollout.Withheld
	case status.Rollout.Stable == b.target.name:
		r.mode = rollout.Finished
	case b.target != b.latest:
		r.mode = rollout.Undoing
	}
	// The clocks run on for as long as the target is the same.
	if previous != nil && previousTarget.name == b.target.name {
		r.plan.Partitions = previous.plan.Partitions
	} else if previous == nil && status.Rollout.Target == b.target.name {
		r.plan.Partitions = status.Partitions
	}
	if r.mode == rollout.Withheld {
		r.plan.Partitions = nil
	}
	b.rollout = r
}

// markRollout asks for a new plan. worse says that the present one may allow too much.
func (m *Model) markRollout(b *bundle, worse bool) {
	if b != nil && b.rollout != nil {
		b.rollout.suspect = b.rollout.suspect || worse
		m.mark(&b.staleRollout, Rollout, b.objectKey())
	}
}

// Replan lets a Bundle's rollout take its next step.
func (m *Model) Replan(key Key) {
	m.lock()
	defer m.unlock()
	if b := m.space(key.Namespace).bundles[key.Name]; b != nil {
		b.staleRollout = false
		if b.rollout != nil {
			m.replan(b)
		}
	}
}

func (m *Model) replan(b *bundle) {
	m.resolveDependencies()
	r := b.rollout
	if r.stages == nil {
		r.layOut(b)
	}
	members := make([]rollout.Member, len(r.members))
	for i, s := range r.members {
		members[i] = s.stage.member
	}
	before := r.plan
	r.plan = rollout.Plan(rollout.Input{
		Stages: *r.stages, Members: members, Mode: r.mode, HasStable: r.stable != nil, Proven: b.wasStable(b.target.digest()),
		Approvers: b.approvers(), Previous: before.Partitions, Rejection: b.withheld(),
		Bundle: b.object.Name + " -n " + b.object.Namespace, Now: m.options.Now(),
	})
	for i, s := range r.members {
		if s.stage.follow(s, r.plan.Moves[i]) {
			m.evaluate(s)
		}
	}
	m.hasten(b)
	r.plan.Moves, r.suspect, r.crowded = nil, false, false
	if !equality.Semantic.DeepEqual(before.Partitions, r.plan.Partitions) || before.Failure != r.plan.Failure || before.Complete != r.plan.Complete {
		m.markBundle(b)
	}
}

func (r *staging) layOut(b *bundle) {
	r.members = nil
	for _, s := range b.slots {
		if s.stage != nil {
			r.members = append(r.members, s)
		}
	}
	slices.SortFunc(r.members, func(x, y *slot) int { return cmp.Compare(x.cluster.name, y.cluster.name) })
	views := make([]match.Cluster, len(r.members))
	for i, s := range r.members {
		views[i] = s.cluster.view
	}
	// The strategy was checked when the bundle was compiled.
	stages, _ := rollout.Layout(b.object.Spec.RolloutStrategy, views)
	r.stages = &stages
}

// withheld says that the target was rejected, and why. It is the zero Hold if it was not.
func (b *bundle) withheld() plan.Hold {
	rejection := b.rejection(b.target.digest())
	if rejection == nil {
		return plan.Hold{}
	}
	return plan.Hold{Reason: v1alpha1.ReasonRolledBack, Message: fmt.Sprintf(
		"not running what the source says: %.19s was rolled back at %s, since %s; push a fix, or run: %s",
		rejection.Digest, rejection.Time.UTC().Format(time.RFC3339), rejection.Cause, b.command("retry"))}
}

// rolloutProblem says what keeps the clusters from the source's version, if that needs a person.
func (b *bundle) rolloutProblem() *v1alpha1.Problem {
	switch {
	case b.rollout != nil && b.rollout.mode == rollout.Withheld:
		hold := b.withheld()
		return &v1alpha1.Problem{Reason: hold.Reason, Message: hold.Message}
	case b.rollout != nil && b.rollout.plan.Failure != "":
		return &v1alpha1.Problem{Reason: v1alpha1.ReasonRolloutFailed, Message: fmt.Sprintf(
			"the rollout has stopped, since %s; push a fix, or run: %s", b.rollout.plan.Failure, b.command("undo"))}
	case b.target != b.latest:
		return &v1alpha1.Problem{Reason: v1alpha1.ReasonUndone, Message: fmt.Sprintf(
			"not running what the source says: it was undone to %.19s; push a change to the bundle, or run: %s", b.target.digest(), b.command("retry"))}
	}
	return nil
}

// rolloutStatus returns what the Bundle's status should say of its rollout.
func (m *Model) rolloutStatus(b *bundle) v1alpha1.BundleStatus {
	status := v1alpha1.BundleStatus{Rollout: b.object.Status.Rollout}
	if b.intent() != plan.Wanted {
		return status
	}
	retried := b.object.Annotations[v1alpha1.RetryAnnotation]
	status.Rollout.Rejected = slices.DeleteFunc(slices.Clone(status.Rollout.Rejected), func(r v1alpha1.Rejection) bool { return r.Digest == retried })
	status.Rollout.Target, status.Rollout.UndoneTo = b.target.name, ""
	if b.target != b.latest {
		status.Rollout.UndoneTo = b.target.digest()
	}
	if status.Rollout.Stable != b.target.name && b.complete() && b.stored(b.target.name) != nil {
		status.Rollout.Stable, status.Rollout.FormerlyStable = b.target.name, b.provenDigests()
	}
	r := b.rollout
	if r == nil {
		return status
	}
	status.Partitions = r.plan.Partitions[:min(len(r.plan.Partitions), maxPartitions)]
	status.Unavailable, status.MaxUnavailable = r.plan.Unavailable, r.stages.Limit
	status.UnavailablePartitions, status.MaxUnavailablePartitions = r.plan.UnavailablePartitions, r.stages.PartitionLimit
	// With nothing to go back to, or only the same digest under other settings, a failure can only stop the rollout.
	if r.plan.Failure != "" && b.rollsBack() && r.stable != nil && r.stable.digest() != b.target.digest() && retried != b.target.digest() {
		rejected := status.Rollout.Rejected
		rejected = append(rejected, v1alpha1.Rejection{
			Digest: b.target.digest(), Revision: b.target.name,
			Time: metav1.NewTime(m.options.Now().Truncate(time.Second)), Cause: text.Line(r.plan.Failure, v1alpha1.MaxMessageLength),
		})
		status.Rollout.Rejected = rejected[max(0, len(rejected)-maxRejections):]
	}
	return status
}

func (b *bundle) rollsBack() bool {
	strategy := b.object.Spec.RolloutStrategy
	return strategy != nil && strategy.OnFailure == v1alpha1.RollbackOnFailure
}

// complete is true if the target is Ready on every cluster that could take it.
func (b *bundle) complete() bool {
	if b.rollout != nil {
		return b.rollout.plan.Complete
	}
	for s := range b.troubled {
		if s.wanted && s.cluster.presence == plan.Online && !s.cluster.object.Spec.Paused && s.outcome.State != v1alpha1.StateModified {
			return false
		}
	}
	return b.ready > 0
}

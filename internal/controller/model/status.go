package model

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/plan"
	"github.com/fleet/fleet/internal/controller/rollout"
	"github.com/fleet/fleet/internal/controller/rollup"
)

// BundleState is a Bundle's roll-up, and the chores that are due on the hub.
type BundleState struct {
	rollup.Bundle
	// Released is true if no cluster has, or is being sent, an entry that runs the bundle.
	Released bool
	// Gone is true if, further, every online cluster has uninstalled it.
	Gone bool
	// SpentAnnotations are requests on the Bundle that have been acted on, and must not count again.
	SpentAnnotations []string
	// Revision is to be stored, if it is not nil. Without a resourceVersion it is new.
	Revision *appsv1.ControllerRevision
	// ObsoleteRevisions and ObsoleteApprovals are to be deleted. They are the model's, and must not be changed.
	ObsoleteRevisions []*appsv1.ControllerRevision
	ObsoleteApprovals []*v1alpha1.Approval
}

// Bundle returns the state of a Bundle, or nil if there is none.
func (m *Model) Bundle(key Key) *BundleState {
	m.lock()
	defer m.unlock()
	b := m.space(key.Namespace).bundles[key.Name]
	if b == nil {
		return nil
	}
	if b.rollout != nil {
		m.replan(b)
	}
	b.stale, b.news = false, false
	if m.viewedSlots < m.options.MaxViews {
		m.setViewed(b, true)
	}
	state := &BundleState{
		Bundle: m.rollUp(b), Released: b.running == 0, Gone: b.running == 0 && len(b.troubled) == 0,
		SpentAnnotations: b.spentAnnotations(), Revision: b.unstored(),
	}
	state.Rollout = m.rolloutStatus(b)
	state.ObsoleteRevisions, state.ObsoleteApprovals = b.obsolete()
	if !b.viewed && m.options.MaxViews > 0 {
		state.NoViews = fmt.Sprintf("it has no BundleDeployments, since the hub has its limit of %d; use fleet status, or raise the controller's --max-views", m.options.MaxViews)
	}
	return state
}

func (b *bundle) spentAnnotations() []string {
	var spent []string
	spendIf := func(key string, done func(value string) bool) {
		if value, ok := b.object.Annotations[key]; ok && done(value) {
			spent = append(spent, key)
		}
	}
	spendIf(v1alpha1.ApproveRemovalAnnotation, func(string) bool { return b.leaving == 0 || b.approvalLapsed })
	spendIf(v1alpha1.RetryAnnotation, func(digest string) bool { return b.rejection(digest) == nil })
	spendIf(v1alpha1.UndoAnnotation, func(undo string) bool {
		return b.unplannable == nil && v1alpha1.ParseUndo(undo).While != b.latest.digest()
	})
	return spent
}

// deployment describes the slot for a roll-up.
func (s *slot) deployment() rollup.Deployment {
	_, name := v1alpha1.SplitBundleKey(s.bundle.key)
	d := rollup.Deployment{Bundle: name, Cluster: s.cluster.name, Outcome: s.outcome, Entry: s.have, Line: s.line}
	if object := s.bundle.object; object != nil && object.Spec.Artifact != nil {
		d.Expected = object.Spec.Artifact.ObjectCount
	}
	return d
}

func (m *Model) rollUp(b *bundle) rollup.Bundle {
	r := rollup.Bundle{Object: b.object, Edited: b.edited}
	if build := b.object.Status.Build; build != nil && b.object.Spec.Inline() {
		r.Warnings = slices.Clone(build.Warnings)
	}
	r.Tally.AddReady(b.ready, b.readyObjects)
	for s := range b.troubled {
		r.Add(s.deployment())
	}
	switch b.intent() {
	case plan.Unknown:
		r.Problem = b.unplannable
	case plan.Deleted, plan.Unwanted:
		if r.Tally.AllReady() {
			r.Problem = &v1alpha1.Problem{Reason: v1alpha1.ReasonRemoving, Message: "being deleted"}
		}
	case plan.Wanted:
		m.addTargetProblems(b, &r)
	}
	return r
}

func (m *Model) addTargetProblems(b *bundle, r *rollup.Bundle) {
	reach := m.reachOf(b)
	unmatched := reach.unmatchedProblem(b.object.Namespace)
	switch {
	case reach.missingGroup != nil:
		r.Problem = reach.missingGroup
	case reach.matched == 0:
		r.Problem = &unmatched
	case r.Tally.Desired() == 0 && reach.outside != "":
		r.Problem = new(reach.outsideProblem())
	case r.Tally.Desired() == 0:
		r.Excluded = true
		r.Problem = &v1alpha1.Problem{
			Reason:  v1alpha1.ReasonNoTargets,
			Message: "doNotDeploy excludes every targeted cluster; if that is not meant, check the customizations' selectors",
		}
	default:
		r.Problem = b.rolloutProblem()
		if len(reach.unmatched) > 0 {
			r.Warnings = append(r.Warnings, unmatched)
		}
		if reach.outside != "" {
			r.Warnings = append(r.Warnings, reach.outsideProblem())
		}
		r.Warnings = slices.Concat(r.Warnings, b.partitionWarnings(), modeWarnings(&b.object.Spec))
	}
}

// modeWarnings tells of a mode that has no effect. Rancher Fleet accepts it, so it is not refused.
func modeWarnings(spec *v1alpha1.BundleSpec) []v1alpha1.Problem {
	if spec.TargetCustomizationMode != v1alpha1.AllMatches || len(spec.TargetRestrictions) > 0 || len(spec.Targets) < 2 {
		return nil
	}
	return []v1alpha1.Problem{{Reason: v1alpha1.ReasonUnsupportedField, Message: "targetCustomizationMode AllMatches has no effect " +
		"without targetRestrictions, so each cluster gets the first target that matches; remove it"}}
}

func (b *bundle) partitionWarnings() []v1alpha1.Problem {
	if b.rollout == nil || b.object.Spec.RolloutStrategy == nil || len(b.object.Spec.RolloutStrategy.Partitions) == 0 {
		return nil
	}
	if b.rollout.stages == nil {
		b.rollout.layOut(b)
	}
	var warnings []v1alpha1.Problem
	for _, partition := range b.rollout.stages.Partitions {
		switch {
		case partition.Leftover:
			warnings = append(warnings, v1alpha1.Problem{Reason: v1alpha1.ReasonUnpartitioned, Message: fmt.Sprintf(
				"some clusters, such as %s, are in no partition, and form a last one called %s; add a partition for them",
				b.rollout.members[partition.Members[0]].cluster.name, rollout.LeftoverName)})
		case len(partition.Members) == 0:
			warnings = append(warnings, v1alpha1.Problem{Reason: v1alpha1.ReasonEmptyPartition, Message: fmt.Sprintf(
				"partition %s has no targeted cluster, so the rollout skips it; check its selector", partition.Name)})
		}
	}
	return warnings
}

// ClusterState is a Cluster's roll-up, and the chore that is due on it.
type ClusterState struct {
	rollup.Cluster
	// PruneSpent is true if the Cluster asks for removals that have all been written.
	PruneSpent bool
	// Queued is true while its records wait for their turn. The Cluster is stale again once they are written.
	Queued bool
}

// Cluster returns the state of a Cluster, or nil if there is none.
func (m *Model) Cluster(key Key) *ClusterState {
	m.lock()
	defer m.unlock()
	c := m.space(key.Namespace).clusters[key.Name]
	if c == nil {
		return nil
	}
	c.stale = false
	r := &ClusterState{Cluster: rollup.Cluster{Object: c.object, Presence: c.presence, Gate: c.gate}}
	r.Queued = c.queued > 0 && c.writeError == "" && c.presence == plan.Online
	_, r.PruneSpent = c.object.Annotations[v1alpha1.PruneAnnotation]
	if c.writeError != "" {
		r.Problem = &v1alpha1.Problem{Reason: v1alpha1.ReasonHubWriteFailed, Message: c.writeError}
	}
	if h := m.homeOf(c); h != nil {
		r.Namespace = c.homeName
		if h.beat != nil {
			r.LastBeat, r.Report = h.beat.time(), h.beat.report()
		}
	}
	c.addTo(&r.Tally)
	sources := set[*source]{}
	for b, s := range c.slots {
		if b.source != nil && b.source.object != nil && s.share.counted {
			sources.put(b.source, true)
		}
		if b.object == nil && s.share.running {
			r.Strays = append(r.Strays, b.key)
		}
		r.PruneSpent = r.PruneSpent && !s.pruned
	}
	for src := range sources {
		r.CountSource(src.kind, src.troubled[c] == 0)
	}
	return r
}

// addTo counts the bundles of c, and reports whether all are Ready.
func (c *cluster) addTo(tally *rollup.Tally) bool {
	if tally.AddReady(c.ready, c.readyObjects); c.ready == len(c.slots) {
		return true
	}
	allReady := true
	for _, s := range c.slots {
		if !s.share.ready && s.outcome.State != "" {
			tally.Add(s.deployment())
			allReady = false
		}
	}
	return allReady
}

// Group returns the roll-up of a ClusterGroup, or nil if there is none.
func (m *Model) Group(key Key) *rollup.Group {
	m.lock()
	defer m.unlock()
	s := m.space(key.Namespace)
	g := s.groups[key.Name]
	if g == nil {
		return nil
	}
	g.stale = false
	r := &rollup.Group{Object: g.object, Invalid: g.invalid}
	for name, c := range s.clusters {
		if !g.selector.Contains(c.view.Labels) {
			continue
		}
		r.Members++
		if allReady := c.addTo(&r.Tally); !allReady || c.presence != plan.Online {
			r.NotReady = append(r.NotReady, name)
		}
	}
	return r
}

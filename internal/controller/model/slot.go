package model

import (
	"cmp"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/match"
	"github.com/fleet/fleet/internal/controller/plan"
)

// slot is one bundle on one cluster. It exists while the cluster is targeted, has an entry, or is being sent one.
type slot struct {
	bundle  *bundle
	cluster *cluster

	// wanted is true if the cluster is targeted, and variant is then what the target revision gives it.
	variant
	have *v1alpha1.Entry
	line *v1alpha1.EntryStatus
	// stage is set while the slot takes part in a staged rollout, and needs while it has dependencies.
	stage *stage
	needs *needs

	outcome plan.Outcome
	// share is what the slot adds to its bundle's and its source's counters.
	share  share
	action plan.Action
	wanted bool
	// current is true if the entry in the records is the target's.
	current bool
	// granting is true from when a grant is handed out until the records show what became of it.
	granting bool
	// relabelled is true if the cluster left the targets by a change of its own.
	relabelled bool
	// pruned is true from when a person asks for an orphan's removal until that is in the records.
	pruned bool
	// inherited is true while the slot has been behind ever since the model was filled.
	inherited bool
}

type share struct {
	// objects is the size of the release, if it is ready.
	objects int32
	// counted and ready say how the slot shows in the bundle's summary.
	counted, ready bool
	// running is true while the cluster has, or may be about to have, an entry that is not a removal.
	running bool
	// leaving is true if it has one but is not targeted.
	leaving bool
	// rewound is true if the agent has seen a newer entry than the hub has.
	rewound bool
}

func (m *Model) slot(b *bundle, c *cluster) *slot {
	s := c.slots[b]
	if s == nil {
		s = &slot{bundle: b, cluster: c}
		c.slots[b], b.slots[c] = s, s
		m.viewedSlots += countIf(b.viewed, 1)
	}
	return s
}

// rematch asks anew whether c is targeted by b. relabelled says that it is c that has changed.
func (m *Model) rematch(b *bundle, c *cluster, relabelled bool) {
	var decision match.Decision
	if b.intent() == plan.Wanted && m.reaches(b, c.key.Namespace) {
		decision = b.target.matcher.Match(c.view)
		// Without restrictions a revision holds its own targets, and an undo must not bring back one that was dropped.
		if b.target != b.latest && len(b.object.Spec.TargetRestrictions) == 0 && !b.latest.matcher.Match(c.view).Deploy {
			decision = match.Decision{}
		}
	}
	if !decision.Deploy && c.slots[b] == nil {
		return
	}
	s := m.slot(b, c)
	s.relabelled = !decision.Deploy && (s.relabelled || s.wanted && relabelled)
	b.approvalLapsed = b.approvalLapsed || b.approvalTaken && s.wanted && !decision.Deploy
	s.wanted, s.variant = decision.Deploy, variant{}
	if s.wanted {
		s.variant = b.target.variant(c, decision)
	}
	m.trackNeeds(s)
	m.trackStage(s)
	m.evaluate(s)
	m.markCluster(c)
}

func (s *slot) live() bool { return s.have != nil && !s.have.Remove }

// targetEntry returns the entry that the target revision gives a wanted slot.
func (s *slot) targetEntry() v1alpha1.Entry {
	var dependsOn []v1alpha1.EntryDependency
	if s.needs != nil {
		dependsOn = s.needs.resolved
	}
	return s.bundle.target.entry(s, s.variant, dependsOn)
}

func (m *Model) situation(s *slot) plan.Situation {
	b := s.bundle
	situation := plan.Situation{
		Intent: b.intent(), Have: s.have, Line: s.line, Agent: s.cluster.presence,
		Pause: s.pause(), RemovalHold: b.removalHold, Restamp: m.needsRestamp(s),
	}
	switch {
	case s.wanted:
		situation.Want = s.targetEntry()
		if s.needs != nil {
			situation.GrantHold = s.needs.hold
		}
		if s.stage != nil {
			s.stage.steer(&situation)
		}
	case s.pruned:
		situation.Intent = plan.Deleted
	case situation.Intent == plan.Wanted:
		situation.Intent = plan.Unwanted
		if !s.relabelled {
			situation.RemovalHold = cmp.Or(b.removalHold, b.noMatchHold)
		}
	}
	return situation
}

// pause returns what keeps the slot from any change but a deletion.
func (s *slot) pause() plan.Hold {
	switch {
	case s.bundle.pause != plan.Hold{}:
		return s.bundle.pause
	case s.cluster.object.Spec.Paused:
		return plan.Hold{Reason: v1alpha1.ReasonPaused, Message: "the Cluster is paused; set its spec.paused to false to go on"}
	}
	return plan.Hold{Reason: s.cluster.gate.Reason, Message: s.cluster.gate.Message}
}

// needsRestamp is true if the agent will not act on the entry under its present stamp, and now may.
func (m *Model) needsRestamp(s *slot) bool {
	switch {
	case s.have == nil:
		return false
	case s.awaitsAdoption():
		return true
	case s.rewound():
		return s.have.Remove && s.bundle.confirmsRemoval(s.have) || s.bundle.source != nil && s.bundle.source.confirms(s.have)
	}
	missed := s.have.NotAfter != 0 && m.options.Now().Unix() >= s.have.NotAfter && s.cluster.gate.Reason == ""
	return missed && (s.line == nil && s.cluster.presence != plan.Offline || s.line != nil && s.line.Reason == v1alpha1.ReasonOffSchedule)
}

// orphaned is true if no Bundle speaks for the slot's release.
func (s *slot) orphaned() bool {
	return s.bundle.object == nil || s.have == nil && s.bundle.intent() != plan.Unknown
}

func (s *slot) rewound() bool { return s.line != nil && s.line.Reason == v1alpha1.ReasonHubRewound }

// awaitsAdoption is true if the cluster still runs a release of Rancher Fleet's that differs from the entry. The agent
// upgrades it for the next entry, which the rollout grants like any change.
func (s *slot) awaitsAdoption() bool {
	return s.line != nil && s.line.Reason == v1alpha1.ReasonAdoptionDiffers
}

// evaluate brings a slot's action and outcome up to date, and marks what depends on them as stale.
func (m *Model) evaluate(s *slot) {
	b, c := s.bundle, s.cluster
	s.pruned = s.pruned && s.orphaned() && !s.wanted && (s.have == nil || !s.have.Remove)
	action, outcome := plan.Decide(m.situation(s))
	if s.pruned {
		action = plan.Remove
	} else if s.removalLapsed() {
		action = plan.Drop
	}
	if action != plan.Keep || (s.have != nil && len(s.have.After) > 0) {
		m.markRecords(c)
	}
	if c.writeError != "" && action != plan.Keep && outcome.State != "" {
		outcome = plan.Outcome{State: v1alpha1.StatePending, Reason: v1alpha1.ReasonHubWriteFailed, Message: c.writeError}
	}
	m.setAction(s, action)

	if current := s.wanted && s.have != nil && !s.awaitsAdoption() && plan.SameEntry(new(s.targetEntry()), s.have); current != s.current {
		s.current = current
		m.markDependents(c)
	}
	m.noteMember(s)
	if next := s.shareOf(outcome); outcome != s.outcome || next != s.share {
		b.departed += countIf(s.relabelled && s.share.leaving && !next.leaving && !b.removalApproved(), 1)
		if s.outcome = outcome; b.firstFailure(outcome) {
			b.announce()
		}
		m.setShare(s, next)
		m.markBundle(b)
		m.markCluster(c)
	}
	s.inherited = s.inherited && s.behind()
	if !s.wanted && !s.granting && !s.pruned && s.have == nil {
		m.dropSlot(s)
	}
}

func (s *slot) shareOf(outcome plan.Outcome) share {
	next := share{running: s.live() || s.granting, leaving: s.live() && !s.wanted, rewound: s.rewound()}
	// A cluster that is away can be left to its removal; it must not keep the bundle from being Ready, or deleted.
	next.counted = outcome.State != "" && (s.wanted || s.live() || s.cluster.presence == plan.Online)
	if next.ready = next.counted && outcome.State == v1alpha1.StateReady; next.ready {
		next.objects = int32(s.line.Objects) // The CRD bounds it.
	}
	return next
}

func (m *Model) setShare(s *slot, next share) {
	s.bundle.count(s, -1)
	s.cluster.ready += countIf(next.ready, 1) - countIf(s.share.ready, 1)
	s.cluster.readyObjects += int(next.objects - s.share.objects)
	s.share = next
	s.bundle.count(s, +1)
}

func (m *Model) dropSlot(s *slot) {
	b := s.bundle
	if b.slots[s.cluster] != s {
		return
	}
	s.wanted = false
	m.trackNeeds(s)
	m.trackStage(s)
	m.setShare(s, share{})
	m.setAction(s, plan.Keep)
	m.viewedSlots -= countIf(b.viewed, 1)
	delete(s.cluster.slots, b)
	delete(b.slots, s.cluster)
	if b.object == nil && len(b.slots) == 0 {
		delete(m.bundles, b.key)
	}
}

func countIf(holds bool, n int) int {
	if holds {
		return n
	}
	return 0
}

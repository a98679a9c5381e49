package model

import (
	"cmp"
	"slices"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/plan"
	"github.com/fleet/fleet/internal/controller/rollout"
)

// stage is one cluster's part in a staged rollout.
type stage struct {
	member rollout.Member
	// judged is the stamp of the entry that member.Has was worked out for.
	judged int64
	clock  deadlineClock

	step rollout.Step
	// why says why the cluster does not get the target.
	why plan.Hold
	// from and entry are what it gets instead. Without them, it keeps what it has.
	from  *version
	entry *v1alpha1.Entry
	// evict is true if it must lose a rejected entry, and no earlier revision was for it.
	evict bool
}

// trackStage follows up on a change to what the target gives a slot. Until the next plan, the slot stays as it is.
func (m *Model) trackStage(s *slot) {
	r := s.bundle.rollout
	if r != nil && (s.wanted || s.stage != nil) {
		r.stages = nil
		m.markRollout(s.bundle, true)
	}
	var clock deadlineClock
	if s.stage != nil {
		clock = s.stage.clock
	}
	s.stage = nil
	if r != nil && s.wanted {
		s.stage = &stage{clock: clock, why: plan.Hold{Reason: v1alpha1.ReasonWaitRollout, Message: "waiting for its turn in the rollout"}}
	}
}

// steer has a situation want what the rollout allows.
func (st *stage) steer(situation *plan.Situation) {
	switch {
	case st.step == rollout.TakeTarget:
		return
	case st.evict:
		situation.Intent, situation.RemovalHold = plan.Unwanted, plan.Hold{}
	case st.entry != nil:
		situation.Want, situation.GrantHold, situation.Behind = *st.entry, plan.Hold{}, st.why
	case st.why.Reason == v1alpha1.ReasonWaitRollout:
		situation.GrantHold = cmp.Or(situation.GrantHold, st.why)
	default:
		situation.GrantHold = st.why
	}
	// A cluster that is away, or outside its window, must not find a rejected digest when it next acts.
	if st.step == rollout.TakeLastGood && !st.member.Online {
		situation.Pause = plan.Hold{}
	}
}

// follow takes a plan's move for the slot, and reports whether it is a new one.
func (st *stage) follow(s *slot, move rollout.Move) bool {
	why := *cmp.Or(move.Why, &plan.Hold{})
	if move.Step == st.step && why == st.why && (move.Step == rollout.Stay || move.Step == rollout.TakeTarget) {
		return false
	}
	r := s.bundle.rollout
	st.step, st.why, st.from, st.entry = move.Step, why, nil, nil
	switch move.Step {
	case rollout.TakeLastGood:
		st.from = r.stable
		isLastGood := func(v *version) bool { return v.digest() == s.have.LastGood }
		if i := slices.IndexFunc(r.earlier, isLastGood); i >= 0 && (r.stable == nil || !isLastGood(r.stable)) {
			st.from = r.earlier[i]
		}
	case rollout.TakeStable:
		st.from = cmp.Or(s.ownVersion(), r.stable)
	case rollout.Stay, rollout.TakeTarget:
	}
	if st.from != nil {
		st.entry = st.from.entryFor(s)
	}
	st.evict = move.Step == rollout.TakeLastGood && st.from != nil && st.entry == nil
	return true
}

// ownVersion returns the revision that the slot's entry was made from, if only its namespace's rules have changed since.
func (s *slot) ownVersion() *version {
	for _, v := range s.bundle.rollout.earlier {
		if !s.live() || v.reference != s.have.Artifact {
			continue
		}
		if entry := v.entryFor(s); entry != nil {
			if entry.Restrictions = s.have.Restrictions; plan.SameEntry(entry, s.have) {
				return v
			}
		}
	}
	return nil
}

// noteMember brings what the rollout knows of a slot up to date, and asks for a new plan if that has changed.
func (m *Model) noteMember(s *slot) {
	st := s.stage
	if st == nil {
		return
	}
	old := st.member
	next := rollout.Member{
		Name: s.cluster.name, Online: s.cluster.presence == plan.Online, Paused: s.cluster.object.Spec.Paused,
		Held: s.pause() != plan.Hold{}, HeldFromTarget: s.needs != nil && s.needs.hold != plan.Hold{},
		Has: s.holding(), InFlight: s.granting,
	}
	if s.live() {
		next.Health, next.Trouble = s.health()
		next.Excused = next.Health == rollout.Ready || next.Health == rollout.Blocked || next.Paused || s.bundle.pause != plan.Hold{}
		next.Since = st.clock.read(s, next.Excused, m.options.Now())
	}
	if next == old {
		return
	}
	st.member = next
	// The plan has made room for the clusters that it lets in, so their turn for the worse is no news.
	expected := old.InFlight && next.Online && next.Health == rollout.Progressing
	worse := old.Online != next.Online || old.Paused != next.Paused || next.Health == rollout.Failed ||
		!expected && (old.Health == rollout.Ready && next.Health != rollout.Ready || old.Has != next.Has)
	// One that was let in because it was broken needs budget once it has recovered, and may free some for those in turn.
	worse = worse || s.action == plan.Grant && old.Health != rollout.Ready && next.Health == rollout.Ready || s.bundle.rollout.plan.OutOfTurn
	if next.InFlight && (next.Has == rollout.Nothing || next.Health != rollout.Ready) {
		s.bundle.rollout.crowded = true
	}
	m.markRollout(s.bundle, worse)
}

func (s *slot) holding() rollout.Holding {
	st := s.stage
	switch {
	case !s.live():
		return rollout.Nothing
	case s.bundle.rejection(digestOf(s.have)) != nil:
		return rollout.Rejected
	case s.current:
		return rollout.Target
	case st.judged == s.have.Stamp && (st.member.Has == rollout.Earlier || st.member.Has == rollout.Outdated):
		return st.member.Has
	}
	st.judged = s.have.Stamp
	for _, v := range s.bundle.rollout.earlier {
		if v.reference != s.have.Artifact {
			continue
		}
		if entry := v.entryFor(s); entry != nil && plan.SameEntry(entry, s.have) {
			return rollout.Earlier
		}
	}
	return rollout.Outdated
}

func (s *slot) health() (rollout.Health, string) {
	if s.cluster.presence != plan.Online {
		return rollout.Progressing, "its agent's heartbeat has stopped"
	}
	return s.reportedHealth()
}

func (s *slot) reportedHealth() (rollout.Health, string) {
	if s.line == nil {
		return rollout.Progressing, "its agent has not answered"
	}
	waits := []v1alpha1.Reason{v1alpha1.ReasonWaitArtifact, v1alpha1.ReasonWaitDependency, v1alpha1.ReasonOffSchedule, v1alpha1.ReasonHubRewound}
	switch {
	case s.line.State == v1alpha1.StateReady || s.line.State == v1alpha1.StateModified:
		return rollout.Ready, ""
	case slices.Contains(waits, s.line.Reason):
		return rollout.Blocked, s.line.Message
	case s.line.State == v1alpha1.StateErrApplied:
		return rollout.Failed, s.line.Message
	}
	return rollout.Progressing, s.line.Message
}

// lastGood returns the digest that a rollback of the slot's next entry would return to.
func (s *slot) lastGood() string {
	if !s.live() || !s.bundle.rollsBack() {
		return ""
	}
	healthy := s.line != nil && (s.line.State == v1alpha1.StateReady || s.line.State == v1alpha1.StateModified)
	digest := digestOf(s.have)
	// The stable digest has been good, whatever ails the cluster just now.
	stable := s.bundle.rollout != nil && s.bundle.rollout.stable != nil && s.bundle.rollout.stable.digest() == digest
	if (healthy || stable) && s.bundle.rejection(digest) == nil && digest != s.bundle.target.digest() {
		return digest
	}
	return s.have.LastGood
}

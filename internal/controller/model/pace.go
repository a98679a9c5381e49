package model

import (
	"time"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/plan"
)

// A roll-up costs as much as there are clusters that are not Ready, and a wide change lasts as long as it has clusters.
// At a steady pace their product would grow with the square of the fleet. So while many records wait for their turn,
// a status that counts their progress is refreshed less often.
const (
	pacePerQueued = 10 * time.Millisecond
	slowestPace   = 30 * time.Second
	// bundlePaceFactor slows Bundles further, since one commit changes many of them and one source.
	bundlePaceFactor = 5
	// narrowChange is how many clusters a change may be for to go ahead of wider ones.
	narrowChange = 50
)

// Pace returns how long a subject's last status may stand although it is stale. That is zero if there is more to tell
// than progress, and shrinks to zero as the last records are written.
func (m *Model) Pace(subject Subject, key Key) time.Duration {
	m.lock()
	defer m.unlock()
	s, queued := m.space(key.Namespace), 0
	switch subject {
	case BundleStatus:
		if b := s.bundles[key.Name]; b != nil && !b.news && (b.rollout == nil || b.rollout.plan.Failure == "") {
			queued = b.queued * bundlePaceFactor
		}
	case GroupStatus:
		if g := s.groups[key.Name]; g != nil && g.object.Status.ObservedGeneration == g.object.Generation && g.object.Status.NonReadyClusterCount > 0 {
			for _, b := range m.suitors(key.Namespace) {
				queued = max(queued, b.queued)
			}
		}
	default:
		for _, kind := range v1alpha1.SourceKinds() {
			if src := s.sources[sourceName{kind, key.Name}]; src != nil && SourceSubject(kind) == subject && !src.news {
				for b := range src.bundles {
					queued = max(queued, b.queued)
				}
			}
		}
	}
	return min(time.Duration(queued)*pacePerQueued, slowestPace)
}

// announce has the next statuses of a bundle and its source written at the usual pace.
func (b *bundle) announce() {
	if b.news = true; b.source != nil {
		b.source.news = true
	}
}

// firstFailure reports whether an outcome is a failure of which the Bundle's status shows none yet.
func (b *bundle) firstFailure(outcome plan.Outcome) bool {
	return outcome.State == v1alpha1.StateErrApplied && b.object != nil && b.object.Status.Summary.ErrApplied == 0
}

// setAction keeps count of the slots that wait for a write.
func (m *Model) setAction(s *slot, action plan.Action) {
	n := countIf(action != plan.Keep, 1) - countIf(s.action != plan.Keep, 1)
	s.action = action
	s.bundle.queued += n
	if s.cluster.queued += n; n != 0 && s.cluster.queued == 0 {
		// Its status may have been held back until now.
		m.markCluster(s.cluster)
	}
}

// hasten has the records of a narrow change written first. A fix for one cluster, or a canary, then does not wait
// behind a change to thousands.
func (m *Model) hasten(b *bundle) {
	if m.options.Urgent == nil || b.queued == 0 || b.queued > narrowChange {
		return
	}
	for c, s := range b.slots {
		if s.action != plan.Keep && c.writeError == "" {
			c.urgent = true
			m.options.Urgent(c.key)
		}
	}
}

package model

import (
	"time"

	"github.com/fleet/fleet/internal/controller/rollout"
)

// deadlineClock keeps the time that a cluster spent Ready, waiting or paused from counting towards its deadline.
type deadlineClock struct {
	stamp            int64
	since, stoppedAt time.Time
}

// read notes whether the clock of the slot's entry stands still, and returns the time from which its deadline counts.
func (c *deadlineClock) read(s *slot, stopped bool, now time.Time) time.Time {
	if c.since.IsZero() || c.stamp != s.have.Stamp {
		*c = deadlineClock{stamp: s.have.Stamp, since: s.deadlineStart(now)}
	}
	switch {
	case stopped && c.stoppedAt.IsZero():
		c.stoppedAt = now
	case !stopped && !c.stoppedAt.IsZero():
		c.since, c.stoppedAt = c.since.Add(now.Sub(c.stoppedAt)), time.Time{}
	}
	return c.since
}

// deadlineStart is for an entry that the model has not seen before. If an earlier controller granted it, only time that
// the Bundle's status vouches for counts against it, so that a restart may delay a rollback but never causes one.
func (s *slot) deadlineStart(now time.Time) time.Time {
	if health, _ := s.reportedHealth(); health == rollout.Ready || health == rollout.Blocked {
		return now
	}
	for _, partition := range s.bundle.object.Status.Partitions {
		if clock := partition.Slowest; clock != nil && clock.Cluster == s.cluster.name && clock.Since.UnixMicro() >= s.have.Stamp {
			return clock.Since.Time
		}
	}
	return now
}

package model

import (
	"time"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/plan"
	"github.com/fleet/fleet/internal/controller/rollout"
)

const (
	// A commit's Bundles arrive one by one. Records wait until none has come for settleTime, but at most for
	// maxSettleTime, so that one write carries them all.
	settleTime    = 60 * time.Millisecond
	maxSettleTime = 2 * time.Second
	// To write a wide change twice costs far more, and its writes slow the builder's. So it waits longer for each
	// cluster that it has, up to maxSettleTime after each Bundle and maxWideSettleTime in all.
	settleTimePerCluster = time.Millisecond / 2
	maxWideSettleTime    = 20 * time.Second
	// unseenTimeout ends the wait for a write's own event, should the watch have missed it.
	unseenTimeout = 30 * time.Second
)

// PlanRecords returns the records of a Cluster that need writing, complete with namespace and resourceVersion. If it
// is too early to say, it returns how long to wait. Each write that succeeds must be reported to [Model.Wrote].
func (m *Model) PlanRecords(key Key) ([]plan.Write, time.Duration) {
	m.lock()
	defer m.unlock()
	m.noteInherited()
	c := m.space(key.Namespace).clusters[key.Name]
	if c == nil {
		return nil, 0
	}
	now := m.options.Now()
	if wait := m.unsettled(c, now); wait > 0 {
		return nil, wait
	}
	h := m.homeOf(c)
	if h != nil && len(h.unseen) > 0 && now.Before(h.unseenUntil) {
		c.staleRecords = false
		return nil, h.unseenUntil.Sub(now)
	}
	// This pass answers all that it marks. Otherwise a write that keeps failing would be tried again with no pause.
	c.staleRecords = true
	m.advanceSchedules(key.Namespace, now)
	m.checkGrants(c, h != nil)
	changes := m.changes(c)
	c.staleRecords, c.urgent, c.staleSince = false, false, time.Time{}
	if h == nil {
		return nil, 0
	}
	h.unseen = nil
	writes := plan.Rewrite(h.records, changes, now)
	if len(writes) == 0 {
		m.setWriteError(c, nil)
	}
	for _, record := range writes {
		record.Namespace = c.homeName
		if record.ResourceVersion == "" {
			record.Annotations = map[string]string{v1alpha1.ClusterAnnotation: key.Name, v1alpha1.ClusterNamespaceAnnotation: key.Namespace}
		}
	}
	return writes, 0
}

// noteChange has records wait for the Bundles that may follow b.
func (m *Model) noteChange(b *bundle) {
	m.lastBundleChange = m.options.Now()
	settled := m.lastBundleChange.Add(min(time.Duration(b.queued)*settleTimePerCluster, maxSettleTime))
	if b.queued > narrowChange && settled.After(m.wideSettled) {
		m.wideSettled = settled
	}
}

// unsettled returns how long the records of c are to wait for more Bundles.
func (m *Model) unsettled(c *cluster, now time.Time) time.Duration {
	wait := min(m.lastBundleChange.Add(settleTime).Sub(now), c.staleSince.Add(maxSettleTime).Sub(now))
	if c.urgent {
		return wait
	}
	return max(wait, min(m.wideSettled.Sub(now), c.staleSince.Add(maxWideSettleTime).Sub(now)))
}

// Wrote tells the model that a record was stored or deleted. replaced is the resourceVersion that it had before.
func (m *Model) Wrote(record Key, replaced string) {
	m.lock()
	defer m.unlock()
	h := m.homes[record.Namespace]
	if h == nil {
		return
	}
	if h.version(record.Name) == replaced {
		if h.unseen == nil {
			h.unseen = map[string]string{}
		}
		h.unseen[record.Name], h.unseenUntil = replaced, m.options.Now().Add(unseenTimeout)
	}
	// One more pass, once the write has been seen, ends the slots' granting.
	if c := m.resident(record.Namespace); c != nil {
		m.markRecords(c)
	}
}

// checkGrants makes sure that the grants for c rest on what is known now, and notes that they are about to be written.
func (m *Model) checkGrants(c *cluster, writable bool) {
	for b, s := range c.slots {
		if s.granting {
			// If it is still to be granted, the write has failed, and its claim on the budget has lapsed.
			s.granting = false
			m.evaluate(s)
			m.markRollout(b, s.action == plan.Grant)
		}
	}
	for b, s := range c.slots {
		if s.action == plan.Grant && s.stage != nil && (b.rollout.suspect || b.rollout.crowded && s.stage.member.Health == rollout.Ready) {
			m.replan(b)
		}
	}
	m.resolveDependencies()
	for _, s := range c.slots {
		if s.action == plan.Grant && writable {
			s.granting = true
			m.evaluate(s)
		}
	}
}

package model

import (
	"cmp"
	"maps"
	"slices"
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
	// maxAfter bounds how many additions one removal waits for.
	maxAfter = 64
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

// changes collects the actions of the slots of c, in the order of their bundles' names.
func (m *Model) changes(c *cluster) []plan.Change {
	var changes []plan.Change
	needed := m.stillNeeded(c)
	for b, s := range c.slots {
		if _, waits := needed[b.key]; waits && s.action == plan.Remove {
			continue
		}
		if change := m.change(s); change.Action != plan.Keep {
			change.Stamp = m.inheritedStamp(s)
			changes = append(changes, change)
		}
	}
	slices.SortFunc(changes, func(a, b plan.Change) int { return cmp.Compare(a.Entry.Bundle, b.Entry.Bundle) })
	return changes
}

// stillNeeded names the bundles on c that others depend on, which are themselves about to be marked for removal. An
// agent must learn of a dependent's removal first.
func (m *Model) stillNeeded(c *cluster) set[string] {
	needed, byRemovals := set[string]{}, set[string]{}
	for _, s := range c.slots {
		if !s.live() {
			continue
		}
		for _, dependency := range s.have.DependsOn {
			if s.action == plan.Remove {
				byRemovals.put(dependency.Bundle, true)
			} else if s.bundle.source.deleting() {
				needed.put(dependency.Bundle, true)
			}
		}
	}
	// If every removal waits for another, they form a cycle, and go together.
	for b, s := range c.slots {
		if _, waits := byRemovals[b.key]; s.action == plan.Remove && s.live() && !waits {
			maps.Copy(needed, byRemovals)
			break
		}
	}
	return needed
}

func (m *Model) change(s *slot) plan.Change {
	switch s.action {
	case plan.Grant:
		from := s.bundle.target
		if s.stage != nil && s.stage.entry != nil {
			from = s.stage.from
		}
		entry := m.situation(s).Want
		entry.NotAfter, entry.LastGood = s.cluster.gate.NotAfter, s.lastGood()
		if s.cluster.gate.Reason != "" {
			// Only an offline cluster's rollback is written outside a window, and it must wait for the next.
			entry.NotAfter = m.options.Now().Unix()
		}
		return plan.Change{Action: plan.Grant, Entry: entry, Facts: from.facts(s.cluster)}
	case plan.Remove:
		return plan.Change{Action: plan.Remove, Entry: s.removal()}
	case plan.Drop:
		return plan.Change{Action: plan.Drop, Entry: *s.have}
	case plan.Keep:
	}
	if s.have == nil || len(s.have.After) == 0 {
		return plan.Change{}
	}
	// A removal must not wait for a bundle that the cluster is no longer to get.
	entry := *s.have
	entry.After = slices.DeleteFunc(slices.Clone(entry.After), func(key string) bool {
		other := s.cluster.slots[m.bundles[key]]
		return other == nil || !other.share.running || other.action == plan.Remove
	})
	if len(entry.After) == len(s.have.After) {
		return plan.Change{}
	}
	return plan.Change{Action: plan.Remove, Entry: entry}
}

// removal returns the entry that removes the slot's bundle. It carries the Bundle's latest word on what to keep.
func (s *slot) removal() v1alpha1.Entry {
	entry := *cmp.Or(s.have, &v1alpha1.Entry{Bundle: s.bundle.key})
	entry.Remove, entry.Facts, entry.Customizations, entry.NotAfter, entry.LastGood = true, "", nil, 0, ""
	if s.bundle.object == nil {
		return entry
	}
	settings := s.bundle.object.Spec.Settings()
	entry.KeepResources, entry.DeleteNamespace = settings.KeepResources, settings.DeleteNamespace
	entry.ForceSyncGeneration = settings.ForceSyncGeneration
	if s.bundle.intent() != plan.Deleted && !s.pruned {
		entry.NotAfter = s.cluster.gate.NotAfter
		if s.bundle.source != nil {
			entry.After = s.arrivals()
		}
	}
	return entry
}

// arrivals names the bundles of the same source that the cluster has yet to install. One with the artifact of the
// bundle that leaves is its directory under a new name, and comes first.
func (s *slot) arrivals() []string {
	var moved, others []string
	for b, other := range s.cluster.slots {
		awaited := other.action == plan.Grant || other.share.running && !other.installed()
		switch {
		case b.source != s.bundle.source || !other.wanted || !awaited:
		case b.target.reference == s.have.Artifact:
			moved = append(moved, b.key)
		default:
			others = append(others, b.key)
		}
	}
	slices.Sort(moved)
	slices.Sort(others)
	all := slices.Concat(moved, others)
	return all[:min(len(all), maxAfter)]
}

// installed reports whether the agent has said that the entry in the records is installed, healthy or not.
func (s *slot) installed() bool {
	return s.line != nil && s.line.State != v1alpha1.StateWaitApplied && s.line.State != v1alpha1.StateErrApplied
}

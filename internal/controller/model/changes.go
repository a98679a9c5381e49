package model

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/plan"
)

// maxAfter bounds how many additions one removal waits for.
const maxAfter = 64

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

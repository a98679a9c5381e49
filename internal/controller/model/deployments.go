package model

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/plan"
)

// Deployment is all that the model knows of one bundle on one cluster. Its pointers are into the records.
type Deployment struct {
	Bundle, Cluster Key
	plan.Outcome
	// Targeted is true if the cluster should run the bundle, and Current if it was sent the version that it should.
	Targeted, Current bool
	// Entry and Line are nil if there is none.
	Entry *v1alpha1.Entry
	Line  *v1alpha1.EntryStatus
}

// CompareKeys orders by namespace, and then by name.
func CompareKeys(a, b Key) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// Deployments plans every rollout, and returns every deployment, in the order of their bundles and then of their
// clusters. It serves reports, which feed a model of their own.
func (m *Model) Deployments() []Deployment {
	m.lock()
	defer m.unlock()
	// Each bundle gets a stretch of the list, which its clusters fill in turn. Sorting a million would take seconds.
	type stretch struct {
		bundle Key
		next   int
	}
	for _, b := range m.bundles {
		if b.rollout != nil {
			m.replan(b)
		}
	}
	m.resolveDependencies()
	stretches, total := make(map[*bundle]*stretch, len(m.bundles)), 0
	for _, b := range m.bundles {
		namespace, name := v1alpha1.SplitBundleKey(b.key)
		stretches[b] = &stretch{bundle: Key{Namespace: namespace, Name: name}}
	}
	for _, b := range slices.SortedFunc(maps.Keys(stretches), func(a, b *bundle) int { return CompareKeys(stretches[a].bundle, stretches[b].bundle) }) {
		stretches[b].next, total = total, total+len(b.slots)
	}
	var clusters []*cluster
	for _, s := range m.spaces {
		clusters = slices.AppendSeq(clusters, maps.Values(s.clusters))
	}
	slices.SortFunc(clusters, func(a, b *cluster) int { return CompareKeys(a.key, b.key) })
	all := make([]Deployment, total)
	for _, c := range clusters {
		for b, s := range c.slots {
			at := stretches[b]
			all[at.next] = Deployment{
				Bundle: at.bundle, Cluster: c.key, Outcome: s.outcome, Targeted: s.wanted, Current: s.current, Entry: s.have, Line: s.line,
			}
			at.next++
		}
	}
	return slices.DeleteFunc(all, func(d Deployment) bool { return d.State == "" })
}

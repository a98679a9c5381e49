package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/plan"
)

// requirement is a compiled item of dependsOn.
type requirement struct {
	name string
	// selector is nil if there is none.
	selector labels.Selector
	accepted []v1alpha1.State
}

// needs are a slot's dependencies on its cluster.
type needs struct {
	resolved []v1alpha1.EntryDependency
	// hold says why the slot's entry must not be written yet.
	hold plan.Hold
}

func compileRequirements(dependencies []v1alpha1.Dependency) ([]requirement, error) {
	var requirements []requirement
	for i, dependency := range dependencies {
		r := requirement{name: dependency.Name, accepted: dependency.AcceptedStates}
		var err error
		if dependency.Selector != nil {
			if r.selector, err = metav1.LabelSelectorAsSelector(dependency.Selector); err != nil {
				return nil, fmt.Errorf("dependsOn[%d].selector: %w", i, err)
			}
		} else if r.name == "" {
			return nil, fmt.Errorf("dependsOn[%d] has neither a name nor a selector", i)
		}
		requirements = append(requirements, r)
	}
	return requirements, nil
}

// trackNeeds follows up on a change to whether, or with what labels, a slot is wanted.
func (m *Model) trackNeeds(s *slot) {
	dependent := s.wanted && len(s.bundle.target.needs) > 0
	s.cluster.dependents.put(s, dependent)
	s.needs = nil
	if dependent {
		s.needs = &needs{hold: plan.Hold{Reason: v1alpha1.ReasonWaitDependency, Message: "its dependencies are being resolved"}}
		s.needs.resolved, _ = resolve(s.bundle.target.needs, s)
	}
	m.markDependents(s.cluster)
}

func (m *Model) markDependents(c *cluster) {
	if len(c.dependents) > 0 {
		m.unresolved.put(c, true)
	}
}

func (m *Model) resolveDependencies() {
	for len(m.unresolved) > 0 {
		for c := range m.unresolved {
			delete(m.unresolved, c)
			m.resolveCluster(c)
		}
	}
}

func (m *Model) resolveCluster(c *cluster) {
	next := make(map[*slot]needs, len(c.dependents))
	for s := range c.dependents {
		resolved, missing := resolve(s.bundle.target.needs, s)
		next[s] = needs{resolved, missing}
	}
	cycles := m.findCycles(c, next)
	for s, n := range next {
		n.hold = cmp.Or(n.hold, cycles[s], m.awaitedEntry(c, n.resolved))
		if n.hold != s.needs.hold || !slices.EqualFunc(n.resolved, s.needs.resolved, sameBundle) {
			*s.needs = n
			m.evaluate(s)
		}
	}
}

func sameBundle(a, b v1alpha1.EntryDependency) bool { return a.Bundle == b.Bundle }

// resolve names the bundles on the slot's cluster that requirements select, and says which selects none.
func resolve(requirements []requirement, s *slot) (resolved []v1alpha1.EntryDependency, missing plan.Hold) {
	for _, r := range requirements {
		keys := r.selects(s)
		if len(keys) == 0 && missing == (plan.Hold{}) {
			missing = plan.Hold{Reason: v1alpha1.ReasonDependencyMissing, Message: fmt.Sprintf(
				"it depends on %s, but no such bundle targets this cluster; correct dependsOn, or that bundle's targets", r)}
		}
		if r.name != "" {
			// A name stays in the entry whatever becomes of its bundle, so that the entry does not change with it.
			keys = []string{s.bundle.object.Namespace + "/" + r.name}
		}
		for _, key := range keys {
			if dependency := (v1alpha1.EntryDependency{Bundle: key, AcceptedStates: r.accepted}); !slices.ContainsFunc(resolved,
				func(other v1alpha1.EntryDependency) bool { return sameBundle(other, dependency) }) {
				resolved = append(resolved, dependency)
			}
		}
	}
	return resolved, missing
}

// selects returns, in order, the keys of the wanted bundles on the cluster of s that r selects.
func (r requirement) selects(s *slot) []string {
	fits := func(other *slot) bool {
		return other != nil && other.wanted && (r.selector == nil || r.selector.Matches(other.deploymentLabels()))
	}
	if r.name != "" {
		if other := s.cluster.slots[s.bundle.space.bundles[r.name]]; fits(other) {
			return []string{other.bundle.key}
		}
		return nil
	}
	var keys []string
	for _, other := range s.cluster.slots {
		if other != s && fits(other) {
			keys = append(keys, other.bundle.key)
		}
	}
	slices.Sort(keys)
	return keys
}

func (r requirement) String() string {
	switch {
	case r.selector == nil:
		return "the bundle " + r.name
	case r.name == "":
		return "the bundles labelled {" + r.selector.String() + "}"
	}
	return "the bundle " + r.name + " labelled {" + r.selector.String() + "}"
}

// awaitedEntry names the first dependency whose target entry is not in the records yet. An agent must never take the
// state of a dependency's old version for that of its new one.
func (m *Model) awaitedEntry(c *cluster, dependencies []v1alpha1.EntryDependency) plan.Hold {
	for _, dependency := range dependencies {
		if other := c.slots[m.bundles[dependency.Bundle]]; other == nil || !other.current {
			return plan.Hold{Reason: v1alpha1.ReasonWaitDependency, Message: fmt.Sprintf(
				"waiting for its dependency %s to be sent to this cluster; see the status of that Bundle", dependency.Bundle)}
		}
	}
	return plan.Hold{}
}

// findCycles returns a hold for one or more slots of each cycle. The others wait for those.
func (m *Model) findCycles(c *cluster, graph map[*slot]needs) map[*slot]plan.Hold {
	cycles, visited := map[*slot]plan.Hold{}, set[*slot]{}
	var path []*slot
	var visit func(*slot)
	visit = func(s *slot) {
		if start := slices.Index(path, s); start >= 0 {
			var names []string
			for _, member := range append(slices.Clone(path[start:]), s) {
				names = append(names, member.bundle.object.Name)
			}
			for _, member := range path[start:] {
				cycles[member] = plan.Hold{Reason: v1alpha1.ReasonDependencyCycle, Message: "its dependencies form a cycle, " +
					strings.Join(names, " -> ") + "; remove one of them from dependsOn"}
			}
		}
		if _, seen := visited[s]; seen || s == nil {
			return
		}
		visited.put(s, true)
		path = append(path, s)
		for _, dependency := range graph[s].resolved {
			visit(c.slots[m.bundles[dependency.Bundle]])
		}
		path = path[:len(path)-1]
	}
	roots := make([]*slot, 0, len(graph))
	for s := range graph {
		roots = append(roots, s)
	}
	slices.SortFunc(roots, func(a, b *slot) int { return cmp.Compare(a.bundle.key, b.bundle.key) })
	for _, s := range roots {
		visit(s)
	}
	return cycles
}

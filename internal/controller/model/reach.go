package model

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/match"
	"github.com/fleet/fleet/internal/text"
)

// reaches reports whether b may target the clusters of a namespace.
func (m *Model) reaches(b *bundle, namespace string) bool {
	if b.object.Namespace == namespace {
		return true
	}
	labels, known := m.namespaceLabels[namespace]
	return known && b.namespaces.Include(labels)
}

func (m *Model) mapNamespaces(b *bundle) {
	b.namespaces = match.MappedNamespaces(slices.Collect(maps.Values(b.space.mappings)), b.object.Labels)
	m.mapped.put(b, len(b.namespaces) > 0)
}

// reachable yields the namespaces whose clusters b may target.
func (m *Model) reachable(b *bundle) iter.Seq[*space] {
	return func(yield func(*space) bool) {
		if !yield(b.space) || len(b.namespaces) == 0 {
			return
		}
		for namespace, s := range m.spaces {
			if s != b.space && m.reaches(b, namespace) && !yield(s) {
				return
			}
		}
	}
}

// candidates yields the clusters that b may target.
func (m *Model) candidates(b *bundle) iter.Seq[*cluster] {
	return func(yield func(*cluster) bool) {
		for s := range m.reachable(b) {
			for _, c := range s.clusters {
				if !yield(c) {
					return
				}
			}
		}
	}
}

// suitors returns the bundles that may target the clusters of a namespace.
func (m *Model) suitors(namespace string) []*bundle {
	bundles := slices.Collect(maps.Values(m.space(namespace).bundles))
	for b := range m.mapped {
		if b.object.Namespace != namespace && m.reaches(b, namespace) {
			bundles = append(bundles, b)
		}
	}
	return bundles
}

// clustersChanged follows up on a change to which clusters b can match.
func (m *Model) clustersChanged(b *bundle) {
	b.reach = nil
	m.guardRemovals(b)
	m.markBundle(b)
}

// reach says which of a bundle's targets find a cluster.
type reach struct {
	// unmatched describes the targets that find none, and matched counts the others.
	unmatched []string
	matched   int
	// missingGroup is set if a target names a ClusterGroup that does not exist, or is invalid.
	missingGroup *v1alpha1.Problem
	hasClusters  bool
	// outside names the first cluster that a target matches but the source's targets do not.
	outside string
}

func (m *Model) reachOf(b *bundle) *reach {
	if b.reach != nil {
		return b.reach
	}
	r := &reach{}
	for _, target := range b.target.matcher.Targets() {
		r.missingGroup = cmp.Or(r.missingGroup, m.groupProblem(b, target.GroupName()))
		found := false
		for c := range m.candidates(b) {
			if r.hasClusters, found = true, target.Matches(c.view); found {
				break
			}
		}
		if r.matched += countIf(found, 1); !found {
			r.unmatched = append(r.unmatched, target.String())
		}
	}
	if len(b.object.Spec.SourceTargets) > 0 {
		for c := range m.candidates(b) {
			if b.target.matcher.Match(c.view).Outside {
				r.outside = min(c.name, cmp.Or(r.outside, c.name))
			}
		}
	}
	b.reach = r
	return r
}

// groupProblem says what is wrong with the group that a target names, if it names one.
func (m *Model) groupProblem(b *bundle, name string) *v1alpha1.Problem {
	found := name == ""
	for s := range m.reachable(b) {
		if g := s.groups[name]; g != nil && g.invalid != nil {
			return &v1alpha1.Problem{Reason: v1alpha1.ReasonInvalidTarget, Message: g.invalid.Error() + "; correct it"}
		} else if g != nil {
			found = true
		}
	}
	if found {
		return nil
	}
	message := fmt.Sprintf("a target names the ClusterGroup %q, which does not exist in %s; create it, or correct the target", name, b.object.Namespace)
	if name == v1alpha1.DefaultTarget().ClusterGroup {
		message = fmt.Sprintf("the target is the ClusterGroup %q, which is the default and does not exist in %s; set spec.targets, or create that group", name, b.object.Namespace)
	}
	return &v1alpha1.Problem{Reason: v1alpha1.ReasonClusterGroupMissing, Message: message}
}

// unmatchedProblem says that some or all targets find no cluster.
func (r *reach) unmatchedProblem(namespace string) v1alpha1.Problem {
	message := fmt.Sprintf("no cluster in %s matches %s; compare the target with: kubectl -n %s get clusters.fleet.cattle.io --show-labels",
		namespace, text.Some(r.unmatched), namespace)
	switch {
	case len(r.unmatched) == 0:
		message = "there are no targets; set spec.targets"
	case !r.hasClusters:
		message = fmt.Sprintf("no cluster matches, since the namespace %s has no Clusters; register one there, or use the namespace that yours are in", namespace)
	}
	return v1alpha1.Problem{Reason: v1alpha1.ReasonNoTargets, Message: message}
}

func (r *reach) outsideProblem() v1alpha1.Problem {
	return v1alpha1.Problem{Reason: v1alpha1.ReasonOutsideSourceTargets, Message: fmt.Sprintf(
		"overrideTargets matches clusters that the source does not target, such as %s, and they do not get the bundle; add them to the source's spec.targets, or set its spec.allowTargetOverride", r.outside)}
}

package match

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleet/fleet/api/v1alpha1"
)

// Role is the part that some criteria play in a Bundle.
type Role string

// The roles.
const (
	RoleTarget Role = "target"
	// RoleSourceTarget bounds the targets that overrideTargets gave.
	RoleSourceTarget  Role = "source's target"
	RoleCustomization Role = "customization"
)

// Check is one target or customization, tried on one cluster.
type Check struct {
	Role     Role   `json:"role"`
	Name     string `json:"name,omitempty"`
	Criteria string `json:"criteria"`
	// Group is the ClusterGroup that the criteria name, if any.
	Group string `json:"group,omitempty"`
	// Misses names each criterion that does not hold. It is empty for a match.
	Misses []string `json:"misses,omitempty"`
}

// Explain tries every target and customization on cluster, in order, also those that [Matcher.Match] would not reach.
func (m *Matcher) Explain(cluster Cluster) []Check {
	var checks []Check
	add := func(role Role, rules []rule) {
		for _, r := range rules {
			checks = append(checks, Check{Role: role, Name: r.name, Criteria: r.String(), Group: r.groupName, Misses: r.Misses(cluster)})
		}
	}
	add(RoleTarget, m.targets)
	add(RoleSourceTarget, m.bounds)
	if len(m.targets) == 0 {
		add(RoleTarget, m.customizations)
	} else {
		add(RoleCustomization, m.customizations)
	}
	return checks
}

// Misses says why the selector does not match cluster, and is empty if it does.
func (s Selector) Misses(cluster Cluster) []string {
	if s.Matches(cluster) {
		return nil
	}
	var misses []string
	if s.clusterName != "" && s.clusterName != cluster.Name && s.clusterName != cluster.Labels[v1alpha1.DisplayNameLabel] {
		misses = append(misses, fmt.Sprintf("its name is %s, not %s", cluster.Name, s.clusterName))
	}
	misses = append(misses, labelMisses("it", s.cluster, cluster.Labels)...)
	if misses = append(misses, s.groupMisses(cluster.Groups)...); len(misses) == 0 {
		return []string{"an entry with no criteria matches nothing"}
	}
	return misses
}

func (s Selector) groupMisses(groups []Group) []string {
	if len(groups) == 0 && s.matchesGroup(Group{}) || slices.ContainsFunc(groups, s.matchesGroup) {
		return nil
	}
	var misses []string
	for _, group := range groups {
		if s.groupName == "" || s.groupName == group.Name {
			misses = append(misses, labelMisses("its ClusterGroup "+group.Name, s.group, group.Labels)...)
		}
	}
	switch {
	case len(misses) > 0:
		return misses
	case s.groupName != "":
		return []string{"it is not in the ClusterGroup " + s.groupName}
	}
	return []string{"it is in no ClusterGroup"}
}

// Misses says why a cluster with these labels is no member, and is empty if it is one.
func (g GroupSelector) Misses(clusterLabels map[string]string) []string {
	if _, selects := g.members.Requirements(); !selects {
		return []string{"that group has no selector"}
	}
	return labelMisses("the cluster", g.members, clusterLabels)
}

// labelMisses names each requirement of selector, which may be nil, that the labels of subject do not meet.
func labelMisses(subject string, selector labels.Selector, have labels.Set) []string {
	if selector == nil {
		return nil
	}
	var misses []string
	requirements, _ := selector.Requirements()
	for _, requirement := range requirements {
		if requirement.Matches(have) {
			continue
		}
		found := "no label " + requirement.Key()
		if value, ok := have[requirement.Key()]; ok {
			found = requirement.Key() + "=" + value
		}
		misses = append(misses, strings.Join([]string{subject, "has", found + ", but needs", requirement.String()}, " "))
	}
	return misses
}

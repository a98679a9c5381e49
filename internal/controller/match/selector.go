package match

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleet/fleet/api/v1alpha1"
)

// Cluster is all that matching knows about a cluster.
type Cluster struct {
	Name   string
	Labels map[string]string
	// Groups are the ClusterGroups that it is in.
	Groups []Group
}

// Group is a ClusterGroup that a cluster is in.
type Group struct {
	Name   string
	Labels map[string]string
}

// Selector is a compiled [v1alpha1.Criteria].
type Selector struct {
	clusterName string
	groupName   string
	// A nil selector is unset.
	cluster, group labels.Selector
}

// NewSelector compiles criteria.
func NewSelector(criteria v1alpha1.Criteria) (Selector, error) {
	cluster, err := compileLabels(criteria.ClusterSelector)
	if err != nil {
		return Selector{}, fmt.Errorf("clusterSelector: %w", err)
	}
	group, err := compileLabels(criteria.ClusterGroupSelector)
	if err != nil {
		return Selector{}, fmt.Errorf("clusterGroupSelector: %w", err)
	}
	return Selector{clusterName: criteria.ClusterName, groupName: criteria.ClusterGroup, cluster: cluster, group: group}, nil
}

func compileLabels(selector *metav1.LabelSelector) (labels.Selector, error) {
	if selector == nil {
		return nil, nil // Unset is a third case beside all and none.
	}
	return metav1.LabelSelectorAsSelector(selector)
}

// Matches reports whether all criteria that are set hold for cluster. Both group criteria must hold for one group.
func (s Selector) Matches(cluster Cluster) bool {
	switch {
	case s.clusterName == "" && s.groupName == "" && s.cluster == nil && s.group == nil:
		return false
	case s.clusterName != "" && s.clusterName != cluster.Name && s.clusterName != cluster.Labels[v1alpha1.DisplayNameLabel]:
		return false
	case s.cluster != nil && !s.cluster.Matches(labels.Set(cluster.Labels)):
		return false
	case len(cluster.Groups) == 0:
		return s.matchesGroup(Group{})
	}
	return slices.ContainsFunc(cluster.Groups, s.matchesGroup)
}

func (s Selector) matchesGroup(group Group) bool {
	return (s.groupName == "" || s.groupName == group.Name) && (s.group == nil || s.group.Matches(labels.Set(group.Labels)))
}

// GroupName returns the ClusterGroup that the selector names, if any.
func (s Selector) GroupName() string { return s.groupName }

// String describes the selector in the words of its YAML.
func (s Selector) String() string {
	var parts []string
	if s.clusterName != "" {
		parts = append(parts, "clusterName "+s.clusterName)
	}
	if s.cluster != nil {
		parts = append(parts, "clusterSelector {"+s.cluster.String()+"}")
	}
	if s.groupName != "" {
		parts = append(parts, "clusterGroup "+s.groupName)
	}
	if s.group != nil {
		parts = append(parts, "clusterGroupSelector {"+s.group.String()+"}")
	}
	return cmp.Or(strings.Join(parts, " and "), "a target with no criteria")
}

// GroupSelector is a compiled ClusterGroup.
type GroupSelector struct {
	Group
	members labels.Selector
}

// NewGroupSelector compiles group.
func NewGroupSelector(group *v1alpha1.ClusterGroup) (GroupSelector, error) {
	members, err := metav1.LabelSelectorAsSelector(group.Spec.Selector)
	if err != nil {
		return GroupSelector{}, fmt.Errorf("the selector of ClusterGroup %s/%s is invalid: %w", group.Namespace, group.Name, err)
	}
	return GroupSelector{Group{group.Name, group.Labels}, members}, nil
}

// Contains reports whether a cluster of the group's namespace with these labels is a member.
func (g GroupSelector) Contains(clusterLabels map[string]string) bool {
	return g.members != nil && g.members.Matches(labels.Set(clusterLabels))
}

// GroupsOf returns those of groups that cluster is in. A group with an invalid selector has no members.
func GroupsOf(cluster *v1alpha1.Cluster, groups []v1alpha1.ClusterGroup) []Group {
	var in []Group
	for i := range groups {
		group, err := NewGroupSelector(&groups[i])
		if err == nil && groups[i].Namespace == cluster.Namespace && group.Contains(cluster.Labels) {
			in = append(in, group.Group)
		}
	}
	return in
}

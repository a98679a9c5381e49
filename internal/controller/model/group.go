package model

import (
	"maps"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/match"
)

type group struct {
	object *v1alpha1.ClusterGroup
	// selector has no members if the spec is invalid.
	selector match.GroupSelector
	invalid  error

	stale bool
}

// SetGroup tells the model of a new or changed ClusterGroup.
func (m *Model) SetGroup(object *v1alpha1.ClusterGroup) {
	m.lock()
	defer m.unlock()
	groups := m.space(object.Namespace).groups
	g := groups[object.Name]
	if g == nil {
		g = &group{}
		groups[object.Name] = g
	}
	old := g.object
	g.object = object
	if old == nil || old.UID != object.UID || old.Generation != object.Generation || !maps.Equal(old.Labels, object.Labels) {
		g.selector, g.invalid = match.NewGroupSelector(object)
		m.groupsChanged(object.Namespace)
	}
	m.markGroup(g)
}

// DeleteGroup tells the model that a ClusterGroup is gone.
func (m *Model) DeleteGroup(key Key) {
	m.lock()
	defer m.unlock()
	delete(m.space(key.Namespace).groups, key.Name)
	m.groupsChanged(key.Namespace)
}

func (m *Model) groupsChanged(namespace string) {
	bundles := m.suitors(namespace)
	for _, c := range m.space(namespace).clusters {
		if m.regroup(c) {
			for _, b := range bundles {
				m.rematch(b, c, false)
			}
		}
	}
	for _, b := range bundles {
		m.clustersChanged(b)
	}
}

func (m *Model) markGroups(c *cluster) {
	for _, in := range c.view.Groups {
		if g := m.space(c.key.Namespace).groups[in.Name]; g != nil {
			m.markGroup(g)
		}
	}
}

func (m *Model) markGroup(g *group) {
	m.mark(&g.stale, GroupStatus, Key{Namespace: g.object.Namespace, Name: g.object.Name})
}

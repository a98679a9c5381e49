package model

import (
	"maps"
	"slices"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/tenancy"
)

// SetMapping tells the model of a new or changed BundleNamespaceMapping.
func (m *Model) SetMapping(object *v1alpha1.BundleNamespaceMapping) {
	m.changeRules(object.Namespace, func(s *space) { s.mappings[object.Name] = *object })
}

// DeleteMapping tells the model that a BundleNamespaceMapping is gone.
func (m *Model) DeleteMapping(key Key) {
	m.changeRules(key.Namespace, func(s *space) { delete(s.mappings, key.Name) })
}

// SetPolicy tells the model of a new or changed Policy.
func (m *Model) SetPolicy(object *v1alpha1.Policy) {
	m.changeRules(object.Namespace, func(s *space) { s.policies[object.Name] = *object })
}

// DeletePolicy tells the model that a Policy is gone.
func (m *Model) DeletePolicy(key Key) {
	m.changeRules(key.Namespace, func(s *space) { delete(s.policies, key.Name) })
}

// SetRestriction tells the model of a new or changed GitRepoRestriction.
func (m *Model) SetRestriction(object *v1alpha1.GitRepoRestriction) {
	m.changeRules(object.Namespace, func(s *space) { s.restrictions[object.Name] = *object })
}

// DeleteRestriction tells the model that a GitRepoRestriction is gone.
func (m *Model) DeleteRestriction(key Key) {
	m.changeRules(key.Namespace, func(s *space) { delete(s.restrictions, key.Name) })
}

func (m *Model) changeRules(namespace string, change func(*space)) {
	m.lock()
	defer m.unlock()
	s := m.space(namespace)
	change(s)
	s.rules = tenancy.Merge(slices.Collect(maps.Values(s.policies)), slices.Collect(maps.Values(s.restrictions)))
	s.entryRules = s.rules.Entry()
	for _, b := range s.bundles {
		m.replace(b)
	}
}

// setNamespaceLabels follows up on the labels by which mappings choose a namespace. They are nil if it is gone.
func (m *Model) setNamespaceLabels(name string, labels map[string]string) {
	if maps.Equal(labels, m.namespaceLabels[name]) {
		return
	}
	if m.namespaceLabels[name] = labels; labels == nil {
		delete(m.namespaceLabels, name)
	}
	if s := m.spaces[name]; s != nil && len(s.clusters)+len(s.groups) > 0 {
		for _, b := range slices.Collect(maps.Keys(m.mapped)) {
			m.replace(b)
		}
	}
}

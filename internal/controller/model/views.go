package model

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/names"
)

// viewOfAnnotation on a view holds the key of its bundle.
const viewOfAnnotation = "fleet.cattle.io/view-of"

// ViewChange is a BundleDeployment to write. Old is nil if it is to be created, and New if it is to be deleted.
type ViewChange struct {
	Old, New *v1alpha1.BundleDeployment
}

// SetView tells the model of a new or changed BundleDeployment that is a view.
func (m *Model) SetView(view *v1alpha1.BundleDeployment) {
	m.setView(Key{Namespace: view.Namespace, Name: view.Name}, view)
}

// DeleteView tells the model that a view is gone.
func (m *Model) DeleteView(key Key) { m.setView(key, nil) }

func (m *Model) setView(key Key, view *v1alpha1.BundleDeployment) {
	m.lock()
	defer m.unlock()
	h := m.home(key.Namespace)
	if old := h.views[key.Name]; old != nil {
		addTo(m.viewsOf, old.Annotations[viewOfAnnotation], -1)
		delete(h.views, key.Name)
	}
	if view != nil {
		addTo(m.viewsOf, view.Annotations[viewOfAnnotation], +1)
		if h.views == nil {
			h.views = map[string]*v1alpha1.BundleDeployment{}
		}
		h.views[key.Name] = view
		if b := m.bundles[view.Annotations[viewOfAnnotation]]; b != nil && b.object != nil {
			m.setViewed(b, m.options.MaxViews > 0)
		}
	}
	if c := m.resident(key.Namespace); c != nil {
		m.mark(&c.staleViews, Views, c.key)
	}
	m.forgetHomeIfEmpty(key.Namespace)
}

func (m *Model) setViewed(b *bundle, viewed bool) {
	if b.viewed == viewed {
		return
	}
	m.viewedSlots += countIf(viewed, len(b.slots)) - countIf(b.viewed, len(b.slots))
	b.viewed = viewed
	for c := range b.slots {
		m.mark(&c.staleViews, Views, c.key)
	}
}

func (m *Model) markViews(c *cluster) {
	if m.options.MaxViews > 0 || len(m.viewsOf) > 0 {
		m.mark(&c.staleViews, Views, c.key)
	}
}

// PlanViews returns the changes that bring a Cluster's BundleDeployments up to date.
func (m *Model) PlanViews(key Key) []ViewChange {
	m.lock()
	defer m.unlock()
	c := m.space(key.Namespace).clusters[key.Name]
	if c == nil {
		return nil
	}
	c.staleViews = false
	h := m.homeOf(c)
	// Until our agent has reported, the namespace may be in use by Rancher Fleet's, which takes a view for an order.
	if h == nil || h.beat == nil {
		return nil
	}
	var changes []ViewChange
	wanted := c.viewedSlots()
	for name, s := range wanted {
		old, next := h.views[name], &v1alpha1.BundleDeployment{}
		if old != nil {
			next = old.DeepCopy()
		}
		next.Namespace, next.Name, next.Labels = c.homeName, name, s.viewLabels()
		next.Annotations = map[string]string{viewOfAnnotation: s.bundle.key}
		next.Status = s.deployment().ViewStatus(next.Status, m.options.Now())
		if old == nil || !maps.Equal(old.Labels, next.Labels) || !equality.Semantic.DeepEqual(old.Status, next.Status) {
			changes = append(changes, ViewChange{old, next})
		}
	}
	for name, old := range h.views {
		if wanted[name] == nil {
			changes = append(changes, ViewChange{Old: old})
		}
	}
	return changes
}

// viewedSlots returns the slots that have a view, by its name. That is the Bundle's, unless Bundles of several
// namespaces share it.
func (c *cluster) viewedSlots() map[string]*slot {
	var viewed []*slot
	for b, s := range c.slots {
		if b.viewed && s.outcome.State != "" {
			viewed = append(viewed, s)
		}
	}
	foreign := func(s *slot) int { return countIf(s.bundle.object.Namespace != c.key.Namespace, 1) }
	slices.SortFunc(viewed, func(a, b *slot) int { return cmp.Or(foreign(a)-foreign(b), cmp.Compare(a.bundle.key, b.bundle.key)) })
	byName := make(map[string]*slot, len(viewed))
	for _, s := range viewed {
		name := s.bundle.object.Name
		if byName[name] != nil {
			name = names.Concat(name, names.KeyHash(s.bundle.object.Namespace))
		}
		byName[name] = s
	}
	return byName
}

// deploymentLabels are those that a dependsOn selector sees: the Bundle's, and the names of it and the cluster.
func (s *slot) deploymentLabels() labels.Set {
	all := labels.Set{}
	for key, value := range s.bundle.object.Labels {
		if strings.HasPrefix(key, "fleet.cattle.io/") || !strings.Contains(key, "cattle.io/") && !strings.HasPrefix(key, "kubectl.kubernetes.io/") {
			all[key] = value
		}
	}
	all[v1alpha1.BundleNameLabel], all[v1alpha1.BundleNamespaceLabel] = s.bundle.object.Name, s.bundle.object.Namespace
	all[v1alpha1.ClusterLabel], all[v1alpha1.ClusterNamespaceLabel] = s.cluster.key.Name, s.cluster.key.Namespace
	return all
}

func (s *slot) viewLabels() map[string]string {
	all := s.deploymentLabels()
	all[v1alpha1.ManagedLabel], all[v1alpha1.ViewLabel] = "true", "true"
	maps.DeleteFunc(all, func(_, value string) bool { return len(value) > validation.LabelValueMaxLength })
	return all
}

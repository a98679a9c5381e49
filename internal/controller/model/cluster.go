package model

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/match"
	"github.com/fleet/fleet/internal/controller/plan"
	"github.com/fleet/fleet/internal/controller/schedule"
	"github.com/fleet/fleet/internal/names"
)

type cluster struct {
	key Key
	// name is NAMESPACE/NAME.
	name   string
	object *v1alpha1.Cluster
	view   match.Cluster
	// homeName is the name that its namespace on the hub has, or will have.
	homeName string
	presence plan.Presence
	// writeError is why the last write of its records or its namespace failed.
	writeError string

	gate schedule.Gate

	slots map[*bundle]*slot
	// ready counts the slots that are, and queued those that wait for their records to be written.
	ready, readyObjects, queued int
	// dependents holds the slots that have dependencies.
	dependents set[*slot]

	stale, staleRecords, staleViews bool
	// urgent is true while its records hold up a narrow change.
	urgent bool
	// staleSince is when its records began to need a write.
	staleSince time.Time
}

// SetCluster tells the model of a new or changed Cluster.
func (m *Model) SetCluster(object *v1alpha1.Cluster) {
	key := Key{Namespace: object.Namespace, Name: object.Name}
	if object.DeletionTimestamp != nil {
		m.DeleteCluster(key)
		return
	}
	m.lock()
	defer m.unlock()
	clusters := m.space(key.Namespace).clusters
	c := clusters[key.Name]
	if c == nil {
		c = &cluster{key: key, name: key.String(), homeName: names.ClusterNamespace(key.Namespace, key.Name), slots: map[*bundle]*slot{}, dependents: set[*slot]{}}
		clusters[key.Name] = c
	}
	old := c.object
	c.object = object
	if old == nil {
		m.readRecords(c)
	}
	m.updatePresence(c)
	if old == nil || old.UID != object.UID || old.Generation != object.Generation ||
		!maps.Equal(old.Labels, object.Labels) || !maps.Equal(old.Annotations, object.Annotations) {
		m.regroup(c)
		for _, b := range m.suitors(key.Namespace) {
			leaving := b.leaving
			if m.rematch(b, c, true); old != nil && b.leaving > leaving {
				b.lastRelabel = m.options.Now()
			}
			m.clustersChanged(b)
		}
		m.evaluateCluster(c)
	}
	if asked := object.Annotations[v1alpha1.PruneAnnotation]; old == nil || asked != old.Annotations[v1alpha1.PruneAnnotation] {
		m.prune(c, asked)
	}
	m.markCluster(c)
}

// prune has the orphans in a comma-separated list removed from c. A bundle that a Bundle speaks for is no orphan.
func (m *Model) prune(c *cluster, list string) {
	for key := range strings.SplitSeq(list, ",") {
		if namespace, name := v1alpha1.SplitBundleKey(key); namespace != "" && name != "" {
			s := m.slot(m.bundle(key), c)
			s.pruned = s.orphaned()
			m.evaluate(s)
		}
	}
}

// DeleteCluster tells the model that a Cluster is gone, or going. That removes nothing from the cluster.
func (m *Model) DeleteCluster(key Key) {
	m.lock()
	defer m.unlock()
	s := m.space(key.Namespace)
	c := s.clusters[key.Name]
	if c == nil {
		return
	}
	delete(s.clusters, key.Name)
	m.markGroups(c)
	for _, slot := range c.slots {
		m.dropSlot(slot)
	}
	for _, b := range m.suitors(key.Namespace) {
		m.clustersChanged(b)
	}
	m.markSchedules(key.Namespace)
}

// SetNamespaceError records why a Cluster's namespace cannot be made. It counts until that namespace exists.
func (m *Model) SetNamespaceError(key Key, err error) {
	m.lock()
	defer m.unlock()
	if c := m.space(key.Namespace).clusters[key.Name]; c != nil && m.homeOf(c) == nil {
		m.setWriteError(c, err)
	}
}

// SetWriteError records why a write of a Cluster's records failed. It counts until they need no write.
func (m *Model) SetWriteError(key Key, err error) {
	m.lock()
	defer m.unlock()
	if c := m.space(key.Namespace).clusters[key.Name]; c != nil {
		m.setWriteError(c, err)
	}
}

func (m *Model) setWriteError(c *cluster, err error) {
	message := ""
	if err != nil {
		message = err.Error() + "; the controller keeps trying"
	}
	if message != c.writeError {
		c.writeError = message
		m.evaluateCluster(c)
	}
}

func (m *Model) evaluateCluster(c *cluster) {
	for _, s := range c.slots {
		m.evaluate(s)
	}
	m.markCluster(c)
}

// regroup works out which groups c is in, and reports whether matching would see a difference.
func (m *Model) regroup(c *cluster) bool {
	m.markGroups(c)
	groups := m.space(c.key.Namespace).groups
	view := match.Cluster{Name: c.key.Name, Labels: c.object.Labels}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		if selector := groups[name].selector; selector.Contains(view.Labels) {
			view.Groups = append(view.Groups, selector.Group)
		}
	}
	same := slices.EqualFunc(view.Groups, c.view.Groups, func(a, b match.Group) bool {
		return a.Name == b.Name && maps.Equal(a.Labels, b.Labels)
	})
	c.view = view
	m.markGroups(c)
	m.regate(c)
	return !same
}

func (m *Model) markCluster(c *cluster) {
	m.mark(&c.stale, ClusterStatus, c.key)
	m.markViews(c)
	m.markGroups(c)
}

func (m *Model) markRecords(c *cluster) {
	if c.staleSince.IsZero() {
		c.staleSince = m.options.Now()
	}
	m.mark(&c.staleRecords, Records, c.key)
}

package model

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/plan"
)

// home is a cluster's namespace on the hub, and what is in it.
type home struct {
	// owner is the Cluster that the Namespace's annotations name. It is empty while there is no usable Namespace.
	owner Key
	// records are in the order of their names.
	records []*v1alpha1.ClusterRecord
	views   map[string]*v1alpha1.BundleDeployment
	beat    *beat
	// unseen holds, for each record that was written, the resourceVersion that the write replaced. The next event
	// for that record is the write's own, so until it comes there is no point in planning.
	unseen      map[string]string
	unseenUntil time.Time
}

// SetNamespace tells the model of a new or changed Namespace.
func (m *Model) SetNamespace(namespace *corev1.Namespace) {
	var owner Key
	if namespace.DeletionTimestamp == nil && namespace.Labels[v1alpha1.ManagedLabel] == "true" {
		owner = Key{Namespace: namespace.Annotations[v1alpha1.ClusterNamespaceAnnotation], Name: namespace.Annotations[v1alpha1.ClusterAnnotation]}
	}
	m.setNamespace(namespace.Name, owner, namespace.Labels)
}

// DeleteNamespace tells the model that a Namespace is gone.
func (m *Model) DeleteNamespace(key Key) { m.setNamespace(key.Name, Key{}, nil) }

func (m *Model) setNamespace(name string, owner Key, labels map[string]string) {
	m.lock()
	defer m.unlock()
	m.setNamespaceLabels(name, labels)
	h := m.home(name)
	before := m.resident(name)
	h.owner = owner
	if after := m.resident(name); before != after {
		c := cmp.Or(before, after)
		c.writeError = ""
		m.readRecords(c)
		m.updatePresence(c)
		m.markCluster(c)
	}
	m.forgetHomeIfEmpty(name)
}

// SetRecord tells the model of a new or changed ClusterRecord.
func (m *Model) SetRecord(record *v1alpha1.ClusterRecord) {
	m.setRecord(Key{Namespace: record.Namespace, Name: record.Name}, record)
}

// DeleteRecord tells the model that a ClusterRecord is gone. What the cluster should run is written again.
func (m *Model) DeleteRecord(key Key) { m.setRecord(key, nil) }

func (m *Model) setRecord(key Key, record *v1alpha1.ClusterRecord) {
	m.lock()
	defer m.unlock()
	h := m.home(key.Namespace)
	switch i, found := h.find(key.Name); {
	case found && record != nil:
		h.records[i] = record
	case found:
		h.records = slices.Delete(h.records, i, i+1)
	case record != nil:
		h.records = slices.Insert(h.records, i, record)
	}
	replaced, awaited := h.unseen[key.Name]
	if awaited && replaced != h.version(key.Name) {
		delete(h.unseen, key.Name)
	}
	if c := m.resident(key.Namespace); c != nil {
		m.readRecords(c)
		m.markViews(c)
		if awaited {
			m.markRecords(c)
		}
	}
	m.forgetHomeIfEmpty(key.Namespace)
}

func (h *home) find(name string) (int, bool) {
	return slices.BinarySearchFunc(h.records, name, func(r *v1alpha1.ClusterRecord, name string) int { return cmp.Compare(r.Name, name) })
}

// version returns the resourceVersion of a record, which is empty if there is none.
func (h *home) version(name string) string {
	if i, found := h.find(name); found {
		return h.records[i].ResourceVersion
	}
	return ""
}

// readRecords points the slots of c at its entries and their status lines.
func (m *Model) readRecords(c *cluster) {
	// Slots that are not Ready show the troubled objects of their lines, which may change while their outcomes do not.
	lines := map[*slot]*v1alpha1.EntryStatus{}
	for _, s := range c.slots {
		if !s.share.ready && s.line != nil {
			lines[s] = s.line
		}
		s.have, s.line = nil, nil
	}
	if h := m.homeOf(c); h != nil {
		for key, placed := range plan.Newest(h.records) {
			m.slot(m.bundle(key), c).have = placed.Entry
		}
		for _, record := range h.records {
			for i := range record.Status.Entries {
				line := &record.Status.Entries[i]
				if s := c.slots[m.bundles[line.Bundle]]; s != nil && s.have != nil && s.have.Stamp == line.Stamp {
					s.line = line
				}
			}
		}
	}
	for b, s := range c.slots {
		m.evaluate(s)
		if old := lines[s]; (old == nil) != (s.line == nil) && !s.share.ready || old != nil && s.line != nil && !old.Equal(*s.line) {
			m.markBundle(b)
			m.markCluster(c)
		}
		if s.share.leaving && b.object != nil {
			m.guardRemovals(b)
		}
	}
}

func (m *Model) home(name string) *home {
	if m.homes[name] == nil {
		m.homes[name] = &home{}
	}
	return m.homes[name]
}

func (m *Model) forgetHomeIfEmpty(name string) {
	if h := m.homes[name]; h.owner == (Key{}) && len(h.records)+len(h.views) == 0 && h.beat == nil {
		delete(m.homes, name)
	}
}

// homeOf returns the namespace of c, or nil. A namespace is a cluster's only if each names the other, so that nobody
// can claim a cluster's records by writing annotations.
func (m *Model) homeOf(c *cluster) *home {
	if h := m.homes[c.homeName]; h != nil && h.owner == c.key {
		return h
	}
	return nil
}

// resident is the reverse of homeOf.
func (m *Model) resident(name string) *cluster {
	if h := m.homes[name]; h != nil {
		if c := m.space(h.owner.Namespace).clusters[h.owner.Name]; c != nil && c.homeName == name {
			return c
		}
	}
	return nil
}

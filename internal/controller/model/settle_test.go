package model_test

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/diff"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/model"
)

// settle lets the controller and the agents work until neither has anything to do.
func (h *hub) settle() {
	for round := 0; ; round++ {
		if round > 50 {
			h.t.Fatalf("no end of work: %v", h.stale)
		}
		worked := h.control()
		if !h.answer() && !worked {
			return
		}
	}
}

// control works once on each stale subject, and reports whether there was any.
func (h *hub) control() bool {
	h.now = h.now.Add(100 * time.Millisecond)
	h.model.Tick()
	due := slices.SortedFunc(maps.Keys(h.stale), func(a, b subjectKey) int {
		return cmp.Or(cmp.Compare(a.subject, b.subject), cmp.Compare(a.name, b.name))
	})
	for _, item := range due {
		delete(h.stale, item)
		switch item.subject {
		case model.Records:
			h.writeRecords(item.name)
		case model.BundleStatus:
			h.tendBundle(item.name)
		case model.GitRepoStatus:
			source := h.model.Source(v1alpha1.GitRepoKind, key(item.name))
			if next, _ := source.Updated(h.now).(*v1alpha1.GitRepo); differs(h, h.repo, next) {
				h.repo = next
				h.model.SetSource(h.repo)
			}
		case model.Rollout:
			h.model.Replan(key(item.name))
		case model.Views:
			h.writeViews(item.name)
		case model.ClusterStatus:
			h.writeCluster(item.name)
		case model.GroupStatus:
			if g := h.model.Group(key(item.name)); g != nil && differs(h, g.Object.Status, g.Status(h.now)) {
				h.groups[item.name] = g.Object.DeepCopy()
				h.groups[item.name].Status = g.Status(h.now)
				h.model.SetGroup(h.groups[item.name])
			}
		default:
		}
	}
	return len(due) > 0
}

// differs counts a status write if old and next differ.
func differs[T any](h *hub, old, next T) bool {
	if equality.Semantic.DeepEqual(old, next) {
		return false
	}
	h.statusWrites++
	h.lastWrite = func() string { return diff.Diff(old, next) }
	return true
}

func (h *hub) writeRecords(cluster string) {
	writes, wait := h.model.PlanRecords(key(cluster))
	if wait > 0 {
		h.stale[subjectKey{model.Records, cluster}] = true
	}
	for _, record := range writes {
		h.recordWrites++
		if h.onWrite != nil {
			h.onWrite(cluster, record)
		} else {
			h.land(record)
		}
	}
}

// land stores a record that the controller has planned.
func (h *hub) land(record *v1alpha1.ClusterRecord) {
	h.model.Wrote(model.Key{Namespace: record.Namespace, Name: record.Name}, record.ResourceVersion)
	if len(record.Spec.Entries) == 0 {
		h.deleteRecord(record)
	} else {
		h.storeRecord(record)
	}
}

func (h *hub) writeCluster(name string) {
	state := h.model.Cluster(key(name))
	if state == nil {
		return
	}
	next := state.Object.DeepCopy()
	if state.PruneSpent {
		delete(next.Annotations, v1alpha1.PruneAnnotation)
	} else {
		next.Status = state.Status(h.now)
	}
	if differs(h, state.Object, next) {
		h.clusters[name] = next
		h.model.SetCluster(next)
	}
}

func (h *hub) writeViews(cluster string) {
	for _, change := range h.model.PlanViews(key(cluster)) {
		differs(h, change.Old, change.New)
		view := cmp.Or(change.New, change.Old)
		if key := (model.Key{Namespace: view.Namespace, Name: view.Name}); change.New == nil {
			delete(h.views, key)
			h.model.DeleteView(key)
		} else {
			h.views[key] = view
			h.model.SetView(view)
		}
	}
}

func (h *hub) tendBundle(name string) {
	state := h.model.Bundle(key(name))
	if state == nil {
		return
	}
	if revision := state.Revision; revision != nil {
		h.statusWrites++
		revision.ResourceVersion, h.revisions[revision.Name] = "1", revision
		h.model.SetRevision(revision)
	}
	for _, revision := range state.ObsoleteRevisions {
		delete(h.revisions, revision.Name)
		h.model.DeleteRevision(key(revision.Name))
	}
	for _, approval := range state.ObsoleteApprovals {
		delete(h.lasting, approval.Name)
		h.model.DeleteApproval(key(approval.Name))
	}
	switch {
	case state.Object.DeletionTimestamp != nil && state.Released, state.Object.Spec.Withdrawn && state.Gone:
		h.forgetBundle(name)
	case len(state.SpentAnnotations) > 0:
		h.edit(name, func(b *v1alpha1.Bundle) { delete(b.Annotations, state.SpentAnnotations[0]) })
	case differs(h, state.Object.Status, state.Status(h.now)):
		h.edit(name, func(b *v1alpha1.Bundle) { b.Status = state.Status(h.now) })
	}
}

// answer has each agent that is not away answer its records, and reports whether any had to.
func (h *hub) answer() bool {
	answered := false
	for _, cluster := range sortedKeys(h.clusters) {
		for _, record := range h.recordsOf(cluster) {
			var lines []v1alpha1.EntryStatus
			for _, entry := range record.Spec.Entries {
				line := h.failing[entry.Artifact]
				if entry.Remove {
					line = v1alpha1.EntryStatus{State: v1alpha1.StateRemoved}
				}
				line.Bundle, line.Stamp, line.State = entry.Bundle, entry.Stamp, cmp.Or(line.State, v1alpha1.StateReady)
				lines = append(lines, line)
			}
			if !h.away[cluster] && !slices.EqualFunc(lines, record.Status.Entries, v1alpha1.EntryStatus.Equal) {
				record = record.DeepCopy()
				record.Status.Entries = lines
				h.storeRecord(record)
				answered = true
			}
		}
	}
	return answered
}

// Package rollup turns the states of deployments into the bounded statuses of Bundles, sources, Clusters and
// ClusterGroups. It does no I/O.
package rollup

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/plan"
	"github.com/fleet/fleet/internal/text"
)

const (
	maxExamples       = 10
	maxExampleObjects = 4
)

// Tally counts deployments and their objects by state, and groups those that are not Ready by cause. The zero value
// is empty.
type Tally struct {
	counts  v1alpha1.Summary
	objects v1alpha1.ResourceCounts
	causes  map[plan.Outcome]example
}

// example is the deployment that stands for a cause: the first by name, so that the choice is stable.
type example struct {
	bundle, cluster string
	line            *v1alpha1.EntryStatus
	count           int
	clusters        few
}

// AddReady counts deployments that are Ready, and their objects.
func (t *Tally) AddReady(deployments, objects int) {
	t.count(v1alpha1.StateReady, deployments)
	t.objects.DesiredReady += objects
	t.objects.Ready += objects
}

// Add counts one deployment.
func (t *Tally) Add(d Deployment) {
	t.objects = d.AddObjects(t.objects)
	t.add(d.Outcome, example{bundle: d.Bundle, cluster: d.Cluster, line: d.observed(), count: 1, clusters: few{d.Cluster}})
}

// Merge counts all that other has.
func (t *Tally) Merge(other *Tally) {
	t.count(v1alpha1.StateReady, other.counts.Ready)
	t.objects = sum(t.objects, other.objects)
	for outcome, e := range other.causes {
		t.add(outcome, e)
	}
}

// Desired returns how many deployments were counted.
func (t *Tally) Desired() int { return t.counts.DesiredReady }

// AllReady reports whether every deployment that was counted is Ready.
func (t *Tally) AllReady() bool { return t.counts.Ready == t.counts.DesiredReady }

func (t *Tally) add(outcome plan.Outcome, e example) {
	t.count(outcome.State, e.count)
	if outcome.State == v1alpha1.StateReady {
		return
	}
	if t.causes == nil {
		t.causes = map[plan.Outcome]example{}
	}
	if old, ok := t.causes[outcome]; ok {
		total, clusters := old.count+e.count, old.clusters.with(e.clusters.names()...)
		if old.compare(e) < 0 {
			e = old
		}
		e.count, e.clusters = total, clusters
	}
	t.causes[outcome] = e
}

func (e example) compare(other example) int {
	return cmp.Or(cmp.Compare(e.bundle, other.bundle), cmp.Compare(e.cluster, other.cluster))
}

func (t *Tally) count(state v1alpha1.State, n int) {
	t.counts.DesiredReady += n
	*counter(&t.counts, state) += n
}

func counter(summary *v1alpha1.Summary, state v1alpha1.State) *int {
	switch state {
	case v1alpha1.StateReady:
		return &summary.Ready
	case v1alpha1.StateNotReady:
		return &summary.NotReady
	case v1alpha1.StateErrApplied:
		return &summary.ErrApplied
	case v1alpha1.StateOutOfSync:
		return &summary.OutOfSync
	case v1alpha1.StateModified:
		return &summary.Modified
	case v1alpha1.StatePending:
		return &summary.Pending
	case v1alpha1.StateOffline:
		return &summary.Offline
	default:
		return &summary.WaitApplied
	}
}

// worstFirst is Rancher Fleet's order of states for aggregates. Offline comes last, since in a large fleet some
// cluster always is, and must not hide what a change broke.
func worstFirst() []v1alpha1.State {
	return []v1alpha1.State{
		v1alpha1.StateErrApplied, v1alpha1.StateWaitApplied, v1alpha1.StateModified, v1alpha1.StateOutOfSync,
		v1alpha1.StatePending, v1alpha1.StateNotReady, v1alpha1.StateOffline,
	}
}

// viewpoint is the kind of object that a summary is for, which need not name itself in its examples.
type viewpoint uint8

const (
	ofBundle viewpoint = iota
	ofCluster
	ofMany
)

func (t *Tally) summary(view viewpoint) v1alpha1.Summary {
	order := worstFirst()
	outcomes := slices.SortedFunc(maps.Keys(t.causes), func(a, b plan.Outcome) int {
		return cmp.Or(
			cmp.Compare(slices.Index(order, a.State), slices.Index(order, b.State)),
			// A cause that says only "under way" must not hide one that says what is wrong.
			compareBool(underWay(a.Reason), underWay(b.Reason)),
			cmp.Compare(t.causes[b].count, t.causes[a].count),
			t.causes[a].compare(t.causes[b]),
		)
	})
	summary := t.counts
	for _, outcome := range outcomes[:min(len(outcomes), maxExamples)] {
		e := t.causes[outcome]
		resource := v1alpha1.NonReadyResource{
			Name:     e.bundle,
			State:    outcome.State,
			Reason:   v1alpha1.Reason(text.Line(string(outcome.Reason), 64)),
			Message:  text.Line(outcome.Message, v1alpha1.MaxMessageLength),
			Count:    e.count,
			Troubles: troublesOf(e.line, maxExampleObjects),
		}
		if view != ofCluster {
			resource.Clusters = e.clusters.names()
		}
		switch view {
		case ofBundle:
			resource.Name = e.cluster
		case ofMany:
			resource.Message = "cluster " + e.cluster + ": " + resource.Message
		case ofCluster:
		}
		summary.NonReadyResources = append(summary.NonReadyResources, resource)
	}
	return summary
}

func underWay(reason v1alpha1.Reason) bool {
	return reason == v1alpha1.ReasonWaitAgent || reason == v1alpha1.ReasonRemoving || reason == v1alpha1.ReasonWaitDependency
}

func compareBool(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

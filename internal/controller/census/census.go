// Package census counts a hub's clusters, deployments, rollouts and sources for Prometheus. It reads their statuses
// when it is scraped, so a change costs it nothing. No series names a cluster or a bundle.
package census

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
)

const (
	readTimeout = 10 * time.Second
	// otherFailure is the reason of the failures that a Bundle's status has no room to list.
	otherFailure = "Other"
)

// Census is a [prometheus.Collector].
type Census struct {
	cache  client.Reader
	active func() bool

	clusters, unverified, deployments, failures, holds, sources, stalled *prometheus.Desc
}

// New returns a census of what is in cache. It reports nothing while active is false.
func New(cache client.Reader, active func() bool) *Census {
	// Prometheus gives the label "namespace" to the pod's.
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, append([]string{"workspace"}, labels...), nil)
	}
	return &Census{
		cache: cache, active: active,
		clusters:    describe("fleet_clusters", "Clusters, by state.", "state"),
		unverified:  describe("fleet_clusters_unverified", "Clusters whose agents check no signatures."),
		deployments: describe("fleet_deployments", "Deployments, each being one bundle on one cluster, by state.", "state"),
		failures:    describe("fleet_deployment_failures", "Deployments in the state ErrApplied, by reason.", "reason"),
		holds:       describe("fleet_rollouts_held", "Bundles that some cluster is kept from, by reason.", "reason"),
		sources:     describe("fleet_sources", "GitRepos, OCIRepos and HelmOps, by state.", "kind", "state"),
		stalled:     describe("fleet_source_stalled", "1 for each source that needs a person.", "kind", "name", "reason"),
	}
}

// Describe implements [prometheus.Collector].
func (c *Census) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{c.clusters, c.unverified, c.deployments, c.failures, c.holds, c.sources, c.stalled} {
		out <- desc
	}
}

// Collect implements [prometheus.Collector].
func (c *Census) Collect(out chan<- prometheus.Metric) {
	if !c.active() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	t := tally{Census: c, counts: map[series]int{}}
	err := errors.Join(each(ctx, c.cache, &v1alpha1.ClusterList{}, t.addCluster), each(ctx, c.cache, &v1alpha1.BundleList{}, t.addBundle))
	for _, kind := range v1alpha1.SourceKinds() {
		err = errors.Join(err, each(ctx, c.cache, kind.NewList(), t.addSource))
	}
	if err != nil {
		out <- prometheus.NewInvalidMetric(c.clusters, err)
		return
	}
	for s, count := range t.counts {
		out <- prometheus.MustNewConstMetric(s.desc, prometheus.GaugeValue, float64(count), s.labels[:s.labelCount]...)
	}
}

func each[T client.Object](ctx context.Context, cache client.Reader, list client.ObjectList, visit func(T)) error {
	if err := cache.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	return meta.EachListItem(list, func(object runtime.Object) error {
		if item, ok := object.(T); ok {
			visit(item)
		}
		return nil
	})
}

type series struct {
	desc       *prometheus.Desc
	labels     [4]string
	labelCount int
}

// tally is one scrape. It also makes the series that are 0, so that a graph shows them and a rule can divide.
type tally struct {
	*Census
	counts map[series]int
}

func (t tally) add(n int, desc *prometheus.Desc, labels ...string) {
	s := series{desc: desc}
	s.labelCount = copy(s.labels[:], labels)
	t.counts[s] += n
}

func countIf(counted bool) int {
	if counted {
		return 1
	}
	return 0
}

func (t tally) addCluster(cluster *v1alpha1.Cluster) {
	ready := conditions.Get(cluster.Status.Conditions, v1alpha1.ConditionReady)
	state := cluster.Status.Display.State
	switch {
	case cluster.Status.Agent.Offline:
		state = string(v1alpha1.StateOffline)
	case ready.Reason == v1alpha1.ReasonReady:
		state = string(v1alpha1.StateReady)
	}
	t.add(1, t.clusters, cluster.Namespace, cmp.Or(state, string(v1alpha1.ReasonWaitCheckIn)))
	t.add(0, t.clusters, cluster.Namespace, string(v1alpha1.StateReady))
	t.add(0, t.clusters, cluster.Namespace, string(v1alpha1.StateOffline))
	t.add(countIf(cluster.Status.Agent.VerificationDisabled), t.unverified, cluster.Namespace)
}

func (t tally) addBundle(b *v1alpha1.Bundle) {
	summary := &b.Status.Summary
	for state, count := range map[v1alpha1.State]int{
		v1alpha1.StateReady: summary.Ready, v1alpha1.StateNotReady: summary.NotReady, v1alpha1.StateWaitApplied: summary.WaitApplied,
		v1alpha1.StateErrApplied: summary.ErrApplied, v1alpha1.StateOutOfSync: summary.OutOfSync, v1alpha1.StateModified: summary.Modified,
		v1alpha1.StatePending: summary.Pending, v1alpha1.StateOffline: summary.Offline,
	} {
		t.add(count, t.deployments, b.Namespace, string(state))
	}

	reasons := map[v1alpha1.Reason]bool{conditions.Get(b.Status.Conditions, v1alpha1.ConditionReady).Reason: true}
	unlisted := summary.ErrApplied
	for _, group := range summary.NonReadyResources {
		if reasons[group.Reason] = true; group.State == v1alpha1.StateErrApplied {
			t.add(group.Count, t.failures, b.Namespace, cmp.Or(string(group.Reason), otherFailure))
			unlisted -= group.Count
		}
	}
	t.add(max(0, unlisted), t.failures, b.Namespace, otherFailure)
	for _, reason := range []v1alpha1.Reason{
		v1alpha1.ReasonWaitApproval, v1alpha1.ReasonRolloutFailed, v1alpha1.ReasonRolledBack, v1alpha1.ReasonUndone, v1alpha1.ReasonRemovalHeld,
		v1alpha1.ReasonPaused, v1alpha1.ReasonSoaking, v1alpha1.ReasonWaitRollout, v1alpha1.ReasonOffSchedule,
	} {
		t.add(countIf(reasons[reason]), t.holds, b.Namespace, string(reason))
	}
}

func (t tally) addSource(source v1alpha1.Source) {
	list, kind := source.SharedStatus().Conditions, string(source.SourceKind())
	ready, stalled := conditions.IsTrue(list, v1alpha1.ConditionReady), conditions.IsTrue(list, v1alpha1.ConditionStalled)
	t.add(countIf(ready), t.sources, source.GetNamespace(), kind, v1alpha1.ConditionReady)
	t.add(countIf(!ready && !stalled), t.sources, source.GetNamespace(), kind, v1alpha1.ConditionReconciling)
	t.add(countIf(!ready && stalled), t.sources, source.GetNamespace(), kind, v1alpha1.ConditionStalled)
	if !ready && stalled {
		t.add(1, t.stalled, source.GetNamespace(), kind, source.GetName(), string(conditions.Get(list, v1alpha1.ConditionStalled).Reason))
	}
}

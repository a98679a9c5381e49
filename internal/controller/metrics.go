package controller

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/census"
)

// addMetrics takes a nil registry too.
func (c *controller) addMetrics(registry prometheus.Registerer, cache client.Reader) error {
	c.deliveries = newDeliveries(registry)
	if registry == nil {
		return nil
	}
	for _, q := range c.queues {
		promauto.With(registry).NewGaugeFunc(prometheus.GaugeOpts{
			Name: "fleet_controller_backlog", Help: "Objects that are due to be written, and wait for a worker.",
			ConstLabels: prometheus.Labels{"queue": q.name},
		}, func() float64 { return float64(q.backlog()) })
	}
	// Only the leader counts, or sums over replicas would be doubled. A standby has no cache to count from, either.
	return registry.Register(census.New(cache, c.pulse.started))
}

// deliveries times changes from their source to Ready.
type deliveries struct {
	byKind map[v1alpha1.SourceKind]prometheus.Observer
}

func newDeliveries(registry prometheus.Registerer) *deliveries {
	histogram := promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
		Name:    "fleet_commit_to_ready_seconds",
		Help:    "Time from the builder finding a revision that changes a bundle until it is Ready on every cluster that is online.",
		Buckets: []float64{1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 4 * 3600, 24 * 3600},
	}, []string{"kind"})
	d := &deliveries{byKind: map[v1alpha1.SourceKind]prometheus.Observer{}}
	for _, kind := range v1alpha1.SourceKinds() {
		d.byKind[kind] = histogram.WithLabelValues(string(kind))
	}
	return d
}

// observe follows a write of a source's status. Both times are in that status, so a restart neither shortens a
// delivery nor counts one twice.
func (d *deliveries) observe(old *v1alpha1.SourceStatus, source v1alpha1.Source) {
	delivery := source.SharedStatus().LastDelivery
	if delivery != nil && (old.LastDelivery == nil || !old.LastDelivery.FoundAt.Equal(&delivery.FoundAt)) {
		// The two times are from two machines' clocks.
		d.byKind[source.SourceKind()].Observe(max(0, delivery.ReadyAt.Sub(delivery.FoundAt.Time).Seconds()))
	}
}

package builder

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/metrics"
)

// inlineKind stands, among the kinds of source, for a Bundle that holds its content inline.
const inlineKind v1alpha1.SourceKind = "Bundle"

// steps times one step of the builder's work for each kind of source.
type steps map[v1alpha1.SourceKind]metrics.Step

func newSteps(registry prometheus.Registerer, name, help string, kinds []v1alpha1.SourceKind) steps {
	s := steps{}
	for _, kind := range kinds {
		s[kind] = metrics.NewStep(registry, metrics.StepOptions{Name: name, Help: help, Labels: prometheus.Labels{"kind": string(kind)}})
	}
	return s
}

// begin returns the function that ends a step. One that a shutdown cuts short is not counted.
func (s steps) begin(ctx context.Context, kind v1alpha1.SourceKind) func(succeeded bool) {
	started := time.Now()
	return func(succeeded bool) {
		if ctx.Err() == nil {
			s[kind].Done(started, metrics.ResultOf(succeeded))
		}
	}
}

func (b *builder) setupMetrics() {
	b.polls = newSteps(b.Metrics, "fleet_poll_duration_seconds", "Time to ask a source's server for its newest revision.", v1alpha1.SourceKinds())
	b.builds = newSteps(b.Metrics, "fleet_build_duration_seconds", "Time to fetch a revision, and to pack, try, sign and publish its bundles.",
		append(v1alpha1.SourceKinds(), inlineKind))
}

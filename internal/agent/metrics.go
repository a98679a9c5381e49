package agent

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/fleet/fleet/internal/agent/release"
	"github.com/fleet/fleet/internal/metrics"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/pull"
)

const (
	resultUnchanged metrics.Result = "unchanged"
	resultUntrusted metrics.Result = "untrusted"
)

// instruments are the agent's metrics. None has a label for the bundle.
type instruments struct {
	verifications, pulls, deploys metrics.Step
	heartbeat                     prometheus.Gauge
}

func newInstruments(registry prometheus.Registerer) instruments {
	return instruments{
		verifications: metrics.NewStep(registry, metrics.StepOptions{
			Name: "fleet_verification_duration_seconds", Help: "Time to find and check an artifact's signatures.",
			Results: []metrics.Result{resultUntrusted},
		}),
		pulls: metrics.NewStep(registry, metrics.StepOptions{
			Name: "fleet_pull_duration_seconds", Help: "Time to fetch and unpack a verified artifact, from a registry or the cache.",
		}),
		deploys: metrics.NewStep(registry, metrics.StepOptions{
			Name: "fleet_deploy_duration_seconds", Help: "Time to render a bundle and have Helm install or upgrade it.",
			Results: []metrics.Result{resultUnchanged},
		}),
		heartbeat: promauto.With(registry).NewGauge(prometheus.GaugeOpts{
			Name: "fleet_agent_heartbeat_timestamp_seconds", Help: "When the hub last took a heartbeat from this replica, or 0.",
		}),
	}
}

// pulled is a [pull.Observer].
func (i instruments) pulled(step pull.Step, started time.Time, err error) {
	switch {
	case step == pull.Reading:
		i.pulls.Done(started, metrics.ResultOf(err == nil))
	case errors.Is(err, oci.ErrUntrusted):
		i.verifications.Done(started, resultUntrusted)
	default:
		i.verifications.Done(started, metrics.ResultOf(err == nil))
	}
}

// deployRelease is [release.Cluster.Deploy], timed. An attempt that the agent itself cut short or forbade is not counted.
func (a *Agent) deployRelease(ctx context.Context, request release.Request) (*release.Outcome, error) {
	started, begin, forbidden := time.Now(), request.Begin, false
	request.Begin = func(interrupted bool) error {
		err := begin(interrupted)
		forbidden = err != nil
		return err
	}
	outcome, err := a.releases.Deploy(ctx, request)
	switch {
	case err == nil && !outcome.Changed:
		a.instruments.deploys.Done(started, resultUnchanged)
	case err == nil || !forbidden && ctx.Err() == nil:
		a.instruments.deploys.Done(started, metrics.ResultOf(err == nil))
	}
	return outcome, err
}

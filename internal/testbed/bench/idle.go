package bench

import (
	"context"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/internal/testbed/bench/meter"
	"github.com/fleet/fleet/internal/testbed/wait"
)

func (r *runner) idle(ctx context.Context, size Size) (*Result, error) {
	if rested := r.rested; rested != nil {
		r.rested = nil
		return rested.result, rested.err
	}
	f, _, err := r.deploy(ctx, 0, size)
	if err != nil {
		return nil, err
	}
	return f.measureIdle(ctx)
}

func (f *fleet) measureIdle(ctx context.Context) (*Result, error) {
	resting, err := f.measure(ctx, phase{
		name: "rest", work: "at rest", size: f.size, run: func(ctx context.Context, _ *meter.Meter) error { return wait.Pause(ctx, f.Rest) },
	})
	if err != nil {
		return nil, err
	}
	f.box.Controller.Stop()
	restart, err := f.measure(ctx, phase{
		name: "restart", work: "a start of the controller, until it has read the hub", size: f.size, starts: controllerProcess,
		run:    func(ctx context.Context, _ *meter.Meter) error { return f.startController(ctx) },
		settle: func(ctx context.Context) error { return wait.Pause(ctx, f.Rest/4) },
	})
	if err != nil {
		return nil, err
	}
	floor, err := f.measure(ctx, phase{name: "list", work: "a bare list of the same objects", size: f.size, run: f.listAll})
	if err != nil {
		return nil, err
	}
	result := againstFloor(restart, floor)
	result.Also = []Measurement{resting}
	result.Targets = []Target{
		atMost("writes at rest, beside Leases", float64(resting.WritesByKind.BesideLeases()), 0),
		atMost("writes for a restart, beside Leases and the probe", float64(restart.WritesByKind.BesideLeases()-probeWrites), 0),
		under("controller at rest, % of a core", 100*resting.CPUSeconds[controllerProcess]/resting.WallSeconds, 2),
	}
	return result, nil
}

// listAll reads, all at once and without decoding them, the kinds of which a hub has one or more for each cluster.
func (f *fleet) listAll(ctx context.Context, _ *meter.Meter) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, path := range []string{"/api/v1/namespaces", "/apis/coordination.k8s.io/v1/leases", fleetAPI + "/clusters", fleetAPI + "/clusterrecords"} {
		group.Go(func() error {
			body, err := f.subjects.Hub.Get().AbsPath(path).Param("resourceVersion", "0").
				SetHeader("Accept", "application/vnd.kubernetes.protobuf, application/json").SetHeader("Accept-Encoding", "identity").Stream(ctx)
			if err != nil {
				return err
			}
			defer body.Close()
			_, err = io.Copy(io.Discard, body)
			return err
		})
	}
	return group.Wait()
}

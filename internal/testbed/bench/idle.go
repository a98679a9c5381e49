package bench

import (
	"context"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/internal/testbed/bench/meter"
	"github.com/fleet/fleet/internal/testbed/wait"
)

func (r *runner) idle(ctx context.Context, size Size) (*Result, error) {
	f, err := r.restingFleet(ctx, size)
	if err != nil {
		return nil, err
	}
	resting, err := f.measure(ctx, phase{
		name: "rest", work: "at rest", size: size, run: func(ctx context.Context, _ *meter.Meter) error { return wait.Pause(ctx, r.Rest) },
	})
	if err != nil {
		return nil, err
	}
	f.box.Controller.Stop()
	restart, err := f.measure(ctx, phase{
		name: "restart", work: "a start of the controller, until it has read the hub", size: size, starts: controllerProcess,
		run:    func(ctx context.Context, _ *meter.Meter) error { return f.startController(ctx) },
		settle: func(ctx context.Context) error { return wait.Pause(ctx, r.Rest/4) },
	})
	if err != nil {
		return nil, err
	}
	floor, err := f.measure(ctx, phase{name: "floor", work: "a bare list of the same objects", size: size, run: f.listAll})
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

// restingFleet returns the fleet that million left, running again, or else a new one.
func (r *runner) restingFleet(ctx context.Context, size Size) (*fleet, error) {
	f := r.deployed
	if f == nil {
		r.reset()
		f, _, err := r.deploy(ctx, 0, size)
		return f, err
	}
	r.deployed = nil
	r.sayf("starting the fleet again")
	if err := f.dropFloorRecords(ctx); err != nil {
		return nil, err
	}
	if err := f.connect(ctx); err != nil {
		return nil, err
	}
	if err := f.startController(ctx); err != nil {
		return nil, err
	}
	for ready := false; !ready; {
		err := f.awaitQuiet(ctx)
		if err == nil {
			ready, err = f.clustersReady(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
	return f, nil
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

package bench

import (
	"context"
	"fmt"
	"slices"

	"github.com/fleet/fleet/internal/testbed/bench/meter"
)

func (r *runner) million(ctx context.Context, size Size) (*Result, error) {
	tenth := Size{Clusters: max(size.Clusters/10, 1), Bundles: size.Bundles}
	small, reference, err := r.deploy(ctx, 0, tenth)
	if err != nil {
		return nil, err
	}
	also := []Measurement{reference, small.registration}
	r.cleanups.Run()
	f, deployed, err := r.deploy(ctx, 0, size)
	if err != nil {
		return nil, err
	}
	// The floor takes the agents' place, and to connect them again would take as long as all of idle.
	if r.next == idleScenario {
		own := r.scenario
		r.scenario = idleScenario
		result, err := f.measureIdle(ctx)
		r.scenario, r.rested = own, &outcome{result, err}
	}
	floor, err := f.measureFloor(ctx, floorOptions{clusters: min(size.Clusters, r.FloorClusters), create: true, rounds: 1})
	if err != nil {
		return nil, err
	}
	perDeployment := func(m Measurement) float64 { return m.HubCPUSeconds() / float64(m.deployments()) }
	result := againstFloor(deployed, floor)
	result.FloorScale = float64(size.Clusters) / float64(floor.Clusters)
	result.Ratio = meter.Round(result.Ratio / result.FloorScale)
	result.Also = slices.Concat(also, []Measurement{f.registration})
	result.Targets = []Target{
		under("wall time, minutes", deployed.WallSeconds/60, 20),
		under("controller's peak, MiB", deployed.PeakMiB[controllerProcess], 2048),
		under("etcd's database, MiB", float64(deployed.DatabaseBytes)/(1<<20), float64(deployed.QuotaBytes)/(1<<20)),
		atMost(fmt.Sprintf("the hub's CPU per deployment, over that at %d clusters", tenth.Clusters), perDeployment(deployed)/perDeployment(reference), 1.3),
	}
	return result, nil
}

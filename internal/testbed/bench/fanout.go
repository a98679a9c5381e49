package bench

import "context"

func (r *runner) fanout(ctx context.Context, size Size) (*Result, error) {
	f, deployed, err := r.deploy(ctx, 0, size)
	if err != nil {
		return nil, err
	}
	const work = "a change to every bundle, from the push until all are Ready"
	changed, err := f.measureChange(ctx, "change", work)
	if err != nil {
		return nil, err
	}
	r.sayf("turning views on")
	if err := f.turnViewsOn(ctx); err != nil {
		return nil, err
	}
	if err := f.awaitViews(ctx); err != nil {
		return nil, err
	}
	viewed, err := f.measureChange(ctx, "views", work)
	if err != nil {
		return nil, err
	}
	floor, err := f.measureFloor(ctx, floorOptions{clusters: size.Clusters})
	if err != nil {
		return nil, err
	}
	result := againstFloor(changed, floor)
	result.Also = []Measurement{viewed, deployed, f.registration}
	result.Targets = []Target{
		atMost("wall time over the floor's", result.Ratio, 1.5),
		atMost("API writes per deployment", changed.WritesPerDeployment, 0.15),
		under("controller's peak, MiB", changed.PeakMiB[controllerProcess], 400),
	}
	return result, nil
}

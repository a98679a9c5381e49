package bench

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// fanoutRounds is how often the change and its floor are each timed. The API server collects its garbage only about
// three times in one, so a collection more or less moves that time by a tenth.
const fanoutRounds = 3

func (r *runner) fanout(ctx context.Context, size Size) (*Result, error) {
	f, deployed, err := r.deploy(ctx, 0, size)
	if err != nil {
		return nil, err
	}
	const work = "a change to every bundle, from the push until all are Ready"
	// Views go first, so that the floor follows straight on what it is compared with.
	if err := f.setViews(ctx, true); err != nil {
		return nil, err
	}
	viewed, err := f.measureChange(ctx, "views", work)
	if err != nil {
		return nil, err
	}
	if err := f.setViews(ctx, false); err != nil {
		return nil, err
	}
	changed, err := medianOf(fanoutRounds, func(round int) (Measurement, error) {
		return f.measureChange(ctx, fmt.Sprint("change", round), work)
	})
	if err != nil {
		return nil, err
	}
	floor, err := f.measureFloor(ctx, floorOptions{clusters: size.Clusters, rounds: fanoutRounds})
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

// medianOf returns the round with the middle wall time, but with the peaks of all.
func medianOf(count int, measure func(round int) (Measurement, error)) (Measurement, error) {
	var rounds []Measurement
	var samples []float64
	peaks := map[string]float64{}
	for i := range count {
		round, err := measure(i + 1)
		if err != nil {
			return round, err
		}
		rounds, samples = append(rounds, round), append(samples, round.WallSeconds)
		for name, peak := range round.PeakMiB {
			peaks[name] = max(peaks[name], peak)
		}
	}
	slices.SortFunc(rounds, func(a, b Measurement) int { return cmp.Compare(a.WallSeconds, b.WallSeconds) })
	median := rounds[count/2]
	median.SampleSeconds, median.PeakMiB = samples, peaks
	return median, nil
}

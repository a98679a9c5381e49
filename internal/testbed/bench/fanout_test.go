package bench

import (
	"slices"
	"testing"

	"github.com/fleet/fleet/internal/testbed/bench/meter"
)

func TestTheMedianRoundCarriesTheHighestPeak(t *testing.T) {
	rounds := []meter.Usage{
		{WallSeconds: 9, Writes: 1, PeakMiB: map[string]float64{controllerProcess: 300}},
		{WallSeconds: 5, Writes: 2, PeakMiB: map[string]float64{controllerProcess: 200}},
		{WallSeconds: 7, Writes: 3, PeakMiB: map[string]float64{controllerProcess: 100}},
	}
	got, err := medianOf(len(rounds), func(round int) (Measurement, error) { return Measurement{Usage: rounds[round-1]}, nil })
	if err != nil || got.WallSeconds != 7 || got.Writes != 3 || got.PeakMiB[controllerProcess] != 300 || !slices.Equal(got.SampleSeconds, []float64{9, 5, 7}) {
		t.Errorf("got %+v and %v", got, err)
	}
}

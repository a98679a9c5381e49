package bench

import "testing"

func TestAStallCountsForAsLongAsItLasts(t *testing.T) {
	for want, samples := range map[float64][]float64{
		0.3: {0.3},
		0.2: {0.3, 0.1, 0.2},
		10:  {0.1, 0.1, 10, 0.1, 0.1},
		0.1: {0.1, 0.1, 1, 0.1, 0.1},
	} {
		if got := medianOverTime(samples); got != want {
			t.Errorf("the median of %v is %v, want %v", samples, got, want)
		}
	}
}

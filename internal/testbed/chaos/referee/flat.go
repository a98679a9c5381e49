package referee

import "slices"

// flatGrowth is the share by which a flat figure may still grow, beside its slack.
const flatGrowth = 0.1

// Flat judges at least four evenly spaced samples by the medians of their second and last quarter. The first is for
// warming up.
func Flat(samples []float64, slack float64) (early, late float64, flat bool) {
	quarter := len(samples) / 4
	early, late = median(samples[quarter:2*quarter]), median(samples[len(samples)-quarter:])
	return early, late, late <= early*(1+flatGrowth)+slack
}

func median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }

package referee

import "slices"

// Flat judges at least four evenly spaced samples by the floors of their second and last quarter. The first is for
// warming up. Work comes and goes above the floor, and a leak raises it. The slack is not a share of the figure, or a
// program that starts with more could leak more.
func Flat(samples []float64, slack float64) (early, late float64, flat bool) {
	quarter := len(samples) / 4
	early, late = floor(samples[quarter:2*quarter]), floor(samples[len(samples)-quarter:])
	return early, late, late <= early+slack
}

// floor is the fifth percentile, which a stray low sample does not move.
func floor(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/20] }

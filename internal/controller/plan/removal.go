package plan

// RemovalLimits say when taking a bundle off clusters is too much at once to be done without approval.
type RemovalLimits struct {
	// Clusters and Percent must both be exceeded.
	Clusters, Percent int
}

// DefaultRemovalLimits holds a removal from more than 10 clusters that is also more than a quarter of the bundle's.
func DefaultRemovalLimits() RemovalLimits { return RemovalLimits{Clusters: 10, Percent: 25} }

// Exceeded reports whether taking a bundle off leaving of the running clusters that have it needs approval.
func (l RemovalLimits) Exceeded(leaving, running int) bool {
	return leaving > l.Clusters && leaving*100 > running*l.Percent
}

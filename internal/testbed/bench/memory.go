package bench

import (
	"fmt"
	"runtime/debug"

	"github.com/fleet/fleet/internal/testbed/bench/meter"
)

// Go lets a heap grow to twice what is live. With 10,000 clusters' agents beside their hub that would not fit, so the
// two largest processes collect sooner once they have these percentages of the machine's memory. Fleet's own get no limit.
const (
	apiServerShare = 57
	agentsShare    = 22
)

// shareMemory limits this process until the scenario ends, and returns the environment that limits an API server.
func (r *runner) shareMemory() ([]string, error) {
	total, err := meter.TotalMemory()
	if err != nil {
		return nil, err
	}
	before := debug.SetMemoryLimit(total / 100 * agentsShare)
	r.cleanups.Add(func() { debug.SetMemoryLimit(before) })
	return []string{fmt.Sprint("GOMEMLIMIT=", total/100*apiServerShare)}, nil
}

package daemon

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// largeHeap is the live heap from which a collection costs enough to be worth skipping. A program cannot outgrow one
// that large between two looks at it.
const largeHeap = 256 << 20

// SkipIdleCollections runs until ctx ends. Go collects garbage every two minutes even if there is next to none, which
// for a large heap at rest is most of the program's CPU time. So the collector is off until the heap is halfway to the
// size at which GOGC starts it. GOMEMLIMIT holds throughout.
func SkipIdleCollections(ctx context.Context) {
	percent := debug.SetGCPercent(-1)
	debug.SetGCPercent(percent)
	defer debug.SetGCPercent(percent)
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/objects:bytes"}}
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for current := percent; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		metrics.Read(heap)
		// Setting it stops the world, so only a change is set.
		if next := collectorPercent(percent, heap[0].Value.Uint64(), heap[1].Value.Uint64()); next != current {
			debug.SetGCPercent(next)
			current = next
		}
	}
}

// collectorPercent returns the GOGC for a heap of which so much was live at the last collection: usual, or -1 for off.
func collectorPercent(usual int, live, allocated uint64) int {
	if live >= largeHeap && float64(allocated) < float64(live)*(1+float64(usual)/200) {
		return -1
	}
	return usual
}

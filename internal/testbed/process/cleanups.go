package process

import (
	"slices"
	"sync"
)

// Cleanups collects what stops a set of servers. The zero value is empty, and it is safe for concurrent use.
type Cleanups struct {
	mu      sync.Mutex
	pending []func()
}

// Add registers a cleanup.
func (c *Cleanups) Add(cleanup func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending = append(c.pending, cleanup)
}

// Run runs each cleanup once, the newest first.
func (c *Cleanups) Run() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, cleanup := range slices.Backward(c.pending) {
		cleanup()
	}
	c.pending = nil
}

package controller

import (
	"context"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/controller/model"
)

// longestEcho bounds the wait for an event, so that writes go on while the watch is down.
const longestEcho = time.Second

// echoes tells writers when the watch has delivered the records that they wrote. An API server answers writes from many
// threads, but passes them to watchers from one. Writers who went by its answers alone would fill that queue, and
// every other change would wait in it.
type echoes struct {
	mu      sync.Mutex
	awaited map[model.Key]chan struct{}
}

// around calls write, and then waits for the next event of the record. Calls for one record must not overlap.
func (e *echoes) around(ctx context.Context, record model.Key, write func() error) error {
	echo := make(chan struct{})
	e.mu.Lock()
	if e.awaited == nil {
		e.awaited = map[model.Key]chan struct{}{}
	}
	e.awaited[record] = echo
	e.mu.Unlock()
	defer e.heard(record)
	if err := write(); err != nil {
		return err
	}
	select {
	case <-echo:
	case <-time.After(longestEcho):
	case <-ctx.Done():
	}
	return nil
}

// heard takes note of an event.
func (e *echoes) heard(record model.Key) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if echo := e.awaited[record]; echo != nil {
		close(echo)
		delete(e.awaited, record)
	}
}

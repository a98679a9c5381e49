// Package pace shares the builder's time among servers that may be slow, hung or failing: it bounds the work under way
// with each one, keeps a hung one from using up the workers, and spaces the attempts that fail.
package pace

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// sharesOfWorkers is how many servers' shares make up the [Workers].
	sharesOfWorkers = 8
	// longestQueue bounds how long a change to a source waits behind a poll that waits for a hung server.
	longestQueue = 2 * time.Second
)

// ErrBusy ends a reconcile that has to wait its turn.
var ErrBusy = errors.New("the server has its share of workers")

// Gate bounds the work under way with each server. Servers share nothing, so one that hangs holds up no other.
type Gate struct {
	limit int
	mu    sync.Mutex
	hosts map[string]*hostPlaces
}

type hostPlaces struct {
	free *semaphore.Weighted
	// users counts those who have a place or wait for one.
	users int
}

// NewGate returns a gate with so many places for each server, and at least one.
func NewGate(limit int) *Gate {
	return &Gate{limit: max(1, limit), hosts: map[string]*hostPlaces{}}
}

// Try takes a place if there is one. leave may be called more than once.
func (g *Gate) Try(ctx context.Context, host string) (leave func(), err error) {
	return g.take(ctx, host, func(free *semaphore.Weighted) error {
		if !free.TryAcquire(1) {
			return ErrBusy
		}
		return nil
	})
}

// Queue is [Gate.Try] for work that somebody waits for. It goes first, and gives up only after a while.
func (g *Gate) Queue(ctx context.Context, host string) (leave func(), err error) {
	patience, cancel := context.WithTimeout(ctx, longestQueue)
	defer cancel()
	if leave, err = g.Await(patience, host); err != nil {
		return nil, ErrBusy
	}
	return leave, nil
}

// Await is [Gate.Try] for work that costs too much to be started again and again. It fails only if ctx ends.
func (g *Gate) Await(ctx context.Context, host string) (leave func(), err error) {
	return g.take(ctx, host, func(free *semaphore.Weighted) error { return free.Acquire(ctx, 1) })
}

func (g *Gate) take(ctx context.Context, host string, acquire func(*semaphore.Weighted) error) (leave func(), err error) {
	FreeWorker(ctx)
	places := g.count(host, 1)
	if err := acquire(places); err != nil {
		g.count(host, -1)
		return nil, err
	}
	return sync.OnceFunc(func() {
		places.Release(1)
		g.count(host, -1)
	}), nil
}

func (g *Gate) count(host string, users int) *semaphore.Weighted {
	g.mu.Lock()
	defer g.mu.Unlock()
	places := g.hosts[host]
	if places == nil {
		places = &hostPlaces{free: semaphore.NewWeighted(int64(g.limit))}
		g.hosts[host] = places
	}
	if places.users += users; places.users == 0 {
		delete(g.hosts, host)
	}
	return places.free
}

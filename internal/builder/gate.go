package builder

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/fleet/fleet/internal/bundle"
)

const (
	// sharesOfWorkers is how many servers' shares make up Options.Workers.
	sharesOfWorkers = 8
	// slowFetch is how long a build waits for a chart or a base before another may have its place.
	slowFetch = 250 * time.Millisecond
	// longestQueue bounds how long a change to a source waits behind a poll that waits for a hung server.
	longestQueue = 2 * time.Second
)

// errHostBusy ends a reconcile that has to wait its turn.
var errHostBusy = errors.New("the server has its share of workers")

// hostGate bounds the work under way with each server. Servers share nothing, so one that hangs holds up no other.
type hostGate struct {
	limit int
	mu    sync.Mutex
	hosts map[string]*hostPlaces
}

type hostPlaces struct {
	free *semaphore.Weighted
	// users counts those who have a place or wait for one.
	users int
}

func newHostGate(limit int) *hostGate {
	return &hostGate{limit: max(1, limit), hosts: map[string]*hostPlaces{}}
}

// try takes a place if there is one. leave may be called more than once.
func (g *hostGate) try(ctx context.Context, host string) (leave func(), err error) {
	return g.take(ctx, host, func(free *semaphore.Weighted) error {
		if !free.TryAcquire(1) {
			return errHostBusy
		}
		return nil
	})
}

// queue is [hostGate.try] for work that somebody waits for. It goes first, and gives up only after a while.
func (g *hostGate) queue(ctx context.Context, host string) (leave func(), err error) {
	patience, cancel := context.WithTimeout(ctx, longestQueue)
	defer cancel()
	if leave, err = g.await(patience, host); err != nil {
		return nil, errHostBusy
	}
	return leave, nil
}

// await is [hostGate.try] for work that costs too much to be started again and again. It fails only if ctx ends.
func (g *hostGate) await(ctx context.Context, host string) (leave func(), err error) {
	return g.take(ctx, host, func(free *semaphore.Weighted) error { return free.Acquire(ctx, 1) })
}

func (g *hostGate) take(ctx context.Context, host string, acquire func(*semaphore.Weighted) error) (leave func(), err error) {
	freeWorker(ctx)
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

func (g *hostGate) count(host string, users int) *semaphore.Weighted {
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

// buildPlace is a build's turn among those that publish to one registry. It is the build's [bundle.Fetcher] too, so
// that the build stands aside while the server of a chart or a base keeps it waiting.
type buildPlace struct {
	gate     *hostGate
	registry string
	fetcher  bundle.Fetcher

	mu sync.Mutex
	// release is nil while the place is not held.
	release func()
	slow    int
}

// enter waits for the place, which [buildPlace.leave] gives up.
func (p *buildPlace) enter(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.hold(ctx)
}

func (p *buildPlace) hold(ctx context.Context) (err error) {
	if p.release == nil && p.slow == 0 {
		p.release, err = p.gate.await(ctx, p.registry)
	}
	return err
}

func (p *buildPlace) leave() { p.standAside(0) }

func (p *buildPlace) standAside(slowFetches int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.slow += slowFetches; p.release != nil {
		p.release()
		p.release = nil
	}
}

// watch returns the function to call when a fetch has ended.
func (p *buildPlace) watch(ctx context.Context) func() {
	aside := make(chan struct{})
	timer := time.AfterFunc(slowFetch, func() {
		p.standAside(1)
		close(aside)
	})
	return func() {
		if timer.Stop() {
			return
		}
		<-aside
		p.mu.Lock()
		defer p.mu.Unlock()
		p.slow--
		_ = p.hold(ctx) // It fails only if ctx has ended, and so the build.
	}
}

// Chart implements [bundle.Fetcher].
func (p *buildPlace) Chart(ctx context.Context, request bundle.ChartRequest) (bundle.FetchedChart, error) {
	defer p.watch(ctx)()
	return p.fetcher.Chart(ctx, request)
}

// Remote implements [bundle.Fetcher].
func (p *buildPlace) Remote(ctx context.Context, request bundle.RemoteRequest) (bundle.FetchedRemote, error) {
	defer p.watch(ctx)()
	return p.fetcher.Remote(ctx, request)
}

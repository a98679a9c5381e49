package builder

import (
	"context"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/builder/pace"
	"github.com/fleet/fleet/internal/bundle"
)

// slowFetch is how long a build waits for a chart or a base before another may have its place.
const slowFetch = 250 * time.Millisecond

// buildPlace is a build's turn among those that publish to one registry. It is the build's [bundle.Fetcher] too, so
// that the build stands aside while the server of a chart or a base keeps it waiting.
type buildPlace struct {
	gate     *pace.Gate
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
		p.release, err = p.gate.Await(ctx, p.registry)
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

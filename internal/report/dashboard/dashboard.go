// Package dashboard serves a live, read-only view of a hub to a browser on the same machine.
//
// A mirror follows the hub. After a change, the snapshot that fleet explain reads is brought up to date from it, and
// laid out as a frame. Each page is sent the parts of the frame that it lacks, and does the filtering and drawing.
package dashboard

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/report/dashboard/mirror"
	"github.com/fleet/fleet/internal/report/explain"
	"github.com/fleet/fleet/internal/report/snapshot"
)

const (
	// shortestRest lets a burst of changes end up in one frame.
	shortestRest = 250 * time.Millisecond
	// refreshInterval is how often a frame is made for what time alone changes, such as the end of a soak.
	refreshInterval = 30 * time.Second
	// longestRest keeps a first frame that had to wait for the hub from delaying the second.
	longestRest = 2 * time.Second
)

// Options configure a dashboard.
type Options struct {
	Hub mirror.Hub
	// Name tells the user which hub it is.
	Name string
	// Namespace, if set, narrows the dashboard to that namespace's sources and bundles, and the clusters that they concern.
	Namespace string
	// Fallback is where a kind is read that the user may not read in all namespaces.
	Fallback string
	// AddSigners completes an explanation. It is called for one at a time.
	AddSigners func(context.Context, *explain.Explanation)
}

// CheckHub fails for a cluster that does not answer, or is no hub. [Serve] would wait for it, as for one that has gone away.
func (o Options) CheckHub(ctx context.Context) error {
	err := snapshot.Each(ctx, o.Hub, &v1alpha1.ClusterGroupList{}, func(*v1alpha1.ClusterGroup) {}, client.InNamespace(o.Fallback))
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

type dashboard struct {
	options Options
	mirror  *mirror.Mirror
	signers *signerCache

	mu      sync.Mutex
	current published
	// replaced is closed when current is.
	replaced chan struct{}
}

// published is what pages are told. It is not changed once it is current.
type published struct {
	link link
	// frame is nil until the hub has been read.
	frame *frame
}

// link is the state of the connection to the hub.
type link struct {
	Name string `json:"name"`
	// Only is [Options.Namespace].
	Only string `json:"only,omitempty"`
	mirror.Health
	// LostAt is when the error began.
	LostAt time.Time `json:"lostAt,omitzero"`
}

// Serve runs the dashboard until ctx ends, and closes the listener.
func Serve(ctx context.Context, listener *Listener, options Options) error {
	group, ctx := errgroup.WithContext(ctx)
	d := &dashboard{
		options: options, mirror: mirror.New(ctx, options.Hub, options.Fallback), signers: newSignerCache(options.AddSigners),
		current: published{link: link{Name: options.Name, Only: options.Namespace}}, replaced: make(chan struct{}),
	}
	server := &http.Server{
		Handler: d.routes(listener.key), ReadHeaderTimeout: 10 * time.Second,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	group.Go(func() error { return server.Serve(listener.socket) })
	group.Go(func() error { return d.makeFrames(ctx) })
	group.Go(func() error {
		d.followHealth(ctx)
		return server.Close()
	})
	err := group.Wait()
	d.mirror.Wait()
	if errors.Is(err, http.ErrServerClosed) || errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// makeFrames rests for as long as it worked, so that a hub which never stops changing takes about half of the time.
func (d *dashboard) makeFrames(ctx context.Context) error {
	var follower snapshot.Follower
	for outages := uint64(0); ; {
		if now := d.mirror.Outages(); now != outages {
			follower, outages = snapshot.Follower{}, now // A hub that was restored uses its versions again.
		}
		started, partial := time.Now(), d.mirror.Health().Partial()
		hub, err := follower.Read(ctx, d.mirror)
		if err != nil {
			return err
		}
		// A right may have come or gone while the mirror was read.
		next, err := newFrame(hub, d.options.Namespace, partial || d.mirror.Health().Partial())
		if err != nil {
			return err
		}
		d.publish(func(p *published) { p.frame = next })
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(min(max(time.Since(started), shortestRest), longestRest)):
		}
		select {
		case <-ctx.Done():
			return nil
		case <-d.mirror.Changed():
		case <-time.After(refreshInterval):
		}
	}
}

func (d *dashboard) followHealth(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-d.mirror.HealthChanged():
		}
		health := d.mirror.Health()
		d.publish(func(p *published) {
			switch {
			case health.Error == "":
				p.link.LostAt = time.Time{}
			case p.link.Error == "":
				p.link.LostAt = time.Now()
			}
			p.link.Health = health
		})
	}
}

func (d *dashboard) publish(change func(*published)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change(&d.current)
	close(d.replaced)
	d.replaced = make(chan struct{})
}

// latest returns what is current, and a channel that is closed when it no longer is.
func (d *dashboard) latest() (published, <-chan struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.current, d.replaced
}

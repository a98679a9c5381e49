// Package informer makes the agent's watches. Each is narrowed by a selector, never resyncs, and starts from a
// consistent read, since the agent acts on what a first list lacks as well as on what it holds.
package informer

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

const (
	// shortestWatch is how long a watch lasts at least, as a kubelet's do. With the usual 5 minutes, to renew their
	// watches would be most of what thousands of agents at rest ask of the hub.
	shortestWatch = 30 * time.Minute
	// firstPause and longestPause space the lists, as in client-go. Each pause is up to twice as long, at random.
	firstPause   = 800 * time.Millisecond
	longestPause = 30 * time.Second
)

// Client is a dynamic or metadata client of one resource.
type Client[List runtime.Object] interface {
	List(ctx context.Context, options metav1.ListOptions) (List, error)
	Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
}

// Options configure an informer.
type Options struct {
	// Example is an empty object of the type that the client returns.
	Example runtime.Object
	// Labels and Fields are selectors.
	Labels, Fields string
	Indexers       cache.Indexers
	// Trim, if set, drops what need not be cached.
	Trim func(metav1.Object)
	// Changed is called for each event, one at a time, once the cache has it. The watch waits meanwhile.
	Changed func(Event)
	// Listing, if set, is called before each list. Each object in that brings an event, changed or not.
	Listing func()
	// Failed is told why a list or watch failed. It is tried again regardless.
	Failed func(error)
}

// Event says that an object appeared, changed or went.
type Event struct {
	Name cache.ObjectName
	// Object is the last known state.
	Object  metav1.Object
	Deleted bool
	// Initial is set for the objects of the first list.
	Initial bool
}

// Informer is a watch and its cache.
type Informer struct {
	cache.Indexer
	// Synced is closed once Changed has been called for all of the first list.
	Synced <-chan struct{}

	reflector *cache.Reflector
	failed    func(error)
}

// New returns an informer that is not yet running.
func New[List runtime.Object](client Client[List], options Options) *Informer {
	source := &source[List]{client: client, options: options}
	cached := &store{options: options, objects: cache.NewIndexer(cache.MetaNamespaceKeyFunc, options.Indexers), synced: make(chan struct{})}
	return &Informer{
		Indexer: cached.objects, Synced: cached.synced, failed: options.Failed,
		reflector: cache.NewReflectorWithOptions(
			&cache.ListWatch{ListWithContextFunc: source.list, WatchFuncWithContext: source.watch},
			options.Example, cached, cache.ReflectorOptions{Name: "agent", MinWatchTimeout: shortestWatch}),
	}
}

// Run watches until ctx ends.
func (i *Informer) Run(ctx context.Context) {
	for pause := firstPause; ctx.Err() == nil; pause = min(2*pause, longestPause) {
		began := time.Now()
		if err := i.reflector.ListAndWatchWithContext(ctx); err != nil && ctx.Err() == nil && !errors.Is(err, errWasAway) {
			i.failed(err)
		}
		// A proxy that cuts every watch after a minute must not leave the agent deaf for half of the time.
		if time.Since(began) >= longestPause {
			pause = firstPause
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait.Jitter(pause, 1)):
		}
	}
}

// HasSynced tells whether Synced is closed.
func (i *Informer) HasSynced() bool {
	select {
	case <-i.Synced:
		return true
	default:
		return false
	}
}

// Wait returns once the informer has synced, or with ctx's error.
func (i *Informer) Wait(ctx context.Context) error {
	select {
	case <-i.Synced:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (o Options) trim(item any) {
	if object, ok := item.(metav1.Object); ok {
		object.SetManagedFields(nil)
		if o.Trim != nil {
			o.Trim(object)
		}
	}
}

// Package informer makes the agent's watches. Each is narrowed by a selector, never resyncs, and starts from a
// consistent read, since the agent acts on what a first list lacks as well as on what it holds.
package informer

import (
	"context"
	"errors"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
)

const (
	// longestResume is shorter than any restore. The client hides lost connections and timeouts in a slow success.
	longestResume = 5 * time.Second
	// shortestWatch is how long a watch lasts at least, as a kubelet's do. With the usual 5 minutes, to renew their
	// watches would be most of what thousands of agents at rest ask of the hub.
	shortestWatch = 30 * time.Minute
)

// errWasAway makes an informer list again.
var errWasAway = errors.New("the API server was away")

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
	narrow := func(list metav1.ListOptions) metav1.ListOptions {
		list.LabelSelector, list.FieldSelector = options.Labels, options.Fields
		return list
	}
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, list metav1.ListOptions) (runtime.Object, error) {
			page, err := client.List(ctx, options.afresh(narrow(list)))
			if err != nil {
				return nil, err
			}
			return page, meta.EachListItem(page, func(item runtime.Object) error { options.trim(item); return nil })
		},
		WatchFuncWithContext: func(ctx context.Context, list metav1.ListOptions) (watch.Interface, error) {
			if list.SendInitialEvents != nil && *list.SendInitialEvents {
				return client.Watch(ctx, options.afresh(narrow(list)))
			}
			return resume(ctx, client, narrow(list))
		},
	}
	cached := &store{options: options, objects: cache.NewIndexer(cache.MetaNamespaceKeyFunc, options.Indexers), synced: make(chan struct{})}
	return &Informer{
		Indexer: cached.objects, Synced: cached.synced, failed: options.Failed,
		reflector: cache.NewReflectorWithOptions(source, options.Example, cached, cache.ReflectorOptions{Name: "agent", MinWatchTimeout: shortestWatch}),
	}
}

// Run watches until ctx ends. It spaces its attempts as client-go does.
func (i *Informer) Run(ctx context.Context) {
	backoff := wait.Backoff{Duration: 800 * time.Millisecond, Factor: 2, Jitter: 1, Cap: 30 * time.Second, Steps: math.MaxInt32}
	_ = backoff.DelayWithReset(clock.RealClock{}, 2*time.Minute).Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		if err := i.reflector.ListAndWatchWithContext(ctx); err != nil && ctx.Err() == nil && !errors.Is(err, errWasAway) {
			i.failed(err)
		}
		return false, nil
	})
}

// afresh makes a list a consistent read.
func (o Options) afresh(list metav1.ListOptions) metav1.ListOptions {
	if list.ResourceVersion = ""; o.Listing != nil {
		o.Listing()
	}
	return list
}

// resume goes on with a watch, unless the server was away. It may come back from a backup, and would then accept the
// resource version of a history that it never had, and say nothing of what differs.
func resume[List runtime.Object](ctx context.Context, client Client[List], list metav1.ListOptions) (watch.Interface, error) {
	began := time.Now()
	resumed, err := client.Watch(ctx, list)
	switch {
	case utilnet.IsConnectionRefused(err):
		return nil, errWasAway
	case err == nil && time.Since(began) > longestResume:
		resumed.Stop()
		return nil, errWasAway
	}
	return resumed, err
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

package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/internal/listing"
)

const (
	// The pause after a failure doubles from firstPause to longestPause.
	firstPause   = 250 * time.Millisecond
	longestPause = 5 * time.Second
	// deniedPause is how soon a right that is granted takes effect.
	deniedPause = 15 * time.Second
	// watchLife is when the server is asked to end a watch. Rights are checked only when one begins.
	watchLife = 5 * time.Minute
	// shortestWatch tells a watch that never worked from one that ended: client-go reports both by closing it.
	shortestWatch = time.Second
	// pageTimeout keeps a server that accepts a request and never answers from passing for a slow one.
	pageTimeout = time.Minute
)

// reach is how much of a kind the user may read.
type reach uint8

const (
	everywhere reach = iota
	confined
	denied
)

type feedState struct {
	reach   reach
	failure string
}

// feed mirrors one kind.
type feed struct {
	mirror    *Mirror
	kind      string
	empty     client.ObjectList
	selectors client.ListOptions
	// read is closed once the kind has been listed, or refused.
	read chan struct{}

	mu    sync.Mutex
	state feedState
	// objects are keyed by NAMESPACE/NAME, which is the order in which an API server lists.
	objects map[string]client.Object
}

// run lists anew after every failure, since the hub may have been restored to versions that it has used before.
func (f *feed) run(ctx context.Context) {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		started := time.Now()
		err := f.follow(ctx, everywhere, "")
		if apierrors.IsForbidden(err) && f.mirror.fallback != "" {
			err = f.follow(ctx, confined, f.mirror.fallback)
		}
		if time.Since(started) > watchLife {
			pause = firstPause
		}
		switch {
		case ctx.Err() != nil:
			return
		case apierrors.IsForbidden(err):
			f.replace(nil, denied)
			// An API server that is starting refuses for a moment what it will allow.
			if pause == longestPause {
				pause = deniedPause
			}
		case err != nil && !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err):
			f.setState(feedState{f.currentState().reach, fmt.Sprintf("watch the hub's %s objects: %v", f.kind, err)})
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait.Jitter(pause, 0.2)):
		}
	}
}

// follow lists and then watches. It returns nil if it is time to ask for all namespaces again.
func (f *feed) follow(ctx context.Context, reach reach, namespace string) error {
	options := f.selectors
	options.Namespace = namespace
	objects, pages := map[string]client.Object{}, &pageReader{Reader: f.mirror.hub}
	err := listing.Each(ctx, pages, f.empty, func(item client.Object) {
		// An item would keep its whole page in memory.
		object, _ := item.DeepCopyObject().(client.Object)
		objects[keyOf(object)] = slim(object)
	}, &options)
	for version := pages.version; err == nil; objects = nil {
		options.Raw = &metav1.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(watchLife.Seconds()))}
		var events watch.Interface
		if events, err = f.mirror.hub.Watch(ctx, f.empty, &options); err != nil {
			break
		}
		// The list counts only now, since a user who may not watch it would see it frozen.
		if objects != nil {
			f.replace(objects, reach)
		}
		if version, err = f.drain(ctx, events, version); reach == confined {
			break
		}
	}
	return err
}

// drain applies events until the watch ends, and returns the version from which to go on.
func (f *feed) drain(ctx context.Context, events watch.Interface, version string) (string, error) {
	defer events.Stop()
	defer context.AfterFunc(ctx, events.Stop)()
	started := time.Now()
	for event := range events.ResultChan() {
		object, ok := event.Object.(client.Object)
		if event.Type == watch.Error || !ok {
			return "", apierrors.FromObject(event.Object)
		}
		if version = object.GetResourceVersion(); event.Type != watch.Bookmark {
			f.apply(slim(object), event.Type == watch.Deleted)
		}
	}
	if time.Since(started) < shortestWatch {
		return "", errors.New("the connection was closed at once")
	}
	return version, ctx.Err()
}

func (f *feed) apply(object client.Object, deleted bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	key := keyOf(object)
	old := f.objects[key]
	if f.objects[key] = object; deleted {
		delete(f.objects, key)
	}
	if deleted || !routineBeat(old, object) {
		signal(f.mirror.changed)
	}
}

func (f *feed) replace(objects map[string]client.Object, reach reach) {
	f.mu.Lock()
	changed := len(objects)+len(f.objects) > 0 || f.state.reach != reach
	f.objects = objects
	if changed && f.state.failure != "" {
		f.mirror.outages.Add(1)
	}
	f.mu.Unlock()
	f.setState(feedState{reach: reach})
	select {
	case <-f.read:
		if changed {
			signal(f.mirror.changed)
		}
	default: // No List has returned yet, so none has missed anything.
		close(f.read)
	}
}

func (f *feed) setState(state feedState) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if state != f.state {
		f.state = state
		signal(f.mirror.healthChanged)
	}
}

func (f *feed) currentState() feedState {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.state
}

// items returns the objects of a namespace, or all if that is empty.
func (f *feed) items(namespace string) []runtime.Object {
	f.mu.Lock()
	objects := maps.Clone(f.objects)
	f.mu.Unlock()
	maps.DeleteFunc(objects, func(_ string, object client.Object) bool {
		return namespace != "" && object.GetNamespace() != namespace
	})
	items := make([]runtime.Object, 0, len(objects))
	for _, key := range slices.Sorted(maps.Keys(objects)) {
		items = append(items, objects[key])
	}
	return items
}

func keyOf(object client.Object) string { return client.ObjectKeyFromObject(object).String() }

// pageReader bounds the time for each page, and notes the version of the list that they are of.
type pageReader struct {
	client.Reader
	version string
}

func (r *pageReader) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	err := r.Reader.List(ctx, list, options...)
	r.version = list.GetResourceVersion()
	return err
}

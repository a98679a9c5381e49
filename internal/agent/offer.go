package agent

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleet/fleet/internal/agent/informer"
	"github.com/fleet/fleet/internal/agent/release"
)

// settling is how long after a change the API servers may still answer as they did before it.
const settling = 5 * time.Second

// offer knows when the cluster's kinds, version and namespaces last changed. They are the inputs of a release that
// its entry does not hold.
type offer struct {
	releases *release.Cluster
	changed  broadcast

	mu sync.Mutex
	// An attempt that began before one of these times may not have seen the last change.
	kinds      time.Time
	namespaces map[string]time.Time
}

// watchOffer starts the watches, which read metadata alone.
func (s *session) watchOffer(ctx context.Context) *offer {
	o := &offer{releases: s.releases, namespaces: map[string]time.Time{}}
	kindsChanged := func(informer.Event) { o.kindsChanged() }
	for resource, changed := range map[schema.GroupVersionResource]func(informer.Event){
		{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}: kindsChanged,
		{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}:             kindsChanged,
		corev1.SchemeGroupVersion.WithResource("namespaces"):                                  o.namespaceChanged,
	} {
		watch := informer.New(s.metadata.Resource(resource), informer.Options{
			Example: &metav1.PartialObjectMetadata{},
			Trim:    func(object metav1.Object) { object.SetAnnotations(nil) },
			Failed:  s.logOnce("cannot watch the " + resource.Resource),
			Changed: func(event informer.Event) {
				if !event.Initial {
					changed(event)
				}
			},
		})
		s.running.Go(func() { watch.Run(ctx) })
		s.running.Go(func() {
			// What came before the first list has no event.
			if watch.Wait(ctx) == nil {
				o.unsettle(time.Now())
			}
		})
	}
	return o
}

func (o *offer) kindsChanged() {
	o.releases.KindsChanged()
	o.unsettle(time.Now().Add(settling))
}

func (o *offer) unsettle(until time.Time) {
	defer o.changed.fire()
	o.mu.Lock()
	defer o.mu.Unlock()
	if until.After(o.kinds) {
		o.kinds = until
	}
}

func (o *offer) namespaceChanged(event informer.Event) {
	defer o.changed.fire()
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.namespaces[event.Name.Name] = time.Now().Add(settling); event.Deleted {
		delete(o.namespaces, event.Name.Name)
	}
}

// changedSince fires once the kinds, or a namespace, may be other than an attempt saw them that began at the given
// time. It is never sooner than the first retry. The caller ends ctx.
func (o *offer) changedSince(ctx context.Context, began time.Time, namespace string) <-chan struct{} {
	fired := make(chan struct{})
	go func() {
		for {
			next := o.changed.next()
			o.mu.Lock()
			missed := began.Before(o.kinds) || began.Before(o.namespaces[namespace])
			o.mu.Unlock()
			if missed {
				time.AfterFunc(firstRetry, func() { close(fired) })
				return
			}
			select {
			case <-next:
			case <-ctx.Done():
				return
			}
		}
	}()
	return fired
}

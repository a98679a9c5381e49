package readiness

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/fleet/fleet/internal/agent/drift"
	"github.com/fleet/fleet/internal/agent/informer"
)

// digestAnnotation is the one annotation of a cached object. It changes whenever anything that can drift does.
const digestAnnotation = "digest"

// jobState is named for the condition that ends a Job.
type jobState string

const (
	jobRunning  jobState = "Running"
	jobComplete jobState = "Complete"
	jobFailed   jobState = "Failed"
)

// Watcher keeps one watch for each resource that some [Tracker] needs. It is safe for concurrent use.
type Watcher struct {
	client   dynamic.Interface
	selector string

	mu      sync.Mutex
	watches map[schema.GroupVersionResource]*watch
	running sync.WaitGroup
}

type watch struct {
	*informer.Informer
	stop context.CancelFunc
	// trackers holds those that follow each object.
	trackers map[cache.ObjectName]map[*Tracker]bool
	failure  error
	// jobs holds the last state of each Job, also once a tracked one has gone.
	jobs map[cache.ObjectName]jobState
}

// NewWatcher returns a Watcher of the objects that match a label selector.
func NewWatcher(client dynamic.Interface, selector string) *Watcher {
	return &Watcher{client: client, selector: selector, watches: map[schema.GroupVersionResource]*watch{}}
}

// Wait returns once every watch has ended, which closing all Trackers brings about.
func (w *Watcher) Wait() { w.running.Wait() }

func (w *Watcher) subscribe(ref Ref, tracker *Tracker) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.watches[ref.Resource] == nil {
		w.start(ref.Resource)
	}
	trackers, name := w.watches[ref.Resource].trackers, cache.NewObjectName(ref.Namespace, ref.Name)
	if trackers[name] == nil {
		trackers[name] = map[*Tracker]bool{}
	}
	trackers[name][tracker] = true
}

func (w *Watcher) unsubscribe(ref Ref, tracker *Tracker) {
	w.mu.Lock()
	defer w.mu.Unlock()
	watch, name := w.watches[ref.Resource], cache.NewObjectName(ref.Namespace, ref.Name)
	if delete(watch.trackers[name], tracker); len(watch.trackers[name]) == 0 {
		delete(watch.trackers, name)
		delete(watch.jobs, name)
	}
	if len(watch.trackers) == 0 {
		watch.stop()
		delete(w.watches, ref.Resource)
	}
}

// start begins a watch. The caller holds the lock.
func (w *Watcher) start(resource schema.GroupVersionResource) {
	watch := &watch{trackers: map[cache.ObjectName]map[*Tracker]bool{}, jobs: map[cache.ObjectName]jobState{}}
	wakeAll := func(failure error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		watch.failure = failure
		for name := range watch.trackers {
			watch.wake(name)
		}
	}
	watch.Informer = informer.New(w.client.Resource(resource), informer.Options{
		Example: &unstructured.Unstructured{},
		Labels:  w.selector,
		// This runs before the cache changes, so a Job's end is known by the time that it is missed.
		Trim: func(item metav1.Object) {
			if object, ok := item.(*unstructured.Unstructured); ok {
				w.noteJob(watch, object)
				dropPayload(object)
			}
		},
		Failed: wakeAll,
		Changed: func(event informer.Event) {
			w.mu.Lock()
			defer w.mu.Unlock()
			if watch.wake(event.Name); event.Deleted && watch.trackers[event.Name] == nil {
				delete(watch.jobs, event.Name)
			}
		},
	})
	ctx, stop := context.WithCancel(context.Background())
	watch.stop, w.watches[resource] = stop, watch
	w.running.Go(func() { watch.Run(ctx) })
	w.running.Go(func() {
		if watch.Wait(ctx) == nil {
			wakeAll(nil)
		}
	})
}

func (w *watch) wake(name cache.ObjectName) {
	for tracker := range w.trackers[name] {
		tracker.wake()
	}
}

func (w *Watcher) noteJob(watch *watch, object *unstructured.Unstructured) {
	if object.GetKind() != "Job" {
		return
	}
	state := jobRunning
	_, conditions := withoutIgnored(object, nil)
	for _, c := range conditions {
		if end := jobState(c["type"]); c["status"] == "True" && (end == jobComplete || end == jobFailed) {
			state = end
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	watch.jobs[cache.MetaObjectToName(object)] = state
}

// endOf returns the state in which a Job was last seen, and is empty if it never was.
func (w *Watcher) endOf(ref Ref) jobState {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.watches[ref.Resource].jobs[cache.NewObjectName(ref.Namespace, ref.Name)]
}

// dropPayload keeps secrets and bulk out of the cache. Readiness reads neither.
func dropPayload(object *unstructured.Unstructured) {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(drift.Content(object)) // It was read from JSON.
	object.SetAnnotations(map[string]string{digestAnnotation: fmt.Sprintf("%x", hash.Sum(nil)[:16])})
	delete(object.Object, "data")
	delete(object.Object, "binaryData")
	if object.GetKind() == "CustomResourceDefinition" {
		delete(object.Object, "spec")
	}
}

// cached returns what the watch has seen of an object, which is nil if nothing. Until the watch has listed its
// resource, synced is false and err says why, if a list has failed.
func (w *Watcher) cached(ref Ref) (object *unstructured.Unstructured, synced bool, err error) {
	w.mu.Lock()
	watch := w.watches[ref.Resource]
	failure := watch.failure
	w.mu.Unlock()
	if !watch.HasSynced() {
		return nil, false, failure
	}
	item, _, err := watch.GetByKey(cache.NewObjectName(ref.Namespace, ref.Name).String())
	object, _ = item.(*unstructured.Unstructured)
	return object, true, err
}

// read asks the API server for an object, which is nil if it does not exist.
func (w *Watcher) read(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	object, err := w.client.Resource(ref.Resource).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err == nil {
		dropPayload(object)
	}
	return object, err
}

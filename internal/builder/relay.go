package builder

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/pace"
)

// relayDelay gathers a burst of calls into one write, and bounds the writes that a flood causes.
const relayDelay = 100 * time.Millisecond

// relay passes a webhook on to the replica that builds a source, by [v1alpha1.PollNowAnnotation]. It runs on all
// replicas. Setting a mark that is there already changes nothing, and the mark is removed before the poll begins, so a
// call is either seen by the coming poll or brings on another.
type relay struct {
	*builder
	queue workqueue.TypedRateLimitingInterface[objectID]

	mu      sync.Mutex
	pending map[laterPoll]*time.Timer
}

type objectID struct {
	kind string
	key  client.ObjectKey
}

type laterPoll struct {
	source objectID
	delay  time.Duration
}

func newRelay(b *builder) *relay {
	retries := workqueue.NewTypedItemExponentialFailureRateLimiter[objectID](pace.FirstRetry/4, pace.LastRetry/2)
	return &relay{builder: b, queue: workqueue.NewTypedRateLimitingQueue(retries), pending: map[laterPoll]*time.Timer{}}
}

// poll has a source polled by whichever replica builds it.
func (r *relay) poll(source v1alpha1.Source) {
	if !r.pollNow(source) {
		r.queue.AddAfter(idOf(source), relayDelay)
	}
}

// pollThrice is for a registry's notice, which distribution sends before it has moved the tag. The later polls count
// from the last notice of a burst.
func (r *relay) pollThrice(source v1alpha1.Source) {
	r.poll(source)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, delay := range []time.Duration{time.Second, 15 * time.Second} {
		later := laterPoll{idOf(source), delay}
		if timer := r.pending[later]; timer != nil {
			timer.Stop()
		}
		r.pending[later] = time.AfterFunc(delay, func() {
			r.poll(source)
			r.mu.Lock()
			defer r.mu.Unlock()
			delete(r.pending, later)
		})
	}
}

func idOf(source v1alpha1.Source) objectID {
	return objectID{string(source.SourceKind()), client.ObjectKeyFromObject(source)}
}

// NeedLeaderElection implements [manager.LeaderElectionRunnable].
func (*relay) NeedLeaderElection() bool { return false }

// Start implements [manager.Runnable].
func (r *relay) Start(ctx context.Context) error {
	defer context.AfterFunc(ctx, r.queue.ShutDown)()
	for {
		id, stopped := r.queue.Get()
		if stopped || ctx.Err() != nil {
			return nil
		}
		if err := r.setMark(ctx, v1alpha1.SourceKind(id.kind), id.key, `"true"`); err != nil {
			r.Logger.Warn("cannot pass a webhook on", "kind", id.kind, "source", id.key.String(), "cause", err)
			r.queue.AddRateLimited(id)
		} else {
			r.queue.Forget(id)
		}
		r.queue.Done(id)
	}
}

// setMark takes the annotation's value as JSON, in which null removes it.
func (b *builder) setMark(ctx context.Context, kind v1alpha1.SourceKind, key client.ObjectKey, value string) error {
	source := kind.New()
	source.SetNamespace(key.Namespace)
	source.SetName(key.Name)
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %s}}}`, v1alpha1.PollNowAnnotation, value)
	return client.IgnoreNotFound(b.hub.Patch(ctx, source, client.RawPatch(types.MergePatchType, patch)))
}

func isMarked(source client.Object) bool {
	_, marked := source.GetAnnotations()[v1alpha1.PollNowAnnotation]
	return marked
}

// takeMark turns a source's mark into a call for the poll that is about to begin.
func (r *sourceReconciler) takeMark(ctx context.Context, source v1alpha1.Source) error {
	if !isMarked(source) {
		return nil
	}
	key := client.ObjectKeyFromObject(source)
	r.asked.Store(key, true)
	return r.setMark(ctx, r.kind, key, "null")
}

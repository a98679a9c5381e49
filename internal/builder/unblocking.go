package builder

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"

	"k8s.io/client-go/util/workqueue"
	ctrlbuilder "sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	ctrlsource "sigs.k8s.io/controller-runtime/pkg/source"
)

type requestQueue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// unblocking runs a reconciler that talks to servers which may hang. A reconcile holds one of the controller's workers
// only until it turns to a [hostGate], so no number of hung servers uses them up. An object still has one at a time.
type unblocking struct {
	reconciler reconcile.Reconciler
	logger     *slog.Logger
	failures   workqueue.TypedRateLimiter[reconcile.Request]

	mu sync.Mutex
	// queue is nil until the controller starts, when it looks at every object anyway.
	queue requestQueue
	// running holds the reconciles under way, with true for those that are to be followed by another.
	running map[reconcile.Request]bool
	stopped bool
	active  sync.WaitGroup
}

// complete ends the set-up of a controller.
func (u *unblocking) complete(mgr manager.Manager, b *builder, name string, watches *ctrlbuilder.Builder, r reconcile.Reconciler) error {
	u.reconciler, u.logger, u.running = r, b.Logger.With("controller", name), map[reconcile.Request]bool{}
	// The default would let the wait after a hub's failure grow to a quarter of an hour.
	u.failures = workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstRetry/4, lastRetry/2)
	err := watches.Named(name).WatchesRawSource(ctrlsource.Func(u.keepQueue)).
		WithOptions(controller.Options{MaxConcurrentReconciles: b.Workers}).Complete(reconcile.Func(u.begin))
	return errors.Join(err, mgr.Add(manager.RunnableFunc(u.drain)))
}

func (u *unblocking) keepQueue(_ context.Context, queue requestQueue) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.queue = queue
	return nil
}

// enqueue has an object reconciled soon. It reports false if this replica does not lead.
func (u *unblocking) enqueue(key client.ObjectKey) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.queue == nil || u.stopped {
		return false
	}
	u.queue.Add(reconcile.Request{NamespacedName: key})
	return true
}

// drain keeps the manager from giving up its lease while a reconcile may still write.
func (u *unblocking) drain(ctx context.Context) error {
	<-ctx.Done()
	u.mu.Lock()
	u.stopped = true
	u.mu.Unlock()
	u.active.Wait()
	return nil
}

type freeWorkerKey struct{}

// freeWorker lets the controller's worker go on to other objects.
func freeWorker(ctx context.Context) {
	if free, ok := ctx.Value(freeWorkerKey{}).(func()); ok {
		free()
	}
}

func (u *unblocking) begin(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	freed := make(chan struct{})
	free := sync.OnceFunc(func() { close(freed) })
	u.mu.Lock()
	_, busy := u.running[request]
	if u.running[request] = busy; busy || u.stopped {
		free()
	} else {
		u.active.Go(func() {
			defer free()
			result, err := u.reconcile(context.WithValue(ctx, freeWorkerKey{}, free), request)
			if ctx.Err() == nil {
				u.end(request, result, err)
			}
		})
	}
	u.mu.Unlock()
	<-freed
	return reconcile.Result{}, nil
}

func (u *unblocking) reconcile(ctx context.Context, request reconcile.Request) (_ reconcile.Result, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return u.reconciler.Reconcile(ctx, request)
}

func (u *unblocking) end(request reconcile.Request, result reconcile.Result, err error) {
	switch {
	case errors.Is(err, errHostBusy):
		result.RequeueAfter = jitter(firstRetry / 2)
	case err != nil:
		u.logger.Error("cannot reconcile", "object", request.String(), "cause", err)
		result.RequeueAfter = u.failures.When(request)
	default:
		u.failures.Forget(request)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.running[request] {
		u.queue.Add(request)
	} else if result.RequeueAfter > 0 {
		u.queue.AddAfter(request, result.RequeueAfter)
	}
	delete(u.running, request)
}

package pace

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

// Requests is a controller's queue.
type Requests = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Runner runs a reconciler that talks to servers which may hang. A reconcile holds one of the controller's workers
// only until it turns to a [Gate], so no number of hung servers uses them up. An object still has one at a time.
type Runner struct {
	reconciler reconcile.Reconciler
	logger     *slog.Logger
	failures   workqueue.TypedRateLimiter[reconcile.Request]

	mu sync.Mutex
	// queue is nil until the controller starts, when it looks at every object anyway.
	queue Requests
	// running holds the reconciles under way, with true for those that are to be followed by another.
	running map[reconcile.Request]bool
	stopped bool
	active  sync.WaitGroup
}

// Workers is how much the builder does at once, and where it logs.
type Workers struct {
	Count  int
	Logger *slog.Logger
}

// NewServerGate returns a gate that gives each server its share of the workers.
func (w Workers) NewServerGate() *Gate { return NewGate(w.Count / sharesOfWorkers) }

// Run ends the set-up of a controller.
func (w Workers) Run(mgr manager.Manager, name string, watches *ctrlbuilder.Builder, reconciler reconcile.Reconciler) (*Runner, error) {
	r := &Runner{reconciler: reconciler, logger: w.Logger.With("controller", name), running: map[reconcile.Request]bool{}}
	// The default would let the wait after a hub's failure grow to a quarter of an hour.
	r.failures = workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](FirstRetry/4, LastRetry/2)
	err := watches.Named(name).WatchesRawSource(ctrlsource.Func(r.keepQueue)).
		WithOptions(controller.Options{MaxConcurrentReconciles: w.Count}).Complete(reconcile.Func(r.begin))
	return r, errors.Join(err, mgr.Add(manager.RunnableFunc(r.drain)))
}

func (r *Runner) keepQueue(_ context.Context, queue Requests) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queue = queue
	return nil
}

// Enqueue has an object reconciled soon. It reports false if this replica does not lead.
func (r *Runner) Enqueue(key client.ObjectKey) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.queue == nil || r.stopped {
		return false
	}
	r.queue.Add(reconcile.Request{NamespacedName: key})
	return true
}

// drain keeps the manager from giving up its lease while a reconcile may still write.
func (r *Runner) drain(ctx context.Context) error {
	<-ctx.Done()
	r.mu.Lock()
	r.stopped = true
	r.mu.Unlock()
	r.active.Wait()
	return nil
}

type freeWorkerKey struct{}

// FreeWorker lets the controller's worker go on to other objects.
func FreeWorker(ctx context.Context) {
	if free, ok := ctx.Value(freeWorkerKey{}).(func()); ok {
		free()
	}
}

func (r *Runner) begin(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	freed := make(chan struct{})
	free := sync.OnceFunc(func() { close(freed) })
	r.mu.Lock()
	_, busy := r.running[request]
	if r.running[request] = busy; busy || r.stopped {
		free()
	} else {
		r.active.Go(func() {
			defer free()
			result, err := r.reconcile(context.WithValue(ctx, freeWorkerKey{}, free), request)
			if ctx.Err() == nil {
				r.end(request, result, err)
			}
		})
	}
	r.mu.Unlock()
	<-freed
	return reconcile.Result{}, nil
}

func (r *Runner) reconcile(ctx context.Context, request reconcile.Request) (_ reconcile.Result, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return r.reconciler.Reconcile(ctx, request)
}

func (r *Runner) end(request reconcile.Request, result reconcile.Result, err error) {
	switch {
	case errors.Is(err, ErrBusy):
		result.RequeueAfter = Jitter(FirstRetry / 2)
	case err != nil:
		r.logger.Error("cannot reconcile", "object", request.String(), "cause", err)
		result.RequeueAfter = r.failures.When(request)
	default:
		r.failures.Forget(request)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running[request] {
		r.queue.Add(request)
	} else if result.RequeueAfter > 0 {
		r.queue.AddAfter(request, result.RequeueAfter)
	}
	delete(r.running, request)
}

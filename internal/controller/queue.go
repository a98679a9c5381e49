package controller

import (
	"context"
	"log/slog"
	"math/bits"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/fleet/fleet/internal/controller/model"
)

const (
	firstRetry = 50 * time.Millisecond
	lastRetry  = 30 * time.Second
	// gatherTime lets the events that one change causes arrive before a paced key is worked on.
	gatherTime = 20 * time.Millisecond
)

// task brings the hub up to date for one key. It may ask to be run again after a time.
type task func(context.Context, model.Key) (time.Duration, error)

type queueOptions struct {
	workers int
	// delay, if set, says how long to wait before each run for a key.
	delay func() time.Duration
	// interval is kept between two runs for a key.
	interval time.Duration
	// pace, if set, may lengthen a key's interval. It is asked again after each interval.
	pace func(model.Key) time.Duration
}

// queue runs a task for each key that is added, never twice at once, and retries it when it fails.
type queue struct {
	name    string
	task    task
	options queueOptions
	logger  *slog.Logger
	keys    priorityqueue.PriorityQueue[model.Key]

	mu sync.Mutex
	// recent holds when each key last ran, for about an interval.
	recent map[model.Key]time.Time
	swept  time.Time
}

func newQueue(name string, task task, options queueOptions, logger *slog.Logger) *queue {
	return &queue{
		name: name, task: task, options: options, logger: logger, recent: map[model.Key]time.Time{},
		keys: priorityqueue.New("", func(o *priorityqueue.Opts[model.Key]) {
			o.RateLimiter = workqueue.NewTypedItemExponentialFailureRateLimiter[model.Key](firstRetry, lastRetry)
		}),
	}
}

func (q *queue) add(key model.Key) {
	var wait time.Duration
	switch {
	case q.options.delay != nil:
		wait = q.options.delay()
	case q.options.interval > 0:
		wait = max(gatherTime, time.Until(q.lastRun(key).Add(q.options.interval)))
	}
	q.keys.AddAfter(key, wait)
}

// addUrgent puts a key ahead of all that were merely added.
func (q *queue) addUrgent(key model.Key) {
	q.keys.AddWithOpts(priorityqueue.AddOpts{Priority: new(1)}, key)
}

func (q *queue) lastRun(key model.Key) time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.recent[key]
}

// backlog returns how many keys are due and wait for a worker.
func (q *queue) backlog() int { return q.keys.Len() }

// run works until ctx ends.
func (q *queue) run(ctx context.Context) {
	context.AfterFunc(ctx, q.keys.ShutDown)
	var workers sync.WaitGroup
	for range q.options.workers {
		workers.Go(func() {
			for ctx.Err() == nil {
				if key, priority, closed := q.keys.GetWithPriority(); !closed {
					q.work(ctx, key, priority)
					q.keys.Done(key)
				}
			}
		})
	}
	workers.Wait()
}

func (q *queue) work(ctx context.Context, key model.Key, priority int) {
	if q.options.pace != nil && q.keys.NumRequeues(key) == 0 {
		if wait := time.Until(q.lastRun(key).Add(q.options.pace(key))); wait > 0 {
			q.keys.AddAfter(key, min(wait, q.options.interval))
			return
		}
	}
	q.noteRun(key)
	again, err := q.task(ctx, key)
	switch {
	case ctx.Err() != nil:
	case err != nil:
		// A lasting error is logged at its first, second, fourth, eighth try and so on.
		if tries := q.keys.NumRequeues(key) + 1; !outdated(err) && bits.OnesCount(uint(tries)) == 1 {
			q.logger.Error("write failed", "what", q.name, "for", key.String(), "tries", tries, "error", err)
		}
		q.keys.AddWithOpts(priorityqueue.AddOpts{RateLimited: true, Priority: &priority}, key)
	default:
		q.keys.Forget(key)
		if again > 0 {
			q.keys.AddWithOpts(priorityqueue.AddOpts{After: again, Priority: &priority}, key)
		}
	}
}

func (q *queue) noteRun(key model.Key) {
	if q.options.interval == 0 {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	if now.Sub(q.swept) > time.Minute {
		q.swept = now
		clear(q.recent)
	}
	q.recent[key] = now
}

// outdated reports whether a write failed only because the hub has changed since it was planned.
func outdated(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}

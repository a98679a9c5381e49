package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// idleLife is long enough to span the jobs of one build, and frees the workers' memory between builds.
const idleLife = 20 * time.Second

var errDied = errors.New("the worker process ended unexpectedly")

// Answer answers a running job's question. Its context ends with the job's time.
type Answer func(ctx context.Context, question []byte) []byte

// Pool runs jobs in workers, which start on demand and end when idle. Jobs and results travel as gobs.
type Pool[Job, Result any] struct {
	limits Limits
	slots  chan struct{}

	mu     sync.Mutex
	idle   []idler[Job, Result]
	closed bool
}

type idler[Job, Result any] struct {
	process *process[Job, Result]
	expiry  *time.Timer
}

// NewPool returns a pool that runs at most size jobs at once.
func NewPool[Job, Result any](size int, limits Limits) *Pool[Job, Result] {
	return &Pool[Job, Result]{limits: limits, slots: make(chan struct{}, size)}
}

// Run runs a job, and returns [ErrTimeout], [ErrMemory] or [ErrStack] if it passes a limit. Time spent waiting for a
// worker does not count. A job may be run twice, so it must have no effect but its result.
func (p *Pool[Job, Result]) Run(ctx context.Context, job *Job, answer Answer) (*Result, error) {
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if used := p.take(); used != nil {
		// A worker may have been killed while it was idle, which is no reason to fail.
		if result, err := p.runIn(ctx, used, job, answer); !errors.Is(err, errDied) {
			return result, err
		}
	}
	fresh, err := start[Job, Result](ctx)
	if err != nil {
		return nil, fmt.Errorf("start a worker process: %w", err)
	}
	return p.runIn(ctx, fresh, job, answer)
}

func (p *Pool[Job, Result]) runIn(ctx context.Context, worker *process[Job, Result], job *Job, answer Answer) (*Result, error) {
	result, err := worker.run(ctx, job, p.limits, answer)
	if err == nil {
		p.keep(worker)
	}
	return result, err
}

// take returns the worker that was used last, so that the others can expire.
func (p *Pool[Job, Result]) take() *process[Job, Result] {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	last := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	last.expiry.Stop()
	return last.process
}

func (p *Pool[Job, Result]) keep(worker *process[Job, Result]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		worker.end()
		return
	}
	p.idle = append(p.idle, idler[Job, Result]{worker, time.AfterFunc(idleLife, func() { p.expire(worker) })})
}

func (p *Pool[Job, Result]) expire(worker *process[Job, Result]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.IndexFunc(p.idle, func(i idler[Job, Result]) bool { return i.process == worker }); i >= 0 {
		p.idle = slices.Delete(p.idle, i, i+1)
		worker.end()
	}
}

// Close ends the idle workers now, and the others when their jobs end.
func (p *Pool[Job, Result]) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for _, i := range p.idle {
		i.expiry.Stop()
		i.process.end()
	}
	p.idle = nil
}

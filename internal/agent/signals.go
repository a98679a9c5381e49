package agent

import (
	"context"
	"sync"
)

// signal leaves one call in a channel that has room for one.
func signal(calls chan<- struct{}) {
	select {
	case calls <- struct{}{}:
	default:
	}
}

// turns bounds how many goroutines do one kind of work at once.
type turns chan struct{}

// turn is the place that one piece of work has in some turns. The zero value has none.
type turn struct {
	mu sync.Mutex
	in turns
}

// take waits for a place. The turn must have none.
func (t *turn) take(ctx context.Context, in turns) error {
	select {
	case in <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	// A select picks at random when both are ready.
	if ctx.Err() != nil {
		<-in
		return ctx.Err()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.in = in
	return nil
}

// end gives up the place, if there is one.
func (t *turn) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.in != nil {
		<-t.in
		t.in = nil
	}
}

// broadcast wakes everyone who has asked for its next firing. The zero value works.
type broadcast struct {
	mu     sync.Mutex
	waiter chan struct{}
}

func (b *broadcast) next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiter == nil {
		b.waiter = make(chan struct{})
	}
	return b.waiter
}

func (b *broadcast) fire() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiter != nil {
		close(b.waiter)
		b.waiter = nil
	}
}

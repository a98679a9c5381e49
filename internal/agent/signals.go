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

// take waits for a turn. The function that ends it may be called more than once.
func (t turns) take(ctx context.Context) (end func(), err error) {
	select {
	case t <- struct{}{}:
		// A select picks at random when both are ready.
		if ctx.Err() != nil {
			<-t
			return nil, ctx.Err()
		}
		return sync.OnceFunc(func() { <-t }), nil
	case <-ctx.Done():
		return nil, ctx.Err()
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

// Package wait polls for conditions, so that no test sleeps.
package wait

import (
	"context"
	"fmt"
	"testing"
	"time"
)

// Timeout is how long [For] waits. It is generous, because only a failing test spends it.
const Timeout = 2 * time.Minute

const (
	firstInterval   = 10 * time.Millisecond
	longestInterval = 250 * time.Millisecond
)

// Until calls check until it returns nil. If ctx ends first, the error holds check's last complaint.
func Until(ctx context.Context, check func() error) error {
	var last error
	for interval := firstInterval; ; interval = min(interval*3/2, longestInterval) {
		err := check()
		if err == nil {
			return nil
		}
		// A check that ctx cut short says less than the one before it.
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w; last seen: %w", context.Cause(ctx), last)
		case <-time.After(interval):
		}
	}
}

// Pause returns after d, or with the cause of ctx's end. It sets a pace; a condition is awaited with [Until].
func Pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// For calls check until it returns nil, and fails the test after [Timeout]. The error that check returns should say
// what it saw instead.
func For(t testing.TB, what string, check func() error) {
	t.Helper()
	// Not t.Context, which has ended by the time a cleanup function waits.
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	if err := Until(ctx, check); err != nil {
		t.Fatalf("waiting for %s: %v", what, err)
	}
}

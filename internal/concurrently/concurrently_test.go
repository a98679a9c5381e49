package concurrently_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/fleet/fleet/internal/concurrently"
)

func TestEachItemIsDoneAndOnlySoManyAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var begun atomic.Int32
		items, got, release, done := []string{"a", "b", "c", "d", "e"}, make([]string, 5), make(chan struct{}), make(chan error)
		go func() {
			done <- concurrently.Each(t.Context(), 2, items, func(_ context.Context, i int, item string) error {
				begun.Add(1)
				<-release
				got[i] = item
				return nil
			})
		}()
		if synctest.Wait(); begun.Load() != 2 {
			t.Errorf("%d have begun, want 2", begun.Load())
		}
		close(release)
		if err := <-done; err != nil || !slices.Equal(got, items) {
			t.Errorf("got %v and %v, want %v", got, err, items)
		}
	})
}

func TestAnErrorEndsThoseUnderWayAndBeginsNoMore(t *testing.T) {
	var ended, late atomic.Bool
	failure, begun := errors.New("refused"), make(chan struct{})
	err := concurrently.Each(t.Context(), 2, make([]int, 10), func(ctx context.Context, i, _ int) error {
		switch i {
		case 0:
			close(begun)
			<-ctx.Done()
			ended.Store(true)
			return ctx.Err()
		case 1:
			<-begun
			return failure
		}
		late.Store(true)
		return nil
	})
	if !errors.Is(err, failure) || !ended.Load() || late.Load() {
		t.Errorf("the error is %v; the first had ended: %v; a later one began: %v", err, ended.Load(), late.Load())
	}
}

func TestItemsThatWereLeftOutAreAnError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	err := concurrently.Each(ctx, 1, make([]int, 2), func(context.Context, int, int) error { cancel(); return nil })
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
}

package pace_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fleet/fleet/internal/builder/pace"
	"github.com/fleet/fleet/internal/testbed/must"
)

func TestWorkThatIsWaitedForGetsTheNextPlaceButDoesNotWaitOutAHungServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, gate := t.Context(), pace.NewGate(1)
		leave := must.Get(gate.Try(ctx, "a"))
		must.Get(gate.Try(ctx, "b"))()
		if _, err := gate.Queue(ctx, "a"); !errors.Is(err, pace.ErrBusy) {
			t.Errorf("a queue behind a hung server gave %v", err)
		}

		started, queued := time.Now(), make(chan func())
		go func() { queued <- must.Get(gate.Queue(ctx, "a")) }()
		synctest.Wait()
		leave()
		if _, err := gate.Try(ctx, "a"); !errors.Is(err, pace.ErrBusy) {
			t.Errorf("a poll went ahead of the queue: %v", err)
		}
		(<-queued)()
		if waited := time.Since(started); waited > 0 { // The clock moves only while everything sleeps.
			t.Errorf("the place was free for %s", waited)
		}
		must.Get(gate.Try(ctx, "a"))()
	})
}

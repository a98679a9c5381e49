package chaos

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/internal/testbed/wait"
)

const (
	// waveSize is how many faults lie in wait at once. In a steady stream, those that stop the builder or the hub
	// would leave the agents no work to be harmed in.
	waveSize = 21
	// quietFaults is how many faults of a round begin after its last commit is called for.
	quietFaults = 4
	// commitPace is the mean time between commits.
	commitPace = 2 * time.Second
	// A wave waits for its targets to be at work while the run keeps its pace, but within these bounds.
	leastPatience = 8 * time.Second
	mostPatience  = time.Minute
	// downPause is the time between looks at a target that is down.
	downPause = 500 * time.Millisecond
)

// dealer plays a deck in rounds, and a round in waves.
type dealer struct {
	*rig
	deck *deck
	// The run is to take pace for each fault, from when it began.
	began time.Time
	pace  time.Duration
}

// play waits after each round until every cluster matches git.
func (d *dealer) play(ctx context.Context, faults int) error {
	for d.deck.dealt < faults {
		if err := d.round(ctx, min(roundLength, faults-d.deck.dealt)); err != nil {
			return err
		}
		healed := time.Now()
		if err := d.settle(ctx); err != nil {
			return err
		}
		d.say("%d of %d faults; every cluster matched git %s after the last one", d.deck.dealt, faults, time.Since(healed).Round(time.Second))
	}
	return nil
}

// round commits until shortly before its last fault. A commit that came later would hide what a fault had left stuck.
func (d *dealer) round(ctx context.Context, count int) error {
	var begun atomic.Int64
	lastCall := make(chan struct{})
	beginning := func() {
		if begun.Add(1) == int64(max(1, count-quietFaults)) {
			close(lastCall)
		}
	}
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error { return d.author.flow(ctx, commitPace, lastCall) })
	both.Go(func() (err error) {
		for left := count; left > 0 && err == nil; left -= waveSize {
			err = d.wave(ctx, min(left, waveSize), beginning)
		}
		return err
	})
	return both.Wait()
}

// wave returns once all its faults are over.
func (d *dealer) wave(ctx context.Context, count int, beginning func()) error {
	due := d.began.Add(time.Duration(d.deck.dealt+count) * d.pace)
	deadline := time.Now().Add(min(max(time.Until(due)-longestFault, leastPatience), mostPatience))
	faults, ctx := errgroup.WithContext(ctx)
	for range count {
		t := d.deck.deal()
		faults.Go(func() error {
			atWork, err := t.claim(ctx, deadline)
			if err != nil {
				return err
			}
			defer t.release()
			beginning()
			d.journal.note("fault %d: %s, for %s", t.number, t.name, t.lasts)
			if err := t.inflict(ctx, t.lasts); err != nil {
				return fmt.Errorf("%s: %w", t.name, err)
			}
			d.score.add(t.fault, atWork)
			d.journal.note("fault %d is over", t.number)
			return nil
		})
	}
	return faults.Wait()
}

// claim returns with the locks of a target that is up, since a fault does nothing to one that is down. Until the
// deadline it also waits for the target to be at work, and tells whether it is.
func (t turn) claim(ctx context.Context, deadline time.Time) (atWork bool, err error) {
	for pause := t.delay; ; pause = downPause {
		if err := wait.Pause(ctx, pause); err != nil {
			return false, err
		}
		if atWork, err = t.awaitCue(ctx, deadline); err != nil {
			return false, err
		}
		// The work may have ended while another fault had the target.
		stale := !t.lock() && atWork
		if !stale && (t.up == nil || t.up()) {
			return atWork, nil
		}
		t.release()
	}
}

// lock tells whether it did not have to wait.
func (t turn) lock() (free bool) {
	free = true
	for _, lock := range t.holds {
		if !lock.TryLock() {
			free = false
			lock.Lock()
		}
	}
	return free
}

func (t turn) release() {
	for _, lock := range t.holds {
		lock.Unlock()
	}
}

func (t turn) awaitCue(ctx context.Context, deadline time.Time) (fired bool, err error) {
	if t.cue == nil {
		return false, nil
	}
	select {
	case <-t.cue:
		if t.prompt {
			return true, nil
		}
		return true, wait.Pause(ctx, t.lag)
	case <-time.After(time.Until(deadline)):
		return false, nil
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
}

// Package chaos does harm to a sandbox while commits flow through it, and has a referee judge every write that follows.
package chaos

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/internal/testbed/wait"
)

const (
	// roundLength is how many faults come between two checks that every cluster matches git.
	roundLength = 80
	// overlap is how many faults may be in force at once.
	overlap = 3
	// A fault begins up to longestGap after the one before, and lasts up to longestFault.
	longestGap   = 1500 * time.Millisecond
	longestFault = 3 * time.Second
	// chaosPace is the mean time between commits.
	chaosPace = 2 * time.Second
)

// Options say what to run on.
type Options struct {
	// Dir, Programs and Clusters are the sandbox's.
	Dir, Programs string
	Clusters      int
	// Seed decides the faults, their order and length, and the commits. The machine decides how they interleave.
	Seed uint64
	// Only, if set, keeps the faults whose names it matches.
	Only *regexp.Regexp
	// Lease is how long a leader's Lease lasts. At zero, no leaders are elected.
	Lease time.Duration
	// Progress gets the stages of the run, and its result.
	Progress io.Writer
}

// Run injects faults in rounds, and after each waits until every cluster matches git. It ends by breaking each rule on
// purpose, to show that its check can fail. An error holds the seed, the latest events and the place of the logs.
func Run(ctx context.Context, options Options, faults int) error {
	return withRig(ctx, options, func(ctx context.Context, r *rig) error {
		deck, err := r.newDeck(ctx)
		if err != nil {
			return err
		}
		for done := 0; done < faults; {
			count := min(roundLength, faults-done)
			if err := r.round(ctx, deck, done+1, count); err != nil {
				return err
			}
			healed := time.Now()
			if err := r.settle(ctx); err != nil {
				return err
			}
			done += count
			r.say("%d of %d faults; every cluster matched git %s after the last one", done, faults, time.Since(healed).Round(time.Second))
		}
		r.say("Passed with the seed %d: %s", options.Seed, r.summary())
		return r.proveChecks(ctx, deck.forgeries)
	})
}

// round commits until shortly before its last fault. A commit that came later would hide what a fault had left stuck.
func (r *rig) round(ctx context.Context, deck *deck, first, count int) error {
	faults, ctx := errgroup.WithContext(ctx)
	faults.SetLimit(overlap + 1) // One is for the commits.
	lastCall := make(chan struct{})
	faults.Go(func() error { return r.author.flow(ctx, chaosPace, lastCall) })
	for i := range count {
		if i == max(0, count-overlap) {
			close(lastCall)
		}
		next, gap, lasts := deck.deal()
		if wait.Pause(ctx, gap) != nil {
			break
		}
		// Only this goroutine waits for locks, so their order does not matter.
		for _, lock := range next.holds {
			lock.Lock()
		}
		faults.Go(func() error {
			if next.cue != nil {
				select {
				case <-next.cue:
				case <-time.After(chaosPace):
				}
			}
			r.journal.note("fault %d: %s, for %s", first+i, next.name, lasts)
			err := next.inflict(ctx, lasts)
			for _, lock := range next.holds {
				lock.Unlock()
			}
			if err != nil {
				return fmt.Errorf("%s: %w", next.name, err)
			}
			r.journal.note("fault %d is over", first+i)
			return nil
		})
	}
	return faults.Wait()
}

func (r *rig) summary() string {
	tally := r.referee.Tally()
	return fmt.Sprintf("%d commits, %d installs, %d upgrades, %d removals, %d claims of Ready, %d forgeries refused, %d orphans pruned",
		tally.Commits, tally.Installs, tally.Upgrades, tally.Removals, tally.Claims, tally.Refusals, len(r.pruned))
}

func indent(lines []string) string { return "\n  " + strings.Join(lines, "\n  ") }

package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/fleet/fleet/internal/agent/readiness"
	"github.com/fleet/fleet/internal/agent/release"
)

// verdictRetry is the pause after the cluster could not be asked about an object.
const verdictRetry = 5 * time.Second

// keepers holds the keeper of each bundle. They need neither the hub nor a registry, and so outlast a session.
type keepers struct {
	agent   *Agent
	watcher *readiness.Watcher

	mu  sync.Mutex
	all map[string]*keeper
}

func newKeepers(a *Agent) *keepers {
	return &keepers{agent: a, watcher: readiness.NewWatcher(a.objects, release.ObjectSelector), all: map[string]*keeper{}}
}

func (ks *keepers) of(bundle string) *keeper {
	ks.mu.Lock()
	defer ks.mu.Unlock()
	if ks.all[bundle] == nil {
		ks.all[bundle] = &keeper{
			agent: ks.agent, bundle: bundle, tracker: ks.watcher.NewTracker(), changed: make(chan struct{}, 1), repairs: map[readiness.Ref]repair{},
		}
	}
	return ks.all[bundle]
}

// drop ends a keeper, and forgets it.
func (ks *keepers) drop(k *keeper) {
	k.close()
	ks.mu.Lock()
	defer ks.mu.Unlock()
	delete(ks.all, k.bundle)
}

// resume takes up drift correction where the last process left it. It fails only when ctx ends.
func (ks *keepers) resume(ctx context.Context) error {
	warn := ks.agent.logOnce("cannot read what the agent remembers")
	return wait.PollUntilContextCancel(ctx, verdictRetry, true, func(ctx context.Context) (bool, error) {
		memories, err := ks.agent.ledger.list(ctx)
		if err != nil && ctx.Err() == nil {
			warn(err)
		}
		for _, m := range memories {
			ks.of(m.Bundle).resume(m)
		}
		return err == nil, nil
	})
}

// close ends all keepers, once no worker is left.
func (ks *keepers) close() {
	for _, k := range ks.all {
		k.close()
	}
	ks.watcher.Wait()
}

// keeper watches one bundle's release, and corrects its drift. Its methods are for one goroutine at a time.
type keeper struct {
	agent   *Agent
	bundle  string
	tracker *readiness.Tracker
	repairs map[readiness.Ref]repair
	// failedJobs is what the ledger holds of them, once recalled is set.
	failedJobs []string
	recalled   bool

	cancel context.CancelFunc
	done   chan struct{}
	// latest is nil until the release has been judged. changed fires when it is replaced.
	latest  atomic.Pointer[finding]
	changed chan struct{}
}

// repair is the last attempt to correct one object.
type repair struct {
	pace
	failure error
}

// keep looks after a release that is as its entry asks.
func (k *keeper) keep(outcome *release.Outcome) {
	k.start(func(ctx context.Context) { k.watch(ctx, outcome) })
}

// resume corrects the drift of the stored release, if that is wanted and not yet being done.
func (k *keeper) resume(m memory) {
	if k.running() || !m.correctsDrift() {
		return
	}
	k.start(func(ctx context.Context) {
		warn := k.agent.logOnce("cannot read the release of " + k.bundle)
		var outcome *release.Outcome
		_ = wait.PollUntilContextCancel(ctx, verdictRetry, true, func(ctx context.Context) (bool, error) {
			var held turn
			err := held.take(ctx, k.agent.recalls)
			if err != nil {
				return false, err
			}
			defer held.end()
			if outcome, err = k.agent.releases.Stored(ctx, release.ParseOwner(k.bundle), *m.Release); err != nil && ctx.Err() == nil {
				warn(err)
			}
			return err == nil, nil
		})
		if outcome == nil {
			k.tracker.Close()
			k.publish(finding{err: release.ErrOutdated})
			return
		}
		k.watch(ctx, outcome)
	})
}

func (k *keeper) start(work func(context.Context)) {
	k.halt()
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	k.cancel, k.done = cancel, done
	go func() {
		defer close(done)
		work(ctx)
	}()
}

func (k *keeper) running() bool {
	last := k.latest.Load()
	return k.cancel != nil && (last == nil || !errors.Is(last.err, release.ErrOutdated))
}

// halt returns once the keeper writes no more. Its watches stay, for the next revision.
func (k *keeper) halt() {
	if k.cancel != nil {
		k.cancel()
		<-k.done
		k.cancel = nil
	}
	k.latest.Store(nil)
}

func (k *keeper) close() {
	k.halt()
	k.tracker.Close()
}

func (k *keeper) publish(found finding) {
	k.latest.Store(&found)
	signal(k.changed)
}

func (k *keeper) watch(ctx context.Context, outcome *release.Outcome) {
	k.recalled = false
	k.tracker.Track(outcome.Set)
	for {
		found, pause := k.look(ctx, outcome)
		if ctx.Err() != nil {
			return
		}
		if found.Known || found.err != nil {
			k.publish(found)
		}
		if errors.Is(found.err, release.ErrOutdated) {
			k.tracker.Close()
			return
		}
		var again <-chan time.Time
		if pause > 0 {
			again = time.After(pause)
		}
		select {
		case <-k.tracker.Changed():
		case <-again:
		case <-ctx.Done():
			return
		}
	}
}

// look judges the release, after any repairs that are due. A positive pause asks for another look even if nothing
// changes.
func (k *keeper) look(ctx context.Context, outcome *release.Outcome) (found finding, pause time.Duration) {
	found.outcome = outcome
	maps.DeleteFunc(k.repairs, func(_ readiness.Ref, last repair) bool { return last.forgotten() })
	found.Verdict, found.err = k.verdict(ctx, outcome)
	if found.err == nil && outcome.Watch.CorrectDrift.Enabled && len(found.Drifted) > 0 {
		if found.err = k.repair(ctx, outcome, found.Drifted); found.err == nil {
			found.Verdict, found.err = k.verdict(ctx, outcome)
		}
		for i, ref := range found.Drifted {
			last := k.repairs[ref]
			if due := max(last.left(), time.Millisecond); i == 0 || due < pause {
				pause = due
			}
			if last.failure != nil {
				found.unrepaired = fmt.Sprintf("correctDrift cannot repair %s: %v", ref, last.failure)
			} else if found.unrepaired == "" {
				found.unrepaired = fmt.Sprintf("something keeps changing %s, so correctDrift waits longer each time", ref)
			}
		}
	}
	if found.err != nil {
		pause = verdictRetry
	}
	return found, pause
}

// verdict keeps in the ledger which of the Jobs that expire have failed, since nothing else will show it.
func (k *keeper) verdict(ctx context.Context, outcome *release.Outcome) (verdict readiness.Verdict, err error) {
	if !slices.ContainsFunc(outcome.Objects, func(object readiness.Object) bool { return object.Expires }) {
		return k.tracker.Verdict(ctx)
	}
	if !k.recalled {
		if k.failedJobs, err = k.agent.ledger.failedJobs(ctx, k.bundle); err != nil {
			return verdict, err
		}
		k.tracker.RecallFailedJobs(k.failedJobs)
		k.recalled = true
	}
	if verdict, err = k.tracker.Verdict(ctx); err != nil || !verdict.Known || slices.Equal(verdict.FailedJobs, k.failedJobs) {
		return verdict, err
	}
	if err = k.agent.ledger.saveFailedJobs(ctx, k.bundle, verdict.FailedJobs); err == nil {
		k.failedJobs = verdict.FailedJobs
	}
	return verdict, err
}

func (k *keeper) repair(ctx context.Context, outcome *release.Outcome, drifted []readiness.Ref) error {
	for _, ref := range drifted {
		last := k.repairs[ref]
		if last.left() > 0 {
			continue
		}
		version, err := outcome.Repair(ctx, ref)
		if errors.Is(err, release.ErrOutdated) || ctx.Err() != nil {
			return err
		}
		k.repairs[ref] = repair{pace: last.after(), failure: err}
		if err == nil {
			k.tracker.Wrote(ref, version)
			if last.pause < longestRepairPause {
				k.agent.options.Log.Info("corrected drift", "bundle", k.bundle, "object", outcome.Secrets.Redact(ref.String()))
			}
		}
	}
	return nil
}

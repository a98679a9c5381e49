package agent

import (
	"cmp"
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/agent/hub"
	"github.com/fleet/fleet/internal/agent/outage"
	"github.com/fleet/fleet/internal/agent/release"
)

const retryJitter = 0.25

// worker serves the entries of one bundle, one after another.
type worker struct {
	session *session
	bundle  string
	owner   release.Owner
	woken   chan struct{}
	// supersede is told the digest of each new entry. The session's lock guards it.
	supersede func(digest string)

	keeper *keeper
	memory memory
	values valuesWatches
	// copyChanged fires when one of the downstreamResources changes in the cluster.
	copyChanged chan struct{}
	// restores spaces the attempts that undo what others did to a copy, or to the release's history.
	restores pace
	// touched holds the releases that this worker has written, which the inventory may not show yet.
	touched  []release.Key
	attempts attempts
	// resumed is set until the first entry has been through: its line on the hub is an earlier process's.
	resumed bool
}

func newWorker(s *session, bundle string) *worker {
	return &worker{
		session: s, bundle: bundle, owner: release.ParseOwner(bundle), woken: make(chan struct{}, 1), supersede: func(string) {},
		keeper: s.keepers.of(bundle), values: valuesWatches{}, copyChanged: make(chan struct{}, 1), resumed: true,
	}
}

// wake has the worker evaluate its entry afresh.
func (w *worker) wake() { signal(w.woken) }

// leave ends the worker's watches. Drift is corrected with no entry too, since that is also what a lost hub looks like.
func (w *worker) leave() {
	w.values.keep(nil)
	// A keeper that was resumed may run although the worker has never read the ledger.
	if !w.keeper.running() || w.memory.Bundle != "" && !w.memory.correctsDrift() {
		w.session.keepers.drop(w.keeper)
	}
}

func (w *worker) run(ctx context.Context) {
	for ctx.Err() == nil {
		// The attempt that follows answers any call that came before it.
		select {
		case <-w.woken:
			w.startOver()
		default:
		}
		entry, current, found := w.session.assign(ctx, w)
		if !found {
			return
		}
		// Asking before the attempt means that nothing which happens during it is missed.
		began, progress, yielded := time.Now(), w.session.progress.next(), w.session.yielded.next()
		trouble := w.attempt(ctx, current, entry)
		w.session.endAttempt(entry, trouble == nil)
		switch {
		case current.Err() != nil:
			w.startOver()
		case trouble == nil:
			w.startOver()
			w.follow(ctx, entry, nil)
		case trouble.standing:
			w.follow(ctx, entry, time.After(wait.Jitter(w.attempts.failed(trouble), retryJitter)))
		case trouble.reason == v1alpha1.ReasonWaitReplacement || trouble.reason == v1alpha1.ReasonWaitDependency:
			w.pause(ctx, entry, trouble, progress)
			w.startOver()
		case trouble.reason == v1alpha1.ReasonReleaseConflict || trouble.reason == v1alpha1.ReasonObjectConflict:
			w.pause(ctx, entry, trouble, yielded)
		case trouble.permanent || trouble.reason == v1alpha1.ReasonUnknownKind:
			waiting, stop := context.WithCancel(ctx)
			w.pause(ctx, entry, trouble, w.session.offer.changedSince(waiting, began, trouble.namespace))
			stop()
		default:
			w.pause(ctx, entry, trouble, nil)
		}
	}
	w.leave()
}

func (w *worker) startOver() { w.attempts, w.resumed = attempts{}, false }

// attempt makes one attempt at an entry. current ends when a newer entry arrives, which must not cut a write short.
func (w *worker) attempt(ctx, current context.Context, entry hub.Entry) *setback {
	var note outage.Note
	trouble := w.evaluate(note.Attach(ctx), note.Attach(current), entry)
	if cause := note.Cause(); trouble != nil && cause != "" && trouble.mayBeOutage() {
		w.session.options.Log.Debug("the API server failed an attempt", "bundle", w.bundle, "cause", trouble.message)
		trouble.reason, trouble.message = v1alpha1.ReasonWaitCluster, outage.Message(cause)
	}
	return trouble
}

func (w *worker) evaluate(ctx, current context.Context, entry hub.Entry) *setback {
	if entry.Refusal != nil {
		return &setback{reason: entry.Refusal.Reason, message: entry.Refusal.Message, final: true}
	}
	if trouble := w.checkStamp(ctx, entry); trouble != nil {
		return trouble
	}
	if entry.Remove {
		return w.remove(ctx, current, entry)
	}
	if entry.Stamp != w.memory.Stamp {
		if trouble := w.session.checkDependencies(entry); trouble != nil {
			return trouble
		}
	}
	trouble := w.deploy(ctx, current, entry)
	if trouble != nil && w.session.inventory.Pending(w.owner) {
		// Helm could not record the end of an action, and no attempt may get as far again.
		if err := w.session.releases.FailInterrupted(ctx, &w.owner); err != nil {
			trouble.permanent = false
		}
	}
	switch {
	case trouble == nil:
	case trouble.reason == v1alpha1.ReasonPolicyViolation && w.memory.correctsDrift():
		// The running release may be out of bounds too, and a repair would write there.
		w.keeper.close()
		next := w.memory
		next.Release = new(*next.Release)
		next.Release.CorrectDrift = v1alpha1.CorrectDrift{}
		return cmp.Or(w.remember(ctx, next), trouble)
	default:
		w.keeper.resume(w.memory)
	}
	return trouble
}

// follow reports on an entry that is done, until the worker is woken, due fires, or a copy or the release is replaced.
func (w *worker) follow(ctx context.Context, entry hub.Entry, due <-chan time.Time) {
	var restore <-chan time.Time
	for {
		switch found := w.keeper.latest.Load(); {
		case entry.Remove:
			w.report(entry, v1alpha1.StateRemoved, "", "")
		case found == nil:
		case errors.Is(found.err, release.ErrOutdated):
			if restore == nil {
				restore, w.restores = time.After(w.restores.left()), w.restores.after()
			}
			w.report(entry, v1alpha1.StateModified, v1alpha1.ReasonObjectsModified,
				"something else has changed the Helm release, so correctDrift deploys it again; if this lasts, stop what changes it")
		default:
			w.reportLine(entry, found.line(entry))
		}
		select {
		case <-w.keeper.changed:
		case <-w.copyChanged:
			if restore == nil {
				restore = time.After(w.restores.left())
			}
		case <-restore:
			return
		case <-due:
			return
		case <-w.woken:
			return
		case <-ctx.Done():
			return
		}
	}
}

// pause reports a setback, and returns when the next attempt is due or cured fires. A permanent one needs both.
func (w *worker) pause(ctx context.Context, entry hub.Entry, trouble *setback, cured <-chan struct{}) {
	var due <-chan time.Time
	if pause := w.attempts.failed(trouble); pause > 0 {
		due = time.After(wait.Jitter(pause, retryJitter))
	}
	if w.report(entry, trouble.state(), trouble.reason, trouble.message) {
		w.session.options.Log.Warn("entry is not applied", "bundle", w.bundle, "reason", trouble.reason, "cause", trouble.message)
	}
	w.session.options.Log.Debug("attempt failed", "bundle", w.bundle, "reason", trouble.reason, "permanent", trouble.permanent || trouble.final)
	for {
		select {
		case <-due:
			due = nil
		case <-cured:
			cured = nil
		case <-w.woken:
			w.startOver()
			return
		case <-ctx.Done():
			return
		}
		if !trouble.permanent || due == nil && cured == nil {
			return
		}
	}
}

func (w *worker) report(entry hub.Entry, state v1alpha1.State, reason v1alpha1.Reason, message string) (news bool) {
	return w.reportLine(entry, entry.Line(state, reason, message))
}

func (w *worker) reportLine(entry hub.Entry, line v1alpha1.EntryStatus) (news bool) {
	if news = w.session.records.Report(entry, line); news {
		w.session.progress.fire()
	}
	return news
}

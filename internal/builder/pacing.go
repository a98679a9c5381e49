package builder

import (
	"math/rand/v2"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	firstRetry = time.Second
	lastRetry  = time.Minute
	// maxStoppedTrials gives a render that ran out of time two more chances, and a template that never ends no more.
	maxStoppedTrials = 3
)

// backoff spaces the attempts at work that failed.
type backoff struct {
	delay time.Duration
	next  time.Time
}

// after returns the backoff once an attempt has failed. Costly attempts take at most a fifth of the time.
func (b backoff) after(started, now time.Time) backoff {
	delay := min(max(2*b.delay, firstRetry), lastRetry)
	return backoff{delay: delay, next: now.Add(max(delay, 4*now.Sub(started)))}
}

// wait returns the time left, which is positive since zero would mean no retry.
func (b backoff) wait(now time.Time) time.Duration { return max(b.next.Sub(now), time.Millisecond) }

// jitter keeps sources that were made together from polling together for ever. It never lengthens the wait.
func jitter(d time.Duration) time.Duration { return d - rand.N(d/10+1) } //nolint:gosec // It guards nothing.

// memories holds a T for each object. A reconciler never runs twice at once for one object, so a T needs no lock.
type memories[T any] struct{ byKey sync.Map }

type remembered[T any] struct {
	uid   types.UID
	value T
}

// of returns the object's T, which is zero after a restart, and for an object that was deleted and made again.
func (m *memories[T]) of(object client.Object) *T {
	key := client.ObjectKeyFromObject(object)
	stored, _ := m.byKey.Load(key)
	entry, ok := stored.(*remembered[T])
	if !ok || entry.uid != object.GetUID() {
		entry = &remembered[T]{uid: object.GetUID()}
		m.byKey.Store(key, entry)
	}
	return &entry.value
}

func (m *memories[T]) forget(key client.ObjectKey) { m.byKey.Delete(key) }

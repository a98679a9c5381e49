package pace

import (
	"math/rand/v2"
	"time"
)

// The bounds of a [Backoff].
const (
	FirstRetry = time.Second
	LastRetry  = time.Minute
)

// Backoff spaces the attempts at work that failed.
type Backoff struct {
	delay time.Duration
	next  time.Time
}

// After returns the backoff once an attempt has failed. Costly attempts take at most a fifth of the time.
func (b Backoff) After(started, now time.Time) Backoff {
	delay := min(max(2*b.delay, FirstRetry), LastRetry)
	return Backoff{delay: delay, next: now.Add(max(delay, 4*now.Sub(started)))}
}

// Waiting reports whether the next attempt is still to come.
func (b Backoff) Waiting(now time.Time) bool { return b.next.After(now) }

// Skip lets the next attempt be made at once. If that fails too, the delay goes on growing.
func (b *Backoff) Skip() { b.next = time.Time{} }

// Wait returns the time left, which is positive since zero would mean no retry.
func (b Backoff) Wait(now time.Time) time.Duration { return max(b.next.Sub(now), time.Millisecond) }

// Jitter keeps sources that were made together from polling together for ever. It never lengthens the wait.
func Jitter(d time.Duration) time.Duration { return d - rand.N(d/10+1) }

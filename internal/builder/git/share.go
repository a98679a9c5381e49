package git

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"
)

// accessID stands for a repository and all that goes into reading it. Only equal ones may share anything.
type accessID [sha256.Size]byte

func (r Remote) id() accessID {
	var app GitHubApp
	if r.App != nil {
		app = *r.App
	}
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %t %q %q %q %q %q",
		r.URL, r.URL.login, r.Login, r.Trust.CABundle, r.Trust.Insecure, r.Certificate, r.SSHKey, r.Passphrase, r.KnownHosts, app))
}

// shared lets callers use one another's recent answers, failures too. Its zero value works.
type shared[T any] struct {
	mu    sync.Mutex
	calls map[accessID]*sharedCall[T]
}

type sharedCall[T any] struct {
	started time.Time
	done    chan struct{}
	value   T
	err     error
}

// get returns the answer to a question that was put at most maxAge ago, or else asks.
func (s *shared[T]) get(ctx context.Context, id accessID, maxAge time.Duration, ask func() (T, error)) (value T, err error) {
	call, mine := s.join(id, maxAge)
	if mine {
		call.value, call.err = ask()
		close(call.done)
		if ctx.Err() != nil {
			maxAge = 0
		}
		time.AfterFunc(maxAge, func() { s.forget(id, call) })
		return call.value, call.err
	}
	select {
	case <-call.done:
		return call.value, call.err
	case <-ctx.Done():
		return value, ctx.Err()
	}
}

func (s *shared[T]) join(id accessID, maxAge time.Duration) (call *sharedCall[T], mine bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if call := s.calls[id]; call != nil && time.Since(call.started) < maxAge {
		return call, false
	}
	if s.calls == nil {
		s.calls = map[accessID]*sharedCall[T]{}
	}
	s.calls[id] = &sharedCall[T]{started: time.Now(), done: make(chan struct{})}
	return s.calls[id], true
}

// forget drops an answer: the given one, or with nil, whichever there is.
func (s *shared[T]) forget(id accessID, call *sharedCall[T]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if call == nil || s.calls[id] == call {
		delete(s.calls, id)
	}
}

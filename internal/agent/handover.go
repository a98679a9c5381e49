package agent

import (
	"context"
	"time"

	"github.com/fleet/fleet/internal/agent/hub"
	"github.com/fleet/fleet/internal/agent/release"
)

// handoverTimeout bounds an upgrade's wait for other bundles to be rendered, so that a slow one delays it no longer.
const handoverTimeout = time.Minute

// intent is how far a bundle's worker has come with an entry.
type intent struct {
	stamp int64
	// wanted holds the entry's objects from its render until it is installed.
	wanted *release.Objects
	// tried is set once an attempt has ended.
	tried bool
}

// pending tells whether it is yet to be seen what the entry wants.
func (i intent) pending() bool { return i.wanted == nil && !i.tried }

// intend edits the intent of an entry, and forgets that of the one before.
func (s *session) intend(entry hub.Entry, edit func(*intent)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.intents[entry.Bundle]
	now := before
	if now.stamp != entry.Stamp {
		now = intent{stamp: entry.Stamp}
	}
	edit(&now)
	s.intents[entry.Bundle] = now
	if now.stamp != before.stamp || before.pending() && !now.pending() {
		s.rendered.fire()
	}
	if now.tried && (now.stamp != before.stamp || !before.tried) {
		s.progress.fire()
	}
}

// endAttempt notes that an attempt at an entry has ended, and whether it has done all.
func (s *session) endAttempt(entry hub.Entry, done bool) {
	s.intend(entry, func(i *intent) {
		if i.tried = true; done {
			i.wanted = nil
		}
	})
}

// changing tells whether an entry is new, and has not been through its first attempt.
func (s *session) changing(entry hub.Entry) bool {
	s.mu.Lock()
	known := s.intents[entry.Bundle]
	s.mu.Unlock()
	if known.stamp == entry.Stamp {
		return !known.tried
	}
	_, triedBeforeRestart := s.records.StoredLine(entry)
	return !triedBeforeRestart
}

// intentOf returns the intent of a bundle's entry, unless it has none that could want an object.
func (s *session) intentOf(bundle string) (_ intent, live bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entry, found := s.records.Entry(bundle)
	if known := s.intents[bundle]; known.stamp == entry.Stamp {
		return known, found && !entry.Remove
	}
	return intent{}, found && !entry.Remove
}

// wantedBeside returns what the other bundles of an owner's namespace want, and those that are yet to say.
func (s *session) wantedBeside(owner release.Owner) (wanted []release.Objects, pending []string) {
	for _, bundle := range s.records.Bundles() {
		if other := release.ParseOwner(bundle); other == owner || other.Namespace != owner.Namespace {
			continue
		}
		switch known, live := s.intentOf(bundle); {
		case !live:
		case known.wanted != nil:
			wanted = append(wanted, *known.wanted)
		case known.pending():
			pending = append(pending, bundle)
		}
	}
	return wanted, pending
}

// awaitRendered returns once none of the bundles is pending, or ctx has ended. It looks at one at a time, since a
// thousand upgrades may be waiting for each other.
func (s *session) awaitRendered(ctx context.Context, bundles []string) {
	for len(bundles) > 0 {
		next := s.rendered.next()
		if known, live := s.intentOf(bundles[0]); !live || !known.pending() {
			bundles = bundles[1:]
			continue
		}
		select {
		case <-next:
		case <-ctx.Done():
			return
		}
	}
}

// handover is the [release.Handover] of one attempt at an entry.
type handover struct {
	session *session
	entry   hub.Entry
	// current ends when a newer entry arrives.
	current context.Context // It lives for one call of Deploy.
	// turn is the attempt's, which the bundles that are waited for may need.
	turn *turn
}

func (h handover) Want(objects release.Objects) {
	h.session.intend(h.entry, func(i *intent) { i.wanted = &objects })
}

func (h handover) Wanted() ([]release.Objects, error) {
	patience, cancel := context.WithTimeout(h.current, handoverTimeout)
	defer cancel()
	for {
		wanted, pending := h.session.wantedBeside(release.ParseOwner(h.entry.Bundle))
		switch {
		case len(pending) == 0:
			return wanted, nil
		case patience.Err() != nil:
			return wanted, h.current.Err()
		}
		h.turn.end()
		h.session.awaitRendered(patience, pending)
		if err := h.turn.take(h.current, h.session.resumes); err != nil {
			return nil, err
		}
	}
}

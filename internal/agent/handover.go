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
	if now.tried != before.tried || (now.wanted == nil) != (before.wanted == nil) || now.stamp != before.stamp {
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

// wantedBeside returns what the other bundles of an owner's namespace want, and whether all that can be is rendered.
func (s *session) wantedBeside(owner release.Owner) (wanted []release.Objects, complete bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	complete = true
	for _, bundle := range s.records.Bundles() {
		entry, found := s.records.Entry(bundle)
		if other := release.ParseOwner(bundle); !found || entry.Remove || other == owner || other.Namespace != owner.Namespace {
			continue
		}
		switch known := s.intents[bundle]; {
		case known.stamp == entry.Stamp && known.wanted != nil:
			wanted = append(wanted, *known.wanted)
		case known.stamp != entry.Stamp || !known.tried:
			complete = false
		}
	}
	return wanted, complete
}

// handover is the [release.Handover] of one attempt at an entry.
type handover struct {
	session *session
	entry   hub.Entry
	// current ends when a newer entry arrives.
	current context.Context //nolint:containedctx // It lives for one call of Deploy.
	// endTurn lets the bundles that are waited for have the attempt's turn.
	endTurn func()
}

func (h handover) Want(objects release.Objects) {
	h.session.intend(h.entry, func(i *intent) { i.wanted = &objects })
}

func (h handover) Wanted() ([]release.Objects, error) {
	late := time.After(handoverTimeout)
	for {
		progress := h.session.progress.next()
		wanted, complete := h.session.wantedBeside(release.ParseOwner(h.entry.Bundle))
		if complete {
			return wanted, nil
		}
		h.endTurn()
		select {
		case <-progress:
		case <-late:
			return wanted, nil
		case <-h.current.Done():
			return nil, h.current.Err()
		}
	}
}

package agent

import (
	"cmp"
	"context"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/internal/agent/hub"
	"github.com/fleet/fleet/internal/agent/release"
)

// session is the agent's work under one credential. It has a worker for each entry.
type session struct {
	*Agent
	connection *hub.Connection
	records    *hub.Records
	deliveries hub.Deliveries
	keys       hub.PublishedKeys
	registries *registries
	inventory  *release.Inventory
	nodes      nodes
	offer      *offer
	// Removals have turns of their own, so that a registry which hangs holds up none.
	deploys, removals turns
	// resumes are for upgrades that have waited for a handover. Those hold their release's lock, for which one of
	// deploys may be waiting.
	resumes turns

	// progress fires when an entry or its line changes or it is installed, and yielded when one becomes a removal
	// or passes objects on. rendered fires when there may be less for a handover to wait for.
	progress, yielded, rendered broadcast
	keysChanged                 broadcast
	kubernetesVersion           string

	running sync.WaitGroup
	mu      sync.Mutex
	workers map[string]*worker
	// installed holds what each bundle's worker last released with success.
	installed map[string]installation
	intents   map[string]intent
}

type installation struct {
	stamp int64
	key   release.Key
}

func newSession(a *Agent, connection *hub.Connection) *session {
	return &session{
		Agent:      a,
		connection: connection,
		deploys:    make(turns, a.options.Concurrency),
		removals:   make(turns, a.options.Concurrency),
		resumes:    make(turns, a.options.Concurrency),
		workers:    map[string]*worker{},
		installed:  map[string]installation{},
		intents:    map[string]intent{},
	}
}

func (s *session) run(ctx context.Context) error {
	s.inventory = s.releases.Inventory(s.releaseVanished, s.logOnce("cannot watch the releases"))
	s.nodes = watchNodes(s.core, s.logOnce("cannot watch the nodes"))
	group, ctx := errgroup.WithContext(ctx)
	s.running.Go(func() { s.nodes.Run(ctx) })
	s.offer = s.watchOffer(ctx)
	s.records = s.connection.Records(func(bundles []string) { s.entriesChanged(ctx, bundles) })
	s.followDeliveries(ctx)
	group.Go(func() error { return s.keepPinsCurrent(ctx) })
	s.running.Go(func() { s.inventory.Run(ctx) })
	group.Go(func() error {
		// Only a complete inventory can show that a removal has nothing left to do.
		if err := s.inventory.Wait(ctx); err != nil {
			return err
		}
		s.retireMemories(ctx)
		return s.records.Run(ctx)
	})
	group.Go(func() error { return s.connection.Beat(ctx, s.options.HeartbeatInterval, s.report) })
	group.Go(func() error { return s.connection.KeepFresh(ctx) })
	group.Go(func() error { return s.trust.pinEarly(ctx, s.connection) })
	err := group.Wait()
	s.running.Wait()
	return err
}

// retireMemories deletes the ConfigMap of each bundle that has no release, as after helm uninstall of an orphan. It
// must precede the workers.
func (s *session) retireMemories(ctx context.Context) {
	memories, err := s.ledger.list(ctx)
	for _, m := range memories {
		if m.Differed == 0 && len(s.inventory.Releases(release.ParseOwner(m.Bundle))) == 0 {
			err = cmp.Or(err, s.ledger.retire(ctx, m))
		}
	}
	if err != nil && ctx.Err() == nil {
		s.options.Log.Warn("cannot delete the ConfigMaps of removed bundles", "cause", err)
	}
}

func (s *session) entriesChanged(ctx context.Context, bundles []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, bundle := range bundles {
		entry, found := s.records.Entry(bundle)
		switch w := s.workers[bundle]; {
		case w != nil:
			// A missing entry is no order, so work in progress goes on.
			if found {
				w.supersede(entry.Digest())
			}
			w.wake()
		case found:
			w = newWorker(s, bundle)
			s.workers[bundle] = w
			s.running.Go(func() { w.run(ctx) })
		}
		if entry.Remove {
			s.yielded.fire()
		}
	}
	s.progress.fire()
	s.rendered.fire()
}

// assign returns a worker's entry, and a context that ends when another replaces it. With no entry, the worker is
// retired and must return.
func (s *session) assign(ctx context.Context, w *worker) (hub.Entry, context.Context, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.supersede("") // This frees the last entry's context.
	entry, found := s.records.Entry(w.bundle)
	if !found {
		w.leave() // Once the lock is free, a new worker may take over the keeper.
		delete(s.workers, w.bundle)
		delete(s.installed, w.bundle)
		delete(s.intents, w.bundle)
		return entry, nil, false
	}
	current, cancel := context.WithCancel(ctx)
	w.supersede = func(digest string) {
		if digest != entry.Digest() {
			cancel()
		}
	}
	return entry, current, true
}

// setInstalled records a bundle's release. The zero installation says that it has none in order.
func (s *session) setInstalled(bundle string, now installation) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.installed[bundle] != now {
		s.installed[bundle] = now
		s.progress.fire()
	}
}

// awaited returns the first of the bundles that is still to be installed.
func (s *session) awaited(bundles []string) (string, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, bundle := range bundles {
		entry, found := s.records.Entry(bundle)
		if installed := s.installed[bundle]; !found || !entry.Remove && installed.stamp != entry.Stamp {
			return bundle, true
		}
	}
	return "", false
}

// releaseVanished has a release that someone uninstalled made again.
func (s *session) releaseVanished(key release.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for bundle, installed := range s.installed {
		if installed.key == key {
			s.workers[bundle].wake()
		}
	}
}

func (s *session) claimOf(owner release.Owner) release.Claim {
	switch entry, found := s.records.Entry(owner.String()); {
	case !found:
		return release.Orphaned
	case entry.Remove && entry.Refusal == nil:
		return release.Yielded
	case s.changing(entry):
		return release.Changing
	}
	return release.Held
}

// Package sweep removes the artifacts that the builder published and nothing needs any longer. In doubt it keeps them:
// it remembers nothing across a restart, so every grace period then starts again.
package sweep

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/internal/builder/keyring"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/prune"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/signing"
	"github.com/fleet/fleet/internal/oci/trust"
)

const (
	// DefaultGrace leaves a day to notice a mistake, or to restore a hub.
	DefaultGrace = 24 * time.Hour
	maxInterval  = time.Hour
	// removalTimeout bounds how long a source's builds wait. The next sweep does the rest.
	removalTimeout = time.Minute
)

// Sweeper looks at every repository of the builder from time to time.
type Sweeper struct {
	// Hub must have no cache.
	Hub client.Reader
	// Clients finds the places that the builder publishes to. With an error it gives those that it could find.
	Clients func(context.Context) (keyring.Registries, error)
	// Signer is the builder's. What it did not sign is never removed.
	Signer *signing.Signer
	Guard  *Guard
	// Grace is how long an artifact must have been unneeded.
	Grace  time.Duration
	Logger *slog.Logger

	histories map[oci.Repository]*history
	orphans   map[orphan]time.Time
	// failing holds the kinds of failure that were logged, and have not been seen to end.
	failing map[string]bool
}

// history is what earlier sweeps saw of a repository.
type history struct {
	surveyed  time.Time
	artifacts map[digest.Digest]*sighting
}

type sighting struct {
	// after is a time when the artifact was not there yet. It is zero if the first survey found it.
	after time.Time
	// unneeded is since when every survey has found it so.
	unneeded time.Time
}

// Start sweeps until ctx ends.
func (s *Sweeper) Start(ctx context.Context) error {
	ticker := time.NewTicker(min(max(s.Grace/4, time.Millisecond), maxInterval))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			s.Sweep(ctx)
		}
	}
}

// Sweep looks at every repository once. Failures are logged, each kind once for as long as it lasts.
func (s *Sweeper) Sweep(ctx context.Context) {
	if s.histories == nil {
		s.histories, s.failing = map[oci.Repository]*history{}, map[string]bool{}
	}
	moment := s.Guard.now()
	hub, err := readHub(ctx, s.Hub, s.orphans)
	if s.note(ctx, "cannot read the hub, so no old artifacts are removed", err); err != nil {
		clear(s.histories) // It may be being restored.
		return
	}
	s.orphans = hub.orphans
	maps.DeleteFunc(s.histories, func(name oci.Repository, _ *history) bool { return hub.owners[name].Name == "" })
	clientFor, unread := s.Clients(ctx)
	for name := range hub.owners {
		if client := clientFor(name); client != nil {
			unread = errors.Join(unread, s.repository(ctx, client.Repository(name), hub, moment))
		}
	}
	s.note(ctx, "cannot look for old artifacts in some repositories", unread)
}

func (s *Sweeper) note(ctx context.Context, failure string, err error) {
	if err != nil && !s.failing[failure] && ctx.Err() == nil {
		first, _, _ := strings.Cut(err.Error(), "\n")
		s.Logger.Warn(failure, "cause", first)
	}
	s.failing[failure] = err != nil
}

// repository returns an error if it could not be read.
func (s *Sweeper) repository(ctx context.Context, repository *registry.Repository, hub *view, moment uint64) error {
	name, started := repository.Name(), time.Now()
	inventory, err := prune.Survey(ctx, repository)
	if err != nil {
		return err
	}
	if s.histories[name] == nil {
		s.histories[name] = &history{}
	}
	ripe := s.histories[name].update(inventory, hub, name, started, s.Grace)
	for d := range ripe {
		_, err := s.Signer.Verifier().VerifyIn(ctx, repository, d, trust.Namespace(hub.owners[name].Namespace))
		if errors.Is(err, trust.ErrUnsigned) || errors.Is(err, oci.ErrUntrusted) {
			delete(ripe, d)
		} else if err != nil {
			return fmt.Errorf("check who signed %s: %w", name.At(d), err)
		}
	}
	s.Guard.sweep(hub.owners[name], moment, func(lastSet string) {
		s.remove(ctx, inventory, name, inventory.Unneeded(func(a prune.Artifact) bool {
			return !ripe[a.Digest] || name.At(a.Digest).String() == lastSet
		}))
	})
	return nil
}

// update takes in a survey, and returns the artifacts that have been unneeded for the whole grace period.
func (h *history) update(inventory *prune.Inventory, hub *view, name oci.Repository, started time.Time, grace time.Duration) map[digest.Digest]bool {
	was, horizon := h.artifacts, hub.horizon(name)
	h.artifacts = map[digest.Digest]*sighting{}
	for _, a := range inventory.Artifacts() {
		if h.artifacts[a.Digest] = new(sighting{after: h.surveyed}); was[a.Digest] != nil {
			h.artifacts[a.Digest].after = was[a.Digest].after
		}
	}
	h.surveyed = started
	ripe := map[digest.Digest]bool{}
	for _, a := range inventory.Unneeded(func(a prune.Artifact) bool {
		mayRun := !horizon.IsZero() && !h.artifacts[a.Digest].after.After(horizon)
		return hub.Digests[a.Digest] || len(a.Tags) > 0 || hub.held[name] || mayRun
	}) {
		since := started
		if earlier := was[a.Digest]; earlier != nil && !earlier.unneeded.IsZero() {
			since = earlier.unneeded
		}
		if h.artifacts[a.Digest].unneeded = since; started.Sub(since) >= grace {
			ripe[a.Digest] = true
		}
	}
	return ripe
}

func (s *Sweeper) remove(ctx context.Context, inventory *prune.Inventory, name oci.Repository, unneeded []prune.Artifact) {
	if len(unneeded) == 0 {
		return
	}
	limited, cancel := context.WithTimeout(ctx, removalTimeout)
	defer cancel()
	removed, err := inventory.Remove(limited, unneeded)
	if len(removed) > 0 {
		s.Logger.Info("removed old artifacts", "repository", name.String(), "count", len(removed))
	}
	if len(removed) == 0 || limited.Err() == nil {
		s.note(ctx, "cannot remove old artifacts from "+name.Host+"; let the builder delete there, or set --prune-after 0", err)
	}
}

package builder

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/build"
	"github.com/fleet/fleet/internal/builder/hub"
	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/bundle"
)

// lockedRead is a bundle, and the pins to keep for it.
type lockedRead struct {
	build.Outcome
	pins hub.Pins
	// kept is the artifact that stays, if the bundle is unchanged but what it pins can no longer be fetched. Only the
	// bundle's own files and options may then be used.
	kept *v1alpha1.Artifact
}

// readLocked reads a bundle with the lock in pins, unless its own files have changed or a sync was forced since.
// published is the artifact that the pins belong to, if it can be relied on.
func readLocked(pins hub.Pins, sync int64, published *v1alpha1.Artifact, read func(bundle.Lock) (build.Outcome, error)) (lockedRead, error) {
	unchanged := func(outcome build.Outcome) bool {
		return outcome.Bundle != nil && ownHash(outcome.Bundle) == pins.Files
	}
	locked := len(pins.Lock) > 0 && pins.Sync == sync
	var old build.Outcome
	if locked {
		var err error
		if old, err = read(pins.Lock); err != nil || unchanged(old) || old.Bundle == nil && !slices.ContainsFunc(old.Findings, isGone) {
			return lockedRead{Outcome: old, pins: pinsFor(old.Bundle, sync)}, err
		}
	}
	fresh, err := read(nil)
	switch {
	case !locked || !unchanged(fresh):
		return lockedRead{Outcome: fresh, pins: pinsFor(fresh.Bundle, sync)}, err
	case published != nil:
		return lockedRead{Outcome: fresh, pins: pins, kept: published}, err
	}
	return lockedRead{Outcome: old, pins: pinsFor(old.Bundle, sync)}, err
}

// isGone reports whether a server answered that it does not have what was asked for.
func isGone(finding bundle.Finding) bool {
	reason := network.ReasonOf(finding)
	return reason == v1alpha1.ReasonRemoteNotFound || reason == v1alpha1.ReasonRefNotFound || reason == v1alpha1.ReasonChecksumMismatch
}

func pinsFor(content *bundle.Bundle, sync int64) hub.Pins {
	if content == nil || len(content.Config.Lock) == 0 {
		return hub.Pins{}
	}
	return hub.Pins{Lock: content.Config.Lock, Files: ownHash(content), Sync: sync}
}

// ownHash identifies what a bundle holds of its own repository.
func ownHash(content *bundle.Bundle) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(content.Config.FleetYAML) // It was read from JSON.
	for _, file := range content.Files {
		if path := "/" + file.Path; !strings.Contains(path, "/.chart/") && !strings.Contains(path, "/.remote/") {
			_, _ = fmt.Fprintf(hash, "%q %d\n", file.Path, len(file.Data))
			hash.Write(file.Data)
		}
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

package e2e_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/testbed/chaos"
	"github.com/fleet/fleet/internal/testbed/must"
)

// This seed kills each program and the registry, wipes the registry and caches, forges and corrupts artifacts, troubles
// links and restores the hub. A change to the deck needs another such seed.
func TestAFewFaultsLoseNothing(t *testing.T) {
	t.Parallel()
	programs, err := buildPrograms()
	must.OK(t, err)
	// A failure keeps workDir, and so the logs.
	must.OK(t, chaos.Run(t.Context(), chaos.Options{Dir: filepath.Join(workDir, "chaos"), Programs: programs, Seed: 6553, Progress: t.Output()}, 12, time.Second))
}

package e2e_test

import (
	"path/filepath"
	"regexp"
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

// The hub's own agent ends with it. Another cluster's keeps its watches, and what it knew before the restore.
// With this seed the restore that freezes it comes last, so no other can mend a watch that was left deaf.
func TestAnAgentOutlivesTheRestoreOfItsHub(t *testing.T) {
	t.Parallel()
	programs, err := buildPrograms()
	must.OK(t, err)
	must.OK(t, chaos.Run(t.Context(), chaos.Options{
		Dir: filepath.Join(workDir, "restore"), Programs: programs, Clusters: 1, Seed: 3, Only: regexp.MustCompile("^restore the hub"), Progress: t.Output(),
	}, 2, time.Second))
}

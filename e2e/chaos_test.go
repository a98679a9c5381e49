package e2e_test

import (
	"path/filepath"
	"testing"

	"github.com/fleet/fleet/internal/testbed/chaos"
	"github.com/fleet/fleet/internal/testbed/must"
)

// This seed kills the builder and the agent, wipes the registry and a cache, forges and corrupts artifacts, and ends
// with a restore. The programs then start afresh, so the test waits for no back-off.
func TestAFewFaultsLoseNothing(t *testing.T) {
	t.Parallel()
	programs, err := buildPrograms()
	must.OK(t, err)
	// A failure keeps workDir, and so the logs.
	must.OK(t, chaos.Run(t.Context(), chaos.Options{Dir: filepath.Join(workDir, "chaos"), Programs: programs, Seed: 2448, Progress: t.Output()}, 12))
}

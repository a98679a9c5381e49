package model_test

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

var plantInCode = flag.Bool("plant", false, "build the simulation with each fault planted in the planner's code, and run it")

// Each fault is planted in a copy of a file of the planner, which go test -overlay compiles in place of the real one.
// Without -plant, this only checks that each still fits the code.
func TestTheSimulationCatchesFaultsPlantedInThePlanner(t *testing.T) {
	for _, c := range []struct {
		name                 string
		breaks               fault
		file, right, planted string
	}{
		{"budget off by one", budgetTooLarge, "plan.go", "p.downTotal >= p.Stages.Limit", "p.downTotal > p.Stages.Limit"},
		{"last cluster not awaited", soakSkipped, "gate.go", "p.Stages.Guarded && progress.pending > 0", "p.Stages.Guarded && progress.pending > 1"},
		{"broken clusters always first", soakSkipped, "plan.go", "p.closed[p.home[i]] == nil && member.Online", "(p.closed[p.home[i]] == nil || p.down[i] && p.Mode == Rolling) && member.Online"},
		{"rejection ignored for new clusters", amnesia, "plan.go", "return p.closed[p.home[i]] == nil", "return (p.closed[p.home[i]] == nil || p.Mode == Withheld && member.Has == Nothing)"},
		{"no wake-up after a soak", lostWakeUp, "gate.go", "p.wakeAt(progress.soakEnd)", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			original, err := filepath.Abs(filepath.Join("..", "rollout", c.file))
			if err != nil {
				t.Fatal(err)
			}
			code, err := os.ReadFile(original)
			if n := strings.Count(string(code), c.right); err != nil || n != 1 {
				t.Fatalf("%s should hold %q once, and does %d times (%v); plant the fault anew", c.file, c.right, n, err)
			}
			if !*plantInCode {
				return
			}
			output := simulateWith(t, original, strings.Replace(string(code), c.right, c.planted, 1))
			for line := range strings.Lines(output) {
				if strings.Contains(line, ": seed ") && strings.Contains(line, string(c.breaks)) {
					t.Log(strings.TrimSpace(line))
					return
				}
			}
			t.Errorf("the simulation never said that %s:\n%s", c.breaks, output)
		})
	}
}

// simulateWith returns what the simulation prints when it is built with code in place of the file original.
func simulateWith(t *testing.T, original, code string) string {
	t.Helper()
	dir := t.TempDir()
	patched, overlay := filepath.Join(dir, "patched.go"), filepath.Join(dir, "overlay.json")
	replace, err := json.Marshal(map[string]map[string]string{"Replace": {original: patched}})
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string][]byte{patched: []byte(code), overlay: replace} {
		if err := os.WriteFile(name, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	// It is meant to fail, and the caller looks for the cause.
	output, _ := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-ldflags", "-s -w",
		"-run", "^TestSimulatedRolloutsKeepTheirPromises$", ".").CombinedOutput()
	return string(output)
}

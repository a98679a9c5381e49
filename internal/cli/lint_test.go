package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fleet/fleet/internal/bundle/lint"
)

const lintedManifest = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"

func TestLintFindsEachMistake(t *testing.T) {
	enterNewDir(t, map[string]string{
		"typo/fleet.yaml": "\ndefaultNamspace: a", "typo/a.yaml": lintedManifest,
		"chart/fleet.yaml":   "helm:\n  chart: gone",
		"dropped/fleet.yaml": "", "dropped/a.yaml": lintedManifest + "---\napiVersion: v1\nmetadata: {name: b}\n",
		"loop/fleet.yaml": "name: loop\ndependsOn:\n- name: loop", "loop/a.yaml": lintedManifest,
	})
	got := runCLI(t, "", "lint", "-o", "json")
	var report lint.Report
	if err := json.Unmarshal([]byte(got.stdout), &report); err != nil {
		t.Fatalf("%v in %+v", err, got)
	}
	var errs []string
	for _, problem := range report.Problems {
		if problem.Level == lint.LevelError {
			errs = append(errs, fmt.Sprintf("%s:%d stops the build: %t", problem.File, problem.Line, problem.StopsBuild))
		}
	}
	want := []string{
		"chart/fleet.yaml:2 stops the build: true", "dropped/a.yaml:5 stops the build: false",
		"loop/fleet.yaml:3 stops the build: false", "typo/fleet.yaml:2 stops the build: false",
	}
	if diff := cmp.Diff(want, errs); diff != "" || got.err == nil {
		t.Errorf("the command returned %v; errors (-want +got):\n%s", got.err, diff)
	}
	if got := runCLI(t, "", "lint", "-o", "github", "typo"); !strings.HasPrefix(got.stdout, "::error file=typo/fleet.yaml,line=2,") {
		t.Errorf("-o github gave %+v", got)
	}
}

func TestLintPassesWithWarnings(t *testing.T) {
	enterNewDir(t, map[string]string{"web/prod.yaml": "helm: {repo: 'https://charts.example', chart: web}"})
	got := runCLI(t, "", "lint", "-f", "prod.yaml", "web")
	if got.err != nil || !strings.HasPrefix(got.stdout, "web/prod.yaml:1: warning: ") || got.stderr != "0 errors and 1 warning in 1 bundle\n" {
		t.Errorf("got %+v, want one warning about the remote chart", got)
	}
}

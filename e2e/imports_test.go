package e2e_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/fleet/fleet/"

// goList maps each package that matches pattern to the words that format gives for it. Tests' imports are left out.
func goList(t *testing.T, format, pattern string) map[string][]string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.ImportPath}} "+format, pattern)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = "..", &stderr
	out, err := cmd.Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("%s lists nothing: %v\n%s", cmd, err, &stderr)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		packages[fields[0]] = fields[1:]
	}
	return packages
}

// within reports whether pkg is one of roots, or below one.
func within(pkg string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(pkg+"/", root+"/") })
}

func TestFoldersImportOnlyWhatLiesBelowThem(t *testing.T) {
	product := []string{"bundle", "oci", "builder", "controller", "agent", "report", "diff", "migrate", "cli", "charts"}
	all := append([]string{"testbed"}, product...)
	// Folders are named without "internal/". Each may also import itself and the shared ones, which import nothing else.
	shared := []string{
		"api", "concurrently", "conditions", "daemon", "defaultaccount", "incumbent", "jsonwatch", "kubeconfig", "listing", "manifest", "metrics",
		"names", "optimistic", "protocol", "tenancy", "text", "version",
	}
	mayImport := map[string][]string{
		"bundle":     nil,
		"oci":        {"bundle"},
		"builder":    {"bundle", "oci"},
		"controller": nil,
		"agent":      {"bundle", "oci"},
		"report":     {"bundle", "oci", "controller/match", "controller/model"},
		"diff":       {"bundle", "oci", "builder/build", "builder/git", "builder/hub", "controller/match", "controller/rollout", "report"},
		"migrate":    {"bundle", "controller/match"},
		"cli":        product,
		"charts":     nil,
		"testbed":    all,
		"hack":       all,
		"cmd":        all,
		"e2e":        all,
	}
	short := func(pkg string) string { return strings.TrimPrefix(strings.TrimPrefix(pkg, module), "internal/") }
	for pkg, imports := range goList(t, `{{join .Imports " "}}`, "./...") {
		folder, _, _ := strings.Cut(short(pkg), "/")
		allowed, known := mayImport[folder]
		if !known && !slices.Contains(shared, folder) {
			t.Errorf("%s is in a new folder: say here, and in docs/architecture.md, what it may import", pkg)
		}
		if folder != "api" {
			allowed = slices.Concat(allowed, shared)
		}
		for _, imported := range imports {
			if strings.HasPrefix(imported, module) && !within(short(imported), folder) && !within(short(imported), allowed...) {
				t.Errorf("%s imports %s, but %s may import only %v", pkg, imported, folder, allowed)
			}
		}
	}
}

// What another module can import is promised to keep working.
func TestOnlyTheAPIAndTheChartsCanBeImported(t *testing.T) {
	var importable []string
	for pkg, exported := range goList(t, `{{if and (ne .Name "main") .Imports}}yes{{end}}`, "./...") {
		if len(exported) > 0 && !strings.Contains(pkg, "/internal/") {
			importable = append(importable, strings.TrimPrefix(pkg, module))
		}
	}
	if slices.Sort(importable); !slices.Equal(importable, []string{"api/v1alpha1", "charts"}) {
		t.Errorf("other modules can import %v: move what is not meant for them under internal", importable)
	}
}

func TestProgramsLinkOnlyWhatTheirJobNeeds(t *testing.T) {
	git, tests := []string{"github.com/go-git/go-git"}, []string{module + "internal/testbed"}
	registry := []string{"github.com/distribution/distribution"}
	content := []string{
		"helm.sh", "sigs.k8s.io/kustomize", "oras.land", "github.com/google/go-containerregistry",
		"github.com/distribution", "github.com/sigstore",
	}
	links := goList(t, `{{join .Deps " "}}`, "./cmd/...")
	for program, forbidden := range map[string][]string{
		"fleet-controller": slices.Concat(git, content, tests),
		"fleet-agent":      slices.Concat(git, registry, tests),
		"fleet-builder":    tests,
		"fleet":            slices.Concat(registry, tests),
	} {
		deps := links[module+"cmd/"+program]
		if len(deps) == 0 {
			t.Errorf("there is no program %s", program)
		}
		if i := slices.IndexFunc(deps, func(dep string) bool { return within(dep, forbidden...) }); i >= 0 {
			t.Errorf("%s links %s", program, deps[i])
		}
	}
}

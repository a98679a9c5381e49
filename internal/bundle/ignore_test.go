package bundle_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/testbed/must"
)

func TestIgnoreRulesAreGits(t *testing.T) {
	names := []string{"a.yaml", "b.yml", "#c", "!d", "e f", "g ", "]", "x/a.yaml", "x/y/a.yaml", "x/y/z/b.yml", "y/x", "y/a.yaml/k", "z/x/y/B.yml"}
	patterns := []string{
		"*.yaml", "*", "a.*", "/a.yaml", "x", "x/", "/x", "y/", "x/y", "x/*.yaml", "/x/*", "*/a.yaml", "**/y", "**/y/*", "x/**", "x/**/b.yml", "**/x/y/", "a.yaml/",
		"?.yml", "[ab].*", "[!a].y*", "[]]", "[a-c].yml", "[[:upper:]].yml", `\#c`, "#c", `\!d`, "e f", `g\ `, "b.yml  ", "x**", "*/", "z/*/y",
	}
	random := rand.New(rand.NewPCG(1, 2))
	rules := func() string {
		var lines []string
		for range random.IntN(4) {
			lines = append(lines, []string{"", "", "!"}[random.IntN(3)]+patterns[random.IntN(len(patterns))])
		}
		return strings.Join(lines, "\n") + "\n"
	}
	// Each case is a directory of one repository, so that git runs once.
	var cases []tree
	all := tree{}
	for i := range 150 {
		files := tree{"app/.fleetignore": rules(), "app/x/.fleetignore": rules()}
		if i < len(patterns) {
			files["app/.fleetignore"] = patterns[i] + "\n"
		}
		for _, name := range names {
			files["app/"+name] = ""
		}
		for name, content := range files {
			all[strconv.Itoa(i)+"/"+name] = content
		}
		cases = append(cases, files)
	}
	kept := keptByGit(t, all)
	for i, files := range cases {
		want := paths(slices.DeleteFunc(kept.Under(strconv.Itoa(i)+"/app"), func(f bundle.File) bool { return strings.HasSuffix(f.Path, ".fleetignore") }))
		got := ""
		if b, _, err := bundle.Read(t.Context(), files.fs(), bundle.Location{Dir: "app"}, bundle.ReadOptions{}); !errors.Is(err, bundle.ErrEmpty) {
			must.OK(t, err)
			got = paths(b.Files)
		}
		equal(t, fmt.Sprintf("files with %q, and %q in x", files["app/.fleetignore"], files["app/x/.fleetignore"]), got, want)
	}
}

func keptByGit(t *testing.T, files tree) bundle.Files {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		must.OK(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must.OK(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	must.OK(t, exec.Command("git", "init", "-q", dir).Run())
	listed, err := exec.Command("git", "-C", dir, "-c", "core.ignoreCase=false", "ls-files", "-z", "--others", "--exclude-per-directory=.fleetignore").Output()
	must.OK(t, err)
	kept := tree{}
	for name := range strings.SplitSeq(strings.TrimSuffix(string(listed), "\x00"), "\x00") {
		kept[name] = ""
	}
	return kept.files()
}

func TestIgnoringADirectorysContentWorksAtAnyDepth(t *testing.T) {
	b, findings := read(t, tree{
		"app/.fleetignore": "\ufeffdocs/*\r\n!docs/keep.yaml\r\n", "app/docs/a.yaml": "", "app/docs/keep.yaml": "", "app/sub/docs/a.yaml": "", "app/sub/b.yaml": "",
	}, nil)
	equal(t, "files", paths(b.Files), "docs/keep.yaml sub/b.yaml")
	expectFindings(t, findings, "note app/.fleetignore:1: as in Rancher Fleet, and unlike in git, this pattern also empties app/sub/docs")
}

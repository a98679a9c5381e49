package bundle_test

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci/artifact"
	"github.com/fleet/fleet/internal/testbed/must"
)

func digestOf(t *testing.T, repo fs.FS, dir string) string {
	t.Helper()
	b, _, err := bundle.Read(t.Context(), repo, bundle.Location{Dir: dir, Name: "name-" + dir}, bundle.ReadOptions{})
	must.OK(t, err)
	packed, err := artifact.Pack(b)
	must.OK(t, err)
	return packed.Digest().String()
}

// randomBundle returns a bundle in the directory "app". If it reaches outside, it does so to "base".
func randomBundle(random *rand.Rand, reachesOutside bool) tree {
	files := tree{"app/fleet.yaml": "labels: {a: b, c: d}\nhelm: {valuesFiles: [v.yaml]}\nnamespace: one", "app/v.yaml": "m: {z: 1, a: [2]}\nlast: one"}
	for i := range 2 + random.IntN(8) {
		dir := []string{"", "a/", "a.b/", "a/é f/", "A/"}[random.IntN(5)]
		files[fmt.Sprintf("app/%sfile%d.yaml", dir, i)] = fmt.Sprintf("# %d", random.Int())
	}
	if reachesOutside {
		files["app/kustomization.yaml"], files["base/kustomization.yaml"], files["base/a.yaml"] = "resources: [../base] #", "resources: [a.yaml] #", manifest+"#"
	}
	return files
}

// shuffled lists directories in a random order, and gives files random times, modes and owners.
type shuffled struct {
	fstest.MapFS
	random *rand.Rand
}

func shuffle(files tree, random *rand.Rand) shuffled {
	repo := files.fs()
	for _, name := range slices.Sorted(maps.Keys(repo)) {
		repo[name].ModTime, repo[name].Mode = time.Unix(random.Int64N(1<<31), 0), fs.FileMode(random.IntN(0o1000))
		repo[name].Sys = &syscall.Stat_t{Uid: random.Uint32(), Gid: random.Uint32()}
	}
	return shuffled{repo, random}
}

func (s shuffled) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := s.MapFS.ReadDir(name)
	s.random.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
	return entries, err
}

func TestOnlyContentDecidesTheDigest(t *testing.T) {
	for seed := range uint64(20) {
		random, reachesOutside := rand.New(rand.NewPCG(seed, 0)), seed%2 == 0
		files := randomBundle(random, reachesOutside)
		want := digestOf(t, files.fs(), "app")
		equal(t, "digest with another order, times, modes and owners", digestOf(t, shuffle(files, random), "app"), want)

		moved, dir := tree{"README": "", "x/y/base/unused.yaml": ""}, "x/y/renamed"
		if reachesOutside {
			dir = "x/y/app"
		}
		for name, content := range files {
			moved[strings.Replace(path.Join("x/y", name), "x/y/app", dir, 1)] = content
		}
		checkout := filepath.Join(t.TempDir(), fmt.Sprint("checkout", seed))
		must.OK(t, os.CopyFS(checkout, moved.fs()))
		equal(t, "digest in another place", digestOf(t, os.DirFS(checkout), dir), want)
	}
}

func TestAnyChangeOfContentChangesTheDigest(t *testing.T) {
	for seed := range uint64(10) {
		files := randomBundle(rand.New(rand.NewPCG(seed, 1)), seed%2 == 0)
		seen := map[string]string{digestOf(t, files.fs(), "app"): "no change"}
		try := func(what string, change func(tree)) {
			changed := maps.Clone(files)
			change(changed)
			digest := digestOf(t, changed.fs(), "app")
			if other, ok := seen[digest]; ok {
				t.Errorf("seed %d: %s gives the digest of %s", seed, what, other)
			}
			seen[digest] = what
		}
		try("an empty file", func(changed tree) { changed["app/empty"] = "" })
		for name, content := range files {
			try("editing "+name, func(changed tree) { changed[name] += "x" })
			if strings.Contains(name, "/file") {
				try("removing "+name, func(changed tree) { delete(changed, name) })
				try("renaming "+name, func(changed tree) { changed[name+".off"] = content; delete(changed, name) })
			}
		}
	}
}

func BenchmarkRead(b *testing.B) {
	for _, size := range []struct{ bundles, files int }{{100, 5}, {1000, 5}, {1, 200}, {1, 2000}} {
		b.Run(fmt.Sprintf("bundles=%d/files=%d", size.bundles, size.files), func(b *testing.B) {
			files, dir := tree{}, b.TempDir()
			for i := range size.bundles {
				files[fmt.Sprintf("apps/%d/fleet.yaml", i)] = "namespace: a\ntargetCustomizations: [{clusterName: a, helm: {values: {a: '${ .ClusterName }'}}}]"
				for j := range size.files {
					files[fmt.Sprintf("apps/%d/%d.yaml", i, j)] = strings.Repeat(manifest+"---\n", 20)
				}
			}
			must.OK(b, os.CopyFS(dir, files.fs()))
			b.ReportAllocs()
			for b.Loop() {
				locations, _ := bundle.Discover(os.DirFS(dir), bundle.Scan{Name: "repo"})
				equal(b, "bundles", len(locations), size.bundles)
				for _, at := range locations {
					_, _, err := bundle.Read(b.Context(), os.DirFS(dir), at, bundle.ReadOptions{})
					must.OK(b, err)
				}
			}
		})
	}
}

package diff

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/fleet/fleet/internal/bundle"
)

// selection is the bundles that are compared: those at or below a path, and those that a path lies inside.
type selection struct {
	paths []string
	// enclosing holds the directories of the latter, on either side, and inside the paths that lie in one.
	enclosing, inside map[string]bool
}

func newSelection(paths []string) *selection {
	return &selection{paths: paths, enclosing: map[string]bool{}, inside: map[string]bool{}}
}

// widen takes in the bundles of one side that the paths lie inside. scan is nil unless a source says where they are.
func (s *selection) widen(files fs.FS, scan *bundle.Scan) {
	if slices.Contains(s.paths, ".") {
		return
	}
	has := func(names ...string) func(string) bool {
		return func(dir string) bool {
			return slices.ContainsFunc(names, func(name string) bool {
				_, err := fs.Lstat(files, path.Join(dir, name))
				return err == nil
			})
		}
	}
	marks := []func(dir string) bool{has("fleet.yaml", "fleet.yml"), has("Chart.yaml")}
	if scan != nil {
		locations, _ := bundle.Discover(files, *scan) // The findings are reported when the bundles are read.
		dirs := map[string]bool{}
		for _, at := range locations {
			dirs[at.Dir] = true
		}
		marks = []func(string) bool{func(dir string) bool { return dirs[dir] }}
	}
	for _, pattern := range s.paths {
		for _, match := range matches(files, pattern) {
			if dir := nearestMarked(match, marks); dir != match {
				s.enclosing[dir], s.inside[pattern] = true, true
			}
		}
	}
}

// nearestMarked returns the innermost directory at or above name that has the first mark that any has, or else name.
func nearestMarked(name string, marks []func(string) bool) string {
	for _, marked := range marks {
		for dir := name; ; dir = path.Dir(dir) {
			if marked(dir) {
				return dir
			}
			if dir == "." {
				break
			}
		}
	}
	return name
}

// roots returns where to search one side for bundles, if no source says so. A path may be on the other side only.
func (s *selection) roots(files fs.FS) []string {
	enclosing := slices.Sorted(maps.Keys(s.enclosing))
	enclosed := func(name string) bool {
		return slices.ContainsFunc(enclosing, func(dir string) bool { return within(name, dir) })
	}
	var roots []string
	for _, pattern := range s.paths {
		found := matches(files, pattern)
		if !slices.ContainsFunc(found, enclosed) {
			roots = append(roots, pattern)
			continue
		}
		for _, match := range found {
			if info, err := fs.Lstat(files, match); err == nil && info.IsDir() && !enclosed(match) {
				roots = append(roots, match)
			}
		}
	}
	return slices.DeleteFunc(append(roots, enclosing...), func(root string) bool { return len(matches(files, root)) == 0 })
}

func matches(files fs.FS, pattern string) []string {
	// A pattern, even a malformed one, may be a directory's very name.
	if _, err := fs.Lstat(files, pattern); err == nil {
		return []string{pattern}
	}
	found, _ := fs.Glob(files, pattern)
	return found
}

// covers reports whether the bundle in dir is compared.
func (s *selection) covers(dir string) bool {
	return s.enclosing[dir] || slices.ContainsFunc(s.paths, func(pattern string) bool { return within(dir, pattern) })
}

func within(dir, pattern string) bool {
	for ; dir != "." && dir != "/"; dir = path.Dir(dir) {
		if matched, _ := path.Match(pattern, dir); matched || dir == pattern {
			return true
		}
	}
	return pattern == "."
}

// check keeps a misspelled path from passing as one with no change.
func (s *selection) check(before state, members []member) error {
	dirs := map[string]bool{}
	for _, m := range members {
		dirs[m.at.Dir] = true
	}
	for _, p := range before {
		for _, d := range p.on {
			dirs[d.dir] = true
		}
	}
	known := slices.Collect(maps.Keys(dirs))
	for _, pattern := range s.paths {
		if !s.inside[pattern] && !slices.ContainsFunc(known, func(dir string) bool { return within(dir, pattern) }) {
			return fmt.Errorf("neither side has a bundle at or below %q; give a bundle's directory, or one above it, and check that git does not ignore it", pattern)
		}
	}
	return nil
}

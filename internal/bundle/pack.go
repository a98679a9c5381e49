package bundle

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/fleet/fleet/api/v1alpha1"
)

// pack gathers a bundle's content within limits. Its paths are relative to the repository until the end, when they
// are cut down to the smallest tree that holds all that was reached.
type pack struct {
	budget   budget
	top      string
	files    map[string][]byte
	archives map[string]Chart
}

func newPack(dir string, limits Limits) *pack {
	return &pack{budget: budget{limits: limits}, top: dir, files: map[string][]byte{}, archives: map[string]Chart{}}
}

// reach makes room for a path that is written in dir, and that rendering will follow.
func (p *pack) reach(dir, written string) error {
	for element := range strings.SplitSeq(path.Clean(written), "/") {
		if element == ".." {
			dir = path.Join(dir, "..")
		}
	}
	if escapes(dir) {
		return errors.New("leads above the repository when it is read through a link; name the link's target instead of the link")
	}
	for !within(p.top, dir) {
		p.top = path.Dir(p.top)
	}
	return nil
}

func (p *pack) addArchive(at string, chart Chart) error {
	if _, ok := p.archives[at]; ok {
		return nil
	}
	p.archives[at] = chart
	return p.budget.addFile(int64(len(chart.Data)))
}

func (p *pack) bundle(config Config, dir string) *Bundle {
	bundle := &Bundle{Config: config, Files: NewFiles(p.files).Under(p.top)}
	if dir != p.top {
		bundle.Config.Root = relative(p.top, dir)
	}
	for _, at := range slices.Sorted(maps.Keys(p.archives)) {
		bundle.Config.Charts = append(bundle.Config.Charts, ChartRef{Path: relative(p.top, at), Digest: p.archives[at].Digest})
		bundle.Charts = append(bundle.Charts, p.archives[at])
	}
	slices.SortFunc(bundle.Charts, func(a, b Chart) int { return cmp.Compare(a.Digest, b.Digest) })
	bundle.Charts = slices.CompactFunc(bundle.Charts, func(a, b Chart) bool { return a.Digest == b.Digest })
	return bundle
}

// load reads a file and counts it against the limits.
func (r *reader) load(file node) ([]byte, error) {
	data, err := file.source.read(file.path, r.pack.budget.room())
	if errors.Is(err, errTooLarge) {
		return nil, r.pack.budget.tooLarge()
	}
	if err != nil {
		return nil, err
	}
	return data, r.pack.budget.addFile(int64(len(data)))
}

var errLFSPointer = errors.New("is a Git LFS pointer, and Fleet does not fetch LFS content; commit the file itself")

func isLFSPointer(data []byte) bool {
	const largest = 1024
	return len(data) < largest && bytes.HasPrefix(data, []byte("version https://git-lfs.github.com/spec/"))
}

// packDir packs the files below a directory, but for hidden and ignored ones, and returns them named relative to it.
func (r *reader) packDir(ctx context.Context, dir node) (Files, error) {
	walk := dirWalk{reader: r, root: dir.at, found: map[string][]byte{}}
	if err := walk.dir(ctx, dir, nil); err != nil {
		return nil, err
	}
	return NewFiles(walk.found), nil
}

type dirWalk struct {
	*reader
	root  string
	found map[string][]byte
	// open holds the directories that the walk is in, and dirs counts all that it entered.
	open []string
	dirs int
}

func (w *dirWalk) dir(ctx context.Context, dir node, rules ignoreRules) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Links can multiply directories that hold no file.
	if w.dirs++; w.dirs > 2*w.limits.MaxFiles+w.limits.MaxDepth {
		return dir.place(0).errorf(ReasonLimitExceeded, "the number of directories is %w of %d; leave some out, or raise --max-bundle-files", ErrLimit, w.dirs-1)
	}
	children, err := dir.source.list(dir.path)
	if err != nil {
		return pathFault(dir.place(0), "the directory", err)
	}
	if rules, err = rules.with(dir, children, w.limits); err != nil {
		return err
	}
	w.open = append(w.open, dir.path)
	defer func() { w.open = w.open[:len(w.open)-1] }()
	for _, child := range children {
		if err := w.entry(ctx, dir, child, rules); err != nil {
			return err
		}
	}
	return nil
}

func (w *dirWalk) entry(ctx context.Context, dir node, listed entry, rules ignoreRules) error {
	name := path.Base(listed.path)
	if isHidden(name) {
		return nil
	}
	at, written := path.Join(dir.at, name), node{entry: listed, origin: dir.origin}.place(0)
	child, err := dir.child(listed)
	if rule := rules.match(at, err == nil && child.mode.IsDir()); rule != nil {
		w.ignore(at, rule)
		return nil
	}
	switch {
	case err != nil:
		return pathFault(written, "the link's target", err)
	case !utf8.ValidString(name):
		return written.errorf(v1alpha1.ReasonInvalidBundle, "the name is not UTF-8; rename the file")
	case !child.mode.IsDir():
		return w.file(child)
	case slices.ContainsFunc(w.open, func(open string) bool { return within(child.path, open) }):
		return written.errorf(v1alpha1.ReasonInvalidBundle, "the link leads to a directory that holds it, and so never ends; remove it, or list it in .fleetignore")
	}
	return w.dir(ctx, child, rules)
}

func (w *dirWalk) ignore(at string, rule *ignoreRule) {
	w.ignored[at] = rule.written
	if rule.anyDepth && path.Dir(path.Dir(at)) != rule.dir {
		w.findings.add(rule.written.notef(ReasonDiffersFromFleet,
			"as in Rancher Fleet, and unlike in git, this pattern also empties %s; start it with / or **/ to say which is meant", path.Dir(at)))
	}
}

func (w *dirWalk) file(file node) error {
	data, err := w.load(file)
	if err != nil {
		return pathFault(file.place(0), "the file", err)
	}
	if isLFSPointer(data) {
		severity := SeverityNote
		if IsManifest(file.at) {
			severity = SeverityError
		}
		w.findings.add(file.place(0).finding(severity, ReasonLFSPointer, "the file %w, or list it in .fleetignore", errLFSPointer))
	}
	w.pack.files[file.at], w.found[relative(w.root, file.at)] = data, data
	return nil
}

var errIgnored = errors.New("is excluded")

// ignoredBy returns an error if a .fleetignore excludes a path, or a directory above it.
func (r *reader) ignoredBy(at string) error {
	for ; at != "." && !escapes(at); at = path.Dir(at) {
		if rule, ok := r.ignored[at]; ok {
			return fmt.Errorf("%w by %s:%d; change that pattern", errIgnored, rule.file, rule.line)
		}
	}
	return nil
}

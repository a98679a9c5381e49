package bundle

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/names"
)

// Scan says where a source looks for bundles.
type Scan struct {
	// Name is the source's name, with which the bundles' names start.
	Name string
	// Paths are globs of directories that are searched, or of kustomization files. The default is the whole repository.
	Paths []string
	// Bundles, if there are any, replace Paths. Each is exactly one bundle.
	Bundles []v1alpha1.BundlePath
	// Limits bound the options and ignore files that the scan reads.
	Limits Limits
}

// Location is where one bundle lies.
type Location struct {
	// Dir is clean and relative to the repository, whose top is ".".
	Dir string
	// OptionsFile is relative to Dir. If it is empty, fleet.yaml or fleet.yml is read if there is one.
	OptionsFile string
	// Name is the Bundle's name, which may come from the options file.
	Name string
	// NameInDoubt means that the options file cannot be read, so the bundle may have had another name until now.
	NameInDoubt bool
}

// Path is unique in a scan: Dir, or with an options file of its own DIR:FILE.
func (l Location) Path() string {
	if l.OptionsFile == "" {
		return l.Dir
	}
	return l.Dir + ":" + l.OptionsFile
}

// DefaultName returns the Bundle's name in a source, unless the options file gives another.
func (l Location) DefaultName(sourceName string) string {
	return names.Release(path.Join(sourceName, l.Dir, strings.TrimSuffix(l.OptionsFile, path.Ext(l.OptionsFile))))
}

// Discover finds a source's bundles, sorted by path. A finding with [SeverityError] means that the list may lack a
// bundle that was meant, so nothing may be removed on its word. The repository should implement [fs.ReadLinkFS].
func Discover(repo fs.FS, scan Scan) ([]Location, []Finding) {
	d := &discovery{
		top:    topOf(repository{fs: repo}),
		limits: scan.Limits.WithDefaults(),
		found:  map[string]Location{},
	}
	switch {
	case len(scan.Bundles) > 0:
		for _, listed := range scan.Bundles {
			d.listed(listed)
		}
	case len(scan.Paths) == 0:
		d.pattern(".")
	default:
		for _, pattern := range scan.Paths {
			d.pattern(pattern)
		}
	}
	locations := d.named(scan.Name)
	return locations, d.findings.sorted()
}

func topOf(source source) node {
	return node{source: source, entry: entry{path: ".", mode: fs.ModeDir}, at: "."}
}

type discovery struct {
	top      node
	limits   Limits
	found    map[string]Location
	findings findings
}

func (d *discovery) listed(listed v1alpha1.BundlePath) {
	dir, err := d.top.step(strings.TrimLeft(listed.Base, "/"))
	if err != nil || !dir.mode.IsDir() {
		d.findings.add(place{}.errorf(v1alpha1.ReasonPathNotFound, "the base %q is not a directory of the repository; correct it in spec.bundles", listed.Base))
		return
	}
	location := Location{Dir: dir.at}
	if listed.Options != "" {
		location.OptionsFile = path.Clean(listed.Options)
	}
	d.found[location.Path()] = location
}

func (d *discovery) pattern(written string) {
	pattern := path.Clean(strings.TrimLeft(written, "/"))
	matches, err := d.glob(pattern)
	if err != nil {
		d.findings.add(place{}.errorf(v1alpha1.ReasonPathNotFound, "the path %q %w; correct it", written, err))
		return
	}
	bundles, before := 0, len(d.findings)
	for _, match := range matches {
		if match.mode.IsDir() {
			bundles += d.search(match)
		} else if IsKustomizationFile(path.Base(match.at)) {
			d.add(path.Dir(match.at))
			bundles++
		}
	}
	if bundles == 0 && !d.findings[before:].failed() {
		d.findings.add(d.nothingFound(written, matches))
	}
}

func (d *discovery) nothingFound(written string, matches []node) Finding {
	switch {
	case len(matches) == 0:
		return place{}.errorf(v1alpha1.ReasonPathNotFound, "the path %q matches nothing in the repository; %s", written, d.suggestPath(written))
	case !slices.ContainsFunc(matches, func(match node) bool { return match.mode.IsDir() }):
		return place{}.errorf(v1alpha1.ReasonPathNotFound, "the path %q names a file; name its directory, or a kustomization file", written)
	case len(matches) == 1 && hasHiddenName(matches[0].at):
		return place{}.errorf(v1alpha1.ReasonNoResources, "the path %q is a hidden directory, which is never a bundle; rename it", written)
	}
	return place{}.errorf(v1alpha1.ReasonNoResources,
		"the path %q holds no resources: it has no fleet.yaml and no .yaml or .yml file; add manifests, or a fleet.yaml if they are JSON", written)
}

func (d *discovery) suggestPath(written string) string {
	parent, name := path.Split(path.Clean(strings.TrimLeft(written, "/")))
	if dir, err := d.top.step(parent); err == nil {
		if near := nearest(name, subdirectories(dir)); near != "" {
			return "did you mean \"" + parent + near + "\"?"
		}
	}
	return "correct the path or the branch"
}

// subdirectories lists names for a suggestion, so what cannot be read has none.
func subdirectories(dir node) []string {
	children, _ := dir.source.list(dir.path)
	var dirs []string
	for _, child := range children {
		if child.mode.IsDir() {
			dirs = append(dirs, path.Base(child.path))
		}
	}
	return dirs
}

// glob is fs.Glob, with links resolved inside the repository.
func (d *discovery) glob(pattern string) ([]node, error) {
	if _, err := path.Match(pattern, ""); err != nil {
		return nil, errors.New("is not a valid pattern")
	}
	matches := []node{d.top}
	for element := range strings.SplitSeq(pattern, "/") {
		var next []node
		for _, dir := range matches {
			children, err := matchChildren(dir, element)
			if err != nil {
				return nil, err
			}
			next = append(next, children...)
			if len(next) > maxGlobMatches {
				return nil, errors.New("matches over a million paths")
			}
		}
		matches = next
	}
	return matches, nil
}

// maxGlobMatches stops links that multiply a few directories without end.
const maxGlobMatches = 1 << 20

func matchChildren(dir node, element string) ([]node, error) {
	if !dir.mode.IsDir() {
		return nil, nil
	}
	if !strings.ContainsAny(element, `*?[\`) {
		child, err := dir.step(element)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		return []node{child}, err
	}
	children, err := dir.source.list(dir.path)
	var matches []node
	for _, child := range children {
		if ok, _ := path.Match(element, path.Base(child.path)); !ok {
			continue
		}
		if match, err := dir.child(child); err == nil {
			matches = append(matches, match)
		}
	}
	return matches, err
}

// search adds the bundles at and below a directory that a path matched, and returns how many there are.
func (d *discovery) search(dir node) int {
	result := d.walk(dir, nil)
	if result.hasManifests && !hasHiddenName(dir.at) {
		d.add(dir.at)
		result.bundles++
	}
	return result.bundles
}

// workflowsDir is not searched: GitHub runs every YAML file in it, so a fleet.yml there is a workflow.
const workflowsDir = ".github/workflows"

type walkResult struct {
	bundles int
	// hasManifests is true if the directory has YAML that no fleet.yaml at or below it claims.
	hasManifests bool
}

func (d *discovery) walk(dir node, rules ignoreRules) walkResult {
	children, err := dir.source.list(dir.path)
	if err != nil {
		d.findings.add(pathFault(dir.place(0), "the directory", err))
		return walkResult{}
	}
	if rules, err = rules.with(dir, children, d.limits); err != nil {
		d.findings.add(AsFinding(err, dir.path))
		return walkResult{}
	}
	var result walkResult
	isBundle := false
	for _, child := range children {
		name := path.Base(child.path)
		at := path.Join(dir.at, name)
		// NAME/* is how a parent in Rancher Fleet leaves out the files of nested bundles, so it hides none of them.
		switch rule := rules.match(at, child.mode.IsDir()); {
		case !child.mode.IsDir() && IsFleetFile(name):
			isBundle = true
		case rule != nil && !rule.anyDepth:
			d.noteIgnored(dir, child, rule)
		case at == workflowsDir:
		case child.mode.IsDir():
			below := d.walk(node{source: dir.source, entry: child, at: at}, rules)
			result.bundles += below.bundles
			result.hasManifests = result.hasManifests || below.hasManifests && rule == nil && !isHidden(name)
		case rule == nil && !isHidden(name):
			result.hasManifests = result.hasManifests || isYAML(name) || IsKustomizationFile(name) || linksToDir(dir, child)
		}
	}
	switch {
	case isBundle && hasHiddenName(dir.at):
		d.findings.add(dir.place(0).warnf(v1alpha1.ReasonNoResources, "a hidden directory is never a bundle; rename it, or list it in .fleetignore"))
	case isBundle:
		d.add(dir.at)
		result.bundles++
	}
	result.hasManifests = result.hasManifests && !isBundle
	return result
}

// noteIgnored tells of a bundle that Rancher Fleet would deploy.
func (d *discovery) noteIgnored(dir node, child entry, rule *ignoreRule) {
	if !child.mode.IsDir() {
		return
	}
	for _, name := range fleetFiles() {
		if _, err := dir.source.resolve(path.Join(child.path, name)); err == nil {
			d.findings.add(rule.written.notef(ReasonDiffersFromFleet, "this pattern hides the bundle in %s, which Rancher Fleet deploys; remove the pattern if that is not meant", child.path))
			return
		}
	}
}

func linksToDir(dir node, child entry) bool {
	target, err := dir.child(child)
	return err == nil && target.mode.IsDir()
}

func (d *discovery) add(dir string) { d.found[dir] = Location{Dir: dir} }

// named gives each location its name, and leaves out those that share one.
func (d *discovery) named(sourceName string) []Location {
	var locations []Location
	byName := map[string][]string{}
	written := map[string]place{}
	for _, key := range slices.Sorted(maps.Keys(d.found)) {
		location := d.found[key]
		location.Name, written[key] = location.DefaultName(sourceName), place{file: location.Dir}
		// Read reports what is wrong with the file.
		file, _, err := readOptionsAt(d.top, location, d.limits)
		location.NameInDoubt = err != nil
		if file.Name != "" {
			location.Name, written[key] = file.Name, file.root().key("name").place()
		}
		byName[location.Name] = append(byName[location.Name], key)
		locations = append(locations, location)
	}
	return slices.DeleteFunc(locations, func(location Location) bool {
		paths := byName[location.Name]
		if len(paths) > 1 && paths[1] == location.Path() {
			d.findings.add(written[paths[1]].errorf(ReasonDuplicateName,
				"%s get the same bundle name %q, so none of them is built; rename a directory, or set name in its fleet.yaml",
				strings.Join(paths, " and "), location.Name))
		}
		return len(paths) > 1
	})
}

func hasHiddenName(dir string) bool { return dir != "." && isHidden(path.Base(dir)) }

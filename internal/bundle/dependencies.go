package bundle

import (
	"cmp"
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle/yamldoc"
)

const subchartsDir = "charts"

// dependency is an entry of the list in a Chart.yaml or Chart.lock.
type dependency struct {
	name, version, repository string
	written                   place
}

// packDependencies adds what a chart needs and its charts/ lacks, and does the same for its subcharts. open holds the
// directories of the charts that led here.
func (r *reader) packDependencies(ctx context.Context, chart packedChart, open []string) error {
	wanted, err := r.readDependencies(chart, ChartFile, "requirements.yaml")
	if err != nil {
		return err
	}
	open = append(slices.Clip(open), chart.dir.origin+":"+chart.dir.path)
	present, err := r.subcharts(ctx, chart, len(wanted) > 0, open)
	if err != nil {
		return err
	}
	for _, d := range wanted {
		r.noteOtherVersions(d, present[d.name])
	}
	wanted = slices.DeleteFunc(wanted, func(d dependency) bool { return len(present[d.name]) > 0 })
	if len(wanted) == 0 {
		return nil
	}
	locked, err := r.readDependencies(chart, "Chart.lock", "requirements.lock")
	if err != nil {
		return err
	}
	var faults []error
	done := map[dependency]bool{}
	for _, d := range wanted {
		d.version = r.lockedVersion(d, locked)
		// Aliases name one chart several times.
		if key := (dependency{name: d.name, version: d.version, repository: d.repository}); !done[key] {
			done[key] = true
			faults = append(faults, r.packDependency(ctx, chart, d, open))
		}
	}
	return errors.Join(faults...)
}

// noteOtherVersions tells of a dependency that charts/ has at other versions only, which Helm passes over in silence.
func (r *reader) noteOtherVersions(d dependency, present []string) {
	allowed, err := semver.NewConstraint(d.version)
	fits := func(written string) bool {
		version, err := semver.NewVersion(written)
		return err == nil && allowed.Check(version)
	}
	if err == nil && len(present) > 0 && !slices.ContainsFunc(present, fits) {
		r.findings.add(d.written.notef(ReasonIgnoredField, "charts/ has %q at %s and not at %q, so this entry and its alias are ignored; run helm dependency update",
			d.name, strings.Join(present, ", "), d.version))
	}
}

// readDependencies returns the list in the first of the named files that has one.
func (r *reader) readDependencies(chart packedChart, names ...string) ([]dependency, error) {
	for _, name := range names {
		data, _ := chart.files.Get(name)
		file := chart.dir
		file.path = path.Join(file.path, name)
		documents, err := yamldoc.Parse(data, r.limits.MaxDepth)
		if err != nil {
			return nil, AsFinding(err, file.place(0).file)
		}
		if len(documents) == 0 {
			continue
		}
		top, _ := documents[0].Value.(map[string]any)
		entries, _ := top["dependencies"].([]any)
		list := make([]dependency, len(entries))
		for i := range entries {
			at := documents[0].Position.Key("dependencies").Item(i)
			list[i] = dependency{name: at.Key("name").Text(), version: at.Key("version").Text(), repository: at.Key("repository").Text(), written: file.place(at.Line())}
		}
		if len(list) > 0 {
			return list, nil
		}
	}
	return nil, nil
}

// subcharts completes the directories under charts/, and returns the versions of the charts there by name, if needed.
func (r *reader) subcharts(ctx context.Context, chart packedChart, needNames bool, open []string) (map[string][]string, error) {
	versions := map[string][]string{}
	children, _ := chart.files.list(subchartsDir)
	for _, child := range children {
		dir := chart.dir
		dir.path, dir.at = path.Join(dir.path, child.path), path.Join(dir.at, child.path)
		if !child.mode.IsDir() && (!needNames || path.Ext(child.path) != archiveSuffix) {
			continue
		}
		if data, _ := chart.files.Get(child.path); isLFSPointer(data) {
			return nil, dir.place(0).errorf(ReasonLFSPointer, "the file %w", errLFSPointer)
		}
		files, err := r.openChart(chart.files, child.path)
		if err != nil {
			return nil, AsFinding(err, dir.place(0).file)
		}
		metadata, _ := files.Get(ChartFile)
		if document, err := yamldoc.ParseOne(metadata, r.limits.MaxDepth); err == nil {
			name := document.Position.Key("name").Text()
			versions[name] = append(versions[name], document.Position.Key("version").Text())
		}
		if child.mode.IsDir() && files != nil {
			if err := r.packDependencies(ctx, packedChart{files: files, dir: dir}, open); err != nil {
				return nil, err
			}
		}
	}
	return versions, nil
}

// lockedVersion returns the version that Chart.lock gives a dependency, or else its own range.
func (r *reader) lockedVersion(d dependency, locked []dependency) string {
	if len(locked) == 0 || strings.HasPrefix(d.repository, "file://") {
		return d.version
	}
	allowed, invalidRange := semver.NewConstraint(cmp.Or(d.version, "*"))
	for _, pin := range locked {
		if pin.name != d.name || strings.TrimSuffix(pin.repository, "/") != strings.TrimSuffix(d.repository, "/") {
			continue
		}
		if version, err := semver.NewVersion(pin.version); pin.version == d.version || err == nil && invalidRange == nil && allowed.Check(version) {
			return pin.version
		}
	}
	r.findings.add(d.written.warnf(ReasonIgnoredField, "the lock file has no version of %q that fits, so the newest in %q is used; run helm dependency update", d.name, d.version))
	return d.version
}

var dependencyName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`)

func (r *reader) packDependency(ctx context.Context, chart packedChart, d dependency, open []string) error {
	if !dependencyName.MatchString(d.name) {
		return d.written.errorf(ReasonInvalidField, "the dependency's name %q is not a chart's name; correct it", d.name)
	}
	at := path.Join(chart.dir.at, subchartsDir, d.name+"-"+hashHex([]byte(redact(d.repository) + " " + d.version))[:8])
	name := chartName{repo: d.repository, chart: d.name, version: d.version}
	switch scheme, rest, _ := strings.Cut(d.repository, "://"); scheme {
	case "file":
		return r.packLocalDependency(ctx, chart, d.written, rest, at, open)
	case "oci":
		name.repo, name.chart = strings.TrimSuffix(d.repository, "/")+"/"+d.name, ""
	case "http", "https":
	case "":
		return d.written.errorf(ReasonMissingFile, "the dependency %q is not in charts/, and has no repository; commit it there, or set its repository", d.name)
	default:
		return d.written.errorf(ReasonInvalidField, "the dependency %q has the repository %q; write an http, https, oci or file URL", d.name, redact(d.repository))
	}
	_, err := r.packRemoteChart(ctx, name, at, d.written)
	return err
}

func (r *reader) packLocalDependency(ctx context.Context, chart packedChart, written place, target, at string, open []string) error {
	what := "the dependency " + strconv.Quote("file://"+target)
	if chart.dir.source == nil {
		return written.errorf(ReasonMissingFile, "%s is not in the archive; run helm dependency build before helm package", what)
	}
	dir, err := chart.dir.step(target)
	if err == nil {
		_, err = dir.step(ChartFile)
	}
	if err != nil {
		return pathFault(written, "the Chart.yaml of "+what, err)
	}
	if slices.Contains(open, dir.origin+":"+dir.path) {
		return written.errorf(v1alpha1.ReasonInvalidBundle, "%s depends on this chart in turn; break the cycle", what)
	}
	r.used[dir.at], dir.at = true, at
	files, err := r.packDir(ctx, dir)
	if err != nil {
		return err
	}
	return r.packDependencies(ctx, packedChart{files: files, dir: dir}, open)
}

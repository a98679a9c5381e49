package bundle

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
)

const (
	archiveSuffix = ".tgz"
	// additionsSuffix ends the name of the directory, beside a chart's archive, whose files are added to the chart.
	additionsSuffix = ".d"
)

// ChartTree is the chart that one cluster renders.
type ChartTree struct {
	// Path is the chart's directory or archive in the bundle's files.
	Path string
	// Files are named relative to Chart.yaml, and include the dependencies under charts/, which may be archives.
	Files Files
}

// Chart returns the chart that the resolved options name, or nil if they name none.
func (b *Bundle) Chart(resolved *Resolved, limits Limits) (*ChartTree, error) {
	name, all := chartNameOf(resolved.Helm), b.withArchives()
	at := path.Join(".", b.Config.Root, name.chart)
	if name.isRemote() {
		var packed bool
		if at, packed = findRemoteChart(all, path.Join(b.Config.Root, name.dir())); !packed {
			return nil, fmt.Errorf("the chart %s is not packed in the bundle; build the bundle again", name)
		}
	}
	files, err := chartAt(all, at, limits)
	if err != nil {
		return nil, AsFinding(err, at)
	}
	if files == nil {
		return nil, nil
	}
	return &ChartTree{Path: at, Files: files}, nil
}

// withArchives returns the files, with each of Charts in its place.
func (b *Bundle) withArchives() Files {
	all := slices.Clip(b.Files)
	for _, ref := range b.Config.Charts {
		if data, ok := b.archive(ref.Digest); ok {
			i, _ := all.search(ref.Path)
			all = slices.Insert(all, i, File{Path: ref.Path, Data: data})
		}
	}
	return all
}

func findRemoteChart(files Files, dir string) (string, bool) {
	if _, ok := files.Get(dir + archiveSuffix); ok {
		return dir + archiveSuffix, true
	}
	below, ok := chartDirIn(files.Under(dir))
	return path.Join(dir, below), ok
}

// chartAt returns the files of the chart in a directory or archive, without hidden ones, or nil if there is no chart.
func chartAt(files Files, at string, limits Limits) (Files, error) {
	chart := files.Under(at)
	if archive, ok := files.Get(at); ok {
		unpacked, err := unpackChart(archive, limits)
		if err != nil {
			return nil, err
		}
		contents := map[string][]byte{}
		for _, file := range slices.Concat(unpacked, files.Under(at+additionsSuffix)) {
			contents[file.Path] = file.Data
		}
		chart = NewFiles(contents)
	}
	if _, ok := chart.Get(ChartFile); !ok {
		return nil, nil
	}
	return slices.DeleteFunc(chart, func(file File) bool { return isHidden(file.Path) }), nil
}

// openChart is chartAt, and counts what an archive unpacks to against the bundle's limit.
func (r *reader) openChart(files Files, at string) (Files, error) {
	chart, err := chartAt(files, at, r.limits)
	if _, isArchive := files.Get(at); err == nil && isArchive {
		err = r.pack.budget.addBytes(chart.size())
	}
	return chart, err
}

// packedChart is a chart in the pack.
type packedChart struct {
	// files are named relative to Chart.yaml.
	files Files
	// dir is where the chart was read, and where its dependencies are packed. It has no source if the chart is an archive.
	dir node
}

func (r *reader) packCharts(ctx context.Context, variants []variant) {
	charts := map[chartName]*packedChart{}
	completed := map[*packedChart]bool{}
	for i := range variants {
		v := &variants[i]
		name := v.chart
		if !name.isRemote() {
			name = chartName{chart: path.Clean(name.chart)}
		}
		chart, seen := charts[name]
		if !seen {
			var err error
			if chart, err = r.packChart(ctx, name, v.at.key("helm")); err != nil {
				r.fail(err)
			}
			charts[name] = chart
		}
		v.hasChart = chart != nil || name.isRemote()
		if chart != nil && !completed[chart] && v.fetchDependencies {
			completed[chart] = true
			r.fail(r.packDependencies(ctx, *chart, nil))
		}
	}
}

// packChart returns nil if the name leads to no chart.
func (r *reader) packChart(ctx context.Context, name chartName, helm field) (*packedChart, error) {
	if !name.isRemote() {
		return r.packLocalChart(ctx, name.chart, helm.key("chart"))
	}
	// Inline content may hold the chart already.
	if at, packed := findRemoteChart(r.own, name.dir()); packed {
		return r.packLocalChart(ctx, at, helm.key("chart"))
	}
	at := helm.key("chart")
	if name.chart == "" {
		at = helm.key("repo")
	}
	return r.packRemoteChart(ctx, name, path.Join(r.dir.at, name.dir()), at.place())
}

// packRemoteChart packs a chart in the directory at, or as the archive at.tgz.
func (r *reader) packRemoteChart(ctx context.Context, name chartName, at string, written place) (*packedChart, error) {
	what := "the chart " + name.String()
	fetched, err := r.remotes.chart(ctx, name, r.bundleDir)
	if err != nil {
		return nil, fetchFault(written, what, err)
	}
	if fetched.Archive == nil {
		below, ok := chartDirIn(fetched.Files)
		if !ok {
			return nil, written.errorf(ReasonMissingFile, "%s has no Chart.yaml at its top or one directory below; correct its address", what)
		}
		dir := topOf(fetched.Files)
		dir.path, dir.at, dir.origin = below, at, name.String()
		files, err := r.packDir(ctx, dir)
		return &packedChart{files: files, dir: dir}, err
	}
	files, err := unpackChart(fetched.Archive, r.limits)
	if err == nil {
		err = cmp.Or(r.pack.budget.addBytes(files.size()), r.pack.addArchive(at+archiveSuffix, NewChart(fetched.Archive)))
	}
	if err != nil {
		return nil, written.errorf(AsFinding(err, "").Reason, "%s: %w", what, err)
	}
	return &packedChart{files: files, dir: node{entry: entry{path: "."}, at: at + archiveSuffix + additionsSuffix, origin: name.String()}}, nil
}

func (r *reader) packLocalChart(ctx context.Context, written string, at field) (*packedChart, error) {
	what := at.name + " " + strconv.Quote(written)
	found, err := r.dir.step(written)
	if err == nil {
		err = r.ignoredBy(found.at)
	}
	if err != nil {
		return nil, pathFault(at.place(), what, err)
	}
	if found.mode.IsDir() {
		if _, err := found.step(ChartFile); err != nil || r.ignoredBy(path.Join(found.at, ChartFile)) != nil {
			if written != "." {
				r.findings.add(at.warn(ReasonMissingFile, "%q holds no Chart.yaml, so the bundle's files are deployed as plain manifests; name the chart's directory", written))
			}
			return nil, nil
		}
	}
	if err := r.pack.reach(r.dir.at, written); err != nil {
		return nil, pathFault(at.place(), what, err)
	}
	r.used[found.at] = true
	if !found.mode.IsDir() {
		return r.packLocalArchive(found, at, what)
	}
	files := r.own.Under(relative(r.dir.at, found.at))
	if len(files) == 0 {
		files, err = r.packDir(ctx, found)
	}
	return &packedChart{files: files, dir: found}, err
}

func (r *reader) packLocalArchive(archive node, at field, what string) (*packedChart, error) {
	data, ok := r.pack.files[archive.at]
	if !ok {
		var err error
		if data, err = r.load(archive); err != nil {
			return nil, pathFault(at.place(), what, err)
		}
		r.pack.files[archive.at] = data
	}
	if isLFSPointer(data) {
		return nil, at.place().errorf(ReasonLFSPointer, "%s %w", what, errLFSPointer)
	}
	files, err := r.openChart(NewFiles(r.pack.files), archive.at)
	if err != nil {
		return nil, at.place().errorf(AsFinding(err, "").Reason, "%s: %w", what, err)
	}
	for _, file := range files {
		r.refuseCredentialsIn(path.Join(archive.path, file.Path), file.Data)
	}
	return &packedChart{files: files, dir: node{entry: entry{path: "."}, at: archive.at + additionsSuffix, origin: archive.path}}, nil
}

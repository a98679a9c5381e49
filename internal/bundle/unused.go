package bundle

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/bundle/yamldoc"
)

// checkUnused warns of options and files that no cluster's render would use.
func (r *reader) checkUnused(variants []variant) {
	for _, v := range variants {
		r.checkOverlays(v)
	}
	hasChart := slices.ContainsFunc(variants, func(v variant) bool { return v.hasChart })
	base := variants[0]
	if base.chart.repo != "" && !hasChart {
		r.findings.add(base.at.key("helm", "repo").warn(ReasonIgnoredField, "is ignored without helm.chart; name a chart of that repository"))
	}
	r.checkUnusedFiles(variants)
}

func (r *reader) checkUnusedFiles(variants []variant) {
	allRaw := !slices.ContainsFunc(variants, func(v variant) bool { return !v.isRaw() })
	allCharts := !slices.ContainsFunc(variants, func(v variant) bool { return !v.hasChart })
	// A nested bundle may name a chart that lies beside it.
	hasNested := slices.ContainsFunc(r.own, func(f File) bool { return IsFleetFile(path.Base(f.Path)) })
	readsFiles := r.used[r.dir.at] && slices.ContainsFunc(r.own.Under("templates"), func(f File) bool { return bytes.Contains(f.Data, []byte(".Files")) })
	for _, file := range r.own {
		isChart := path.Base(file.Path) == ChartFile
		switch {
		case !isChart && (!allCharts || !IsManifest(file.Path)), r.isClaimed(file.Path):
		case isChart && allRaw && !hasNested:
			r.findings.add(r.ownPlace(file.Path, 0).warnf(ReasonNotDeployed, "this chart is not deployed; set helm.chart to %q, or list its directory in .fleetignore", path.Dir(file.Path)))
		case isChart:
			r.findings.add(r.ownPlace(file.Path, 0).notef(ReasonNotDeployed, "this chart is not deployed by the bundle that holds it, since its helm.chart does not name it; set that, or list the chart in .fleetignore"))
		case !readsFiles:
			r.checkBesideChart(file)
		}
	}
}

func (v variant) isRaw() bool { return !v.hasChart && !v.hasKustomization }

func (r *reader) ownPlace(name string, line int) place {
	return place{file: path.Join(r.dir.path, name), line: line}
}

func (r *reader) checkOverlays(v variant) {
	if v.YAML == nil || len(v.YAML.Overlays) == 0 {
		return
	}
	at := v.at.key("yaml", "overlays")
	if !v.isRaw() {
		r.findings.add(at.warn(ReasonIgnoredField, "is ignored, since overlays apply to plain manifests alone, not to a chart or a kustomization; use Kustomize patches"))
		return
	}
	for i, name := range v.YAML.Overlays {
		if dir := path.Join(OverlaysDir, name); !r.own.HasDir(dir) {
			known := subdirectories(node{source: r.own, entry: entry{path: OverlaysDir}})
			r.findings.add(at.item(i).warn(ReasonMissingFile, "%q is ignored, since %s holds no files; %s", name, dir, didYouMean(name, known, "add them, or remove the overlay")))
		}
	}
}

// isClaimed reports whether one of the bundle's own files is read by a chart or a kustomization, or lies in a
// directory that has rules of its own.
func (r *reader) isClaimed(name string) bool {
	if r.used[path.Join(r.dir.at, name)] || isHidden(name) {
		return true
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if r.used[path.Join(r.dir.at, dir)] {
			return true
		}
		for _, marker := range slices.Concat(fleetFiles(), kustomizationFiles(), []string{ChartFile}) {
			if _, ok := r.own.Get(path.Join(dir, marker)); ok && path.Join(dir, marker) != name {
				return true
			}
		}
	}
	// A chart at the top may read any file in a directory.
	return r.used[r.dir.at] && (name == ChartFile || strings.Contains(name, "/"))
}

func (r *reader) checkBesideChart(file File) {
	// What does not parse is no manifest, and is not read.
	documents, _ := yamldoc.Parse(file.Data, r.limits.MaxDepth)
	for _, document := range documents {
		object, _ := document.Value.(map[string]any)
		if kind, _ := object["kind"].(string); kind != "" && object["apiVersion"] != nil && object["metadata"] != nil {
			r.findings.add(r.ownPlace(file.Path, document.Position.Line()).warnf(ReasonNotDeployed,
				"this %s is not deployed, since the bundle is a chart; move it to the chart's templates, name it in a kustomization, or list it in .fleetignore", kind))
			return
		}
	}
}

package render

import (
	"bytes"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/yamldoc"
)

// The parts of a chart.
const (
	valuesFile   = "values.yaml"
	schemaFile   = "values.schema.json"
	templatesDir = "templates/"
	notesFile    = templatesDir + "NOTES.txt"
	crdsDir      = "crds/"
	subchartsDir = "charts/"
	archiveExt   = ".tgz"
)

// role is what Helm makes of a chart's file.
type role int

const (
	// roleOther is seen only through .Files.
	roleOther role = iota
	roleMetadata
	roleValues
	roleSchema
	// roleText is a template or a CRD.
	roleText
)

func roleOf(name string) role {
	switch {
	case bundle.IsChartMetadata(name):
		return roleMetadata
	case name == valuesFile:
		return roleValues
	case name == schemaFile:
		return roleSchema
	case strings.HasPrefix(name, templatesDir), strings.HasPrefix(name, crdsDir):
		return roleText
	}
	return roleOther
}

// asText returns data in UTF-8 with LF line ends, or as it is if it is no text.
func asText(data []byte) []byte {
	if text, err := yamldoc.UTF8(data); err == nil {
		return text
	}
	return data
}

// loadedChart is a chart with its subcharts, and the way back to its author's files.
type loadedChart struct {
	*chart.Chart
	// path is the chart's directory or archive in the repository.
	path string
	// files has the repository's path of each template and other file, at any depth. Helm's own names for them change
	// with a dependency's alias.
	files map[*chart.File]string
	// tolerant is as in origin.
	tolerant bool
}

// loadChart does the work of Helm's loader for subcharts, so that every archive is unpacked within our limits, and
// every YAML file is read by our reader first.
func (r *rendering) loadChart(dir string, files bundle.Files, sources map[*chart.File]string) (*chart.Chart, error) {
	var own []*loader.BufferedFile
	values := map[string]any{}
	for _, file := range files {
		data, err := file.Data, error(nil)
		switch source := path.Join(dir, file.Path); roleOf(file.Path) {
		case roleMetadata:
			data, err = r.asJSON(source, data)
		case roleValues:
			values, err = r.readValues(source, data)
			data = []byte("{}")
		case roleSchema:
			data, err = r.readSchema(source, data)
		case roleText:
			data = asText(data)
		case roleOther:
			data = bytes.TrimPrefix(data, []byte("\ufeff"))
		}
		if err != nil {
			return nil, err
		}
		if !strings.HasPrefix(file.Path, subchartsDir) {
			own = append(own, &loader.BufferedFile{Name: file.Path, Data: data})
		}
	}
	loaded, err := loader.LoadFiles(own)
	if err != nil {
		return nil, place{File: path.Join(dir, bundle.ChartFile)}.errorf(ReasonInvalidChart, "%v; correct the file", err)
	}
	loaded.Values = values
	for _, file := range slices.Concat(loaded.Templates, loaded.Files, loaded.Raw) {
		sources[file] = path.Join(dir, file.Name)
	}
	return loaded, r.loadSubcharts(loaded, path.Join(dir, subchartsDir), files.Under(path.Clean(subchartsDir)), sources)
}

func (r *rendering) loadSubcharts(parent *chart.Chart, dir string, files bundle.Files, sources map[*chart.File]string) error {
	seen := map[string]bool{}
	for _, file := range files {
		name, _, isDir := strings.Cut(file.Path, "/")
		if seen[name] || strings.IndexAny(name, "_.") == 0 || !isDir && path.Ext(name) != archiveExt {
			continue
		}
		seen[name] = true
		source, content := path.Join(dir, name), files.Under(name)
		if !isDir {
			var err error
			if content, err = r.unpackSubchart(file.Data); err != nil {
				return bundle.AsFinding(err, source)
			}
		}
		subchart, err := r.loadChart(source, content, sources)
		if err != nil {
			return err
		}
		parent.AddDependency(subchart)
	}
	return nil
}

// unpackSubchart returns what lies in an archive's one directory.
func (r *rendering) unpackSubchart(archive []byte) (bundle.Files, error) {
	files, err := bundle.UnpackTarGz(bytes.NewReader(archive), r.Limits)
	for _, file := range files {
		if dir, name, _ := strings.Cut(file.Path, "/"); name == bundle.ChartFile {
			return files.Under(dir), nil
		}
	}
	return files, err
}

// asJSON rewrites a file that holds one YAML document in a form that every library reads alike.
func (r *rendering) asJSON(file string, data []byte) ([]byte, error) {
	document, err := yamldoc.ParseOne(data, r.Limits.MaxDepth)
	if err != nil {
		return nil, bundle.AsFinding(err, file)
	}
	return json.Marshal(document.Value)
}

func (r *rendering) readValues(file string, data []byte) (map[string]any, error) {
	values, err := bundle.ParseValues(data, r.Limits)
	if err != nil {
		return nil, bundle.AsFinding(err, file)
	}
	return values, nil
}

// checkInstallable refuses what helm install refuses before it renders.
func (r *rendering) checkInstallable(c loadedChart) error {
	at := place{File: path.Join(c.path, bundle.ChartFile)}
	if c.Metadata.Type == "library" {
		return at.errorf(ReasonInvalidChart, "a library chart cannot be installed; name the chart that uses it")
	}
	for _, wanted := range c.Metadata.Dependencies {
		if !slices.ContainsFunc(c.Dependencies(), func(have *chart.Chart) bool { return have.Name() == wanted.Name }) {
			return at.errorf(ReasonInvalidChart, "the dependency %s is missing from charts/; add it there, or remove helm.disableDependencyUpdate", wanted.Name)
		}
	}
	version := r.Capabilities.KubeVersion.String()
	if wanted := c.Metadata.KubeVersion; wanted != "" && r.Trial == nil && !chartutil.IsCompatibleRange(wanted, version) {
		return at.errorf(ReasonInvalidChart, "the chart requires kubeVersion %s, but Kubernetes is %s; use another version of either", wanted, version)
	}
	return nil
}

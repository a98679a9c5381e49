package sandbox

import (
	"context"
	"fmt"
	"io/fs"
	"strings"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/releaseutil"

	"github.com/fleet/fleet/charts"
)

// applyChart applies what `helm install --create-namespace` would. It stores no release, so that `helm list` shows
// only what Fleet deployed.
func (c *Cluster) applyChart(ctx context.Context, name, namespace string, values chartutil.Values) error {
	manifests, err := renderChart(name, namespace, values)
	if err != nil {
		return fmt.Errorf("render the chart %s: %w", name, err)
	}
	return c.Apply(ctx, namespaceManifest(namespace)+manifests)
}

func namespaceManifest(name string) string {
	return "---\napiVersion: v1\nkind: Namespace\nmetadata: {name: " + name + "}\n"
}

func renderChart(name, namespace string, values chartutil.Values) (string, error) {
	var files []*loader.BufferedFile
	err := fs.WalkDir(charts.Files, name, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(charts.Files, path)
		files = append(files, &loader.BufferedFile{Name: strings.TrimPrefix(path, name+"/"), Data: data})
		return err
	})
	if err != nil {
		return "", err
	}
	chart, err := loader.LoadFiles(files)
	if err != nil {
		return "", err
	}
	values, err = chartutil.ToRenderValues(chart, values, chartutil.ReleaseOptions{Name: name, Namespace: namespace, IsInstall: true}, nil)
	if err != nil {
		return "", err
	}
	rendered, err := engine.Render(chart, values)
	if err != nil {
		return "", err
	}
	delete(rendered, name+"/templates/NOTES.txt")
	_, manifests, err := releaseutil.SortManifests(rendered, nil, releaseutil.InstallOrder)
	var stream strings.Builder
	for _, manifest := range manifests {
		fmt.Fprintf(&stream, "---\n%s\n", manifest.Content)
	}
	return stream.String(), err
}

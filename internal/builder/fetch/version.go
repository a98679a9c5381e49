package fetch

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/yamldoc"
)

// Version returns the version that [Fetcher.Chart] would fetch now. It downloads the chart only if that has a plain
// URL, which tells nothing. Errors hold a [*network.Error].
func (f *Fetcher) Version(ctx context.Context, request bundle.ChartRequest) (version string, err error) {
	source := cmp.Or(request.Repo, request.Chart)
	if request.Repo == "" && !hasScheme(source, "oci") {
		return f.declaredVersion(ctx, request)
	}
	ctx, cancel := context.WithTimeout(ctx, f.options.Timeout)
	defer cancel()
	access := f.accessFor(request.BundleDir, source)
	if !hasScheme(source, "oci") {
		_, entry, err := f.findInIndex(ctx, request, access)
		return entry.Version, access.advise(err)
	}
	reference, err := parseChartReference(source)
	if err != nil {
		return "", err
	}
	tag, err := chooseTag(ctx, f.openRepository(reference, access), request.Version)
	if err != nil {
		return "", access.advise(fmt.Errorf("oci://%s: %w", reference, explainRegistry(err, reference.Registry, access)))
	}
	return strings.ReplaceAll(tag, "_", "+"), nil
}

// declaredVersion returns the version in a chart's Chart.yaml, or else its pin.
func (f *Fetcher) declaredVersion(ctx context.Context, request bundle.ChartRequest) (string, error) {
	chart, err := f.Chart(ctx, request)
	if err != nil {
		return "", err
	}
	files := chart.Files
	if files == nil {
		if files, err = bundle.UnpackTarGz(bytes.NewReader(chart.Archive), f.options.Limits); err != nil {
			return "", invalid(request.Chart, err)
		}
	}
	for _, file := range files {
		if _, below, _ := strings.Cut(file.Path, "/"); file.Path != "Chart.yaml" && below != "Chart.yaml" {
			continue
		}
		if document, err := yamldoc.ParseOne(file.Data, 0); err == nil {
			fields, _ := document.Value.(map[string]any)
			if version, ok := fields["version"].(string); ok && version != "" {
				return version, nil
			}
		}
	}
	return cmp.Or(chart.Pin.Digest, chart.Pin.Commit), nil
}

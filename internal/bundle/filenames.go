package bundle

import (
	"path"
	"slices"
	"strings"
)

// Names that mean the same to packing and to rendering.
const (
	// ChartFile makes its directory a chart.
	ChartFile = "Chart.yaml"
	// OverlaysDir holds a directory for each overlay of the raw manifests.
	OverlaysDir = "overlays"
	// ChartOutputFile is where a kustomization finds the chart's objects. Rendering makes it, so it need not exist.
	ChartOutputFile = "fleet-manifests.yaml"
)

func fleetFiles() []string { return []string{"fleet.yaml", "fleet.yml"} }

// IsFleetFile tells whether a file of this name makes its directory a bundle.
func IsFleetFile(name string) bool { return slices.Contains(fleetFiles(), name) }

func kustomizationFiles() []string {
	return []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}
}

// IsKustomizationFile tells whether a file of this name makes its directory a kustomization.
func IsKustomizationFile(name string) bool { return slices.Contains(kustomizationFiles(), name) }

// IsChartMetadata tells whether a file of this name, at the top of a chart, describes it or its dependencies.
func IsChartMetadata(name string) bool {
	return slices.Contains([]string{ChartFile, "Chart.lock", "requirements.yaml", "requirements.lock"}, name)
}

// IsManifest tells whether a file's extension is one of YAML or JSON.
func IsManifest(file string) bool { return isYAML(file) || strings.EqualFold(path.Ext(file), ".json") }

func isYAML(file string) bool {
	extension := strings.ToLower(path.Ext(file))
	return extension == ".yaml" || extension == ".yml"
}

// Package render turns a bundle into the objects that one cluster gets: raw manifests with overlays, a Helm chart,
// a kustomization, or a chart followed by a kustomization.
//
// Templates cannot be cancelled, and Kustomize keeps global state, so both run in worker processes: the running
// program started again with an empty environment. A program or test that renders calls [ServeIfWorker] first.
package render

import (
	"context"
	"fmt"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleet/fleet/internal/bundle"
)

// Request asks for one cluster's objects.
type Request struct {
	Bundle *bundle.Bundle
	// Name is the Bundle's name.
	Name string
	// Path is the bundle's directory in its repository. It only serves to name files in messages.
	Path     string
	Resolved *bundle.Resolved
	// ExtraValues are the documents of valuesFrom. They are merged over the resolved values, in order.
	ExtraValues []map[string]any
	// Decrypt opens what SOPS encrypted. Without it, each encrypted value is a placeholder of its type.
	Decrypt Decrypt
	Release Release
	// SetID marks the objects as one set. The default is [SetID] of Name, with no scope.
	SetID string
	// ChartVersion replaces the chart's version, if the two differ only in build metadata. Another version is another chart.
	ChartVersion string
	// Capabilities describe the cluster. The default is [OfflineCapabilities] of [DefaultKubeVersion].
	Capabilities *chartutil.Capabilities
	// Cluster answers lookup and knows the scope of kinds. Without it, lookup finds nothing.
	Cluster Cluster
	// AllowDNS lets templates resolve host names, unless the options forbid it.
	AllowDNS bool
}

// Release is what templates see as .Release.
type Release struct {
	// Name and Namespace default to those that the resolved options give.
	Name, Namespace string
	// Revision defaults to 1.
	Revision  int
	IsUpgrade bool
}

// Cluster answers the questions that a render has about its target.
type Cluster interface {
	// Lookup answers Helm's lookup: one object, or a list if the name is empty. What does not exist is nil, not an error.
	Lookup(ctx context.Context, query Query) (map[string]any, error)
	// Namespaced tells whether objects of a kind live in a namespace. For a kind that the cluster does not know,
	// it returns true.
	Namespaced(ctx context.Context, kind schema.GroupVersionKind) (bool, error)
}

// Query holds the arguments of a template's lookup. The namespace means nothing for a cluster-scoped kind.
type Query struct {
	APIVersion, Kind, Namespace, Name string
}

// Style is the way in which a bundle's files become objects.
type Style string

// The styles.
const (
	StyleRaw           Style = "raw"
	StyleHelm          Style = "helm"
	StyleKustomize     Style = "kustomize"
	StyleHelmKustomize Style = "helm+kustomize"
)

// Result is what a cluster gets.
type Result struct {
	Style Style
	// Objects are the release's objects, in Helm's install order.
	Objects []Object
	// Hooks are the objects with a helm.sh/hook annotation.
	Hooks []Object
	// CRDs are the objects in the crds/ directories of the chart and its enabled subcharts, as written.
	CRDs []Object
	// Chart describes the chart, which is a made-up one if the bundle has none.
	Chart *chart.Metadata
	// Values are the resolved and the extra values, without the chart's defaults.
	Values map[string]any
	// Notes is the rendered NOTES.txt.
	Notes    string
	Warnings []bundle.Finding
}

// DefaultKubeVersion is the version of Kubernetes that charts see when there is no cluster to ask.
const DefaultKubeVersion = "v1.37.0"

// OfflineCapabilities describe a cluster of the given version that serves the built-in API groups.
func OfflineCapabilities(kubeVersion string) (*chartutil.Capabilities, error) {
	version, err := chartutil.ParseKubeVersion(kubeVersion)
	if err != nil {
		return nil, fmt.Errorf("%q is not a Kubernetes version such as %s", kubeVersion, DefaultKubeVersion)
	}
	capabilities := chartutil.DefaultCapabilities.Copy()
	capabilities.KubeVersion = *version
	return capabilities, nil
}

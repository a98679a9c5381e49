package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/fleet/fleet/internal/bundle"
)

// job is all that one render may read. It is made without running anything that a bundle could make slow, and is
// then sent to a worker.
type job struct {
	Name string
	// Dir is the bundle's directory in the repository, and Root that in the bundle's files.
	Dir, Root string
	// Chart and Kustomization may be nil. If both are, Manifests and Overlays are the content.
	Chart         *bundle.ChartTree
	Kustomization *bundle.KustomizeTree
	Manifests     bundle.Files
	Overlays      []overlay
	// Values are JSON.
	Values       []byte
	Release      Release
	ChartVersion string
	Capabilities *chartutil.Capabilities
	// ForceNamespace is true if every object goes to the release's namespace.
	ForceNamespace bool
	SkipSchema     bool
	AllowDNS       bool
	Limits         bundle.Limits
	// MaxPasses bounds the passes of all the templates' loops.
	MaxPasses int64
	// Trial is set if the cluster is made up.
	Trial *unknowns
}

func newJob(request Request, limits bundle.Limits) (*job, error) {
	b, resolved := request.Bundle, request.Resolved
	work := &job{
		Name:           request.Name,
		Dir:            cmp.Or(request.Path, "."),
		Root:           b.Config.Root,
		Release:        request.release(),
		ChartVersion:   request.ChartVersion,
		Capabilities:   request.Capabilities,
		ForceNamespace: resolved.Namespace != "",
		SkipSchema:     isTrue(resolved.Helm.SkipSchemaValidation),
		AllowDNS:       request.AllowDNS && !isTrue(resolved.Helm.DisableDNS),
		Limits:         limits,
	}
	var err error
	if work.Capabilities == nil {
		if work.Capabilities, err = OfflineCapabilities(DefaultKubeVersion); err != nil {
			return nil, err
		}
	}
	if work.Values, err = json.Marshal(request.values()); err != nil {
		return nil, fmt.Errorf("encode the values: %w", err)
	}
	if work.Chart, err = b.Chart(resolved, limits); err != nil {
		return nil, work.inRepository(err)
	}
	if work.Kustomization, err = b.Kustomization(resolved, limits); err != nil {
		return nil, work.inRepository(err)
	}
	if work.style() == StyleRaw {
		work.Manifests, work.Overlays = selectManifests(b.Own(), resolved.YAML.Overlays)
	}
	return work, nil
}

func (r Request) release() Release {
	release := r.Release
	release.Name = cmp.Or(release.Name, r.Resolved.ReleaseName(r.Name))
	release.Namespace = cmp.Or(release.Namespace, r.Resolved.ReleaseNamespace())
	release.Revision = max(release.Revision, 1)
	return release
}

func (r Request) setID() string { return cmp.Or(r.SetID, SetID(r.Name, "")) }

// values returns the resolved and the extra values merged, in maps of their own.
func (r Request) values() map[string]any {
	values := map[string]any{}
	for _, layer := range append([]map[string]any{r.Resolved.Values}, r.ExtraValues...) {
		values = bundle.MergeValues(values, layer)
	}
	return values
}

// chartVersion returns the version that templates see, given the chart's own.
func (j *job) chartVersion(own string) string {
	wanted, _, _ := strings.Cut(j.ChartVersion, "+")
	if core, _, _ := strings.Cut(own, "+"); core == wanted {
		return j.ChartVersion
	}
	return own
}

func isTrue(flag *bool) bool { return flag != nil && *flag }

func (j *job) style() Style {
	switch {
	case j.Chart != nil && j.Kustomization != nil:
		return StyleHelmKustomize
	case j.Chart != nil:
		return StyleHelm
	case j.Kustomization != nil:
		return StyleKustomize
	}
	return StyleRaw
}

// repoPath names one of the bundle's files as its author knows it.
func (j *job) repoPath(file string) string {
	layout := bundle.Bundle{Config: bundle.Config{Root: j.Root}}
	return layout.RepoPath(j.Dir, file)
}

// ownPath is like repoPath, for a file that is named relative to the bundle's own directory.
func (j *job) ownPath(file string) string { return path.Join(j.Dir, file) }

// mainFile is the place of a fault that lies in no one file.
func (j *job) mainFile() string {
	switch {
	case j.Chart != nil:
		return j.repoPath(j.Chart.Path)
	case j.Kustomization != nil:
		return j.repoPath(j.Kustomization.File)
	}
	return j.Dir
}

// inRepository turns an error about one of the bundle's files into a finding about the repository's.
func (j *job) inRepository(err error) bundle.Finding {
	finding := bundle.AsFinding(err, "")
	finding.File = j.repoPath(cmp.Or(finding.File, j.Root, "."))
	return j.present(finding, nil)
}

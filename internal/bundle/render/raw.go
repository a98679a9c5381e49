package render

import (
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/yamldoc"
)

// selectManifests picks the files that the raw style reads.
func selectManifests(own bundle.Files, overlayNames []string) (bundle.Files, []overlay) {
	foreign := map[string]bool{bundle.OverlaysDir: true}
	for _, file := range own {
		if dir, name := path.Split(file.Path); dir != "" && (bundle.IsFleetFile(name) || name == bundle.ChartFile) {
			foreign[path.Clean(dir)] = true
		}
	}
	deployed := func(files bundle.Files) bundle.Files {
		return slices.DeleteFunc(slices.Clone(files), func(file bundle.File) bool {
			for dir := path.Dir(file.Path); dir != "."; dir = path.Dir(dir) {
				if foreign[dir] {
					return true
				}
			}
			return !bundle.IsManifest(file.Path) && !isTemplateHelper(file.Path) || bundle.IsFleetFile(file.Path)
		})
	}
	overlays := make([]overlay, len(overlayNames))
	for i, name := range overlayNames {
		dir := path.Join(bundle.OverlaysDir, name)
		overlays[i] = overlay{Dir: dir, Files: deployed(own.Under(dir))}
	}
	return deployed(own), overlays
}

func isTemplateHelper(name string) bool {
	return strings.HasPrefix(name, templatesDir) && (strings.HasPrefix(path.Base(name), "_") || name == notesFile)
}

func isKustomization(name string) bool { return bundle.IsKustomizationFile(path.Base(name)) }

// manifest is a raw file as the overlays left it.
type manifest struct {
	// file is the one that the text came from, which may be an overlay's.
	file string
	text []byte
	// patched replaces the text once a patch has been applied.
	patched []yamldoc.Document
}

func (r *rendering) documents(m *manifest) ([]yamldoc.Document, error) {
	if m.patched != nil {
		return m.patched, nil
	}
	return r.parse(origin{file: m.file}, m.text)
}

// renderRaw reads the manifests as they are, but for those in templates/, which are Helm templates.
func (r *rendering) renderRaw() ([]Object, error) {
	manifests, err := r.overlaid()
	if err != nil {
		return nil, err
	}
	var objects []Object
	templates := loadedChart{Chart: &chart.Chart{Metadata: r.metadata}, path: r.Dir, files: map[*chart.File]string{}, tolerant: true}
	for _, name := range slices.Sorted(maps.Keys(manifests)) {
		var found []Object
		switch m := manifests[name]; {
		case strings.HasPrefix(name, templatesDir):
			err = templates.addTemplate(name, m)
		case isKustomization(name):
			r.warn(place{File: m.file}.notef(ReasonObjectDropped,
				"no kustomize.dir names this kustomization, so the files beside it are deployed as plain manifests"))
		default:
			found, err = r.rawObjects(m)
		}
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	if len(templates.Templates) == 0 {
		return objects, nil
	}
	rendered, err := r.runTemplates(templates)
	return append(rendered, objects...), err
}

func (r *rendering) rawObjects(m *manifest) ([]Object, error) {
	documents, err := r.documents(m)
	if err != nil {
		return nil, err
	}
	return r.objectsIn(origin{file: m.file, tolerant: true}, documents)
}

func (c loadedChart) addTemplate(name string, m *manifest) (err error) {
	template := &chart.File{Name: name, Data: asText(m.text)}
	if m.patched != nil {
		template.Data, err = encodeDocuments(m.patched)
	}
	c.Templates, c.files[template] = append(c.Templates, template), m.file
	return err
}

// syntheticMetadata describes the release of a bundle that has no chart.
func syntheticMetadata(bundleName string) *chart.Metadata {
	return &chart.Metadata{APIVersion: chart.APIVersionV2, Name: bundleName, Version: "v0.0.0"}
}

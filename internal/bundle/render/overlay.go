package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"go.yaml.in/yaml/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/yamldoc"
)

const patchMark = "_patch."

// overlay holds files that replace, add to or patch the raw manifests.
type overlay struct {
	// Dir is relative to the bundle's directory, and the paths of Files to Dir.
	Dir   string
	Files bundle.Files
}

// overlaid returns the manifests by path. Within an overlay, patches come after whole files.
func (r *rendering) overlaid() (map[string]*manifest, error) {
	manifests := make(map[string]*manifest, len(r.Manifests))
	for _, file := range r.Manifests {
		manifests[file.Path] = &manifest{file: r.ownPath(file.Path), text: file.Data}
	}
	for _, layer := range r.Overlays {
		source := func(file bundle.File) string { return r.ownPath(path.Join(layer.Dir, file.Path)) }
		for _, file := range layer.Files {
			if patchTarget(file.Path) == "" {
				manifests[file.Path] = &manifest{file: source(file), text: file.Data}
			}
		}
		for _, file := range layer.Files {
			target := patchTarget(file.Path)
			if target == "" {
				continue
			}
			if manifests[target] == nil {
				return nil, place{File: source(file)}.errorf(ReasonInvalidOverlay,
					"there is no %s to patch; the path and the extension must be those of a manifest", r.ownPath(target))
			}
			if err := r.patch(manifests[target], source(file), file.Data); err != nil {
				return nil, err
			}
		}
	}
	return manifests, nil
}

// patchTarget returns the path that a file of an overlay patches, or nothing if it is no patch.
func patchTarget(file string) string {
	dir, name := path.Split(file)
	if !strings.Contains(name, patchMark) {
		return ""
	}
	return dir + strings.Replace(name, patchMark, ".", 1)
}

// patch applies each document of a patch file to one document of the manifest, and keeps the others.
func (r *rendering) patch(m *manifest, file string, text []byte) error {
	patches, err := r.parse(origin{file: file}, text)
	if err != nil || len(patches) == 0 {
		return err
	}
	documents, err := r.documents(m)
	if err != nil {
		return err
	}
	for _, patch := range patches {
		at := place{File: file, Line: patch.Position.Line()}
		if len(documents) == 0 {
			return at.errorf(ReasonInvalidOverlay, "%s is empty, so there is nothing to patch", m.file)
		}
		i := slices.IndexFunc(documents, func(d yamldoc.Document) bool { return identifies(patch.Value, d.Value) })
		if i < 0 {
			if i = 0; len(documents) > 1 {
				r.warn(at.warnf(ReasonInvalidOverlay, "no document of %s has this kind and name, so the first is patched; correct them", m.file))
			}
		}
		if documents[i].Value, err = r.applyPatch(documents[i].Value, patch.Value); err != nil {
			return at.errorf(ReasonInvalidOverlay, "cannot patch %s: %v; correct the patch", place{File: m.file, Line: documents[i].Position.Line()}, err)
		}
	}
	m.patched = documents
	return nil
}

// identifies reports whether the kind, name and namespace that a patch gives, if any, are those of a document.
func identifies(patch, document any) bool {
	wanted, _ := patch.(map[string]any)
	content, _ := document.(map[string]any)
	for _, field := range [][]string{{"kind"}, {"metadata", "name"}, {"metadata", "namespace"}} {
		want, _, _ := unstructured.NestedString(wanted, field...)
		have, _, _ := unstructured.NestedString(content, field...)
		if want != "" && have != "" && want != have {
			return false
		}
	}
	return true
}

// applyPatch takes a list as a JSON Patch. A map is a strategic merge for a built-in kind, and else a JSON merge.
func (r *rendering) applyPatch(document, patch any) (any, error) {
	content, ok := document.(map[string]any)
	if !ok {
		return nil, errors.New("it is not a Kubernetes object")
	}
	original, documentErr := json.Marshal(document)
	changes, patchErr := json.Marshal(patch)
	if err := errors.Join(documentErr, patchErr); err != nil {
		return nil, err
	}
	var patched []byte
	var err error
	switch patch.(type) {
	case []any:
		var operations jsonpatch.Patch
		if operations, err = jsonpatch.DecodePatch(changes); err == nil {
			patched, err = operations.Apply(original)
		}
	case map[string]any:
		var object Object
		object.Object = content
		if typed, unknown := scheme.Scheme.New(object.GroupVersionKind()); unknown == nil && !isCRD(object) {
			patched, err = strategicpatch.StrategicMergePatch(original, changes, typed)
		} else {
			patched, err = jsonpatch.MergePatch(original, changes)
		}
	default:
		err = errors.New("a patch must be a map to merge, or a list of JSON Patch operations")
	}
	if err != nil {
		return nil, err
	}
	result, err := yamldoc.ParseOne(patched, r.Limits.MaxDepth)
	return result.Value, err
}

// encodeDocuments writes documents as plain YAML, which any parser reads.
func encodeDocuments(documents []yamldoc.Document) ([]byte, error) {
	var stream bytes.Buffer
	for _, document := range documents {
		text, err := yaml.Marshal(document.Value)
		if err != nil {
			return nil, err
		}
		stream.WriteString("---\n")
		stream.Write(text)
	}
	return stream.Bytes(), nil
}

package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/yamldoc"
)

// origin is a text that holds objects.
type origin struct {
	file string
	// generated is true for the output of file, whose lines are not the file's.
	generated bool
	// offset is the number of lines before the text.
	offset int
	// tolerant makes a document that is no Kubernetes object a warning, not an error.
	tolerant bool
}

func (o origin) at(line int) place {
	if o.generated {
		return place{File: o.file}
	}
	return place{File: o.file, Line: line}
}

func (o origin) finding(severity bundle.Severity, reason v1alpha1.Reason, line int, format string, args ...any) bundle.Finding {
	finding := o.at(line).finding(severity, reason, format, args...)
	if o.generated && line > 0 {
		finding.Message = fmt.Sprintf("line %d of its output: %s", o.offset+line, finding.Message)
	}
	return finding
}

func (o origin) invalid(at *yamldoc.Position, format string, args ...any) bundle.Finding {
	return o.finding(bundle.SeverityError, ReasonInvalidObject, at.Line(), format, args...)
}

// parse reads the documents of a text.
func (r *rendering) parse(from origin, data []byte) ([]yamldoc.Document, error) {
	documents, err := yamldoc.Parse(data, r.Limits.MaxDepth)
	if err != nil {
		fault := bundle.AsFinding(err, from.file)
		return nil, from.finding(fault.Severity, fault.Reason, fault.Line, "%s", fault.Message)
	}
	return documents, nil
}

// decode reads the objects of a text.
func (r *rendering) decode(from origin, data []byte) ([]Object, error) {
	documents, err := r.parse(from, data)
	if err != nil {
		return nil, err
	}
	return r.objectsIn(from, documents)
}

func (r *rendering) objectsIn(from origin, documents []yamldoc.Document) ([]Object, error) {
	var objects []Object
	for _, document := range documents {
		r.warnOfRepeatedKeys(from, document)
		var err error
		if objects, err = r.appendObjects(objects, from, document.Value, document.Position); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

func (r *rendering) warnOfRepeatedKeys(from origin, document yamldoc.Document) {
	for _, repeat := range document.Duplicates {
		switch {
		case repeat.Key == "kind":
			r.warn(from.finding(bundle.SeverityWarning, ReasonObjectDropped, repeat.Line,
				"a second kind replaces the first, so an object is lost; put --- between the two"))
		// Many published charts repeat a label, and their users cannot help it.
		case !from.generated:
			r.warn(from.at(repeat.Line).warnf(bundle.ReasonInvalidYAML, "the key %q replaces the one on line %d; remove one", repeat.Key, repeat.FirstLine))
		}
	}
}

// appendObjects appends the object that value is, or those that it lists.
func (r *rendering) appendObjects(objects []Object, from origin, value any, at *yamldoc.Position) ([]Object, error) {
	content, ok := value.(map[string]any)
	if !ok {
		return nil, from.invalid(at, "a document must be a Kubernetes object, not a list or a text; put objects between ---, or under items in a kind: List")
	}
	if items, isList := listItems(content); isList {
		for i, item := range items {
			var err error
			if objects, err = r.appendObjects(objects, from, typedItem(item, content), at.Key("items").Item(i)); err != nil {
				return nil, err
			}
		}
		return objects, nil
	}
	if missing := missingType(content); missing != "" {
		if !from.tolerant {
			return nil, from.invalid(at, "the document has no %s; add it", missing)
		}
		r.warn(from.finding(bundle.SeverityWarning, ReasonObjectDropped, at.Line(),
			"the document has no %s, so it is not deployed; add it, or list the file in .fleetignore", missing))
		return objects, nil
	}
	object := Object{File: from.file, Line: from.at(at.Line()).Line}
	object.Object = content
	if err := r.checkMetadata(object, from, at); err != nil {
		return nil, err
	}
	return append(objects, object), nil
}

// listItems tells a List from an object whose kind only ends in that word.
func listItems(content map[string]any) (items []any, isList bool) {
	kind, _ := content["kind"].(string)
	value, hasItems := content["items"]
	items, isSlice := value.([]any)
	return items, strings.HasSuffix(kind, "List") && (isSlice || value == nil && (hasItems || kind == "List"))
}

// typedItem gives an item of a list such as a ConfigMapList the type that the API server leaves out.
func typedItem(item any, list map[string]any) any {
	kind, _ := list["kind"].(string)
	if content, ok := item.(map[string]any); ok && kind != "List" && content["kind"] == nil && content["apiVersion"] == nil {
		content["kind"], content["apiVersion"] = strings.TrimSuffix(kind, "List"), list["apiVersion"]
	}
	return item
}

func missingType(content map[string]any) string {
	var missing []string
	for _, key := range []string{"kind", "apiVersion"} {
		if value, _ := content[key].(string); value == "" {
			missing = append(missing, key)
		}
	}
	return strings.Join(missing, " and no ")
}

// checkMetadata makes sure of the types that the accessors of Unstructured would pass over in silence.
func (r *rendering) checkMetadata(object Object, from origin, at *yamldoc.Position) error {
	if _, err := schema.ParseGroupVersion(object.GetAPIVersion()); err != nil {
		return from.invalid(at.Key("apiVersion"), "the apiVersion %q is not VERSION or GROUP/VERSION", object.GetAPIVersion())
	}
	metadata, _ := object.Object["metadata"].(map[string]any)
	for _, key := range []string{"name", "namespace"} {
		if _, ok := metadata[key].(string); !ok && metadata[key] != nil {
			return from.invalid(at.Key("metadata", key), "the %s's metadata.%s is not a string; quote it", object.GetKind(), key)
		}
	}
	if object.GetName() == "" && object.GetGenerateName() == "" {
		return from.invalid(at.Key("metadata"), "the %s has no metadata.name; add one, or list the file in .fleetignore if it is not for the cluster", object.GetKind())
	}
	for _, field := range []string{"labels", "annotations"} {
		entries, ok := metadata[field].(map[string]any)
		if !ok && metadata[field] != nil {
			return from.invalid(at.Key("metadata", field), "the %s of %s are not a map", field, object.describe())
		}
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			switch value := entries[key].(type) {
			case string:
			case nil:
				entries[key] = ""
			case map[string]any, []any:
				return from.invalid(at.Key("metadata", field, key), "%s in the %s of %s is not a string; quote it", key, field, object.describe())
			default:
				entries[key] = fmt.Sprint(value)
				r.warn(from.finding(bundle.SeverityWarning, ReasonInvalidObject, at.Key("metadata", field, key).Line(),
					"%s in the %s of %s is not a string, and is taken as %q; quote it", key, field, object.describe(), entries[key]))
			}
		}
	}
	return nil
}

// dropDuplicates keeps the last of the objects that name the same thing in the cluster, as applying them in turn would.
// Hooks may share a name, since they run at different times.
func (r *rendering) dropDuplicates(objects []Object) []Object {
	kept := make([]Object, 0, len(objects))
	seen := map[v1alpha1.ObjectRef]int{}
	for _, object := range objects {
		key := v1alpha1.ObjectRef{
			APIVersion: object.GroupVersionKind().Group,
			Kind:       object.GetKind(),
			Namespace:  r.namespaceOf(object),
			Name:       object.GetName(),
		}
		if object.isHook() || key.Name == "" {
			kept = append(kept, object)
		} else if first, repeated := seen[key]; repeated {
			r.warn(object.place().warnf(ReasonDuplicateObject,
				"%s is also defined at %s, and only this one is deployed; remove or rename one", object.describe(), kept[first].place()))
			kept[first] = object
		} else {
			seen[key] = len(kept)
			kept = append(kept, object)
		}
	}
	return kept
}

func (r *rendering) namespaceOf(object Object) string {
	if r.ForceNamespace || object.GetNamespace() == "" {
		return r.Release.Namespace
	}
	return object.GetNamespace()
}

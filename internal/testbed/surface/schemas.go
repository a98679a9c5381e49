package surface

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// Root is a kind, or a chart's values.
type Root struct {
	Name string
	Schema
}

// Schema is the part of JSON Schema that CRDs and charts use.
type Schema struct {
	Description string             `json:"description"`
	Type        json.RawMessage    `json:"type"`
	Default     json.RawMessage    `json:"default"`
	Enum        []json.RawMessage  `json:"enum"`
	Deprecated  bool               `json:"deprecated"`
	Required    []string           `json:"required"`
	Properties  map[string]*Schema `json:"properties"`
	Items       *Schema            `json:"items"`
	// Additional is a boolean, or the schema of a map's values.
	Additional  json.RawMessage `json:"additionalProperties"`
	IntOrString bool            `json:"x-kubernetes-int-or-string"`
	// Needed is true for a field that its parent requires.
	Needed bool `json:"-"`
}

// Element returns the schema of a list's items or a map's values, and how a path writes one of them.
func (s *Schema) Element() (element *Schema, step string) {
	if s.Items != nil {
		return s.Items, "[]"
	}
	if json.Unmarshal(s.Additional, &element) != nil || element == nil {
		return nil, ""
	}
	return element, ".*"
}

// Foreign names the Kubernetes type that the schema is, if any. Its fields are not Fleet's to describe or promise.
func (s *Schema) Foreign() string {
	for field, name := range map[string]string{
		"matchExpressions": "LabelSelector", "nodeAffinity": "Affinity", "tolerationSeconds": "Toleration", "valueFrom": "EnvVar", "claims": "ResourceRequirements",
	} {
		if s.Properties[field] != nil {
			return name
		}
	}
	return ""
}

// Walk visits each field below the root in the order of their paths. It skips what lies below one for which visit
// returns false.
func (r Root) Walk(visit func(path string, field *Schema) bool) { r.walk("", visit) }

func (s *Schema) walk(prefix string, visit func(string, *Schema) bool) {
	if element, step := s.Element(); element != nil {
		element.walk(prefix+step, visit)
	}
	if s.Foreign() != "" {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		path, field := strings.TrimPrefix(prefix+"."+name, "."), s.Properties[name]
		if field.Needed = slices.Contains(s.Required, name); visit(path, field) {
			field.walk(path, visit)
		}
	}
}

func readAll[T any](checkout, pattern string, root func(file string, content *T) Root) (roots []Root, err error) {
	files, err := filepath.Glob(filepath.Join(checkout, pattern))
	if err != nil || len(files) == 0 {
		return nil, fmt.Errorf("%s has no %s", checkout, pattern)
	}
	for _, file := range files {
		var content T
		data, err := os.ReadFile(file)
		if err == nil {
			err = yaml.Unmarshal(data, &content)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		roots = append(roots, root(file, &content))
	}
	slices.SortFunc(roots, func(a, b Root) int { return strings.Compare(a.Name, b.Name) })
	return roots, nil
}

type definition struct {
	Spec struct {
		Names    struct{ Kind string }
		Versions [1]struct {
			Schema struct{ OpenAPIV3Schema Schema }
		}
	}
}

func readKinds(checkout string) ([]Root, error) {
	return readAll(checkout, "charts/fleet-crd/templates/fleet.cattle.io_*.yaml", func(_ string, crd *definition) Root {
		schema := crd.Spec.Versions[0].Schema.OpenAPIV3Schema
		for _, standard := range []string{"apiVersion", "kind", "metadata"} {
			delete(schema.Properties, standard)
		}
		return Root{Name: crd.Spec.Names.Kind, Schema: schema}
	})
}

func readCharts(checkout string) ([]Root, error) {
	return readAll(checkout, "charts/*/values.schema.json", func(file string, schema *Schema) Root {
		return Root{Name: filepath.Base(filepath.Dir(file)), Schema: *schema}
	})
}

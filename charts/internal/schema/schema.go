// Package schema derives a chart's JSON schema from its values.yaml, so that each value is described once.
//
// The comment above a key is its description, and the default gives its type. A map with keys admits no others.
// Comment lines that start with "@schema" together hold a YAML map of further keywords. Each path in the chart's
// refused.yaml becomes a deprecated property, which the templates refuse with its advice.
package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// File is where Helm looks for the schema.
const File = "values.schema.json"

// keywords is one schema object.
type keywords = map[string]any

// Generate returns the schema of the chart in dir.
func Generate(dir fs.FS) ([]byte, error) {
	var values yaml.Node
	if err := readYAML(dir, "values.yaml", &values); err != nil {
		return nil, err
	}
	if len(values.Content) == 0 {
		return nil, errors.New("values.yaml is empty")
	}
	root, err := describe(values.Content[0])
	if err != nil {
		return nil, err
	}
	var refused map[string]string
	if err := readYAML(dir, "refused.yaml", &refused); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for path, advice := range refused {
		if !refuse(root, path, advice) {
			return nil, fmt.Errorf("refused.yaml: values.yaml has no map for %s to be in", path)
		}
	}
	root["$schema"] = "http://json-schema.org/draft-07/schema#"
	data, err := json.MarshalIndent(root, "", "  ")
	return append(data, '\n'), err
}

func readYAML[T any](dir fs.FS, name string, into *T) error {
	data, err := fs.ReadFile(dir, name)
	if err == nil {
		err = yaml.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func describe(value *yaml.Node) (keywords, error) {
	types := map[string]string{"!!map": "object", "!!seq": "array", "!!str": "string", "!!bool": "boolean", "!!int": "integer"}
	schema := keywords{"type": types[value.Tag]}
	switch {
	case types[value.Tag] == "":
		return nil, fmt.Errorf("values.yaml:%d: the default shows no type; write \"\", {}, [], false or 0", value.Line)
	case value.Tag == "!!int":
		schema["minimum"] = 0
	}
	if value.Kind != yaml.MappingNode || len(value.Content) == 0 {
		var preset any
		err := value.Decode(&preset)
		schema["default"] = preset
		return schema, err
	}
	properties := keywords{}
	var needed []string
	for i := 0; i < len(value.Content); i += 2 {
		key := value.Content[i]
		property, err := describe(value.Content[i+1])
		if err == nil {
			err = annotate(property, key)
		}
		if err != nil {
			return nil, err
		}
		if properties[key.Value] = property; !emptyByDefault(value.Content[i+1]) {
			needed = append(needed, key.Value)
		}
	}
	if needed != nil {
		// This is no plain "required", which would tell a reader that the user has to give them.
		schema["allOf"] = []keywords{{"required": needed}}
	}
	schema["properties"], schema["additionalProperties"] = properties, false
	return schema, nil
}

// emptyByDefault reports whether a value may be null. Helm drops such a key with its default, so that a section with
// nothing below it would break the templates, and an empty "replicas:" would mean 0.
func emptyByDefault(value *yaml.Node) bool {
	if value.Kind == yaml.ScalarNode {
		return slices.Contains([]string{"", "false", "0"}, value.Value)
	}
	return value.Kind == yaml.SequenceNode || len(value.Content) == 0
}

func annotate(schema keywords, key *yaml.Node) error {
	var prose, extra []string
	for line := range strings.Lines(key.HeadComment) {
		line = strings.TrimSpace(strings.TrimPrefix(line, "#"))
		if rest, found := strings.CutPrefix(line, "@schema"); found {
			extra = append(extra, rest)
		} else if line != "" {
			prose = append(prose, line)
		}
	}
	if len(prose) == 0 {
		return fmt.Errorf("values.yaml:%d: %s has no description; write a comment above it", key.Line, key.Value)
	}
	schema["description"] = strings.Join(prose, " ")
	if err := yaml.Unmarshal([]byte(strings.Join(extra, " ")), &schema); err != nil {
		return fmt.Errorf("values.yaml:%d: the @schema of %s: %w", key.Line, key.Value, err)
	}
	return nil
}

// refuse reports whether the path's parent exists.
func refuse(schema keywords, path, advice string) bool {
	properties, found := schema["properties"].(keywords)
	name, rest, nested := strings.Cut(path, ".")
	if nested {
		parent, _ := properties[name].(keywords)
		return refuse(parent, rest, advice)
	}
	if found {
		properties[name] = keywords{"deprecated": true, "description": "Rancher Fleet's, and refused: " + advice + "."}
	}
	return found
}

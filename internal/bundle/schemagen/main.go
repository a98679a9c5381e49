// Command schemagen writes the JSON Schema of fleet.yaml from its Go types and their comments. "go generate" runs it
// in the directory of package bundle, with the file to write as its argument.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: schemagen FILE")
		os.Exit(2)
	}
	schema, err := generate("../..")
	if err == nil {
		err = os.WriteFile(os.Args[1], schema, 0o644)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "schemagen:", err)
		os.Exit(1)
	}
}

// schema is the part of JSON Schema, draft 7, that fleet.yaml needs.
type schema struct {
	Dialect           string             `json:"$schema,omitempty"`
	Title             string             `json:"title,omitempty"`
	Description       string             `json:"description,omitempty"`
	Ref               string             `json:"$ref,omitempty"`
	AllOf             []*schema          `json:"allOf,omitempty"`
	Type              []string           `json:"type,omitempty"`
	Enum              []string           `json:"enum,omitempty"`
	Items             *schema            `json:"items,omitempty"`
	Properties        map[string]*schema `json:"properties,omitempty"`
	PatternProperties map[string]*schema `json:"patternProperties,omitempty"`
	// Others is false, or the schema of a map's values.
	Others      any                `json:"additionalProperties,omitempty"`
	Definitions map[string]*schema `json:"definitions,omitempty"`
}

type generator struct {
	// comments are those of struct fields, by TYPE.FIELD.
	comments    map[string]string
	definitions map[string]*schema
}

// generate returns the schema, given the top of the source tree.
func generate(top string) ([]byte, error) {
	g := &generator{comments: map[string]string{}, definitions: map[string]*schema{}}
	if err := g.readAllComments(top); err != nil {
		return nil, err
	}
	root := g.object(reflect.TypeFor[bundle.FleetYAML]())
	root.Dialect, root.Title, root.Definitions = "http://json-schema.org/draft-07/schema#", "fleet.yaml", g.definitions
	root.Description = "How Fleet deploys the files of a directory."
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(root)
	return out.Bytes(), err
}

func (g *generator) readAllComments(top string) error {
	return errors.Join(g.readComments(filepath.Join(top, "api/v1alpha1/*_types.go")), g.readComments(filepath.Join(top, "internal/bundle/config.go")))
}

func (g *generator) readComments(pattern string) error {
	names, err := filepath.Glob(pattern)
	if err != nil || len(names) == 0 {
		return fmt.Errorf("no file matches %s; run go generate", pattern)
	}
	for _, name := range names {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.TypeSpec); ok {
				g.addComments(spec)
			}
		}
	}
	return nil
}

func (g *generator) addComments(spec *ast.TypeSpec) {
	object, ok := spec.Type.(*ast.StructType)
	if !ok {
		return
	}
	for _, field := range object.Fields.List {
		// Markers for controller-gen follow the text.
		text, _, _ := strings.Cut(field.Doc.Text(), "\n+")
		for _, name := range field.Names {
			g.comments[spec.Name.Name+"."+name.Name] = strings.Join(strings.Fields(text), " ")
		}
	}
}

func (g *generator) object(object reflect.Type) *schema {
	result := &schema{Type: orNull("object"), Properties: map[string]*schema{}, Others: false}
	result.PatternProperties = map[string]*schema{`^(x-|\.)`: {Description: "A place for YAML anchors. It is ignored."}}
	for _, field := range bundle.Fields(object) {
		property := g.value(field.Type)
		if property.Ref != "" { // Draft 7 ignores what stands beside a reference.
			property = &schema{AllOf: []*schema{property}}
		}
		property.Description = g.describe(field)
		result.Properties[field.Key] = property
	}
	return result
}

func (g *generator) describe(field bundle.Field) string {
	if documented, ok := reflect.Zero(field.Owner).Interface().(interface{ SwaggerDoc() map[string]string }); ok {
		return documented.SwaggerDoc()[field.Key]
	}
	return strings.Replace(g.comments[field.Owner.Name()+"."+field.Name], field.Name, field.Key, 1)
}

// orNull allows a key that is written with no value.
func orNull(types ...string) []string { return append(types, "null") }

func (g *generator) value(value reflect.Type) *schema {
	switch value {
	case reflect.TypeFor[runtime.RawExtension]():
		return &schema{Type: orNull("object")}
	case reflect.TypeFor[intstr.IntOrString]():
		return &schema{Type: orNull("integer", "string")}
	case reflect.TypeFor[metav1.Duration]():
		return &schema{Type: orNull("string")}
	case reflect.TypeFor[v1alpha1.CustomizationMode]():
		return &schema{Enum: []string{string(v1alpha1.FirstMatch), string(v1alpha1.AllMatches)}}
	case reflect.TypeFor[v1alpha1.FailurePolicy]():
		return &schema{Enum: []string{string(v1alpha1.StopOnFailure), string(v1alpha1.RollbackOnFailure)}}
	case reflect.TypeFor[v1alpha1.State]():
		return &schema{Enum: bundle.AcceptableStates()}
	case reflect.TypeFor[metav1.LabelSelectorOperator]():
		return &schema{Enum: []string{"In", "NotIn", "Exists", "DoesNotExist"}}
	}
	switch value.Kind() {
	case reflect.Pointer:
		return g.value(value.Elem())
	case reflect.Struct:
		g.definitions[value.Name()] = g.object(value)
		return &schema{Ref: "#/definitions/" + value.Name()}
	case reflect.Map:
		return &schema{Type: orNull("object"), Others: g.value(value.Elem())}
	case reflect.Slice:
		return &schema{Type: orNull("array"), Items: g.value(value.Elem())}
	case reflect.Bool:
		return &schema{Type: orNull("boolean")}
	case reflect.String:
		return &schema{Type: orNull("string")}
	default:
		return &schema{Type: orNull("integer")}
	}
}

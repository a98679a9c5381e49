package main

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/testbed/must"
)

const top = "../../.."

func TestTheSchemaIsCurrent(t *testing.T) {
	generated, err := generate(top)
	must.OK(t, err)
	if !bytes.Equal(generated, must.Get(os.ReadFile(top+"/docs/fleet.schema.json"))) {
		t.Error("docs/fleet.schema.json is stale; run make generate")
	}
}

func TestTheSchemaJudgesFiles(t *testing.T) {
	compiled, err := jsonschema.NewCompiler().Compile(top + "/docs/fleet.schema.json")
	must.OK(t, err)
	valid := map[string]bool{
		"helm:\nx-anchors: {a: b}\nrolloutStrategy: {maxUnavailable: 10%}": true,
		"defaultNamspace: a": false, "helm: {timeoutSeconds: soon}": false, "targetCustomizationMode: All": false,
		"targetCustomizations: [{clusterSelector: {env: prod}}]": false,
	}
	examples, _ := filepath.Glob(top + "/examples/*/fleet.yaml")
	if len(examples) == 0 {
		t.Error("found no examples")
	}
	for _, example := range examples {
		valid[string(must.Get(os.ReadFile(example)))] = true
	}
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(must.Get(os.ReadFile(top+"/docs/fleet-yaml.md")), -1) {
		valid[string(block[1])] = true
	}
	for options, want := range valid {
		var value any
		must.OK(t, yaml.Unmarshal([]byte(options), &value))
		if err := compiled.Validate(value); (err == nil) != want {
			t.Errorf("%s\ngot %v, want valid to be %t", options, err, want)
		}
	}
}

// The manual names each field in the first column of a table, by its path or as .KEY.
func TestEveryFieldIsDescribed(t *testing.T) {
	var rows []string
	for _, row := range regexp.MustCompile(`(?m)^\| ([^|]*)\|`).FindAllStringSubmatch(string(must.Get(os.ReadFile(top+"/docs/fleet-yaml.md"))), -1) {
		rows = append(rows, strings.Split(row[1], "`")...)
	}
	g := &generator{comments: map[string]string{}}
	must.OK(t, g.readAllComments(top))
	seen := map[string]bool{}
	var check func(parent string, object reflect.Type)
	check = func(parent string, object reflect.Type) {
		for object.Kind() == reflect.Pointer || object.Kind() == reflect.Slice {
			object = object.Elem()
		}
		for _, field := range bundle.Fields(object) {
			name, path := field.Owner.Name()+"."+field.Name, parent+"."+field.Key
			if seen[name] || !strings.HasPrefix(field.Owner.PkgPath(), "github.com/") {
				continue
			}
			seen[name] = true
			if g.describe(field) == "" {
				t.Errorf("%s has no comment", name)
			}
			if !slices.Contains(rows, path[1:]) && (parent == "" || !slices.Contains(rows, "."+field.Key)) {
				t.Errorf("docs/fleet-yaml.md has no row for %s", path[1:])
			}
			check(path, field.Type)
		}
	}
	check("", reflect.TypeFor[bundle.FleetYAML]())
}

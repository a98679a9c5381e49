package render

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"helm.sh/helm/v3/pkg/chart"
)

const schemaURL = "file:///" + schemaFile

// readSchema checks the syntax of a values schema, unless it will not be used.
func (r *rendering) readSchema(file string, data []byte) ([]byte, error) {
	if r.SkipSchema || len(bytes.TrimSpace(asText(data))) == 0 {
		return nil, nil
	}
	return r.asJSON(file, data)
}

// checkSchemas validates the values of a chart and of its subcharts. The keys lead from the top chart's values to these.
func (r *rendering) checkSchemas(c *chart.Chart, sources map[*chart.File]string, values map[string]any, keys []string) error {
	if c.Schema != nil {
		at := place{File: sources[c.Raw[slices.IndexFunc(c.Raw, func(f *chart.File) bool { return f.Name == schemaFile })]]}
		schema, err := r.compileSchema(at, c.Schema)
		if err != nil {
			return err
		}
		if err := schema.Validate(values); err != nil {
			return r.explainViolation(at, err, keys)
		}
	}
	for _, subchart := range c.Dependencies() {
		if own, ok := values[subchart.Name()].(map[string]any); ok {
			if err := r.checkSchemas(subchart, sources, own, append(slices.Clip(keys), subchart.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

// closedLoader stands where Helm's reads files and asks servers.
type closedLoader struct{}

func (closedLoader) Load(string) (any, error) {
	return nil, errors.New("a schema may not read other files or the network")
}

func (r *rendering) compileSchema(at place, text []byte) (*jsonschema.Schema, error) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, at.errorf(ReasonInvalidChart, "%v", err)
	}
	schema, err := compileClosed(document)
	if _, unloaded := errors.AsType[*jsonschema.LoadURLError](err); unloaded {
		// Published charts refer to Kubernetes' schemas on the web. The API server checks those parts in the end.
		if dropped := dropWebReferences(document); len(dropped) > 0 {
			r.warn(at.notef(ReasonInvalidChart, "rendering has no network, so the values that %s describes are not checked", slices.Min(dropped)))
			schema, err = compileClosed(document)
		}
	}
	if err != nil {
		return nil, at.errorf(ReasonInvalidChart, "%v; correct the schema, or set helm.skipSchemaValidation", err)
	}
	return schema, nil
}

func compileClosed(document any) (*jsonschema.Schema, error) {
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(closedLoader{})
	if err := compiler.AddResource(schemaURL, document); err != nil {
		return nil, err
	}
	return compiler.Compile(schemaURL)
}

func dropWebReferences(schema any) (dropped []string) {
	switch schema := schema.(type) {
	case map[string]any:
		reference, _ := schema["$ref"].(string)
		if scheme, _, _ := strings.Cut(reference, ":"); slices.Contains([]string{"http", "https", "urn"}, scheme) {
			delete(schema, "$ref")
			dropped = append(dropped, reference)
		}
		for _, part := range schema {
			dropped = append(dropped, dropWebReferences(part)...)
		}
	case []any:
		for _, part := range schema {
			dropped = append(dropped, dropWebReferences(part)...)
		}
	}
	return dropped
}

func (r *rendering) explainViolation(at place, err error, keys []string) error {
	violation, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok || len(violation.Causes) == 0 {
		return at.errorf(ReasonInvalidValues, "%v", err)
	}
	sortCauses(violation)
	var messages, excuses []string
	for _, cause := range violation.Causes {
		messages = append(messages, cause.Error())
		// Other values may fill a gap, but take away no key that the schema forbids.
		excuse := ""
		if _, forbidden := cause.ErrorKind.(*kind.AdditionalProperties); !forbidden {
			excuse = r.Trial.excuseForValue(append(slices.Concat(keys, cause.InstanceLocation), "")[0])
		}
		excuses = append(excuses, excuse)
	}
	r.excuse = slices.Min(excuses)
	return at.errorf(ReasonInvalidValues, "the values break the schema: %s; correct them, or set helm.skipSchemaValidation", strings.Join(messages, "; "))
}

// sortCauses makes the message the same for the same values.
func sortCauses(violation *jsonschema.ValidationError) {
	for _, cause := range violation.Causes {
		sortCauses(cause)
	}
	if extra, ok := violation.ErrorKind.(*kind.AdditionalProperties); ok {
		slices.Sort(extra.Properties)
	}
	slices.SortFunc(violation.Causes, func(a, b *jsonschema.ValidationError) int { return strings.Compare(a.Error(), b.Error()) })
}

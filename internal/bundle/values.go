package bundle

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleet/fleet/internal/bundle/yamldoc"
)

// ParseValues reads a Helm values file, with numbers as in [Resolved]. Several documents are merged in order.
func ParseValues(data []byte, limits Limits) (map[string]any, error) {
	documents, err := valueDocuments(data, limits)
	if err != nil {
		return nil, err
	}
	values := map[string]any{}
	for _, document := range documents {
		over, _ := document.Value.(map[string]any)
		MergeValues(values, over)
	}
	helmNumbers(values)
	return values, nil
}

// valueDocuments returns the documents of a values file, all of which are maps.
func valueDocuments(data []byte, limits Limits) ([]yamldoc.Document, error) {
	documents, err := yamldoc.Parse(data, limits.MaxDepth)
	if err != nil {
		return nil, err
	}
	for _, document := range documents {
		if _, ok := document.Value.(map[string]any); !ok {
			return nil, &yamldoc.Error{Line: document.Position.Line(), Message: "values must be a map of keys to values, not " + describe(document.Value)}
		}
	}
	return documents, nil
}

// MergeValues merges over into base, which it changes and returns. Maps merge by key; anything else replaces, nil too.
// The result shares no map with over.
func MergeValues(base, over map[string]any) map[string]any {
	if base == nil {
		base = make(map[string]any, len(over))
	}
	for key, value := range over {
		if nested, ok := value.(map[string]any); ok {
			below, _ := base[key].(map[string]any)
			value = MergeValues(below, nested)
		}
		base[key] = value
	}
	return base
}

// decodeValues returns a new map, whose numbers are json.Number.
func decodeValues(raw *runtime.RawExtension) (map[string]any, error) {
	if raw == nil || len(raw.Raw) == 0 {
		return map[string]any{}, nil
	}
	var values map[string]any
	decoder := json.NewDecoder(bytes.NewReader(raw.Raw))
	decoder.UseNumber()
	if err := decoder.Decode(&values); err != nil {
		return nil, fmt.Errorf("the values are not a map: %w", err)
	}
	if values == nil {
		values = map[string]any{}
	}
	return values, nil
}

// maxExactFloat is the largest integer below which a float64 holds every integer.
const maxExactFloat = 1 << 53

// helmNumbers turns numbers into float64, as charts expect, unless that would lose digits. It changes maps and lists
// in place.
func helmNumbers(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			value[key] = helmNumbers(item)
		}
	case []any:
		for i, item := range value {
			value[i] = helmNumbers(item)
		}
	case int64:
		if -maxExactFloat <= value && value <= maxExactFloat {
			return float64(value)
		}
	case json.Number:
		if integer, err := value.Int64(); err == nil {
			return helmNumbers(integer)
		}
		if float, err := value.Float64(); err == nil && strings.ContainsAny(string(value), ".eE") {
			return float
		}
	}
	return value
}

// describe names the type of a value from yamldoc.
func describe(value any) string {
	switch value.(type) {
	case nil:
		return "empty"
	case map[string]any:
		return "a map"
	case []any:
		return "a list"
	case string:
		return "a string"
	case bool:
		return "a boolean"
	}
	return "a number"
}

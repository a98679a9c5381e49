package bundle

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// maxKeyFindings spares the search for suggestions in a file that is no fleet.yaml at all.
const maxKeyFindings = 200

// decoder fits YAML to Go types as leniently as Rancher Fleet does, and says what it had to overlook.
type decoder struct {
	findings findings
}

// conform returns value as JSON that want accepts. If it is false, the value is wrong and was reported.
func (d *decoder) conform(value any, want reflect.Type, at field) (any, bool) {
	if value == nil {
		return nil, true
	}
	if want.Kind() == reflect.Pointer {
		want = want.Elem()
	}
	var expected string
	var ok bool
	switch entries, isMap := value.(map[string]any); {
	case want == reflect.TypeFor[runtime.RawExtension]():
		expected, ok = "a map", isMap
	case want == reflect.TypeFor[intstr.IntOrString]():
		_, isText := value.(string)
		expected, ok = "a whole number or a percentage", isText || isInteger(value, math.MaxInt32)
	case want == reflect.TypeFor[metav1.Duration]():
		duration, err := time.ParseDuration(fmt.Sprint(value))
		value, expected, ok = fmt.Sprint(value), "a duration such as 15m", err == nil && duration >= 0
	case want.Kind() == reflect.Struct && isMap:
		return d.object(entries, want, at), true
	case want.Kind() == reflect.Map && isMap:
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			entries[key], _ = d.conform(entries[key], want.Elem(), at.key(key))
		}
		return entries, true
	default:
		value, expected, ok = d.simple(value, want, at)
	}
	if !ok {
		d.findings.add(at.invalid("must be %s, not %s", expected, describeWritten(value, at)))
		return nil, false
	}
	return value, true
}

func (d *decoder) simple(value any, want reflect.Type, at field) (conformed any, expected string, ok bool) {
	switch want.Kind() {
	case reflect.Slice:
		items, ok := value.([]any)
		for i := range items {
			items[i], _ = d.conform(items[i], want.Elem(), at.item(i))
		}
		return value, "a list", ok
	case reflect.String:
		return d.text(value, at)
	case reflect.Bool:
		_, ok := value.(bool)
		return value, "true or false", ok
	case reflect.Int, reflect.Int64:
		return value, "a whole number", isInteger(value, math.MaxInt)
	default:
		return value, "a map", false
	}
}

// text accepts a number or a boolean for a string. A number keeps its digits, so that version 1.10 is not 1.1.
func (d *decoder) text(value any, at field) (conformed any, expected string, ok bool) {
	text := at.position.Text()
	switch value.(type) {
	case string:
		return value, "", true
	case map[string]any, []any:
		return value, "a string", false
	case bool:
		text = fmt.Sprint(value)
	}
	d.findings.add(at.warn(ReasonInvalidField, "is %s, and is read as the string %q; put it in quotes", describe(value), text))
	return text, "", true
}

func isInteger(value any, limit int64) bool {
	switch number := value.(type) {
	case int64:
		return -limit <= number && number <= limit
	case float64:
		return number == math.Trunc(number) && math.Abs(number) <= float64(min(limit, maxExactFloat))
	}
	return false
}

func describeWritten(value any, at field) string {
	const longest = 40
	text := at.position.Text()
	if _, isText := value.(string); isText && len(text) <= longest {
		return fmt.Sprintf("the string %q", text)
	} else if !isText && text != "" && len(text) <= longest {
		return text
	}
	return describe(value)
}

func (d *decoder) object(entries map[string]any, want reflect.Type, at field) map[string]any {
	fields := Fields(want)
	object := make(map[string]any, len(entries))
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		i := slices.IndexFunc(fields, func(f Field) bool { return strings.EqualFold(f.Key, key) })
		if i < 0 {
			if len(d.findings) < maxKeyFindings {
				d.findings.add(unknownKey(key, fields, at))
			}
			continue
		}
		if fields[i].Key != key {
			d.findings.add(at.key(key).warn(ReasonUnknownField, "is written in the wrong case; did you mean %q?", fields[i].Key))
		}
		if value, _ := d.conform(entries[key], fields[i].Type, at.key(key)); value != nil {
			object[fields[i].Key] = value
		}
	}
	return object
}

func unknownKey(key string, fields []Field, parent field) Finding {
	at := parent.key(key)
	if strings.HasPrefix(key, "x-") || strings.HasPrefix(key, ".") {
		return at.note(ReasonUnknownField, "is not a field, and is ignored but for its anchors")
	}
	return at.warn(ReasonUnknownField, "is not a field, and is ignored; %s", suggestKey(key, fields))
}

// suggestKey looks for a field that is spelled alike, and for the same key one level down or at the top.
func suggestKey(key string, fields []Field) string {
	var keys []string
	for _, sibling := range fields {
		keys = append(keys, sibling.Key)
	}
	if key == "targetNamespace" && slices.Contains(keys, "namespace") {
		return `did you mean "namespace"?`
	}
	hasKey := func(f Field) bool { return f.Key == key }
	for _, sibling := range fields {
		if sibling.Type.Kind() == reflect.Pointer && slices.ContainsFunc(Fields(sibling.Type.Elem()), hasKey) {
			return fmt.Sprintf("did you mean %q?", sibling.Key+"."+key)
		}
	}
	if slices.ContainsFunc(Fields(reflect.TypeFor[FleetYAML]()), hasKey) {
		return "it belongs at the top level, so check its indentation"
	}
	return didYouMean(key, keys, "remove it, or check its indentation")
}

// Field is a key of fleet.yaml, or of a map in it.
type Field struct {
	Key string
	reflect.StructField
	// Owner is the struct that declares the field.
	Owner reflect.Type
}

// Fields lists the keys that a struct in [FleetYAML] accepts, those of embedded structs included.
func Fields(object reflect.Type) []Field {
	if object.Kind() != reflect.Struct {
		return nil
	}
	var fields []Field
	for member := range object.Fields() {
		switch key, _, _ := strings.Cut(member.Tag.Get("json"), ","); {
		case member.Anonymous && key == "":
			fields = append(fields, Fields(member.Type)...)
		case key != "" && key != "-":
			fields = append(fields, Field{Key: key, StructField: member, Owner: object})
		}
	}
	return fields
}

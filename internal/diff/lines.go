package diff

import (
	"reflect"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/report/preview"
	"github.com/fleet/fleet/internal/text"
)

const contextLines = 3

// diffObjects compares two objects, either of which may be nil, with the values of Secrets masked. bare is the same
// diff without the unchanged lines.
func diffObjects(before, after map[string]any, hide redactor) (lines, bare string, err error) {
	if reflect.DeepEqual(before, after) {
		return "", "", nil
	}
	old, err := display(before, after, "(hidden, old)", hide)
	if err != nil {
		return "", "", err
	}
	next, err := display(after, before, "(hidden, new)", hide)
	lines, bare = diffLines(old, next)
	return lines, bare, err
}

// display returns an object as YAML, masked, and without the marks that Fleet puts on every object.
func display(object, other map[string]any, differs string, hide redactor) (string, error) {
	if object == nil {
		return "", nil
	}
	shown, _ := mask(object, other, false, differs).(map[string]any)
	for field, mark := range map[string]string{"labels": render.SetHashLabel, "annotations": render.SetIDAnnotation} {
		unstructured.RemoveNestedField(shown, "metadata", field, mark)
		value, _, _ := unstructured.NestedFieldNoCopy(shown, "metadata", field)
		if rest, isMap := value.(map[string]any); isMap && len(rest) == 0 {
			unstructured.RemoveNestedField(shown, "metadata", field)
		}
	}
	return asYAML(hide.tree(shown))
}

// mask copies value without what any Secret in it holds. other is at the same place on the other side: a hidden value
// that it does not equal reads as differs.
func mask(value, other any, hidden bool, differs string) any {
	switch value := value.(type) {
	case map[string]any:
		others, _ := other.(map[string]any)
		masked := make(map[string]any, len(value))
		for key, item := range value {
			// A mistyped stringData is as secret as a correct one.
			secret := value["kind"] == "Secret" && !slices.Contains([]string{"apiVersion", "kind", "metadata", "type", "immutable"}, key) ||
				key == "kubectl.kubernetes.io/last-applied-configuration"
			masked[key] = mask(item, others[key], hidden || secret, differs)
		}
		return masked
	case []any:
		others, _ := other.([]any)
		masked := make([]any, len(value))
		for i, item := range value {
			var counterpart any
			if i < len(others) {
				counterpart = others[i]
			}
			masked[i] = mask(item, counterpart, hidden, differs)
		}
		return masked
	}
	switch {
	case !hidden || value == nil:
		return value
	case other == nil || reflect.DeepEqual(value, other):
		return "(hidden)"
	}
	return differs
}

func asYAML[T any](value T) (string, error) {
	var document strings.Builder
	err := preview.WriteDocuments(&document, value)
	return strings.TrimPrefix(document.String(), "---\n"), err
}

// diffLines has no line numbers, so that clusters whose objects differ elsewhere still share a change.
func diffLines(before, after string) (withContext, bare string) {
	if before == after {
		return "", ""
	}
	old, next := slices.Collect(strings.Lines(before)), slices.Collect(strings.Lines(after))
	matcher := difflib.NewMatcher(old, next)
	// Grouping trims the matcher's own list of operations, so the wider context must come first.
	withContext = writeHunks(matcher.GetGroupedOpCodes(contextLines), old, next)
	return withContext, writeHunks(matcher.GetGroupedOpCodes(0), old, next)
}

func writeHunks(hunks [][]difflib.OpCode, old, next []string) string {
	var out strings.Builder
	write := func(sign string, lines []string) {
		for _, line := range lines {
			out.WriteString(sign + line)
		}
	}
	for _, hunk := range hunks {
		side, start := old, hunk[0].I1
		if start == hunk[len(hunk)-1].I2 { // It only adds lines.
			side, start = next, hunk[0].J1
		}
		if start > 0 {
			out.WriteString(strings.TrimSpace("@@ "+keysAbove(side, start)) + "\n")
		}
		for _, op := range hunk {
			if op.Tag == 'e' {
				write(" ", old[op.I1:op.I2])
				continue
			}
			write("-", old[op.I1:op.I2])
			write("+", next[op.J1:op.J2])
		}
	}
	return text.Printable(out.String())
}

// keysAbove returns the keys that lead to a line of YAML, joined by dots.
func keysAbove(lines []string, at int) string {
	indent := func(line string) int { return len(line) - len(strings.TrimLeft(line, " -")) }
	var keys []string
	for depth := indent(lines[at]); at >= 0 && depth > 0; at-- {
		if key, _, isKey := strings.Cut(lines[at], ":"); isKey && indent(key) < depth {
			depth = indent(key)
			keys = append(keys, key[depth:])
		}
	}
	slices.Reverse(keys)
	return strings.Join(keys, ".")
}

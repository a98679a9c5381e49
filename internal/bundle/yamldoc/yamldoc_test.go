package yamldoc_test

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/internal/bundle/yamldoc"
	"github.com/fleet/fleet/internal/testbed/must"
)

func valuesOf(t *testing.T, input string) string {
	t.Helper()
	documents, err := yamldoc.Parse([]byte(input), 0)
	must.OK(t, err)
	var parts []string
	for _, document := range documents {
		encoded, err := json.Marshal(document.Value)
		must.OK(t, err)
		parts = append(parts, string(encoded))
	}
	return strings.Join(parts, " ")
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "a: é😀\nb: |\n  one\n  two\n---\nc: [1]\n"
	const want = `{"a":"é😀","b":"one\ntwo\n"} {"c":[1]}`
	for name, input := range map[string]string{
		"clean":                clean,
		"CRLF":                 strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                   strings.ReplaceAll(clean, "\n", "\r"),
		"BOM":                  "\ufeff" + clean,
		"BOM of a joined file": strings.Replace(clean, "c:", "\ufeffc:", 1),
		"UTF-16LE":             inUTF16("\ufeff"+strings.ReplaceAll(clean, "\n", "\r\n"), binary.LittleEndian),
		"UTF-16BE":             inUTF16("\ufeff"+clean, binary.BigEndian),
		"UTF-16 with no mark":  inUTF16(clean, binary.LittleEndian),
		"empty documents":      "---\n---\n# nothing\n---\n" + clean + "---\n~\n---\n",
		"end markers":          strings.Replace(clean, "---", "...", 1) + "...\n",
		"version directive":    "%YAML 1.2\n---\n" + clean,
		"tabs in comments":     "\t# one\n" + strings.Replace(clean, "b:", "\t\n  \t#\ttwo\nb:", 1),
		"comment after marker": strings.Replace(clean, "---", "--- # next", 1),
		"JSON values":          "{\n\t\"a\": \"é\\ud83d\\ude00\",\n\t\"b\": \"one\\ntwo\\n\"\n}\n{\"c\": [1]}",
		"merge keys":           "<<: [{a: é😀}, {a: other, b: other}]\nb: \"one\\ntwo\\n\"\n---\nc: [1]",
	} {
		t.Run(name, func(t *testing.T) {
			if got := valuesOf(t, input); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}

func TestRepairLeavesBlockScalarsAlone(t *testing.T) {
	got := valuesOf(t, "\t# comment\nmakefile: |\n  all:\n  \t# recipe\n  \ttrue\n")
	if want := `{"makefile":"all:\n\t# recipe\n\ttrue\n"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestScalarsHaveTheTypesOfKubernetes(t *testing.T) {
	for scalar := range strings.FieldsSeq(`y N yes Off ON true False tRue ~ null Null nULL 0 -0 007 089 0x1F 0o17 0b101 -0b11 1_000
		+5 1.5 .5 5. 1e3 1.0 1.10 1.2.3 1:30 2024-01-02 2024-01-02T03:04:05Z '1' "true" 1e e3 _1 -a . 9223372036854775807 18446744073709551615`) {
		for _, form := range []string{"k: %s", "k: !!str %s", "k: [%s]"} {
			input := fmt.Sprintf(form, scalar)
			want, err := yaml.YAMLToJSON([]byte(input))
			must.OK(t, err)
			if got := valuesOf(t, input); got != string(want) {
				t.Errorf("%s: got %s, want %s", input, got, want)
			}
		}
	}
}

func TestIntegersKeepTheirDigits(t *testing.T) {
	const want = `[9007199254740993,123456789012345678901234567890]`
	for _, input := range []string{want, "- 9007199254740993\n- 123456789012345678901234567890"} {
		if got := valuesOf(t, input); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestPositions(t *testing.T) {
	for _, input := range []string{
		"# top\nhelm:\n  Files:\n  - a\n  - 1.10\nname: x\nname: y\n",
		"{\n\"helm\": {\n\"Files\": [\n\"a\",\n1.10]},\n\"name\": \"x\",\n\"name\": \"y\"}",
	} {
		document, err := yamldoc.ParseOne([]byte(input), 0)
		must.OK(t, err)
		files := document.Position.Key("helm", "files")
		got := []any{files.Line(), files.Item(1).Line(), files.Item(1).Text(), files.Item(9).Line(), document.Position.Key("helm", "absent").Line(), document.Duplicates}
		want := []any{3, 5, "1.10", 3, 2, []yamldoc.Duplicate{{Key: "name", Line: 7, FirstLine: 6}}}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%q (-want +got):\n%s", input, diff)
		}
	}
}

func TestRefusals(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := 1; i < 40; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i, i, i-1, i-1)
	}
	for _, test := range []struct {
		name, input, want string
		limit             bool
	}{
		{"alias bomb", bomb, "aliases expand past the limit", true},
		{"long string bomb", "a: &a " + strings.Repeat("x", 1<<18) + "\nb: [" + strings.Repeat("*a,", 1000) + "]", "line 2: YAML aliases expand", true},
		{"deep YAML", "a: " + strings.Repeat("[", 200) + strings.Repeat("]", 200), "--max-yaml-depth", true},
		{"deep JSON", strings.Repeat("[", 201) + strings.Repeat("]", 201), "--max-yaml-depth", true},
		{"very deep", strings.Repeat("[", 20_000), "--max-yaml-depth", true},
		{"alias in its anchor", "a: &a\n  b: *a", "line 2: the alias *a stands inside its own anchor", false},
		{"unknown alias", "a: 1\nb: *c", "line 2: invalid YAML: unknown anchor; define it first", false},
		{"tab", "a:\n  b: 1\n\tc: 2", "indent with spaces", false},
		{"no-break space", "a:\u00a01\nb: 2", "no-break space (U+00A0)", false},
		{"Markdown", "```yaml\na: 1\n```", "remove the Markdown fence", false},
		{"Latin-1", "a: 1\nb: caf\xe9", "line 2: the text is not UTF-8", false},
		{"control character", "a: 1\nb: \x1b", "line 2: invalid YAML: control characters", false},
		{"Helm template", "a: 1\nb: {{ x }}", "line 2: invalid YAML: a key must be", false},
		{"infinity", "a: .inf", "line 1: .inf is not a number", false},
		{"colon in a value", "a: 1\nb: c: d", "line 2: invalid YAML", false},
		{"bad indentation", "a:\n  b: 1\n  c: 2\n d: 3\n", "line 4: invalid YAML", false},
		{"item among keys", "x: 0\na:\n  b: 1\n  c: 2\n  - d\n", "line 5: invalid YAML", false},
		{"open bracket", "a: 1\nb: [c\nd: 2\ne: 3", "line 2: invalid YAML", false},
		{"in a later document", "a: 1\n---\nb:\n  - c\n  d: 1\n", "line 5: invalid YAML", false},
	} {
		t.Run(test.name, func(t *testing.T) {
			_, err := yamldoc.Parse([]byte(test.input), 0)
			fault, ok := errors.AsType[*yamldoc.Error](err)
			if !ok || !strings.Contains(err.Error(), test.want) || fault.Limit != test.limit {
				t.Errorf("got %#v, want %q with Limit %t", err, test.want, test.limit)
			}
		})
	}
}

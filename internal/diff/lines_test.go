package diff

import (
	"strings"
	"testing"
)

func TestASecretIsMaskedWhateverItsKeysAreCalled(t *testing.T) {
	secret := func(field string) map[string]any {
		return map[string]any{"kind": "Secret", "type": "Opaque", "metadata": map[string]any{"name": "db"}, field: map[string]any{"password": "swordfish"}}
	}
	lines, _, err := diffObjects(secret("stringData"), secret("stringdata"), redactor{})
	if err != nil || strings.Contains(lines, "swordfish") || !strings.Contains(lines, "+stringdata:") || !strings.Contains(lines, "name: db") {
		t.Errorf("got %v and:\n%s", err, lines)
	}
}

func TestABareDiffSaysWhereEachChangeIs(t *testing.T) {
	const before = "a:\n  b: 1\n  c: 2\nd:\n  e: 3\n"
	for after, want := range map[string]string{
		"a:\n  b: 1\n  c: 9\nd:\n  e: 3\n":         "@@ a\n-  c: 2\n+  c: 9\n",
		"a:\n  b: 1\n  c: 2\n  x: 0\nd:\n  e: 3\n": "@@ a\n+  x: 0\n",
		"a:\n  c: 2\nd:\n  e: 3\n  f: 4\n":         "@@ a\n-  b: 1\n@@ d\n+  f: 4\n",
		"":                                         "-a:\n-  b: 1\n-  c: 2\n-d:\n-  e: 3\n",
	} {
		if _, bare := diffLines(before, after); bare != want {
			t.Errorf("to %q: got %q, want %q", after, bare, want)
		}
	}
}

package surface

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fleet/fleet/internal/testbed/must"
)

const sample = `package p

const Label, Most, own = "a/b", 3, "c"

type Spec struct {
	other.Meta
	Repo, secret string
}

type Source interface{ Kind() string }

type hidden struct{ Field int }

func (hidden) Method() {}

func (*Spec) Inline() {}

func New() {
	const Local = 1
	mux.Handle("GET /healthz", live)
	mux.HandleFunc("/debug/pprof/", index)
}
`

func surfaceOf(t *testing.T, source string) Surface {
	checkout := t.TempDir()
	must.OK(t, os.Mkdir(filepath.Join(checkout, "p"), 0o700))
	must.OK(t, os.WriteFile(filepath.Join(checkout, "p", "p.go"), []byte(source), 0o600))
	return Surface{Exports: must.Get(readExports(checkout, "p")), Routes: must.Get(readRoutes(checkout, "p"))}
}

func TestAGoNameOrRouteThatDisappearsBreaksAPromise(t *testing.T) {
	promises := surfaceOf(t, sample).Names()
	if diff := cmp.Diff([]string{
		`go p Label = "a/b"`, "go p Most", "go p New", "go p Source", "go p Source.Kind", "go p Spec", "go p Spec.Inline", "go p Spec.Meta", "go p Spec.Repo",
		"route GET /healthz",
	}, promises); diff != "" {
		t.Errorf("the names (-want +got):\n%s", diff)
	}
	for _, c := range []struct{ from, to, broken string }{
		{"Repo,", "Repo, Added,", ""},
		{"secret", "token", ""},
		{"Repo", "URL", "go p Spec.Repo"},
		{"Inline", "inline", "go p Spec.Inline"},
		{"a/b", "a/c", `go p Label = "a/b"`},
		{"/healthz", "/livez", "route GET /healthz"},
	} {
		if got := surfaceOf(t, strings.Replace(sample, c.from, c.to, 1)).Broken(promises); strings.Join(got, "\n") != c.broken {
			t.Errorf("%s in place of %s breaks %q, want %q", c.to, c.from, got, c.broken)
		}
	}
}

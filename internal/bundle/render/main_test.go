package render_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/testbed/must"
)

// renderer is shared, so that every test also runs in a worker that others have used.
var renderer = render.New(render.Options{Timeout: 2 * time.Minute, Workers: 2})

func TestMain(m *testing.M) {
	render.ServeIfWorker()
	defer renderer.Close()
	m.Run()
}

// files is the directory "app" of a repository.
type files map[string]string

const bundleDir = "app"

func (f files) with(more files) files {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

func (f files) repository() fstest.MapFS {
	repo := fstest.MapFS{}
	for name, content := range f {
		repo[path.Join(bundleDir, name)] = &fstest.MapFile{Data: []byte(content)}
	}
	return repo
}

func (f files) read(t testing.TB) (*bundle.Bundle, error) {
	b, _, err := bundle.Read(t.Context(), f.repository(), bundle.Location{Dir: bundleDir, Name: "app"}, bundle.ReadOptions{})
	return b, err
}

func (f files) request(t testing.TB, customizations ...string) render.Request {
	t.Helper()
	b, err := f.read(t)
	must.OK(t, err)
	return requestFor(t, b, customizations...)
}

func requestFor(t testing.TB, b *bundle.Bundle, customizations ...string) render.Request {
	t.Helper()
	resolved, err := b.Resolve(bundle.Selection{Customizations: customizations})
	must.OK(t, err)
	return render.Request{Bundle: b, Name: "app", Path: bundleDir, Resolved: resolved}
}

func (f files) render(t testing.TB, customizations ...string) *render.Result {
	t.Helper()
	return mustRender(t, f.request(t, customizations...))
}

func mustRender(t testing.TB, request render.Request) *render.Result {
	t.Helper()
	result, err := renderer.Render(t.Context(), request)
	must.OK(t, err)
	return result
}

// packed is a bundle as a careless or hostile publisher may pack it: nothing has checked the files.
func (f files) packed() *bundle.Bundle {
	contents := map[string][]byte{}
	for name, content := range f {
		contents[name] = []byte(content)
	}
	return &bundle.Bundle{Files: bundle.NewFiles(contents)}
}

// fault returns the finding that stops the files, whether reading or rendering meets it.
func (f files) fault(t *testing.T) bundle.Finding {
	t.Helper()
	b, err := f.read(t)
	if err == nil {
		_, err = renderer.Render(t.Context(), requestFor(t, b))
	}
	return asFinding(t, err)
}

func asFinding(t *testing.T, err error) bundle.Finding {
	t.Helper()
	finding, ok := errors.AsType[bundle.Finding](err)
	if !ok || finding.Severity != bundle.SeverityError {
		t.Fatalf("got the error %v, want a finding", err)
	}
	return finding
}

func (f files) write(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	must.OK(t, os.CopyFS(dir, f.repository()))
	return filepath.Join(dir, bundleDir)
}

func (f files) archive(t testing.TB, dir string) string {
	t.Helper()
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipper)
	var err error
	for _, name := range slices.Sorted(maps.Keys(f)) {
		err = errors.Join(err, archive.WriteHeader(&tar.Header{Name: dir + "/" + name, Size: int64(len(f[name])), Mode: 0o644}))
		_, writeErr := archive.Write([]byte(f[name]))
		err = errors.Join(err, writeErr)
	}
	must.OK(t, errors.Join(err, archive.Close(), zipper.Close()))
	return packed.String()
}

func configMap(name string, data ...string) string {
	text := "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n"
	if len(data) > 0 {
		text += "data:\n  " + strings.Join(data, "\n  ") + "\n"
	}
	return text
}

func chartYAML(name string) string { return "apiVersion: v2\nname: " + name + "\nversion: 1.0.0\n" }

// chartWith is a chart whose one template is the ConfigMap "out" with the given lines of data.
func chartWith(data ...string) files {
	return files{"Chart.yaml": chartYAML("web"), "templates/out.yaml": configMap("out", data...)}
}

func utf16LE(text string) string {
	encoded := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = binary.LittleEndian.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func namesOf(objects []render.Object) []string {
	var names []string
	for _, object := range objects {
		names = append(names, object.GetKind()+"/"+object.GetName())
	}
	return names
}

// field returns a field of the object with the given name, printed.
func field(t *testing.T, objects []render.Object, name string, keys ...string) string {
	t.Helper()
	i := slices.IndexFunc(objects, func(o render.Object) bool { return o.GetName() == name })
	if i < 0 {
		t.Fatalf("no object is named %s among %v", name, namesOf(objects))
	}
	value, _, err := unstructured.NestedFieldNoCopy(objects[i].Object, keys...)
	must.OK(t, err)
	return fmt.Sprint(value)
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// matches checks that text starts with the first part, and holds the others.
func matches(t *testing.T, text string, parts ...string) {
	t.Helper()
	for i, part := range parts {
		if !strings.Contains(text, part) || i == 0 && !strings.HasPrefix(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}

// findingsAre checks each finding's "SEVERITY FILE:LINE: MESSAGE" against parts that "..." separates.
func findingsAre(t *testing.T, findings []bundle.Finding, want ...string) {
	t.Helper()
	if len(findings) != len(want) {
		t.Fatalf("got the findings %q, want %q", findings, want)
	}
	for i, finding := range findings {
		matches(t, string(finding.Severity)+" "+finding.Error(), strings.Split(want[i], "...")...)
	}
}

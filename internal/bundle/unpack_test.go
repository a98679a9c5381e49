package bundle_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/testbed/must"
)

func tarOf(t testing.TB, headers ...tar.Header) []byte {
	t.Helper()
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, header := range headers {
		must.OK(t, archive.WriteHeader(&header))
		_, err := archive.Write(make([]byte, header.Size))
		must.OK(t, err)
	}
	must.OK(t, archive.Close())
	return out.Bytes()
}

func TestUnpack(t *testing.T) {
	limits := bundle.Limits{MaxBytes: 10, MaxFiles: 2}
	files, err := bundle.UnpackTar(bytes.NewReader(tarOf(t, tar.Header{Name: "./", Typeflag: tar.TypeDir}, tar.Header{Name: "./b/c", Size: 9}, tar.Header{Name: "a", Size: 1})), limits)
	must.OK(t, err)
	equal(t, "files at the limits", paths(files), "a b/c")

	for want, archive := range map[string][]byte{
		`"../a" is not a path inside`: tarOf(t, tar.Header{Name: "../a"}),
		`"/a" is not a path inside`:   tarOf(t, tar.Header{Name: "/a"}),
		`"a" is a link`:               tarOf(t, tar.Header{Name: "a", Typeflag: tar.TypeSymlink, Linkname: "/etc"}),
		`"b" is a link`:               tarOf(t, tar.Header{Name: "b", Typeflag: tar.TypeLink, Linkname: "a"}),
		"both a file and a directory": tarOf(t, tar.Header{Name: "a"}, tar.Header{Name: "a/b"}),
		"--max-bundle-files":          tarOf(t, tar.Header{Name: "a"}, tar.Header{Name: "a"}, tar.Header{Name: "a"}),
		"--max-bundle-bytes":          tarOf(t, tar.Header{Name: "a", Size: 6}, tar.Header{Name: "b", Size: 5}),
		"unexpected EOF":              tarOf(t, tar.Header{Name: "a", Size: 6})[:515],
	} {
		if _, err := bundle.UnpackTar(bytes.NewReader(archive), limits); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// endless repeats a block for ever.
type endless struct {
	block  []byte
	offset int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.block[e.offset:])
	e.offset = (e.offset + n) % len(e.block)
	return n, nil
}

func TestEndlessArchivesAreRefused(t *testing.T) {
	limits := bundle.Limits{MaxBytes: 1000, MaxFiles: 10}
	for name, stream := range map[string]io.Reader{
		"directories": &endless{block: tarOf(t, tar.Header{Name: "d/", Typeflag: tar.TypeDir})[:512]},
		"padding":     &endless{block: make([]byte, 512)},
	} {
		if _, err := bundle.UnpackTar(stream, limits); !errors.Is(err, bundle.ErrLimit) {
			t.Errorf("%s: got %v, want a limit", name, err)
		}
	}
	if err := bundle.NewUnpacker(limits).Add("a", &endless{block: []byte("x")}); !errors.Is(err, bundle.ErrLimit) {
		t.Errorf("an entry: got %v, want a limit", err)
	}
}

func TestValidate(t *testing.T) {
	chart := bundle.NewChart([]byte("chart"))
	for want, b := range map[string]bundle.Bundle{
		"does not stay inside": {Files: bundle.Files{{Path: "../a"}}},
		"out of order":         {Files: bundle.Files{{Path: "b"}, {Path: "a"}}},
		"the root":             {Config: bundle.Config{Root: ".."}},
		"is missing":           {Config: bundle.Config{Charts: []bundle.ChartRef{{Path: "c.tgz", Digest: chart.Digest}}}},
		"does not name":        {Charts: []bundle.Chart{chart}},
	} {
		if err := b.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

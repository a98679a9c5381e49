package bundle_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/testbed/must"
)

const manifest = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"

// tree maps paths to content. Content that starts with "-> " makes a link.
type tree map[string]string

func (files tree) fs() fstest.MapFS {
	repo := fstest.MapFS{}
	for name, content := range files {
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			repo[name] = &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
		} else {
			repo[name] = &fstest.MapFile{Data: []byte(content)}
		}
	}
	return repo
}

func (files tree) files() bundle.Files {
	contents := map[string][]byte{}
	for name, content := range files {
		contents[name] = []byte(content)
	}
	return bundle.NewFiles(contents)
}

func (files tree) tgz(t testing.TB) []byte {
	t.Helper()
	var out bytes.Buffer
	zipper := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipper)
	for _, file := range files.files() {
		must.OK(t, archive.WriteHeader(&tar.Header{Name: file.Path, Size: int64(len(file.Data))}))
		_, err := archive.Write(file.Data)
		must.OK(t, err)
	}
	must.OK(t, errors.Join(archive.Close(), zipper.Close()))
	return out.Bytes()
}

func chartYAML(name string) string { return "apiVersion: v2\nname: " + name + "\nversion: 1.0.0\n" }

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func asJSON[T any](t testing.TB, value T) string {
	t.Helper()
	encoded, err := json.Marshal(value)
	must.OK(t, err)
	return string(encoded)
}

func paths(files bundle.Files) string {
	var names []string
	for _, file := range files {
		names = append(names, file.Path)
	}
	return strings.Join(names, " ")
}

// read loads the bundle in the directory "app", which must work.
func read(t testing.TB, files tree, fetcher bundle.Fetcher) (*bundle.Bundle, []bundle.Finding) {
	t.Helper()
	b, findings, err := bundle.Read(t.Context(), files.fs(), bundle.Location{Dir: "app"}, bundle.ReadOptions{Fetcher: fetcher})
	must.OK(t, err)
	return b, findings
}

func resolve(t testing.TB, b *bundle.Bundle, customizations ...string) *bundle.Resolved {
	t.Helper()
	resolved, err := b.Resolve(bundle.Selection{Customizations: customizations})
	must.OK(t, err)
	return resolved
}

// expectFindings compares findings, as "SEVERITY FILE:LINE: MESSAGE", with patterns in which "..." stands for any text.
func expectFindings(t testing.TB, findings []bundle.Finding, patterns ...string) {
	t.Helper()
	var got []string
	for i, finding := range findings {
		line := fmt.Sprintf("%s %s", finding.Severity, finding.Error())
		if i < len(patterns) && matches(line, patterns[i]) {
			line = patterns[i]
		}
		got = append(got, line)
	}
	equal(t, "findings", strings.Join(got, "\n"), strings.Join(patterns, "\n"))
}

func matches(line, pattern string) bool {
	for i, part := range strings.Split(pattern, "...") {
		before, after, found := strings.Cut(line, part)
		if !found || i == 0 && before != "" {
			return false
		}
		line = after
	}
	return true
}

// shelf is a Fetcher that serves from memory.
type shelf struct {
	// charts are keyed by "REPO CHART VERSION", and remotes by URL.
	charts   map[string]bundle.FetchedChart
	remotes  map[string]bundle.FetchedRemote
	requests []string
}

var errNotOnShelf = errors.New("not found")

func (s *shelf) Chart(_ context.Context, request bundle.ChartRequest) (bundle.FetchedChart, error) {
	key := strings.Join(strings.Fields(request.Repo+" "+request.Chart+" "+request.Version), " ")
	s.requests = append(s.requests, strings.TrimSpace(key+" "+request.Pin.Digest))
	if chart, ok := s.charts[key]; ok {
		return chart, nil
	}
	return bundle.FetchedChart{}, errNotOnShelf
}

func (s *shelf) Remote(_ context.Context, request bundle.RemoteRequest) (bundle.FetchedRemote, error) {
	s.requests = append(s.requests, strings.TrimSpace(request.URL+" "+request.Pin.Commit))
	if remote, ok := s.remotes[request.URL]; ok {
		return remote, nil
	}
	return bundle.FetchedRemote{}, errNotOnShelf
}

func published(t testing.TB, name string, files tree) bundle.FetchedChart {
	t.Helper()
	all := tree{name + "/Chart.yaml": chartYAML(name)}
	for file, content := range files {
		all[name+"/"+file] = content
	}
	archive := all.tgz(t)
	return bundle.FetchedChart{Archive: archive, Pin: bundle.Pin{Digest: bundle.NewChart(archive).Digest}}
}

package fetch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/testbed/must"
)

// largeIndex is laid out as Helm writes it, with 1.2 KB for each version and text that looks like fields.
func largeIndex(charts, versions int) []byte {
	out := bytes.NewBufferString("apiVersion: v1\nentries:\n")
	for chart := range charts {
		fmt.Fprintf(out, "  chart%d:\n", chart)
		for version := range versions {
			fmt.Fprintf(out, `  - annotations:
      images: |
        - name: web
          version: 9.9.9

        # urls:
    dependencies:
    - name: common
      version: 2.x.x
    description: %s
      version: 8.8.8
    digest: fe%062x
    name: chart%d
    urls:
    - https://charts.example.com/stable/chart%[3]d-1.%[4]d.0.tgz
    version: 1.%[4]d.0
`, `"`+strings.Repeat("Some words. ", 70), version, chart, version)
		}
	}
	return bytes.ReplaceAll(append(out.Bytes(), "generated: \"2026-01-01T00:00:00Z\"\n"...), []byte("8.8.8\n"), []byte("8.8.8\"\n"))
}

func readBytes(data []byte) (*index, error) {
	return readIndex(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
}

func TestAnIndexReadInPiecesEqualsOneReadWhole(t *testing.T) {
	helm := largeIndex(3, 500)
	asJSON, err := yaml.YAMLToJSON(helm)
	must.OK(t, err)
	for name, c := range map[string]struct {
		data     []byte
		inPieces bool
	}{
		"Helm's":       {helm, true},
		"JSON":         {asJSON, true},
		"CRLF and BOM": {bytes.ReplaceAll([]byte("\ufeffentries:\n  web:\n  - version: 1.10\n    urls: [a]\n"), []byte("\n"), []byte("\r\n")), true},
		"deeper":       {[]byte("---\nentries:\n    none: []\n    \"web\":\n        -   urls:\n                - a\n            version:\n              '2.0.0'\n        -   name: web\n            version: 3.0.0\nserverInfo:\n  a: b\n"), true},
		"flow":         {[]byte("entries:\n  web:\n  - {version: 1.0.0, urls: [a]}\n"), false},
		"quoted":       {[]byte("entries:\n  web:\n  - \"version\": 1.0.0\n"), false},
		"anchors":      {[]byte("entries:\n  a:\n  - urls: &u [a]\n  web:\n  - urls: *u\n"), false},
		"lone dash":    {[]byte("entries:\n  web:\n  -\n    version: 1.0.0\n"), false},
		"empty":        {[]byte("entries: {}\n"), false},
	} {
		var want index
		if err := yamlv3.Unmarshal(c.data, &want); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		data := c.data
		if c.inPieces { // It is then too large to be read any other way.
			data = append(bytes.Clone(data), bytes.Repeat([]byte(strings.Repeat(" ", 1023)+"\n"), maxWholeIndex/1024)...)
		}
		if got, err := readBytes(data); err != nil || !cmp.Equal(&want, got, cmpopts.EquateEmpty()) {
			t.Errorf("%s: %v\n%.2000s", name, err, cmp.Diff(&want, got))
		}
	}
	for _, text := range []string{"", "<html>", "entries:\n", "entries: [a]\n", `{"entries": {"web": [`, "entries:\n  - a\n", "entries:\n  web:\n  - - a\n"} {
		if _, err := readBytes([]byte(text)); !errors.Is(err, errNoIndex) {
			t.Errorf("%q: %v", text, err)
		}
	}
	if _, err := readBytes([]byte("entries:\n  web:\n" + strings.Repeat("  - {version: 1.0.0}\n", maxWholeIndex/20))); !errors.Is(err, errIrregular) {
		t.Errorf("a large index in flow style: %v", err)
	}
}

func TestAnIndexIsSharedOnlyUnderOneCredential(t *testing.T) {
	var mu sync.Mutex
	var downloads []string
	versions, modified := map[string]string{"": "1.0.0", "one": "2.0.0", "two": "3.0.0"}, time.Now().Add(-time.Hour)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		_, password, _ := r.BasicAuth()
		answer := httptest.NewRecorder()
		http.ServeContent(answer, r, "", modified, strings.NewReader("entries:\n  web:\n  - urls: [a]\n    version: "+versions[password]+"\n"))
		if answer.Code == http.StatusOK {
			downloads = append(downloads, password)
		}
		w.Header().Set("Last-Modified", answer.Header().Get("Last-Modified"))
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	}))
	defer server.Close()
	everywhere, _ := CompileURLPattern("http://")
	var shared Indexes
	wantVersion := func(password, want string) {
		t.Helper()
		options := Options{Indexes: &shared}
		if password != "" {
			options.Credentials = Credentials{Default: &Credential{Username: "user", Password: password}, Allowed: everywhere}
		}
		if got, err := New(options).Version(t.Context(), bundle.ChartRequest{Repo: server.URL, Chart: "web"}); got != want || err != nil {
			t.Errorf("%q got %s, not %s: %v", password, got, want, err)
		}
	}
	for _, password := range []string{"one", "", "two", "one"} {
		var all sync.WaitGroup
		for range 8 {
			all.Go(func() { wantVersion(password, versions[password]) })
		}
		all.Wait()
	}
	if diff := cmp.Diff([]string{"one", "", "two"}, downloads); diff != "" {
		t.Errorf("downloads (-want +got):\n%s", diff)
	}
	// Two changes under one date, which has not passed yet.
	for _, version := range []string{"1.1.0", "1.2.0"} {
		mu.Lock()
		if versions[""] = version; modified.Before(time.Now()) {
			modified = time.Now().Add(time.Hour)
		}
		mu.Unlock()
		wantVersion("", version)
	}
}

func TestAnIndexIsReadAfterTheCacheDirectoryWasCleanedAway(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "entries:\n  web:\n  - urls: [a]\n    version: 1.0.0\n")
	}))
	defer server.Close()
	fetcher := New(Options{Git: &git.Client{Dir: filepath.Join(t.TempDir(), "gone")}})
	if got, err := fetcher.Version(t.Context(), bundle.ChartRequest{Repo: server.URL, Chart: "web"}); got != "1.0.0" || err != nil {
		t.Errorf("got %q: %v", got, err)
	}
}

func TestIndexesPastTheBoundDropTheLeastUsed(t *testing.T) {
	var shared Indexes
	entry := func(name string) *sharedIndex {
		address, _ := parseHTTP("https://charts.example.com/" + name)
		return shared.entry(address, access{})
	}
	old, recent := entry("old"), entry("recent")
	old.size, recent.size, old.used = maxIndexesBytes/2, maxIndexesBytes/2, time.Time{}
	if entry("new"); entry("recent") != recent || entry("old") == old {
		t.Error("the wrong index was dropped, or none")
	}
}

// BenchmarkA50MBIndex also reports the most that the heap grew while one was read, and what stays.
func BenchmarkA50MBIndex(b *testing.B) {
	data := largeIndex(200, 215)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		if _, err := readBytes(data); err != nil {
			b.Fatal(err)
		}
	}
	defer debug.SetGCPercent(debug.SetGCPercent(10)) // The input would otherwise leave room for as much garbage.
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / 1e6
	}
	runtime.GC()
	before, peak, done := heap(), 0.0, make(chan *index, 1)
	go func() {
		listing, _ := readBytes(data)
		done <- listing
	}()
	for ticker := time.NewTicker(5 * time.Millisecond); len(done) == 0; <-ticker.C {
		peak = max(peak, heap()-before)
	}
	runtime.GC()
	b.ReportMetric(float64(len(data))/1e6, "input-MB")
	b.ReportMetric(peak, "peak-MB")
	b.ReportMetric(heap()-before, "kept-MB")
	runtime.KeepAlive(<-done)
	runtime.KeepAlive(data)
}

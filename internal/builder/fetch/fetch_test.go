package fetch_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/fetch"
	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/registryserver"
	"github.com/fleet/fleet/internal/testbed/tools"
)

const password = "s3cret-token"

func chartYAML(version string) string { return "apiVersion: v2\nname: web\nversion: " + version + "\n" }

func tarOf(files map[string]string) []byte {
	tree := fstest.MapFS{}
	for name, content := range files {
		tree[name] = &fstest.MapFile{Data: []byte(content), Mode: 0o644}
	}
	var out bytes.Buffer
	writer := tar.NewWriter(&out)
	must.Do(writer.AddFS(tree))
	must.Do(writer.Close())
	return out.Bytes()
}

func encode(data []byte, codec func(io.Writer) io.WriteCloser) []byte {
	var out bytes.Buffer
	writer := codec(&out)
	must.Get(writer.Write(data))
	must.Do(writer.Close())
	return out.Bytes()
}

func gzipped(data []byte) []byte {
	return encode(data, func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) })
}

func chartArchive(version string) []byte {
	return gzipped(tarOf(map[string]string{"web/Chart.yaml": chartYAML(version)}))
}

// site is a web server that notes each request, with the password and the Referer that came with it.
type site struct {
	*httptest.Server
	mu       sync.Mutex
	files    map[string][]byte
	requests []string
}

// newSite serves files. One whose content starts with "to " redirects, and one under /private needs the password.
func newSite(t *testing.T, files map[string][]byte) *site {
	s := &site{files: files}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	return s
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, given, _ := r.BasicAuth()
	s.requests = append(s.requests, strings.TrimSpace(r.URL.RequestURI()+" "+given+" "+r.Referer()))
	data, ok := s.files[r.URL.Path]
	switch target, redirects := strings.CutPrefix(string(data), "to "); {
	case strings.HasPrefix(r.URL.Path, "/private") && given != password:
		http.Error(w, password, http.StatusUnauthorized)
	case !ok:
		http.NotFound(w, r)
	case redirects:
		http.Redirect(w, r, target, http.StatusFound)
	default:
		_, _ = w.Write(data)
	}
}

func (s *site) put(path string, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[path] = data
}

func (s *site) wantRequests(t *testing.T, want ...string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if diff := cmp.Diff(want, s.requests); diff != "" {
		t.Errorf("requests (-want +got):\n%s", diff)
	}
	s.requests = nil
}

func indexOf(urls ...string) []byte {
	index := "apiVersion: v1\nentries:\n  web:\n"
	for _, url := range urls {
		_, version, _ := strings.Cut(strings.TrimSuffix(url, ".tgz"), "web-")
		index += fmt.Sprintf("  - {version: %s, urls: [%q]}\n", version, url)
	}
	return []byte(index)
}

func wantFailure(t *testing.T, err error, reason v1alpha1.Reason, text string) {
	t.Helper()
	if network.ReasonOf(err) != reason || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), password) {
		t.Errorf("got %s: %v\nwant %s with %q and no password", network.ReasonOf(err), err, reason, text)
	}
}

func anonymous() *fetch.Fetcher { return fetch.New(fetch.Options{}) }

func withLogin(pattern string) *fetch.Fetcher {
	return fetch.New(fetch.Options{Credentials: fetch.Credentials{
		Default: &fetch.Credential{Username: "ci", Password: password}, Allowed: must.Get(fetch.CompileURLPattern(pattern)),
	}})
}

func TestAHelmRepositoryResolvesVersionsAndKeepsPins(t *testing.T) {
	repo := newSite(t, map[string][]byte{"/html/index.yaml": []byte("<html>")})
	var urls []string
	for _, version := range []string{"1.2.0", "1.10.0", "v2.0.0", "3.0.0-rc.1"} {
		urls = append(urls, "files/web-"+version+".tgz")
		repo.put("/charts/files/web-"+version+".tgz", chartArchive(version))
	}
	repo.put("/charts/index.yaml", indexOf(urls...))
	request := func(version string) bundle.ChartRequest {
		return bundle.ChartRequest{Repo: repo.URL + "/charts", Chart: "web", Version: version}
	}
	fetcher := anonymous()
	for wanted, want := range map[string]string{"": "v2.0.0", "1.2.0": "1.2.0", "^1": "1.10.0", "2.0.0": "v2.0.0", ">2.0.0-0": "3.0.0-rc.1"} {
		got := must.Get(fetcher.Chart(t.Context(), request(wanted)))
		if got.Pin.Version != want || !bytes.Equal(got.Archive, chartArchive(want)) || got.Pin.Digest != bundle.NewChart(got.Archive).Digest {
			t.Errorf("version %q gave %+v, want %s as published", wanted, got.Pin, want)
		}
	}
	if count := strings.Count(strings.Join(repo.requests, " "), "index.yaml"); count != 1 {
		t.Errorf("one build fetched the index %d times", count)
	}

	pinned := request("^1")
	pinned.Pin = must.Get(fetcher.Chart(t.Context(), request("1.2.0"))).Pin
	if got := must.Get(anonymous().Chart(t.Context(), pinned)); got.Pin != pinned.Pin {
		t.Errorf("the pin %+v gave %+v", pinned.Pin, got.Pin)
	}
	repo.put("/charts/files/web-1.2.0.tgz", chartArchive("6.6.6"))
	_, err := anonymous().Chart(t.Context(), pinned)
	wantFailure(t, err, v1alpha1.ReasonChecksumMismatch, "forceSyncGeneration")

	for request, text := range map[bundle.ChartRequest]string{
		request("^4"): "newest: 3.0.0-rc.1, v2.0.0",
		{Repo: repo.URL + "/charts/", Chart: "wep"}: "charts: web",
		{Repo: repo.URL + "/typo", Chart: "web"}:    "/typo/index.yaml",
		{Repo: repo.URL + "/html", Chart: "web"}:    "helm repo add",
	} {
		_, err := fetcher.Chart(t.Context(), request)
		wantFailure(t, err, v1alpha1.ReasonRemoteNotFound, text)
	}
	repo.put("/charts/index.yaml", fmt.Appendf(nil, `{"entries": {"web": [{"version": "1.2.0", "urls": [%q], "digest": "%064d"}]}}`, urls[0], 0))
	_, err = anonymous().Chart(t.Context(), request(""))
	wantFailure(t, err, v1alpha1.ReasonChecksumMismatch, "index.yaml lists")
}

func TestACredentialGoesOnlyToTheServerItWasGivenFor(t *testing.T) {
	cdn := newSite(t, map[string][]byte{"/web-2.0.0.tgz": chartArchive("2.0.0"), "/web-3.0.0.tgz": chartArchive("3.0.0")})
	repo := newSite(t, map[string][]byte{
		"/private/index.yaml":    indexOf("web-1.0.0.tgz", cdn.URL+"/web-2.0.0.tgz", "web-3.0.0.tgz"),
		"/private/web-1.0.0.tgz": chartArchive("1.0.0"),
		"/private/web-3.0.0.tgz": []byte("to " + cdn.URL + "/web-3.0.0.tgz"),
	})
	typed := strings.Replace(repo.URL, "://", "://ci:"+password+"@", 1)
	for url, fetcher := range map[string]*fetch.Fetcher{repo.URL: withLogin(repo.URL + "/"), typed: anonymous()} {
		for _, version := range []string{"1.0.0", "2.0.0", "3.0.0"} {
			must.Get(fetcher.Chart(t.Context(), bundle.ChartRequest{Repo: url + "/private", Chart: "web", Version: version}))
		}
		repo.wantRequests(t, "/private/index.yaml "+password, "/private/web-1.0.0.tgz "+password, "/private/web-3.0.0.tgz "+password)
		cdn.wantRequests(t, "/web-2.0.0.tgz", "/web-3.0.0.tgz")
	}
	for _, pattern := range []string{"", "https://charts.example.com/", "127"} {
		_, err := withLogin(pattern).Chart(t.Context(), bundle.ChartRequest{Repo: repo.URL + "/private", Chart: "web"})
		wantFailure(t, err, v1alpha1.ReasonAuthenticationFailed, "helmRepoURLRegex")
		repo.wantRequests(t, "/private/index.yaml")
	}
}

func TestATokenInTheQueryDoesNotFollowARedirect(t *testing.T) {
	cdn := newSite(t, map[string][]byte{"/web.tgz": chartArchive("1.0.0")})
	origin := newSite(t, map[string][]byte{"/web.tgz": []byte("to " + cdn.URL + "/web.tgz")})
	must.Get(anonymous().Chart(t.Context(), bundle.ChartRequest{Chart: origin.URL + "/web.tgz?token=" + password}))
	cdn.wantRequests(t, "/web.tgz")
}

func TestAPatternDoesNotMatchAHostThatOnlyStartsLikeIt(t *testing.T) {
	for _, c := range []struct {
		pattern, url string
		want         bool
	}{
		{`https://charts\.example\.com`, "https://charts.example.com/stable", true},
		{`https://charts\.example\.com`, "https://charts.example.com:8443", true},
		{`https://charts\.example\.com`, "https://charts.example.com.other.test/", false},
		{`https://charts\.example\.com`, "https://charts.example.com@other.test/", false},
		{`https://charts\.example\.com`, "https://charts.example.com:x@other.test/", false},
		{`https://charts\.example\.com`, "https://other.test/https://charts.example.com", false},
		{`https://a\.test|oci://b\.test`, "oci://b.test/web", true},
		{`git@example\.com`, "git@example.com:a/b", true},
		{`git@example\.com`, "git@example.com.other.test:a/b", false},
		{`https://`, "https://any.test/", true},
		{`.*`, "oci://any.test/web", true},
	} {
		if got := must.Get(fetch.CompileURLPattern(c.pattern)).Match(c.url); got != c.want {
			t.Errorf("%s on %s is %v", c.pattern, c.url, got)
		}
	}
}

func TestCredentialsAreChosenByPathAndResultsAreNotShared(t *testing.T) {
	files := &site{files: map[string][]byte{"/private/web.tgz": chartArchive("1.0.0")}}
	server := httptest.NewUnstartedServer(files)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	ca := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	byPath := must.Get(fetch.ParseCredentialsByPath(fmt.Appendf(nil,
		"\ufeff/apps/web/: {username: ci, password: %s, caBundle: %s}\r\napps/*: {username: ci, password: other, insecureSkipVerify: true}\r\n", password, ca)))
	fetcher := fetch.New(fetch.Options{Credentials: fetch.Credentials{ByPath: byPath, Allowed: must.Get(fetch.CompileURLPattern(server.URL))}})
	get := func(dir string) error {
		_, err := fetcher.Chart(t.Context(), bundle.ChartRequest{Chart: server.URL + "/private/web.tgz", BundleDir: dir})
		return err
	}
	must.Do(get("apps/web"))
	wantFailure(t, get("apps/db"), v1alpha1.ReasonAuthenticationFailed, "refused the credential")
	wantFailure(t, get("other"), v1alpha1.ReasonTLSFailed, "caBundle")

	for _, broken := range []string{"a: " + password, "a: {caBundle: " + password + "}", "'[': {}", "a:"} {
		if _, err := fetch.ParseCredentialsByPath([]byte(broken)); err == nil || strings.Contains(err.Error(), password) {
			t.Errorf("%q gave %v", broken, err)
		}
	}
}

func TestArchivesOfEveryFormat(t *testing.T) {
	files := map[string]string{"repo-1/charts/web/Chart.yaml": chartYAML("1.0.0"), "repo-1/charts/db/Chart.yaml": ""}
	var zipped bytes.Buffer
	zipWriter := zip.NewWriter(&zipped)
	for name, content := range files {
		must.Get(io.WriteString(must.Get(zipWriter.Create(name)), content))
	}
	must.Do(zipWriter.Close())
	plain := tarOf(files)
	server := newSite(t, map[string][]byte{
		"/a.tar": plain, "/a.tgz": gzipped(plain), "/a.zip": zipped.Bytes(), "/page": []byte("<!doctype html>"),
		"/a.tar.xz":  encode(plain, func(w io.Writer) io.WriteCloser { return must.Get(xz.NewWriter(w)) }),
		"/a.tar.zst": encode(plain, func(w io.Writer) io.WriteCloser { return must.Get(zstd.NewWriter(w)) }),
		"/a.tar.bz2": must.Get(base64.StdEncoding.DecodeString(bzip2Archive)),
		"/bomb.tgz":  gzipped(tarOf(map[string]string{"web/zeros": strings.Repeat("0", 1<<20)})),
		"/large.tgz": make([]byte, 1<<20),
	})
	fetcher := fetch.New(fetch.Options{Limits: bundle.Limits{MaxBytes: 1 << 16}})
	get := func(path string) (bundle.FetchedChart, error) {
		return fetcher.Chart(t.Context(), bundle.ChartRequest{Chart: server.URL + path})
	}
	want := bundle.Files{{Path: "Chart.yaml", Data: []byte(chartYAML("1.0.0"))}}
	must.Get(get(fmt.Sprintf("/a.tar//repo-1/charts/web?b=2&checksum=sha256:%x&archive=tar&a=%%2f", sha256.Sum256(plain))))
	server.wantRequests(t, "/a.tar?b=2&a=%2f")
	for _, name := range []string{"/a.tar", "/a.tgz", "/a.zip", "/a.tar.xz", "/a.tar.zst", "/a.tar.bz2"} {
		got, err := get(name + "//*/charts/web")
		if diff := cmp.Diff(want, got.Files); err != nil || diff != "" || got.Pin.Digest == "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
	for _, c := range []struct {
		path   string
		reason v1alpha1.Reason
		text   string
	}{
		{fmt.Sprintf("/a.tgz?checksum=md5:%032d", 0), v1alpha1.ReasonChecksumMismatch, "its checksum is md5:"},
		{"/a.tgz?checksum=file:sums", v1alpha1.ReasonInvalidURL, "checksum=file:sums is not supported"},
		{"/a.tgz?archive=rar", v1alpha1.ReasonInvalidURL, "archive=rar"},
		{"/a.tgz//repo-1/charts/typo", v1alpha1.ReasonRemoteNotFound, "repo-1/charts/db, repo-1/charts/web"},
		{"/missing.tgz?token=" + password, v1alpha1.ReasonRemoteNotFound, "404"},
		{"/page", v1alpha1.ReasonFetchFailed, "git::"},
		{"/bomb.tgz//web", v1alpha1.ReasonFetchTooLarge, "--max-bundle-bytes"},
		{"/large.tgz", v1alpha1.ReasonFetchTooLarge, "--max-bundle-bytes"},
	} {
		_, err := get(c.path)
		wantFailure(t, err, c.reason, c.text)
	}
}

func TestChartsThatHelmPushedToARegistry(t *testing.T) {
	var mu sync.Mutex
	locked := false
	registry := registryserver.New(t, registryserver.Options{Wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			if _, given, _ := r.BasicAuth(); locked && given != password {
				w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			next.ServeHTTP(w, r)
		})
	}})
	dir := t.TempDir()
	for _, version := range []string{"1.0.0", "1.1.0+build.7"} {
		file := filepath.Join(dir, "web.tgz")
		must.Do(os.WriteFile(file, chartArchive(version), 0o600))
		push := exec.CommandContext(t.Context(), tools.Path(t, "helm"), "push", "--plain-http", file, "oci://"+registry.Host+"/charts")
		push.Env = []string{"HOME=" + dir}
		if output, err := push.CombinedOutput(); err != nil {
			t.Fatalf("helm push: %v\n%s", err, output)
		}
	}
	mu.Lock()
	locked = true
	mu.Unlock()

	url := "oci://" + registry.Host + "/charts/web"
	fetcher := withLogin("oci://" + registry.Host + "/")
	first := must.Get(fetcher.Chart(t.Context(), bundle.ChartRequest{Repo: url, Version: "1.0.0"}))
	for request, want := range map[bundle.ChartRequest]string{
		{Repo: url}: "1.1.0+build.7", {Repo: url, Chart: "ignored", Version: "~1.0"}: "1.0.0", {Chart: url, Version: "1.1.0+build.7"}: "1.1.0+build.7",
		{Chart: url + ":1.0.0"}: "1.0.0", {Repo: url, Version: "^1", Pin: first.Pin}: "1.0.0",
	} {
		if got, err := fetcher.Chart(t.Context(), request); err != nil || got.Pin.Version != want || !bytes.Equal(got.Archive, chartArchive(want)) {
			t.Errorf("%+v gave %+v, %v; want %s", request, got.Pin, err, want)
		}
	}
	for _, request := range []bundle.ChartRequest{{Repo: url, Version: "9.0.0"}, {Repo: url, Version: "^9"}, {Repo: url + "-typo"}} {
		_, err := fetcher.Chart(t.Context(), request)
		wantFailure(t, err, v1alpha1.ReasonRemoteNotFound, url)
	}
	_, err := anonymous().Chart(t.Context(), bundle.ChartRequest{Repo: url})
	wantFailure(t, err, v1alpha1.ReasonAuthenticationFailed, "none was sent")
}

func TestChartsAndBasesInGit(t *testing.T) {
	ctx := t.Context()
	repo := must.Get(gitserver.New(t, gitserver.Options{}).NewRepo(ctx, "shared"))
	must.Do(os.MkdirAll(filepath.Join(repo.Dir, "charts/web"), 0o700))
	must.Do(os.Symlink("../../LICENSE", filepath.Join(repo.Dir, "charts/web/LICENSE")))
	must.Do(os.Symlink(".", filepath.Join(repo.Dir, "loop")))
	first := must.Get(repo.Push(ctx, "first", gitserver.Files{"charts/web/Chart.yaml": chartYAML("1.0.0"), "LICENSE": "free", "base/kustomization.yaml": "1"}))
	must.Get(repo.Git(ctx, "tag", "v1"))
	second := must.Get(repo.Push(ctx, "second", gitserver.Files{"charts/web/Chart.yaml": chartYAML("2.0.0"), "base/kustomization.yaml": "2"}))

	want := bundle.FetchedChart{Pin: bundle.Pin{Commit: first}, Files: bundle.Files{
		{Path: "Chart.yaml", Data: []byte(chartYAML("1.0.0"))}, {Path: "LICENSE", Data: []byte("free")},
	}}
	for _, request := range []bundle.ChartRequest{
		{Chart: "git::" + repo.URL + "//charts/web?ref=v1&depth=1"}, {Chart: repo.URL + "//charts/web", Pin: want.Pin},
	} {
		if diff := cmp.Diff(want, must.Get(anonymous().Chart(ctx, request))); diff != "" {
			t.Errorf("%+v: %s", request, diff)
		}
	}
	for request, commit := range map[bundle.RemoteRequest]string{
		{URL: repo.URL + "//base?ref=v1"}: first, {URL: repo.URL + "/base"}: second, {URL: repo.URL + "/base", Pin: want.Pin}: first,
	} {
		got := must.Get(anonymous().Remote(ctx, request))
		if _, ok := got.Files.Get("base/kustomization.yaml"); !ok || got.Dir != "base" || got.Pin.Commit != commit {
			t.Errorf("%+v gave %s at %+v", request, got.Dir, got.Pin)
		}
	}
	for chart, reason := range map[string]v1alpha1.Reason{
		"git::" + repo.URL + "//typo": v1alpha1.ReasonRemoteNotFound, "git::" + repo.URL + "?ref=v9": v1alpha1.ReasonRefNotFound,
		"git::" + repo.URL + "//../x": v1alpha1.ReasonInvalidURL, "git::file://" + repo.Dir: v1alpha1.ReasonInvalidURL,
		"s3::https://example.com/a": v1alpha1.ReasonInvalidURL,
	} {
		_, err := anonymous().Chart(ctx, bundle.ChartRequest{Chart: chart})
		wantFailure(t, err, reason, "")
	}
}

func TestMessagesLoseCredentialsAndKeepTheRest(t *testing.T) {
	for message, want := range map[string]string{
		`get "https://ci:a/b@c@example.com/a" for me@example.com`: `get "https://example.com/a" for me@example.com`,
		"https://token@example.com/a and ssh://ci:b@example.com":  "https://example.com/a and ssh://example.com",
		"git::https://example.com/a?ref=v1&sshkey=abc failed":     "git::https://example.com/a?ref=v1&sshkey=REDACTED failed",
		"oci://example.com:5000/web@sha256:1234":                  "oci://example.com:5000/web@sha256:1234",
	} {
		if got := network.Redact(message); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestARemoteFileIsPinnedByItsDigest(t *testing.T) {
	server := newSite(t, map[string][]byte{"/a/b/raw/crd.yaml": []byte("kind: A"), "/a/b/blob/crd.yaml": []byte("\n<html>")})
	request := bundle.RemoteRequest{URL: server.URL + "/a/b/raw/crd.yaml"}
	got := must.Get(anonymous().Remote(t.Context(), request))
	if string(got.Data) != "kind: A" || got.Files != nil {
		t.Errorf("got %+v", got)
	}
	server.put("/a/b/raw/crd.yaml", []byte("kind: B"))
	request.Pin = got.Pin
	_, err := anonymous().Remote(t.Context(), request)
	wantFailure(t, err, v1alpha1.ReasonChecksumMismatch, got.Pin.Digest)
	_, err = anonymous().Remote(t.Context(), bundle.RemoteRequest{URL: server.URL + "/a/b/blob/crd.yaml"})
	wantFailure(t, err, v1alpha1.ReasonRemoteNotFound, "raw file")
}

// bzip2Archive holds repo-1/charts/web/Chart.yaml. Go reads bzip2, but cannot write it.
const bzip2Archive = "QlpoOTFBWSZTWYmyoA4AAIZfgMqQQAP/EAwAAQB6Z9+gCCggAHUNKaBpoAA0APU0yBJJTaE9EyaNBiMJoHphAihBNIIEU6cZyaDS" +
	"oEMiu7das3w1ldrY/qxC4KQCC0EMRFhCxSLF5SGOdH+3oGuv8CQljhvWZ+t8E/4yPb7SSpouHFlRFqGjjQ3PS5JBsLuSKcKEhE2VAHA="

package builder_test

import (
	"archive/tar"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
)

// chartRepository serves the chart "web" to those who know the password.
type chartRepository struct {
	mu       sync.Mutex
	versions []string
}

func (c *chartRepository) offer(versions ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.versions = versions
}

func (c *chartRepository) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	version := strings.TrimSuffix(r.URL.Path[1:], ".tgz")
	switch _, given, _ := r.BasicAuth(); {
	case given != password:
		out.WriteHeader(http.StatusUnauthorized)
	case len(c.versions) == 0:
		out.WriteHeader(http.StatusServiceUnavailable)
	case slices.Contains(c.versions, version):
		zipped := gzip.NewWriter(out)
		archive := tar.NewWriter(zipped)
		_ = archive.AddFS(fstest.MapFS{
			"web/Chart.yaml":        {Data: []byte("apiVersion: v2\nname: web\nversion: " + version)},
			"web/templates/cm.yaml": {Data: []byte(configMap("web", version))},
		})
		_, _ = archive.Close(), zipped.Close()
	default:
		_, _ = fmt.Fprintln(out, "entries:\n  web:")
		for _, version := range c.versions {
			_, _ = fmt.Fprintf(out, "  - {version: %s, urls: [%[1]s.tgz]}\n", version)
		}
	}
}

func TestALockHoldsUntilTheBundleChangesOrASyncIsForced(t *testing.T) {
	w := newWorld(t)
	charts := &chartRepository{}
	server := httptest.NewServer(charts)
	defer server.Close()
	must.Do(admin.Create(t.Context(), &corev1.Secret{ObjectMeta: w.meta("charts"), StringData: map[string]string{"username": "ci", "password": password}}))
	options := func(replicas int) gitserver.Files {
		return gitserver.Files{"web/fleet.yaml": fmt.Sprintf("helm: {repo: %s, chart: web, version: ^1, values: {replicas: %d}}", server.URL, replicas)}
	}
	wantVersion := func(when, commit, want string) {
		t.Helper()
		w.built(commit)
		wantEqual(t, "the version "+when, want, w.content("shop-web").Config.Lock[0].Version)
	}

	commit := w.push(options(1))
	w.follow("shop", v1alpha1.GitRepoSpec{HelmSecretName: "charts"})
	w.fails(v1alpha1.ReasonAuthenticationFailed, "helmRepoURLRegex")
	w.editSpec(func(s *v1alpha1.GitRepoSpec) { s.HelmRepoURLRegex = server.URL })
	w.fails(v1alpha1.ReasonFetchFailed, "503")
	charts.offer("1.0.0")
	wantVersion("once the server is back", commit, "1.0.0")

	charts.offer("1.0.0", "1.1.0")
	wantVersion("after a README commit", w.push(gitserver.Files{"README.md": "1"}), "1.0.0")
	w.restart()
	wantVersion("after a restart", w.push(gitserver.Files{"README.md": "2"}), "1.0.0")
	w.emptyRegistry()
	wantVersion("after the registry lost it", w.push(gitserver.Files{"README.md": "3"}), "1.0.0")
	charts.offer("1.1.0")
	w.restart()
	wantVersion("after it left the repository", w.push(gitserver.Files{"README.md": "4"}), "1.0.0")

	w.restart()
	wantVersion("after a change of values", w.push(options(2)), "1.1.0")
	charts.offer("1.1.0", "1.2.0")
	commit = w.push(options(3))
	wantVersion("after another", commit, "1.2.0")
	charts.offer("1.2.0", "1.3.0")
	byPath := map[string]string{"secrets-path.yaml": "w*: {username: ci, password: " + password + "}"}
	must.Do(admin.Create(t.Context(), &corev1.Secret{ObjectMeta: w.meta("by-path"), StringData: byPath}))
	w.editSpec(func(s *v1alpha1.GitRepoSpec) { s.HelmSecretName, s.HelmSecretNameForPaths = "unused", "by-path" })
	wantVersion("after a change of credentials", commit, "1.2.0")
	w.editSpec(func(s *v1alpha1.GitRepoSpec) { s.ForceSyncGeneration++ })
	wantVersion("after a forced sync", commit, "1.3.0")
}

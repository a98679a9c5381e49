//go:build unix

package builder_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/builder/publish"
	"github.com/fleet/fleet/internal/daemon"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/registryserver"
)

// bench is a builder with its default settings, in a namespace of its own.
type bench struct {
	*testing.B
	namespace           string
	registry            *registryserver.Registry
	cached              client.Reader
	hubReads, hubWrites atomic.Int64
}

func newBench(tb *testing.B) *bench {
	b := &bench{B: tb, namespace: fmt.Sprintf("bench-%d", namespaces.Add(1)), registry: registryserver.New(tb, registryserver.Options{Referrers: true})}
	must.Do(admin.Create(b.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: b.namespace}}))
	config := cluster.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.Method != http.MethodGet {
				b.hubWrites.Add(1)
			} else if !r.URL.Query().Has("watch") {
				b.hubReads.Add(1)
			}
			return next.RoundTrip(r)
		})
	})
	cached := cache.Options{DefaultNamespaces: map[string]cache.Config{b.namespace: {}}}
	mgr := must.Get(new(daemon.Options).NewManager(config, "", manager.Options{Cache: cached}))
	must.Do(builder.Setup(b.Context(), mgr, builder.Options{
		Registry: b.registry.Host + "/fleet", Publisher: &publish.Publisher{Client: must.Get(registry.NewClient(registry.Options{})), Signer: signer},
		Renderer: renderer, Git: &git.Client{Dir: b.TempDir()}, Namespace: b.namespace, RegistrationNamespace: b.namespace, Logger: slog.New(slog.DiscardHandler),
	}))
	done := make(chan error, 1)
	go func() { done <- mgr.Start(b.Context()) }()
	b.Cleanup(func() { must.Do(<-done) })
	b.cached = mgr.GetCache()
	return b
}

func (b *bench) follow(name string, spec v1alpha1.GitRepoSpec) {
	must.Do(admin.Create(b.Context(), &v1alpha1.GitRepo{ObjectMeta: metav1.ObjectMeta{Namespace: b.namespace, Name: name}, Spec: spec}))
}

// built waits until a GitRepo reports a clean build of a commit.
func (b *bench) built(name, commit string) {
	ctx, cancel := context.WithTimeout(b.Context(), 20*time.Minute)
	defer cancel()
	for tick := time.Tick(20 * time.Millisecond); ; <-tick {
		var repo v1alpha1.GitRepo
		_ = b.cached.Get(ctx, client.ObjectKey{Namespace: b.namespace, Name: name}, &repo) // The cache may not have it yet.
		if report := repo.Status.Build; report != nil && report.Revision == commit && report.ErrorCount == 0 {
			return
		}
		if ctx.Err() != nil {
			b.Fatalf("%s was not built: %+v", name, problemsOf(repo.Status.Build))
		}
	}
}

// BenchmarkOneFileCommit runs from the end of a push to the report of its build. Its CPU time includes the git server
// and the registry, and not the API server.
func BenchmarkOneFileCommit(tb *testing.B) {
	for _, bundles := range []int{100, 1000} {
		tb.Run(fmt.Sprint(bundles), func(tb *testing.B) {
			b, files := newBench(tb), gitserver.Files{}
			for i := range bundles {
				addBundle(files, fmt.Sprintf("app%d", i), benchmarkStyles()[i%3], 2)
			}
			repo := must.Get(gitserver.New(tb, gitserver.Options{}).NewRepo(b.Context(), "large"))
			commit := must.Get(repo.Push(b.Context(), "all", files))
			b.follow("large", v1alpha1.GitRepoSpec{Repo: repo.URL, PollingInterval: &metav1.Duration{Duration: 100 * time.Millisecond}})
			b.built("large", commit)
			requests, writes, commits := len(b.registry.Requests()), b.hubWrites.Load(), 0
			var cpu time.Duration
			for tb.Loop() {
				b.StopTimer()
				commits++
				commit = must.Get(repo.Push(b.Context(), "one", gitserver.Files{"app0/app0-0.yaml": fmt.Sprintf(benchmarkDeployment, "app0-0", fmt.Sprint(commits+1))}))
				before := cpuTime()
				b.StartTimer()
				b.built("large", commit)
				cpu += cpuTime() - before
			}
			b.ReportMetric(cpu.Seconds()/float64(commits), "cpu-s/op")
			b.ReportMetric(float64(len(b.registry.Requests())-requests)/float64(commits), "registry-requests/op")
			b.ReportMetric(float64(b.hubWrites.Load()-writes)/float64(commits), "hub-writes/op")
			var list v1alpha1.BundleList
			must.Do(admin.List(b.Context(), &list, client.InNamespace(b.namespace)))
			repacked := len(list.Items) - len(slices.DeleteFunc(list.Items, func(b v1alpha1.Bundle) bool { return b.Generation > 1 }))
			if b.ReportMetric(float64(repacked), "bundles-changed"); repacked != 1 {
				b.Errorf("%d bundles changed", repacked)
			}
		})
	}
}

// replaying serves one repository under every name, from what git answered first.
func replaying(listings *atomic.Int64) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		var mu sync.Mutex
		answers := map[string]*httptest.ResponseRecorder{}
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			if answers[r.Method] == nil {
				answers[r.Method] = httptest.NewRecorder()
				r.URL.Path = "/idle.git/" + map[string]string{"refs": "info/refs", "git-upload-pack": "git-upload-pack"}[path.Base(r.URL.Path)]
				next.ServeHTTP(answers[r.Method], r)
			}
			listings.Add(1)
			w.Header().Set("Content-Type", answers[r.Method].Header().Get("Content-Type"))
			_, _ = w.Write(answers[r.Method].Body.Bytes())
		})
	}
}

// BenchmarkIdleGitRepos takes one default polling interval for each round. Every GitRepo has a URL of its own, so no
// listing is shared, and a Secret. The CPU time includes the git server, which replays its answers.
func BenchmarkIdleGitRepos(tb *testing.B) {
	for _, repos := range []int{50, 500} {
		tb.Run(fmt.Sprint(repos), func(tb *testing.B) { benchmarkIdle(tb, repos) })
	}
}

func benchmarkIdle(tb *testing.B, repos int) {
	const interval = 15 * time.Second
	b := newBench(tb)
	var listings atomic.Int64
	server := gitserver.New(tb, gitserver.Options{Wrap: replaying(&listings)})
	commit := must.Get(must.Get(server.NewRepo(b.Context(), "idle")).Push(b.Context(), "all", gitserver.Files{"a.yaml": configMap("a", "1")}))
	must.Do(admin.Create(b.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: b.namespace, Name: "login"}, StringData: map[string]string{"password": password},
	}))
	for i := range repos {
		b.follow(fmt.Sprint("repo", i), v1alpha1.GitRepoSpec{Repo: fmt.Sprint(server.URL, "/repo", i), ClientSecretName: "login"})
	}
	for i := range repos {
		b.built(fmt.Sprint("repo", i), commit)
	}
	listings.Store(0)
	cpu, reads, writes, requests := cpuTime(), b.hubReads.Load(), b.hubWrites.Load(), len(b.registry.Requests())
	for tb.Loop() {
		time.Sleep(interval)
	}
	b.ReportMetric(100*(cpuTime()-cpu).Seconds()/b.Elapsed().Seconds(), "%core")
	b.ReportMetric(float64(listings.Load())/float64(b.N), "listings/op")
	b.ReportMetric(float64(b.hubReads.Load()-reads), "hub-reads")
	b.ReportMetric(float64(len(b.registry.Requests())-requests), "registry-requests")
	if b.ReportMetric(float64(b.hubWrites.Load()-writes), "hub-writes"); b.hubWrites.Load() > writes {
		b.Error("idle GitRepos wrote to the hub")
	}
}

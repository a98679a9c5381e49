package builder_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// hang starts a server that stops after its headers, and counts the requests that wait for it.
func (w *world) hang(waiting *atomic.Int32) string {
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		waiting.Add(1)
		defer waiting.Add(-1)
		out.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
		_ = http.NewResponseController(out).Flush()
		<-r.Context().Done()
	}))
	w.Cleanup(func() {
		w.stop()
		server.Close()
	})
	return server.URL
}

func (w *world) awaitCount(what string, want int32, count *atomic.Int32) {
	w.Helper()
	wait.For(w, fmt.Sprint(want, " ", what), func() error {
		if got := count.Load(); got < want {
			return fmt.Errorf("there are %d", got)
		}
		return nil
	})
}

func TestMoreHungServersThanWorkersDelayNoOtherRepository(t *testing.T) {
	w := newWorld(t)
	w.configure = func(o *builder.Options) { o.Workers = 2 }
	w.restart()
	var atGit, atCharts atomic.Int32
	for i := range 20 {
		w.follow(fmt.Sprint("git", i), v1alpha1.GitRepoSpec{Repo: w.hang(&atGit) + "/a.git"})
	}
	w.awaitCount("hung polls", 20, &atGit)
	charts := must.Get(w.gitServer.NewRepo(t.Context(), "charts"))
	must.Get(charts.Push(t.Context(), "all", gitserver.Files{"fleet.yaml": "helm: {chart: " + w.hang(&atCharts) + "/a.tgz}"}))
	for i := range 3 {
		w.follow(fmt.Sprint("chart", i), v1alpha1.GitRepoSpec{Repo: charts.URL, DisablePolling: true})
	}
	w.awaitCount("hung builds", 3, &atCharts)
	w.twoBundles()
	wantEqual(t, "the polls that still hang", 20, atGit.Load())
}

func TestOnlyAllowedRegistriesAndTokenServersAreReached(t *testing.T) {
	w := newWorld(t)
	var reached atomic.Int32
	outside := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Add(1) }))
	defer outside.Close()
	// What this registry does depends on the repository's first name.
	front := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/v2/moved/") {
			http.Redirect(out, r, outside.URL+r.URL.Path, http.StatusTemporaryRedirect)
			return
		}
		out.Header().Set("WWW-Authenticate", `Bearer realm="`+outside.URL+`/token",service="registry"`)
		out.WriteHeader(http.StatusUnauthorized)
	}))
	defer front.Close()
	allowed, refused := front.Listener.Addr().String(), outside.Listener.Addr().String()
	w.configure = func(o *builder.Options) { must.Do(o.Git.Connections.Allowed.Set(allowed + "," + w.gitServer.Addr())) }
	w.restart()
	w.twoBundles() // The builder's own registry need not be listed.

	for i, prefix := range []string{refused, allowed + "/moved", allowed + "/token"} {
		name := fmt.Sprint("storage", i)
		w.storageSecret(name, prefix)
		w.kind = v1alpha1.GitRepoKind
		w.editSpec(func(spec *v1alpha1.GitRepoSpec) { spec.OCIRegistrySecret = name })
		w.report("shop", "a refusal of "+prefix, func(r *v1alpha1.SourceBuild) bool {
			return r.ErrorCount > 0 && strings.Contains(r.Errors[0].Message, prefix+"/"+w.namespace)
		})
		w.fails(v1alpha1.ReasonHostNotAllowed, "may not reach "+refused)
		if w.kind = v1alpha1.OCIRepoKind; i == 0 {
			w.followSet(v1alpha1.OCIRepoSpec{Repo: prefix + "/set"})
		} else {
			w.editSet(func(spec *v1alpha1.OCIRepoSpec) { spec.Repo = prefix + "/set" })
		}
		w.fails(v1alpha1.ReasonHostNotAllowed, "may not reach "+refused)
	}
	wantEqual(t, "requests to the other server", 0, reached.Load())
}

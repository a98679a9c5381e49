package builder_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/builder/publish"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/daemon"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/signing"
	"github.com/fleet/fleet/internal/testbed/controlplane"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/registryserver"
	"github.com/fleet/fleet/internal/testbed/wait"
)

const password = "s3cret-token"

var (
	cluster    *controlplane.Cluster
	admin      client.Client
	renderer   *render.Renderer
	signer     *signing.Signer
	namespaces atomic.Int32
)

func TestMain(m *testing.M) {
	render.ServeIfWorker()
	ctrllog.SetLogger(logr.Discard())
	plane, err := controlplane.Start(context.Background(), controlplane.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer plane.Stop()
	cluster = plane.Hub()
	admin = must.Get(client.New(cluster.Config(), client.Options{Scheme: must.Get(daemon.NewScheme())}))
	signer = must.Get(signing.LoadKey(must.Get(signing.GenerateKey(nil)).Private, nil))
	renderer = render.New(render.Options{})
	defer renderer.Close()
	m.Run()
}

func wantEqual[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func configMap(name, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {value: %q}\n", name, value)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// world is a namespace with a builder, a git server and a registry of its own. No controller runs in it.
type world struct {
	*testing.T
	namespace string
	gitServer *gitserver.Server
	// repo is what the GitRepo "shop" follows.
	repo      *gitserver.Repo
	registry  *registryserver.Registry
	publisher *publish.Publisher
	stop      func()
	// kind is that of the source "shop". The default is GitRepo.
	kind v1alpha1.SourceKind
	// configure, if set, changes the options of the next builder to start.
	configure  func(*builder.Options)
	webhookURL string
	// lease, if set, names the Lease that the next builder must hold to lead.
	lease string

	listings, fetches, hubReads atomic.Int32
	// bundleLists counts the reads of a source's Bundles, with which each build begins.
	bundleLists atomic.Int32
	// private makes the git server ask for the password.
	private atomic.Bool
	// storage is what the registry serves.
	storage atomic.Pointer[http.Handler]

	mu        sync.Mutex
	hubWrites []string
}

func newNamespace(t *testing.T) string {
	name := fmt.Sprintf("test-%d", namespaces.Add(1))
	must.Do(admin.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	return name
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{T: t, namespace: newNamespace(t), publisher: &publish.Publisher{Client: must.Get(registry.NewClient(registry.Options{})), Signer: signer}}
	w.gitServer = gitserver.New(t, gitserver.Options{Wrap: w.watchGit})
	w.repo = must.Get(w.gitServer.NewRepo(t.Context(), "shop"))
	w.emptyRegistry()
	w.registry = registryserver.New(t, registryserver.Options{Referrers: true, Wrap: func(http.Handler) http.Handler {
		return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) { (*w.storage.Load()).ServeHTTP(out, r) })
	}})
	w.start()
	return w
}

// emptyRegistry puts a new registry behind the same address.
func (w *world) emptyRegistry() {
	registryserver.New(w.T, registryserver.Options{Referrers: true, Wrap: func(fresh http.Handler) http.Handler {
		w.storage.Store(&fresh)
		return fresh
	}})
}

func (w *world) watchGit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			w.listings.Add(1)
		} else {
			w.fetches.Add(1)
		}
		if _, given, _ := r.BasicAuth(); w.private.Load() && given != password {
			out.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(out, r)
	})
}

// start starts a builder that remembers nothing.
func (w *world) start() {
	config := cluster.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if _, object, _ := strings.Cut(r.URL.Path, w.namespace+"/"); r.Method != http.MethodGet {
				w.mu.Lock()
				w.hubWrites = append(w.hubWrites, r.Method+" "+object)
				w.mu.Unlock()
			} else if r.URL.Query().Get("watch") == "" {
				w.hubReads.Add(1)
				if object == "bundles" && r.URL.Query().Has("labelSelector") {
					w.bundleLists.Add(1)
				}
			}
			return next.RoundTrip(r)
		})
	})
	cached := cache.Options{DefaultNamespaces: map[string]cache.Config{w.namespace: {}}}
	mgr := must.Get((&daemon.Options{LeaderElect: w.lease != "", Namespace: w.namespace}).NewManager(config, w.lease, manager.Options{Cache: cached}))
	webhooks := must.Get(new(net.ListenConfig).Listen(w.Context(), "tcp", "127.0.0.1:0"))
	w.webhookURL = "http://" + webhooks.Addr().String()
	ctx, cancel := context.WithCancel(context.Background())
	options := builder.Options{
		Registry: w.registry.Host + "/fleet", Publisher: w.publisher, Renderer: renderer, Workers: 8, Webhooks: webhooks,
		Git:       &git.Client{Dir: w.TempDir(), Limits: git.Limits{ListTimeout: time.Hour}},
		Namespace: w.namespace, RegistrationNamespace: w.namespace, Logger: slog.New(slog.DiscardHandler),
	}
	if w.configure != nil {
		w.configure(&options)
	}
	must.Do(builder.Setup(ctx, mgr, options))
	done := make(chan error, 1)
	go func() { done <- mgr.Start(ctx) }()
	w.stop = sync.OnceFunc(func() {
		cancel()
		must.Do(<-done)
	})
	w.Cleanup(w.stop)
}

func (w *world) restart() {
	w.stop()
	w.start()
}

func (w *world) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: w.namespace, Name: name}
}

func (w *world) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: w.namespace, Name: name}
}

func (w *world) push(files gitserver.Files, removed ...string) string {
	for _, name := range removed {
		must.Do(w.repo.Remove(name))
	}
	return must.Get(w.repo.Push(w.Context(), "change", files))
}

// follow creates a GitRepo, by default for the world's repository.
func (w *world) follow(name string, spec v1alpha1.GitRepoSpec) {
	if spec.Repo == "" {
		spec.Repo = w.repo.URL
	}
	spec.PollingInterval = &metav1.Duration{Duration: 200 * time.Millisecond}
	must.Do(admin.Create(w.Context(), &v1alpha1.GitRepo{ObjectMeta: w.meta(name), Spec: spec}))
}

func edit[T any, P interface {
	*T
	client.Object
}](w *world, name string, change func(P)) {
	must.Do(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		object := P(new(T))
		must.Do(admin.Get(w.Context(), w.key(name), object))
		change(object)
		return admin.Update(w.Context(), object)
	}))
}

func (w *world) editSpec(change func(*v1alpha1.GitRepoSpec)) {
	edit(w, "shop", func(repo *v1alpha1.GitRepo) { change(&repo.Spec) })
}

// report waits until a source's report is about its present spec, and meets a condition.
func (w *world) report(name, what string, holds func(*v1alpha1.SourceBuild) bool) *v1alpha1.SourceBuild {
	w.Helper()
	var report *v1alpha1.SourceBuild
	wait.For(w, what, func() error {
		source := w.kind.New()
		must.Do(admin.Get(w.Context(), w.key(name), source))
		if report = source.SharedStatus().Build; report == nil || report.ObservedGeneration != source.GetGeneration() || !holds(report) {
			return fmt.Errorf("the report is %+v, with %+v", report, problemsOf(report))
		}
		return nil
	})
	return report
}

func problemsOf(report *v1alpha1.SourceBuild) []v1alpha1.Problem {
	switch {
	case report == nil:
		return nil
	case report.Rejected != nil:
		return []v1alpha1.Problem{*report.Rejected}
	case report.FetchError != nil:
		return []v1alpha1.Problem{*report.FetchError}
	}
	return report.Errors
}

// built waits until "shop" has built a commit with no errors.
func (w *world) built(commit string) *v1alpha1.SourceBuild {
	w.Helper()
	return w.report("shop", "a clean build of "+commit, func(r *v1alpha1.SourceBuild) bool {
		return r.Revision == commit && r.BuiltGeneration == r.ObservedGeneration && len(problemsOf(r)) == 0
	})
}

// fails waits until "shop" reports a problem.
func (w *world) fails(reason v1alpha1.Reason, text string) *v1alpha1.SourceBuild {
	w.Helper()
	return w.report("shop", fmt.Sprintf("%s with %q", reason, text), func(r *v1alpha1.SourceBuild) bool {
		for _, problem := range problemsOf(r) {
			if strings.Contains(problem.Message, password) {
				w.Fatalf("the password is in %q", problem.Message)
			}
			if problem.Reason == reason && strings.Contains(problem.Message, text) {
				return true
			}
		}
		return false
	})
}

func (w *world) bundles() map[string]*v1alpha1.Bundle {
	var list v1alpha1.BundleList
	must.Do(admin.List(w.Context(), &list, client.InNamespace(w.namespace)))
	byName := map[string]*v1alpha1.Bundle{}
	for i := range list.Items {
		byName[list.Items[i].Name] = &list.Items[i]
	}
	return byName
}

// bundle waits until a Bundle exists and meets a condition.
func (w *world) bundle(name, what string, holds func(*v1alpha1.Bundle) bool) *v1alpha1.Bundle {
	w.Helper()
	var b *v1alpha1.Bundle
	wait.For(w, what, func() error {
		if b = w.bundles()[name]; b == nil || !holds(b) {
			return fmt.Errorf("the Bundle is %+v", b)
		}
		return nil
	})
	return b
}

func refOf(b *v1alpha1.Bundle) oci.DigestRef {
	return must.Get(oci.ParseDigestRef(b.Spec.Artifact.Reference()))
}

// content pulls and verifies what a Bundle points at.
func (w *world) content(name string) *bundle.Bundle {
	return must.Get(w.publisher.Read(w.Context(), refOf(w.bundles()[name]), w.namespace))
}

// letGo does the controller's part of a Bundle's deletion.
func (w *world) letGo(name string) {
	edit(w, name, func(b *v1alpha1.Bundle) { b.Finalizers = nil })
}

// idle waits until at least two whole polls have passed.
func (w *world) idle() {
	w.Helper()
	start := w.listings.Load()
	wait.For(w, "three polls", func() error {
		if seen := w.listings.Load() - start; seen < 3 {
			return fmt.Errorf("there were %d", seen)
		}
		return nil
	})
}

// cost is what the builder did to the hub, the registry and the git server.
type cost struct {
	HubWrites []string
	Uploads   bool
	Fetches   int
}

func (w *world) costOf(action func()) cost {
	w.Helper()
	w.mu.Lock()
	w.hubWrites = nil
	w.mu.Unlock()
	uploads, fetches := len(w.registry.Writes()), w.fetches.Load()
	action()
	w.idle()
	w.mu.Lock()
	defer w.mu.Unlock()
	return cost{HubWrites: w.hubWrites, Uploads: len(w.registry.Writes()) > uploads, Fetches: int(w.fetches.Load() - fetches)}
}

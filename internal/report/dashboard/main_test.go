package dashboard

import (
	"context"
	"crypto/rand"
	"flag"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/daemon"
	"github.com/fleet/fleet/internal/report/explain"
	"github.com/fleet/fleet/internal/testbed/browser"
	"github.com/fleet/fleet/internal/testbed/controlplane"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/process"
)

var (
	screenshots = flag.String("screenshots", "", "write pictures of the dashboard to this `directory`")

	plane      *controlplane.ControlPlane
	startPlane = sync.OnceValue(func() (err error) {
		plane, err = controlplane.Start(context.Background(), controlplane.Options{})
		return err
	})
)

func TestMain(m *testing.M) {
	ctrllog.SetLogger(logr.Discard())
	m.Run()
	if plane != nil {
		plane.Stop()
	}
}

func startBrowser(t testing.TB) *browser.Browser {
	t.Helper()
	path := browser.Find()
	if path == "" && os.Getenv("FLEET_REQUIRE_BROWSER") != "" {
		t.Fatal("FLEET_REQUIRE_BROWSER is set, and there is no chromium on PATH")
	} else if path == "" {
		t.Skip("there is no chromium on PATH, so the dashboard's page is not tested; FLEET_REQUIRE_BROWSER=1 makes that a failure")
	}
	return browser.Start(t, path)
}

func connect(t testing.TB, config *rest.Config) client.WithWatch {
	t.Helper()
	scheme, err := daemon.NewScheme()
	must.OK(t, err)
	hub, err := client.NewWithWatch(config, client.Options{Scheme: scheme})
	must.OK(t, err)
	return hub
}

// storedFleet is a small made-up fleet on the package's API server.
type storedFleet struct {
	*madeUp
	admin client.WithWatch
}

func storeFleet(t *testing.T, prefix string) storedFleet {
	t.Helper()
	must.OK(t, startPlane())
	f := storedFleet{makeUpFleet(prefix+"-"+strings.ToLower(rand.Text()[:5]), 12, 6), connect(t, plane.Hub().Config())}
	for _, object := range f.objects {
		wanted := object.DeepCopyObject().(client.Object)
		must.OK(t, f.admin.Create(t.Context(), object))
		if strings.HasSuffix(reflect.TypeOf(object).Elem().PkgPath(), "v1alpha1") {
			reflect.ValueOf(object).Elem().FieldByName("Status").Set(reflect.ValueOf(wanted).Elem().FieldByName("Status"))
			must.OK(t, f.admin.Status().Update(t.Context(), object))
		}
	}
	return f
}

// report has the agent of the cluster with that number say something about a bundle.
func (f storedFleet) report(t *testing.T, cluster int, bundle string, state v1alpha1.State, reason v1alpha1.Reason, message string) {
	t.Helper()
	record := f.records[cluster]
	i := slices.IndexFunc(record.Status.Entries, func(line v1alpha1.EntryStatus) bool { return line.Bundle == f.namespace+"/"+bundle })
	line := &record.Status.Entries[i]
	line.State, line.Reason, line.Message = state, reason, message
	must.OK(t, f.admin.Status().Update(t.Context(), record))
}

// front stands before the API server. It notes what is asked of that, and can go down.
type front struct {
	*process.Server
	mu       sync.Mutex
	requests []string
}

func newFront(t *testing.T) *front {
	t.Helper()
	target, err := url.Parse(plane.Hub().URL)
	must.OK(t, err)
	proxy, f := httputil.NewSingleHostReverseProxy(target), &front{}
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.Transport, err = rest.TransportFor(plane.Hub().Config())
	must.OK(t, err)
	f.Server, err = process.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		f.requests = append(f.requests, r.Method+" "+r.URL.String())
		f.mu.Unlock()
		proxy.ServeHTTP(w, r)
	}))
	must.OK(t, err)
	t.Cleanup(f.Close)
	return f
}

func (f *front) config() *rest.Config { return &rest.Config{Host: "http://" + f.Addr(), QPS: -1} }

func (f *front) asked() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.requests)
}

// served is a running dashboard.
type served struct {
	// link has the key, and base is the same up to the slash.
	link, base, key string
	stop            func()
}

// signedByExample stands in for the registry. The CLI's test of fleet ui has a real one.
func signedByExample(_ context.Context, e *explain.Explanation) {
	e.Latest.Signers = []string{"release-key"}
}

func serve(t testing.TB, address string, options Options) served {
	t.Helper()
	listener, err := Listen(t.Context(), address)
	must.OK(t, err)
	options.AddSigners = signedByExample
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- Serve(ctx, listener, options) }()
	s := served{link: listener.URL(), stop: sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})}
	s.base, s.key, _ = strings.Cut(s.link, "/#key=")
	t.Cleanup(s.stop)
	return s
}

const anyPort = "127.0.0.1:0"

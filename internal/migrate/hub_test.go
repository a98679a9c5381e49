package migrate_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/agent"
	"github.com/fleet/fleet/internal/builder"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/builder/publish"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/controller"
	"github.com/fleet/fleet/internal/controller/plan"
	"github.com/fleet/fleet/internal/controller/registration"
	"github.com/fleet/fleet/internal/controller/registration/invite"
	"github.com/fleet/fleet/internal/daemon"
	"github.com/fleet/fleet/internal/oci/pull"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/controlplane"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/registryserver"
	"github.com/fleet/fleet/internal/testbed/tools"
	"github.com/fleet/fleet/internal/testbed/wait"
)

const (
	workspace = "fleet-default"
	edgeHome  = "cluster-fleet-default-edge-d485e5cea082"
)

func TestMain(m *testing.M) {
	render.ServeIfWorker()
	ctrllog.SetLogger(logr.Discard())
	m.Run()
}

// hub is one API server that holds what Rancher Fleet left on a hub and on its cluster "edge".
type hub struct {
	*testing.T
	client.Client
	// far is a second cluster with the same releases, which the hub reaches by a kubeconfig.
	server, far       *controlplane.Cluster
	stops             []func()
	renderer          *render.Renderer
	log               *slog.Logger
	fixture, registry string
}

func newHub(t *testing.T) *hub {
	h := &hub{T: t, fixture: tools.SharedTestdata(t, "fleet-releases"), log: slog.New(slog.NewTextHandler(t.Output(), nil))}
	plane := must.Get(controlplane.Start(context.Background(), controlplane.Options{ControllerManager: true, Downstream: []string{"far"}}))
	t.Cleanup(func() { plane.Stop() })
	h.server, h.far, h.renderer = plane.Hub(), plane.Clusters[1], render.New(render.Options{Timeout: wait.Timeout})
	t.Cleanup(func() { h.renderer.Close() })
	h.registry = registryserver.New(t, registryserver.Options{Referrers: true}).Host
	h.Client = must.Get(client.New(h.server.Config(), client.Options{Scheme: must.Get(daemon.NewScheme())}))
	for _, name := range []string{workspace, v1alpha1.SystemNamespace, v1alpha1.RegistrationNamespace} {
		must.OK(h, h.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	}
	h.apply(string(must.Get(exec.CommandContext(t.Context(), tools.Path(t, "helm"), "template", "fleet", "../../charts/fleet", "-n", v1alpha1.SystemNamespace).Output())))
	return h
}

func (h *hub) apply(manifests string) {
	h.Helper()
	must.OK(h, h.server.Apply(h.Context(), manifests))
}

// restore creates the objects in one file of both the fixture's bundles.
func (h *hub) restore(file string) (objects []*unstructured.Unstructured) {
	for _, dir := range []string{"raw", "chart"} {
		objects = append(objects, must.Get(h.server.Restore(h.Context(), h.read(dir, file)))...)
	}
	return objects
}

func (h *hub) read(path ...string) string {
	return string(must.Get(os.ReadFile(filepath.Join(h.fixture, filepath.Join(path...)))))
}

// live returns an object as it is now, or nil.
func (h *hub) live(object *unstructured.Unstructured) *unstructured.Unstructured {
	h.Helper()
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(object.GroupVersionKind())
	if err := h.Get(h.Context(), client.ObjectKeyFromObject(object), live); err != nil {
		must.OK(h, client.IgnoreNotFound(err))
		return nil
	}
	return live
}

func (h *hub) wantUntouched(objects []*unstructured.Unstructured) {
	h.Helper()
	for _, object := range objects {
		if live := h.live(object); live == nil || live.GetResourceVersion() != object.GetResourceVersion() {
			h.Errorf("the %s %s was changed to %v", object.GetKind(), object.GetName(), live)
		}
	}
}

func (h *hub) run(program manager.Runnable) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := program.Start(ctx); err != nil {
			h.Error(err)
		}
	})
	h.stops = append(h.stops, func() { cancel(); running.Wait() })
	h.Cleanup(h.stopPrograms)
}

func (h *hub) stopPrograms() {
	for _, stop := range slices.Backward(h.stops) {
		stop()
	}
	h.stops = nil
}

// startHubPrograms runs the controller and the builder under the chart's RBAC.
func (h *hub) startHubPrograms() {
	newManager := func(account string, options manager.Options) manager.Manager {
		config := must.Get(h.server.ServiceAccountConfig(h.Context(), v1alpha1.SystemNamespace, account))
		config.QPS = -1
		return must.Get(new(daemon.Options).NewManager(config, "", options))
	}
	ca := filepath.Join(h.TempDir(), "ca")
	must.OK(h, os.WriteFile(ca, h.server.CA, 0o600))
	mgr := newManager("fleet-controller", controller.ManagerOptions())
	must.OK(h, controller.Add(mgr, controller.Options{
		Registration: registration.Options{
			APIServerURL: h.server.URL, APIServerCAFile: ca, AgentsOnLoopback: true, Namespace: v1alpha1.RegistrationNamespace,
			AgentImage: "example.com/fleet-agent:new",
		},
		RemovalLimits: plan.DefaultRemovalLimits(), MaxViews: 100, Logger: h.log,
	}))
	h.run(mgr)

	mgr = newManager("fleet-builder", manager.Options{})
	must.OK(h, builder.Setup(h.Context(), mgr, builder.Options{
		Registry: h.registry + "/fleet", Publisher: &publish.Publisher{Client: must.Get(registry.NewClient(registry.Options{}))},
		Renderer: h.renderer, Git: &git.Client{Dir: h.TempDir()}, Logger: h.log,
	}))
	h.run(mgr)
}

// startAgent does what installing the agent's chart over Rancher Fleet's does.
func (h *hub) startAgent() {
	request := invite.Request{Token: client.ObjectKey{Namespace: workspace, Name: "move"}, TTL: time.Hour, ClientID: "edge"}
	bootstrap := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.SystemNamespace, Name: protocol.BootstrapSecret}}
	must.OK(h, yaml.Unmarshal(must.Get(invite.Get(h.Context(), h.Client, request, wait.Timeout)).Values, &bootstrap.StringData))
	must.OK(h, client.IgnoreNotFound(h.Delete(h.Context(), bootstrap)))
	must.OK(h, h.Create(h.Context(), bootstrap))
	h.apply(oldCredential)
	h.runAgent(h.server)
}

const oldCredential = "{apiVersion: v1, kind: Secret, metadata: {namespace: cattle-fleet-system, name: fleet-agent}, stringData: {kubeconfig: old}}"

func (h *hub) runAgent(cluster *controlplane.Cluster) {
	h.run(must.Get(agent.New(cluster.Config(), agent.Options{Puller: must.Get(pull.New(pull.Options{})), Renderer: h.renderer, Log: h.log})))
}

var errCut = errors.New("the connection is cut")

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// cutAfter returns a client whose writes fail after the first few.
func (h *hub) cutAfter(writes int) client.Client {
	config := h.server.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.Method != http.MethodGet {
				if writes--; writes < 0 {
					return nil, errCut
				}
			}
			return next.RoundTrip(r)
		})
	})
	return must.Get(client.New(config, client.Options{Scheme: h.Scheme(), Mapper: h.RESTMapper()}))
}

package controller_test

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller"
	"github.com/fleet/fleet/internal/controller/plan"
	"github.com/fleet/fleet/internal/daemon"
	"github.com/fleet/fleet/internal/testbed/controlplane"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/tools"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// The tests share one hub, on which the controller runs under the chart's RBAC. Each works in a namespace of its own.
var (
	hub   *controlplane.Cluster
	admin client.Client
)

func TestMain(m *testing.M) {
	if err := runWithHub(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runWithHub(m *testing.M) error {
	ctrllog.SetLogger(logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})))
	// The tests mostly wait, so more may run at once than there are processors.
	if err := flag.Set("test.parallel", "8"); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	plane, err := controlplane.Start(ctx, controlplane.Options{
		ControllerManager: true, APIServerArgs: []string{"--service-account-max-token-expiration", "24h"},
	})
	if err != nil {
		return err
	}
	defer plane.Stop()
	hub = plane.Hub()
	if err := os.WriteFile(caFile(), hub.CA, 0o600); err != nil {
		return err
	}
	if admin, err = connect(hub.Config()); err != nil {
		return err
	}
	config, err := installChart(ctx)
	if err != nil {
		return err
	}
	mgr, err := (&daemon.Options{Namespace: v1alpha1.SystemNamespace}).NewManager(config, controller.LeaderLease, controller.ManagerOptions())
	if err != nil {
		return err
	}
	if err := controller.Add(mgr, controller.Options{
		Registration:  registrationOptions(),
		RemovalLimits: plan.DefaultRemovalLimits(),
		MaxViews:      5000,
		Logger:        slog.Default(),
	}); err != nil {
		return err
	}
	stopped := make(chan error, 1)
	go func() { stopped <- mgr.Start(ctx) }()
	m.Run()
	cancel()
	return <-stopped
}

// installChart applies the fleet chart, and returns the controller's credential.
func installChart(ctx context.Context) (*rest.Config, error) {
	helm, err := tools.Find("helm")
	if err != nil {
		return nil, err
	}
	manifests, err := exec.CommandContext(ctx, helm, "template", "fleet", "../../charts/fleet", "-n", v1alpha1.SystemNamespace).Output()
	if err != nil {
		return nil, fmt.Errorf("helm template: %w", err)
	}
	if err := hub.Apply(ctx, namespaceManifest(v1alpha1.SystemNamespace)+"\n---\n"+namespaceManifest(v1alpha1.RegistrationNamespace)+"\n"+string(manifests)); err != nil {
		return nil, err
	}
	return hub.ServiceAccountConfig(ctx, v1alpha1.SystemNamespace, "fleet-controller")
}

func namespaceManifest(name string) string {
	return "apiVersion: v1\nkind: Namespace\nmetadata: {name: " + name + "}"
}

func connect(config *rest.Config) (client.Client, error) {
	scheme, err := daemon.NewScheme()
	if err != nil {
		return nil, err
	}
	return client.New(config, client.Options{Scheme: scheme})
}

// workspace is one test's namespace.
type workspace struct {
	*testing.T
	namespace string
}

func newWorkspace(t *testing.T, name string) workspace {
	t.Parallel()
	w := workspace{t, name}
	must.OK(w, hub.Apply(t.Context(), namespaceManifest(name)))
	return w
}

// apply creates or changes a Fleet object, given its fields after the name.
func (w workspace) apply(kind, name string, fields ...string) {
	w.Helper()
	metadata := ""
	if len(fields) > 0 && !strings.HasPrefix(fields[0], "spec:") {
		metadata, fields = ", "+fields[0], fields[1:]
	}
	must.OK(w, hub.Apply(w.Context(), fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {namespace: %s, name: %s%s}\n%s",
		v1alpha1.APIVersion, kind, w.namespace, name, metadata, strings.Join(fields, "\n"))))
}

func (w workspace) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: w.namespace, Name: name}
}

// await returns the object once describe says want of it, or begins to.
func await[T any, P interface {
	*T
	client.Object
}](w workspace, key client.ObjectKey, describe func(P) string, want string) P {
	w.Helper()
	var object P
	wait.For(w, fmt.Sprintf("%T %s", object, key), func() error {
		object = new(T)
		if err := admin.Get(w.Context(), key, object); err != nil {
			return err
		}
		if got := describe(object); !strings.HasPrefix(got, want) {
			return fmt.Errorf("it is %q, not %q", got, want)
		}
		return nil
	})
	return object
}

func (w workspace) awaitGone(key client.ObjectKey, object client.Object) {
	w.Helper()
	wait.For(w, fmt.Sprintf("%T %s to go", object, key), func() error {
		if err := admin.Get(w.Context(), key, object); err != nil {
			return client.IgnoreNotFound(err)
		}
		return fmt.Errorf("it is there, with the finalizers %v", object.GetFinalizers())
	})
}

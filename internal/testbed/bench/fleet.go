package bench

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/bench/meter"
	"github.com/fleet/fleet/internal/testbed/bench/simulated"
	"github.com/fleet/fleet/internal/testbed/wait"
)

const fleetNamespace = "simulated"

// fleetObjects include a ClusterGroup of all clusters, so that its status is part of what is measured.
const fleetObjects = `---
{apiVersion: v1, kind: Namespace, metadata: {name: simulated}}
---
{apiVersion: fleet.cattle.io/v1alpha1, kind: ClusterRegistrationToken, metadata: {name: join, namespace: simulated}}
---
{apiVersion: fleet.cattle.io/v1alpha1, kind: ClusterGroup, metadata: {name: all, namespace: simulated}, spec: {selector: {}}}
`

// fleet is a hub with simulated clusters, and one source for them all.
type fleet struct {
	*rig
	size   Size
	agents *simulated.Fleet
	source *source
	// revision counts the pushes.
	revision int
	// registration is what it cost to register the clusters.
	registration Measurement
}

// register adds simulated clusters to the hub. They run until ctx ends, or the scenario does.
func (g *rig) register(ctx context.Context, size Size) (_ *fleet, err error) {
	f := &fleet{rig: g, size: size}
	if f.source, err = g.newSource(ctx, fleetNamespace, "apps"); err != nil {
		return nil, err
	}
	token, err := g.token(ctx)
	if err != nil {
		return nil, err
	}
	log, err := os.Create(g.logFile("simulated-agents"))
	if err != nil {
		return nil, err
	}
	g.cleanups.Add(func() { _ = log.Close() })
	f.agents = simulated.New(simulated.Options{Token: token, Clusters: size.Clusters, Objects: objectsPerBundle, Log: slog.New(slog.NewTextHandler(log, nil))})
	g.cleanups.Add(f.agents.Stop)
	f.registration, err = g.measure(ctx, phase{
		name: fmt.Sprint("register-", size.Clusters), work: "register the clusters", size: Size{Clusters: size.Clusters},
		run:    func(ctx context.Context, _ *meter.Meter) error { return f.connect(ctx) },
		settle: g.awaitQuiet, settled: f.clustersReady,
	})
	return f, err
}

func (g *rig) token(ctx context.Context) (values protocol.TokenValues, err error) {
	if err := g.box.Hub.Apply(ctx, fleetObjects); err != nil {
		return values, err
	}
	var secret corev1.Secret
	err = wait.Until(ctx, func() error {
		return g.box.Hub.Client.Get(ctx, client.ObjectKey{Namespace: fleetNamespace, Name: "join"}, &secret)
	})
	if err == nil {
		err = yaml.Unmarshal(secret.Data[protocol.TokenValuesKey], &values)
	}
	// Otherwise each agent holds a copy of the system's authorities.
	values.AgentTLSMode = protocol.TLSStrict
	return values, err
}

func (f *fleet) connect(ctx context.Context) error {
	var connected atomic.Int64
	return f.agents.Start(ctx, func() {
		if n := connected.Add(1); n%500 == 0 && ctx.Err() == nil {
			f.sayf("%d of %d agents are connected", n, f.size.Clusters)
		}
	})
}

// clustersReady reports whether each Cluster's own status shows its agent, and all that was pushed as Ready.
func (f *fleet) clustersReady(ctx context.Context) (bool, error) {
	var clusters v1alpha1.ClusterList
	if err := f.box.Hub.Client.List(ctx, &clusters, client.InNamespace(fleetNamespace)); err != nil {
		return false, err
	}
	bundles := min(f.revision, 1) * f.size.Bundles
	return len(clusters.Items) == f.size.Clusters && !slices.ContainsFunc(clusters.Items, func(c v1alpha1.Cluster) bool {
		return c.Status.Agent.LastSeen == nil || c.Status.Agent.Offline || c.Status.Summary.Ready != bundles
	}), nil
}

// change pushes the next revision of every bundle, and returns once it is Ready on every cluster.
func (f *fleet) change(ctx context.Context) error {
	f.revision++
	if err := f.source.push(ctx, apps(f.size.Bundles, f.revision)); err != nil {
		return err
	}
	return f.source.awaitReady(ctx, f.size.deployments())
}

func (f *fleet) measureChange(ctx context.Context, name, work string) (Measurement, error) {
	return f.measure(ctx, phase{
		name: fmt.Sprint(name, "-", f.size.Clusters), work: work, size: f.size,
		run:    func(ctx context.Context, _ *meter.Meter) error { return f.change(ctx) },
		settle: f.awaitQuiet, settled: f.clustersReady,
	})
}

// NewBundles is the work of the measurements in which a fleet gets its bundles.
const NewBundles = "new bundles, from the push until all are Ready"

// deploy starts a hub with some real clusters, registers a fleet, and sends that its bundles.
func (r *runner) deploy(ctx context.Context, realClusters int, size Size) (*fleet, Measurement, error) {
	g, err := r.startRig(ctx, realClusters)
	if err != nil {
		return nil, Measurement{}, err
	}
	f, err := g.register(ctx, size)
	if err != nil {
		return nil, Measurement{}, err
	}
	deployed, err := f.measureChange(ctx, "deploy", NewBundles)
	return f, deployed, err
}

// setViews restarts the controller with its default or with no views, and returns once it has written or deleted them.
func (f *fleet) setViews(ctx context.Context, on bool) error {
	f.sayf("turning views %s", onOrOff(on))
	controller := f.box.Controller
	controller.Stop()
	if controller.Args = slices.DeleteFunc(controller.Args, func(flag string) bool { return flag == viewsOff }); !on {
		controller.Args = append(controller.Args, viewsOff)
	}
	if err := f.startController(ctx); err != nil {
		return err
	}
	// Counting writes is cheaper than to list again and again.
	for done := false; !done; {
		if err := f.awaitQuiet(ctx); err != nil {
			return err
		}
		var views v1alpha1.BundleDeploymentList
		if err := f.box.Hub.Client.List(ctx, &views, client.Limit(1)); err != nil {
			return err
		}
		done = len(views.Items) > 0 == on
	}
	return nil
}

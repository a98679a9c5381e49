package bench

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/bench/meter"
	"github.com/fleet/fleet/internal/testbed/process"
	"github.com/fleet/fleet/internal/testbed/sandbox"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// The names of processes in a result. The registry, the git server and simulated agents are part of [meter.Self].
const (
	controllerProcess = "controller"
	builderProcess    = "builder"
	apiServerProcess  = "apiserver"
	etcdProcess       = "etcd"
	agentProcess      = "agent"
)

const viewsOff = "--max-views=0"

// rig is a sandbox that is set up for measuring: views are off, and the builder takes webhooks.
type rig struct {
	*runner
	box      *sandbox.Sandbox
	traffic  *traffic
	subjects meter.Subjects
	profiled map[string]meter.Profiled
	webhook  string
}

// startRig starts a hub and some real clusters.
func (r *runner) startRig(ctx context.Context, clusters int) (_ *rig, err error) {
	r.sayf("starting the servers")
	g := &rig{runner: r, traffic: &traffic{}, profiled: map[string]meter.Profiled{}}
	limit, err := r.shareMemory()
	if err != nil {
		return nil, err
	}
	g.box, err = sandbox.Start(ctx, sandbox.Options{
		Dir: r.Dir, Programs: r.Programs, Clusters: clusters, Measured: true, APIServerEnv: limit, WrapRegistry: g.traffic.count,
	})
	if err != nil {
		return nil, err
	}
	r.cleanups.Add(g.box.Stop)
	stopped := make(chan struct{})
	r.cleanups.Add(func() { close(stopped) })
	go func() {
		select {
		case death := <-g.box.Deaths():
			r.abort(death)
		case <-stopped:
		}
	}()
	if err := g.findSubjects(); err != nil {
		return nil, err
	}
	if g.webhook, err = g.reserveAddr(); err != nil {
		return nil, err
	}
	if err := g.box.Hub.Apply(ctx, webhookSecret); err != nil {
		return nil, err
	}
	for name, flags := range map[string][]string{controllerProcess: {viewsOff}, builderProcess: {"--webhook-addr", g.webhook}, agentProcess: nil} {
		if err := g.addFlags(ctx, name, flags); err != nil {
			return nil, err
		}
	}
	return g, nil
}

func (g *rig) findSubjects() error {
	box := g.box
	g.subjects = meter.Subjects{EtcdURL: box.Etcd.URL, Forking: []string{builderProcess}, Processes: map[string]*process.Process{
		controllerProcess: box.Controller, builderProcess: box.Builder, apiServerProcess: box.Hub.APIServer, etcdProcess: box.Etcd.Process,
	}}
	for i, cluster := range box.Clusters() {
		server, err := discovery.NewDiscoveryClientForConfig(cluster.Config())
		if err != nil {
			return err
		}
		if i == 0 {
			g.subjects.Hub = server.RESTClient()
			continue
		}
		suffix := ""
		if i > 1 {
			suffix = fmt.Sprint(i)
		}
		g.subjects.Forking = append(g.subjects.Forking, agentProcess+suffix)
		g.subjects.Clusters = append(g.subjects.Clusters, server.RESTClient())
		g.subjects.Processes[agentProcess+suffix], g.subjects.Processes["cluster"+suffix] = cluster.Agent, cluster.APIServer
	}
	admin, err := rest.HTTPClientFor(box.Hub.Config())
	g.profiled[apiServerProcess] = meter.Profiled{Client: admin, URL: box.Hub.URL}
	return err
}

func (g *rig) reserveAddr() (string, error) {
	port, err := process.ReservePort()
	if err != nil {
		return "", err
	}
	g.cleanups.Add(port.Release)
	return port.Addr, nil
}

// addFlags restarts one of Fleet's programs, if the rig has it and it needs more flags.
func (g *rig) addFlags(ctx context.Context, name string, flags []string) error {
	program := g.subjects.Processes[name]
	if program != nil && g.Profiles != "" {
		addr, err := g.reserveAddr()
		if err != nil {
			return err
		}
		flags = append(flags, "--pprof-addr", addr)
		g.profiled[name] = meter.Profiled{Client: http.DefaultClient, URL: "http://" + addr}
	}
	if program == nil || len(flags) == 0 {
		return nil
	}
	program.Args = append(program.Args, flags...)
	return program.Restart(ctx)
}

func (g *rig) views() bool { return !slices.Contains(g.box.Controller.Args, viewsOff) }

// probeWrites is how many writes startController causes.
const probeWrites = 2

// startController returns once the controller has read the whole hub. It writes nothing before that, so the sign is
// the status that it gives to a new, empty ClusterGroup.
func (g *rig) startController(ctx context.Context) error {
	probe := &v1alpha1.ClusterGroup{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: "probe-"}}
	if err := g.box.Hub.Client.Create(ctx, probe); err != nil {
		return err
	}
	if err := g.box.Controller.Start(ctx); err != nil {
		return err
	}
	return await(ctx, g.box.Hub, &v1alpha1.ClusterGroupList{}, client.ObjectKeyFromObject(probe), func(group *v1alpha1.ClusterGroup) (bool, error) {
		return group.Status.ObservedGeneration > 0, nil
	})
}

// measure is [runner.measure] for the rig's processes.
func (g *rig) measure(ctx context.Context, p phase) (Measurement, error) {
	p.subjects, p.profiled = g.subjects, map[string]meter.Profiled{}
	for name, server := range g.profiled {
		if g.subjects.Processes[name].PID() != 0 || p.starts == name {
			p.profiled[name] = server
		}
	}
	requests, bytes := g.traffic.requests.Load(), g.traffic.bytes.Load()
	result, err := g.runner.measure(ctx, p)
	result.Views = g.views()
	result.RegistryRequests, result.RegistryBytes = int(g.traffic.requests.Load()-requests), g.traffic.bytes.Load()-bytes
	return result, err
}

const (
	// quietTime is longer than the controller holds a status back, and busyQuietTime than it holds back what a wide
	// change means for each cluster. clustersReady shows whether their statuses are due, but nothing does so for views.
	quietTime     = 1200 * time.Millisecond
	busyQuietTime = 5500 * time.Millisecond
)

// awaitQuiet returns once the hub has had no write but to Leases for a while.
func (g *rig) awaitQuiet(ctx context.Context) error {
	pause := quietTime
	if g.views() {
		pause = busyQuietTime
	}
	for last := -1; ; {
		writes, err := meter.CountWrites(ctx, g.subjects.Hub)
		if err != nil || writes.BesideLeases() == last {
			return err
		}
		last = writes.BesideLeases()
		if err := wait.Pause(ctx, pause); err != nil {
			return err
		}
	}
}

// pause holds back or lets go all changes to a real cluster.
func (g *rig) pause(ctx context.Context, c *sandbox.Cluster, paused bool) error {
	cluster := &v1alpha1.Cluster{}
	if err := g.box.Hub.Client.Get(ctx, c.ID, cluster); err != nil {
		return err
	}
	patch := client.MergeFrom(cluster.DeepCopy())
	cluster.Spec.Paused = paused
	if err := g.box.Hub.Client.Patch(ctx, cluster, patch); err != nil || !paused {
		return err
	}
	return await(ctx, g.box.Hub, &v1alpha1.ClusterList{}, c.ID, func(seen *v1alpha1.Cluster) (bool, error) {
		return seen.Status.ObservedGeneration >= cluster.Generation, nil
	})
}

func (g *rig) logFile(name string) string { return filepath.Join(g.box.LogDir(), name+".log") }

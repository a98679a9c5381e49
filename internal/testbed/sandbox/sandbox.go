// Package sandbox runs all of Fleet on loopback: a hub, downstream clusters, a registry, a git server, and Fleet's own
// programs under the permissions that the charts grant. Only the clusters' nodes are simulated.
package sandbox

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/internal/testbed/controlplane"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/process"
	"github.com/fleet/fleet/internal/testbed/registryserver"
	"github.com/fleet/fleet/internal/testbed/standin"
	"github.com/fleet/fleet/internal/testbed/tools"
)

// DownstreamNamespace holds the Clusters of all downstream clusters.
const DownstreamNamespace = "fleet-default"

// startTimeout is far more than a start needs, even on a machine that is busy compiling.
const startTimeout = 10 * time.Minute

// Options say what to start.
type Options struct {
	// Dir gets the sandbox's state, its logs and the file env. What an earlier sandbox left there is replaced.
	Dir string
	// Programs is the directory that holds fleet, fleet-builder, fleet-controller and fleet-agent.
	Programs string
	// Clusters is the number of downstream clusters.
	Clusters int
	// Progress, if set, gets a line for each stage of the start.
	Progress io.Writer
	// Measured has etcd sync to disk and leaves kube-controller-manager out, as a benchmark needs.
	Measured bool
	// APIServerEnv is added to the environment of every API server.
	APIServerEnv []string
	// WrapRegistry, if set, stands in front of the registry.
	WrapRegistry func(http.Handler) http.Handler
	// Route, if set, returns the URL by which a client, such as "builder to hub", reaches an API server. The hub's
	// own agent reads its records by the controller's. The hub then has an etcd of its own.
	Route func(client string, to *controlplane.Cluster) (string, error)
	// Args are added to the command lines of the controller, the builder and the agents, and AgentArgs to the agents'.
	Args, AgentArgs []string
}

// Sandbox is a running sandbox. Each of its processes can be stopped and started again.
type Sandbox struct {
	// Hub is also the cluster "local".
	Hub        *Cluster
	Downstream []*Cluster
	Controller *process.Process
	Builder    *process.Process
	Registry   *registryserver.Registry
	Git        *gitserver.Server
	Etcd       *controlplane.Etcd
	// Key is what the builder signs with, and so what the agents trust.
	Key Key
	// CollectsGarbage is whether kube-controller-manager runs. Without it, nothing follows owner references, and a
	// deleted namespace stays.
	CollectsGarbage bool

	options Options
	dir     *directory
	deaths  chan *process.DiedError

	cleanups process.Cleanups
}

// Start returns once every agent has registered, and the file env is written. ctx bounds only the start.
func Start(ctx context.Context, options Options) (*Sandbox, error) {
	if options.Progress == nil {
		options.Progress = io.Discard
	}
	s := &Sandbox{options: options, deaths: make(chan *process.DiedError, 64)}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	err := s.Guard(ctx, func(ctx context.Context) error {
		for _, stage := range []func(context.Context) error{
			s.prepare, s.startClusters, s.startServers, s.startHubPrograms, s.startAgents,
		} {
			if err := stage(ctx); err != nil {
				return err
			}
		}
		return s.dir.writeEnv(s.Env())
	})
	if err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

func (s *Sandbox) prepare(context.Context) (err error) {
	if s.options.Clusters < 0 {
		return fmt.Errorf("cannot start %d downstream clusters: ask for 0 or more", s.options.Clusters)
	}
	for _, name := range []string{"fleet-controller", "fleet-builder", "fleet-agent"} {
		if _, err := os.Stat(s.Program(name)); err != nil {
			return fmt.Errorf("find %s: %w; run `make build`", name, err)
		}
	}
	if s.dir, err = claimDirectory(s.options.Dir); err != nil {
		return err
	}
	s.cleanups.Add(s.dir.release)
	s.Key, err = NewKey(s.dir.state("keys"))
	return err
}

func (s *Sandbox) startClusters(ctx context.Context) error {
	_, err := tools.Find("kube-controller-manager")
	s.CollectsGarbage = err == nil && !s.options.Measured
	options := controlplane.Options{
		ControllerManager: s.CollectsGarbage, Dir: s.dir.state("clusters"), LogDir: s.LogDir(), Died: s.noteDeath,
		Durable: s.options.Measured, Apart: s.options.Route != nil, APIServerEnv: s.options.APIServerEnv,
	}
	for i := range s.options.Clusters {
		options.Downstream = append(options.Downstream, fmt.Sprintf("cluster%d", i+1))
	}
	fmt.Fprintf(s.options.Progress, "Starting etcd and API servers: the hub's and %d downstream\n", s.options.Clusters)
	plane, err := controlplane.Start(ctx, options)
	if err != nil {
		return err
	}
	s.cleanups.Add(plane.Stop)
	s.Etcd = plane.Etcd

	log, err := os.Create(filepath.Join(s.LogDir(), "stand-in.log"))
	if err != nil {
		return err
	}
	s.cleanups.Add(func() { _ = log.Close() })
	for i, server := range plane.Clusters {
		cluster, err := newCluster(server, i)
		if err != nil {
			return err
		}
		if i == 0 {
			s.Hub = cluster
		} else {
			s.Downstream = append(s.Downstream, cluster)
		}
		nodes, err := standin.Start(server.Config(), slog.New(slog.NewTextHandler(log, nil)).With("cluster", cluster.ID.Name))
		if err != nil {
			return err
		}
		s.cleanups.Add(nodes.Stop)
	}
	return nil
}

func (s *Sandbox) startServers(context.Context) (err error) {
	fmt.Fprintln(s.options.Progress, "Starting a registry and a git server")
	if s.Registry, err = registryserver.Start(registryserver.Options{Dir: s.dir.state("registry"), Wrap: s.options.WrapRegistry}); err != nil {
		return err
	}
	s.cleanups.Add(s.Registry.Close)
	if s.Git, err = gitserver.Start(gitserver.Options{Dir: s.dir.state("git")}); err != nil {
		return err
	}
	s.cleanups.Add(s.Git.Close)
	return nil
}

func (s *Sandbox) startAgents(ctx context.Context) error {
	fmt.Fprintln(s.options.Progress, "Starting an agent on each cluster, and registering it with a token")
	group, ctx := errgroup.WithContext(ctx)
	for _, cluster := range s.Clusters() {
		group.Go(func() error {
			if err := s.register(ctx, cluster); err != nil {
				return fmt.Errorf("register %s (logs are in %s): %w", cluster.ID, s.LogDir(), err)
			}
			return nil
		})
	}
	return group.Wait()
}

// Clusters returns the hub and then the downstream clusters.
func (s *Sandbox) Clusters() []*Cluster { return append([]*Cluster{s.Hub}, s.Downstream...) }

// Program returns the path of one of Fleet's programs.
func (s *Sandbox) Program(name string) string { return filepath.Join(s.options.Programs, name) }

// LogDir returns the directory that holds a log for each process.
func (s *Sandbox) LogDir() string { return s.dir.path(logsName) }

// StateDir returns the directory that holds all data. The registry's is in "registry", and a program's cache in
// "NAME-cache".
func (s *Sandbox) StateDir() string { return s.dir.path(stateName) }

// EnvFile returns the path of the file that a shell sources to get [Sandbox.Env].
func (s *Sandbox) EnvFile() string { return s.dir.path(envName) }

// Env returns the variables, each as NAME=VALUE, that point programs at the sandbox.
func (s *Sandbox) Env() []string {
	env := []string{"KUBECONFIG=" + s.Hub.Kubeconfig}
	for i, cluster := range s.Downstream {
		env = append(env, fmt.Sprintf("CLUSTER%d_KUBECONFIG=%s", i+1, cluster.Kubeconfig))
	}
	return append(env, "REGISTRY="+s.Registry.Host, "GIT_URL="+s.Git.URL,
		"COSIGN_KEY="+s.Key.PrivateFile, "COSIGN_PUB="+s.Key.PublicFile, "COSIGN_PASSWORD="+s.Key.Password)
}

// Stop ends every process. The logs stay.
func (s *Sandbox) Stop() { s.cleanups.Run() }

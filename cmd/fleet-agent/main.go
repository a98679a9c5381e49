// Command fleet-agent installs in its cluster what the hub's records ask for, once it has verified it.
package main

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/agent"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/daemon"
	"github.com/fleet/fleet/internal/defaultaccount"
	"github.com/fleet/fleet/internal/oci/pull"
	"github.com/fleet/fleet/internal/oci/registry"
)

// leaderLease differs from the heartbeat's name, since the hub is a cluster too.
const leaderLease = v1alpha1.AgentName + "-leader"

// gcPercent trades a tenth more processor time for a quarter less heap, since the agent runs on every cluster.
const gcPercent = 50

func main() {
	render.ServeIfWorker()
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	os.Exit(daemon.Run(newCommand()))
}

type settings struct {
	daemon   daemon.Options
	agent    agent.Options
	render   render.Options
	pull     pull.Options
	registry registry.Flags

	mirrorsFile        string
	lockDefaultAccount bool
}

func newCommand() *cobra.Command {
	var s settings
	cmd := &cobra.Command{
		Use:   "fleet-agent",
		Short: "Install in this cluster what the hub's records ask for, once it is verified",
		Example: "  fleet-agent --cache-dir /var/cache/fleet\n" +
			"  fleet-agent --cache-dir /var/cache/fleet --trust-file /etc/fleet/trust.yaml",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return s.daemon.Serve(cmd.Context(), cmd.Name(), s.run) },
	}
	flags := cmd.Flags()
	s.daemon.AddFlags(flags)
	s.agent.Limits.AddFlags(flags)
	// The builder has tried every bundle, and a cluster may have slower processors.
	s.render.Timeout = time.Minute
	s.render.AddFlags(flags)
	s.render.Images.AddFlags(flags)
	flags.StringVar(&s.agent.TrustFile, "trust-file", "", "`file` of trust rules; without it the hub's keys are pinned at registration")
	flags.BoolVar(&s.agent.Strict, "strict", false, "take no image or registry setting from the hub, and refuse trust rules that its builder alone can meet")
	flags.BoolVar(&s.agent.SkipVerification, "insecure-skip-verify", false, "install artifacts without checking signatures; the Cluster's status says so")
	flags.DurationVar(&s.agent.HeartbeatInterval, "heartbeat-interval", agent.DefaultHeartbeatInterval, "time between heartbeats, unless the hub asks for more; three missed mean Offline")
	flags.BoolVar(&s.agent.AcceptUpgrades, "accept-upgrades", false, "let the hub change the image in the Deployment fleet-agent")
	flags.IntVar(&s.agent.Concurrency, "concurrency", agent.DefaultConcurrency, "how many bundles are pulled, rendered or written at once")
	flags.StringVar(&s.pull.CacheDir, "cache-dir", "", "`directory` in which to cache artifacts; none if empty")
	flags.Int64Var(&s.pull.CacheBytes, "cache-bytes", 1<<30, "largest size of the cache")
	s.registry.AddFlags(flags)
	flags.StringVar(&s.mirrorsFile, "mirrors-file", "", "YAML `file` that lists mirrors to try before the registry")
	flags.BoolVar(&s.pull.MirrorsOnly, "mirrors-only", false, "contact the mirrors, and never the registry that an entry names")
	flags.BoolVar(&s.lockDefaultAccount, "lock-default-account", false, "turn off the token of the service account default in the agent's namespace")
	return cmd
}

func (s *settings) run(ctx context.Context, process *daemon.Process) (err error) {
	s.agent.Log, s.agent.Metrics = process.Log, process.Metrics
	s.agent.Namespace, s.render.Limits = s.daemon.Namespace, s.agent.Limits
	if s.agent.Puller, err = s.puller(); err != nil {
		return err
	}
	s.agent.Renderer = render.New(s.render)
	defer s.agent.Renderer.Close()
	config, err := s.daemon.RESTConfig()
	if err != nil {
		return err
	}
	runner, err := agent.New(config, s.agent)
	if err != nil {
		return err
	}
	mgr, err := process.NewManager(config, leaderLease, manager.Options{})
	if err != nil {
		return err
	}
	if err := mgr.Add(runner); err != nil {
		return err
	}
	if s.lockDefaultAccount {
		if err := defaultaccount.Add(mgr, s.daemon.Namespace); err != nil {
			return err
		}
	}
	if err := mgr.AddReadyzCheck("takeover", runner.ReadyCheck(mgr.Elected())); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func (s *settings) puller() (*pull.Puller, error) {
	access, err := s.registry.Options()
	if err != nil {
		return nil, err
	}
	if s.mirrorsFile != "" {
		data, err := os.ReadFile(s.mirrorsFile)
		if err == nil {
			err = yaml.UnmarshalStrict(data, &s.pull.Mirrors)
		}
		if err != nil {
			return nil, fmt.Errorf("--mirrors-file: %w; it must be a YAML list of mirrors, each with from and to", err)
		}
	}
	if s.pull.Client, err = registry.NewClient(access); err != nil {
		return nil, err
	}
	s.pull.Limits, s.pull.Log = s.agent.Limits, s.agent.Log
	return pull.New(s.pull)
}

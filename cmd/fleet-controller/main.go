// Command fleet-controller matches Bundles to clusters, writes each cluster's records, and rolls status up.
package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/fleet/fleet/internal/controller"
	"github.com/fleet/fleet/internal/controller/plan"
	"github.com/fleet/fleet/internal/daemon"
	"github.com/fleet/fleet/internal/defaultaccount"
	"github.com/fleet/fleet/internal/incumbent"
)

func main() {
	os.Exit(daemon.Run(newCommand()))
}

type settings struct {
	daemon     daemon.Options
	controller controller.Options
}

func newCommand() *cobra.Command {
	var s settings
	cmd := &cobra.Command{
		Use:     "fleet-controller",
		Short:   "Match Bundles to clusters, write each cluster's records, and roll status up",
		Example: "  fleet-controller --api-server-url https://hub.example.com:6443 --api-server-ca-file hub-ca.crt",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return s.daemon.Serve(cmd.Context(), cmd.Name(), s.run) },
	}
	flags, limits := cmd.Flags(), plan.DefaultRemovalLimits()
	s.daemon.AddFlags(flags)
	s.controller.Registration.AddFlags(flags)
	flags.IntVar(&s.controller.RemovalLimits.Clusters, "removal-hold-clusters", limits.Clusters,
		"hold a change of targets or labels that takes a bundle off more clusters than this, if it also exceeds --removal-hold-percent")
	flags.IntVar(&s.controller.RemovalLimits.Percent, "removal-hold-percent", limits.Percent, "see --removal-hold-clusters; a percentage of the clusters that have the bundle")
	flags.IntVar(&s.controller.MaxViews, "max-views", 5000, "the number of BundleDeployments past which a Bundle that has none gets none; 0 turns them off")
	flags.StringVar(&s.controller.BuiltInRegistry.Address, "builtin-registry", "", "`HOST[:PORT]` by which agents reach the built-in registry, to give them its credentials")
	return cmd
}

func (s *settings) run(ctx context.Context, process *daemon.Process) error {
	s.controller.Logger, s.controller.Metrics = process.Log, process.Metrics
	go daemon.SkipIdleCollections(ctx)
	config, err := s.daemon.RESTConfig()
	if err != nil {
		return err
	}
	if err := incumbent.AwaitControllers(ctx, config, s.daemon.Namespace, s.controller.Logger); err != nil {
		return err
	}
	mgr, err := process.NewManager(config, controller.LeaderLease, controller.ManagerOptions())
	if err != nil {
		return err
	}
	s.controller.BuiltInRegistry.Namespace, s.controller.Registration.SystemNamespace = s.daemon.Namespace, s.daemon.Namespace
	if err := defaultaccount.Add(mgr, s.daemon.Namespace, s.controller.Registration.Namespace); err != nil {
		return err
	}
	if err := controller.Add(mgr, s.controller); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

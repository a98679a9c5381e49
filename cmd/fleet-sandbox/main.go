// Command fleet-sandbox runs all of Fleet on this machine, to try it or to watch the demo.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/fleet/fleet/internal/daemon"
	"github.com/fleet/fleet/internal/testbed/demo"
	"github.com/fleet/fleet/internal/testbed/sandbox"
)

func main() {
	sandbox.SilenceClients()
	os.Exit(daemon.Run(newCommand()))
}

func newCommand() *cobra.Command {
	var options sandbox.Options
	cmd := &cobra.Command{
		Use:   "fleet-sandbox --dir D [--clusters N]",
		Short: "Run a hub, downstream clusters, a registry, a git server and Fleet on loopback",
		Long: `Runs a hub, downstream clusters, a registry, a git server and Fleet's programs on loopback, until it is
interrupted. Pods are simulated. Once all is ready, it writes D/env for a shell to source.`,
		Example: `  fleet-sandbox --dir /tmp/fleet --clusters 2
  . /tmp/fleet/env && kubectl get clusters.fleet.cattle.io -A    # in another shell`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return withSandbox(cmd, options, func(ctx context.Context, s *sandbox.Sandbox) error {
				s.PrintTour(cmd.OutOrStdout())
				return s.Supervise(ctx, cmd.ErrOrStderr())
			})
		},
		CompletionOptions:     cobra.CompletionOptions{DisableDefaultCmd: true},
		DisableFlagsInUseLine: true,
	}
	cmd.PersistentFlags().StringVar(&options.Dir, "dir", "", "`directory` for state, logs and env; an earlier sandbox's are replaced")
	cmd.Flags().IntVar(&options.Clusters, "clusters", demo.Clusters, "`number` of downstream clusters")
	cmd.AddCommand(&cobra.Command{
		Use:     "demo --dir D",
		Short:   "Show a git push becoming a verified release on three clusters",
		Example: "  fleet-sandbox demo --dir /tmp/fleet",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Clusters = demo.Clusters
			return withSandbox(cmd, options, func(ctx context.Context, s *sandbox.Sandbox) error {
				return s.Guard(ctx, func(ctx context.Context) error { return demo.Run(ctx, s, cmd.OutOrStdout()) })
			})
		},
		DisableFlagsInUseLine: true,
	}, newChaosCommand(&options.Dir), newSoakCommand(&options.Dir), newRegistryCommand(&options.Dir))
	return cmd
}

// findPrograms returns the directory of this program, if a sandbox has one for its files.
func findPrograms(dir string) (string, error) {
	if dir == "" {
		return "", errors.New("--dir is required: name a directory for the sandbox's files")
	}
	self, err := os.Executable()
	return filepath.Dir(self), err
}

// withSandbox runs work in a sandbox of the programs beside this one.
func withSandbox(cmd *cobra.Command, options sandbox.Options, work func(context.Context, *sandbox.Sandbox) error) error {
	programs, err := findPrograms(options.Dir)
	if err != nil {
		return err
	}
	options.Programs, options.Progress = programs, cmd.ErrOrStderr()
	ctx := cmd.Context()
	s, err := sandbox.Start(ctx, options)
	if err == nil {
		err = work(ctx, s)
		s.Stop()
		fmt.Fprintln(cmd.ErrOrStderr(), "The sandbox has stopped.")
	}
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted")
	}
	return err
}

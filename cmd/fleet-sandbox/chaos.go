package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleet/fleet/internal/testbed/chaos"
	"github.com/fleet/fleet/internal/testbed/registryserver"
)

func newChaosCommand(dir *string) *cobra.Command {
	var faults int
	var only string
	var pace time.Duration
	cmd := &cobra.Command{
		Use:     "chaos --dir D [--seed N] [--faults N]",
		Short:   "Inject faults while commits flow, and check that nothing is lost",
		Example: "  fleet-sandbox chaos --dir /tmp/fleet --seed 7 --faults 200",
	}
	cmd.Flags().IntVar(&faults, "faults", 1000, "`number` of faults")
	cmd.Flags().StringVar(&only, "only", "", "inject only the faults whose names match this `regexp`, such as 'restore|kill'")
	cmd.Flags().DurationVar(&pace, "pace", 1300*time.Millisecond, "time that the run may take for each fault; with more, more of them find their target at work")
	// With the usual Lease, a run would mostly be waiting for those of killed leaders.
	return withChaosOptions(cmd, dir, 3*time.Second, func(ctx context.Context, options chaos.Options) (err error) {
		if options.Only, err = regexp.Compile(only); err != nil {
			return fmt.Errorf("--only: %w", err)
		}
		if faults < 1 {
			return errors.New("--faults must be at least 1")
		}
		return chaos.Run(ctx, options, faults, pace)
	})
}

func newSoakCommand(dir *string) *cobra.Command {
	var lasts, pace time.Duration
	cmd := &cobra.Command{
		Use:     "soak --dir D [--duration D]",
		Short:   "Let commits flow for long, and check that memory and goroutines stay flat",
		Example: "  fleet-sandbox soak --dir /tmp/fleet --duration 8h",
	}
	cmd.Flags().DurationVar(&lasts, "duration", time.Hour, "how long commits flow")
	cmd.Flags().DurationVar(&pace, "pace", 2*time.Second, "mean time between commits")
	return withChaosOptions(cmd, dir, time.Minute, func(ctx context.Context, options chaos.Options) error {
		if lasts <= 0 || pace <= 0 {
			return errors.New("--duration and --pace must be more than 0")
		}
		return chaos.Soak(ctx, options, lasts, pace)
	})
}

// newRegistryCommand is the process that a chaos run kills.
func newRegistryCommand(dir *string) *cobra.Command {
	return &cobra.Command{
		Use: "registry ADDRESS --dir D", Short: "Serve a registry", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return registryserver.ListenAndServe(cmd.Context(), args[0], *dir)
		},
	}
}

func withChaosOptions(cmd *cobra.Command, dir *string, lease time.Duration, run func(context.Context, chaos.Options) error) *cobra.Command {
	var options chaos.Options
	cmd.Flags().Uint64Var(&options.Seed, "seed", 1, "`number` that decides the commits and the faults")
	cmd.Flags().IntVar(&options.Clusters, "clusters", 2, "`number` of downstream clusters")
	cmd.Flags().DurationVar(&options.Lease, "lease", lease, "how long a leader's Lease lasts; 0 turns leader election off")
	cmd.Args, cmd.DisableFlagsInUseLine = cobra.NoArgs, true
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		options.Dir, options.Progress = *dir, cmd.OutOrStdout()
		if options.Programs, err = findPrograms(*dir); err != nil {
			return err
		}
		return run(cmd.Context(), options)
	}
	return cmd
}

package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/internal/controller/steer"
	"github.com/fleet/fleet/internal/report/progress"
	"github.com/fleet/fleet/internal/text"
)

// shortestDigest is how many hex digits name what is approved.
const shortestDigest = 8

func newRolloutCommand() *cobra.Command {
	return newGroup("rollout", "Watch and steer the rollout of a bundle",
		newRolloutStatusCommand(), newRolloutHistoryCommand(), newRolloutApproveCommand(), newRolloutUndoCommand(),
		steering("pause", "Keep every cluster on what it has", (*steer.Rollout).Pause),
		steering("resume", "Go on after a pause", (*steer.Rollout).Resume),
		steering("retry", "Roll out what the source says again, after a rollback or an undo", (*steer.Rollout).Retry),
	)
}

// rolloutVerb returns a command that acts on the Bundle that its argument names.
func rolloutVerb(verb, short string, run func(*cobra.Command, client.Client, *steer.Rollout) error) *cobra.Command {
	cmd := &cobra.Command{
		Use: verb + " BUNDLE", Short: short, Args: cobra.ExactArgs(1),
		Example: "  fleet rollout " + verb + " shop-web -n fleet-default",
	}
	kube := addKubeFlags(cmd.Flags())
	namespace := cmd.Flags().StringP("namespace", "n", "", "the Bundle's namespace; the default is the context's, or else whichever has the Bundle")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		hub, err := kube.client()
		if err != nil {
			return err
		}
		rollout, err := steer.Open(cmd.Context(), hub, cmp.Or(*namespace, kube.contextNamespace()), args[0])
		if err != nil {
			return err
		}
		return run(cmd, hub, rollout)
	}
	return cmd
}

// steering returns a verb that makes one request, and prints what that comes to.
func steering(verb, short string, request func(*steer.Rollout, context.Context) (string, error)) *cobra.Command {
	return rolloutVerb(verb, short, func(cmd *cobra.Command, _ client.Client, rollout *steer.Rollout) error {
		result, err := request(rollout, cmd.Context())
		if err == nil {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), text.Printable(rollout.Bundle.Name+": "+result))
		}
		return err
	})
}

func newRolloutApproveCommand() *cobra.Command {
	var partition, digest string
	cmd := steering("approve", "Let the bundle's digest into a partition that waits for an approval",
		func(r *steer.Rollout, ctx context.Context) (string, error) { return r.Approve(ctx, partition, digest) })
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if cmd.Flags().Changed("digest") && len(strings.TrimPrefix(digest, "sha256:")) < shortestDigest {
			return fmt.Errorf("--digest %q could match a change that you have not seen; give at least %d of its hex digits", digest, shortestDigest)
		}
		return nil
	}
	cmd.Example += "\n  fleet rollout approve shop-web --partition prod --digest sha256:4f1c09a2"
	cmd.Flags().StringVar(&partition, "partition", "", "the partition to approve; the default is the one that is waiting")
	cmd.Flags().StringVar(&digest, "digest", "", "fail unless the bundle's digest begins with this, so that you approve what you reviewed")
	return cmd
}

func newRolloutUndoCommand() *cobra.Command {
	var to int64
	cmd := steering("undo", "Return to an earlier revision, until the bundle's content next changes",
		func(r *steer.Rollout, ctx context.Context) (string, error) { return r.Undo(ctx, to) })
	cmd.Example += "\n  fleet rollout undo shop-web --to 3"
	cmd.Flags().Int64Var(&to, "to", 0, "the revision's `number`; the default is the stable one during a rollout, and otherwise the one that was stable before")
	return cmd
}

func newRolloutHistoryCommand() *cobra.Command {
	var output *outputFlag
	cmd := rolloutVerb("history", "List the bundle's revisions", func(cmd *cobra.Command, _ client.Client, rollout *steer.Rollout) error {
		history, err := rollout.History(cmd.Context())
		if err != nil {
			return err
		}
		if output.isJSON() {
			return printJSON(cmd.OutOrStdout(), history)
		}
		return history.WriteTable(cmd.OutOrStdout())
	})
	output = addOutputFlag(cmd.Flags())
	return cmd
}

func newRolloutStatusCommand() *cobra.Command {
	var output *outputFlag
	var watch bool
	cmd := rolloutVerb("status", "Draw a bar for each partition", func(cmd *cobra.Command, hub client.Client, rollout *steer.Rollout) error {
		screen := &progress.Screen{Out: cmd.OutOrStdout()}
		if file, ok := screen.Out.(*os.File); ok && os.Getenv("TERM") != "dumb" {
			screen.Width, _, _ = term.GetSize(int(file.Fd()))
		}
		show := screen.Show
		if output.isJSON() {
			show = func(report progress.Report) error { return printJSON(screen.Out, report) }
		}
		if watch {
			return progress.Watch(cmd.Context(), hub, rollout.Bundle, show)
		}
		return show(progress.Of(rollout.Bundle))
	})
	cmd.Example += "\n  fleet rollout status shop-web --watch"
	output = addOutputFlag(cmd.Flags())
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "follow the rollout; exit 0 once it is done, and 1 once it needs a person")
	return cmd
}

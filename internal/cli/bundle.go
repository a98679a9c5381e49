package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/fleet/fleet/internal/text"
)

func newBundleCommand() *cobra.Command {
	return newGroup("bundle", "Publish, sign, verify and look into bundles in a registry, with no cluster",
		newBundlePushCommand(), newBundleBuildCommand(), newBundleSignCommand(), newBundleVerifyCommand(),
		newBundleInspectCommand(), newBundleListCommand(), newBundlePullCommand(),
		newBundleMirrorCommand(), newBundleExportCommand(), newBundleImportCommand(), newBundleImagesCommand(), newBundlePruneCommand(),
	)
}

// newGroup returns a command that only holds others.
func newGroup(name, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{Use: name, Short: short}
	group.AddCommand(commands...)
	return group
}

// takesReference accepts a reference, followed by paths if the command takes any.
func takesReference(paths bool) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || len(args) > 1 && !paths {
			return fmt.Errorf("give one reference, as in: %s", cmd.UseLine())
		}
		return nil
	}
}

// printProgress writes one line to standard error.
func printProgress(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), text.Line(fmt.Sprintf(format, args...), 4096))
}

// printResult writes a result as JSON or as its own text.
func printResult(cmd *cobra.Command, output *outputFlag, result interface{ WriteText(io.Writer) error }) error {
	if output.isJSON() {
		return printJSON(cmd.OutOrStdout(), result)
	}
	return result.WriteText(cmd.OutOrStdout())
}

package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fleet/fleet/internal/version"
)

func newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version and commit of this program",
		Example: "  fleet version -o json",
		Args:    cobra.NoArgs,
	}
	output := addOutputFlag(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if output.isJSON() {
			return printJSON(cmd.OutOrStdout(), version.Get())
		}
		_, err := fmt.Fprintln(cmd.OutOrStdout(), "fleet", version.Get())
		return err
	}
	return cmd
}

package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/inspect"
	"github.com/fleet/fleet/internal/text"
)

func newBundleListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list oci://HOST/REPO",
		Short: "List the sets and bundles of a repository",
		Example: `  fleet bundle list oci://registry.example.com/shop
  fleet bundle list oci://registry.example.com/shop -o json | jq -r '.artifacts[].tags[]'`,
		Args: takesReference(false),
	}
	registry, output := addManifestFlags(cmd.Flags()), addOutputFlag(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		repository, err := oci.ParseRepository(args[0])
		if err != nil {
			return err
		}
		client, err := registry.client(cmd, repository.Host)
		if err != nil {
			return err
		}
		listing, err := inspect.List(cmd.Context(), client.Repository(repository))
		if err != nil {
			return err
		}
		if skipped := listing.Skipped; len(skipped) > 0 {
			printProgress(cmd, "left out %s of things that are no set or bundle of format 1: %s",
				text.Count(len(skipped), "tag"), strings.Join(skipped, ", "))
		}
		return printResult(cmd, output, listing)
	}
	return cmd
}

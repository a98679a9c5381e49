package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fleet/fleet/internal/oci/inspect"
	"github.com/fleet/fleet/internal/oci/trust"
)

func newBundleInspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect REF",
		Short: "Show a set's bundles or a bundle's files and options, without verifying",
		Example: `  fleet bundle inspect oci://registry.example.com/shop:main
  fleet bundle inspect oci://registry.example.com/shop@sha256:4f1c... -o json | jq .config.lock`,
		Args: takesReference(false),
	}
	registry, output := addRegistryFlags(cmd.Flags()), addOutputFlag(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, ref, err := registry.resolve(cmd, args[0])
		if err != nil {
			return err
		}
		inspector := inspect.Inspector{Repository: client.Repository(ref.Repository), Verifier: trust.Insecure(), Limits: registry.limits}
		description, err := inspector.Describe(cmd.Context(), ref.Digest)
		if err != nil {
			return fmt.Errorf("%s: %w", ref, err)
		}
		return printResult(cmd, output, description)
	}
	return cmd
}

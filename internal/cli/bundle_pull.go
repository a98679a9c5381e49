package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fleet/fleet/internal/oci/inspect"
	"github.com/fleet/fleet/internal/oci/trust"
	"github.com/fleet/fleet/internal/text"
)

func newBundlePullCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pull REF -d DIR",
		Short: "Write the files of a bundle, or of a set's bundles, to a directory",
		Long: `Writes a bundle's files to a new or empty directory, or each bundle of a set at its path there. A
bundle's fleet.yaml is written from its signed options, with the values files folded in. Given
someone to trust, it verifies first.`,
		Example: `  fleet bundle pull oci://registry.example.com/shop:main -d shop --key cosign.pub`,
		Args:    takesReference(false),
	}
	flags := cmd.Flags()
	registry, trusted, output := addRegistryFlags(flags), addTrustFlags(flags, addKubeFlags(flags)), addOutputFlag(flags)
	dir := flags.StringP("dir", "d", "", "the `directory` to write to")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if *dir == "" {
			return errors.New("give the directory to write to, with -d")
		}
		inspector := inspect.Inspector{Verifier: trust.Insecure(), Limits: registry.limits}
		if !trusted.given(cmd) {
			printProgress(cmd, "warning: no signature is checked; give --key to verify")
		} else if inspector.Verifier, inspector.Scope, err = trusted.verifier(cmd); err != nil {
			return err
		}
		client, ref, err := registry.resolve(cmd, args[0])
		if err != nil {
			return err
		}
		inspector.Repository = client.Repository(ref.Repository)
		extracted, err := inspector.Extract(cmd.Context(), ref.Digest, *dir)
		if err != nil {
			return fmt.Errorf("%s: %w", ref, err)
		}
		if output.isJSON() {
			return printJSON(cmd.OutOrStdout(), extracted)
		}
		printProgress(cmd, "wrote %s of %s to %s", text.Count(len(extracted.Files), "file"), ref, *dir)
		return nil
	}
	return cmd
}

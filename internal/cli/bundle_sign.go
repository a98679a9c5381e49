package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fleet/fleet/internal/builder/publish"
)

func newBundleSignCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sign REF",
		Short: "Add a signature to a bundle, or to a set and all its bundles",
		Long: `Signs what is already published, as a further signer or for a further namespace, and prints its
reference. It checks no other signature, so sign the digest that "fleet bundle verify" accepted:
a tag may have moved since.`,
		Example: `  fleet bundle sign oci://registry.example.com/shop@sha256:4f1c... --key release.key --scope production`,
		Args:    takesReference(false),
	}
	registry, signer, output := addRegistryFlags(cmd.Flags()), addSignerFlags(cmd.Flags()), addOutputFlag(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		key, err := signer.signer(cmd)
		if err != nil {
			return err
		}
		client, ref, err := registry.resolve(cmd, args[0])
		if err != nil {
			return err
		}
		signed, err := (&publish.Publisher{Client: client, Signer: key, Limits: registry.limits}).Countersign(cmd.Context(), ref, signer.scope)
		if err != nil {
			return err
		}
		for _, artifact := range signed {
			state := map[bool]string{true: "signed", false: "already signed"}[artifact.Added]
			printProgress(cmd, "%s %s %s", state, cmp.Or(artifact.Path, ref.Repository.String()), artifact.Ref.Digest)
		}
		if output.isJSON() {
			return printJSON(cmd.OutOrStdout(), map[string][]publish.Countersigned{"artifacts": signed})
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), ref)
		return err
	}
	return cmd
}

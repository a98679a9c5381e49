package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fleet/fleet/internal/builder/build"
	"github.com/fleet/fleet/internal/builder/checkout"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci/inspect"
)

func newBundleVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify REF",
		Short: "Say who signed a bundle or set, and from which commit it was built",
		Long: `Verifies the signatures and all the content of a bundle, or of a set and each of its bundles, as
an agent would. With --rebuild it also builds each bundle again from a checkout, with the remote
inputs that the artifact pins, and names the files that differ. It exits 1 if anything fails.`,
		Example: `  fleet bundle verify oci://registry.example.com/shop:main --key cosign.pub
  fleet bundle verify oci://registry.example.com/shop:v1.2.0 --key ci.pub --key release.pub --threshold 2
  fleet bundle verify oci://registry.example.com/shop:v1.2.0 --key cosign.pub --rebuild ./shop`,
		Args: takesReference(false),
	}
	flags := cmd.Flags()
	registry, trusted, output := addRegistryFlags(flags), addTrustFlags(flags, addKubeFlags(flags)), addOutputFlag(flags)
	fetch := addFetchFlags(flags, fetchPrefix)
	dir := flags.String("rebuild", "", "the top `directory` of a checkout that must give the same content")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		inspector := inspect.Inspector{Limits: registry.limits}
		if inspector.Verifier, inspector.Scope, err = trusted.verifier(cmd); err != nil {
			return err
		}
		var rebuild inspect.Rebuilder
		if flags.Changed("rebuild") {
			rebuilder, err := openRebuilder(*dir, fetch, registry.limits)
			if err != nil {
				return fmt.Errorf("--rebuild: %w", err)
			}
			defer rebuilder.Close()
			rebuild = rebuilder.Rebuild
		}
		client, ref, err := registry.resolve(cmd, args[0])
		if err != nil {
			return err
		}
		inspector.Repository = client.Repository(ref.Repository)
		verdict := inspector.Verify(cmd.Context(), ref.Digest, rebuild)
		return errors.Join(printResult(cmd, output, verdict), verdict.Err())
	}
	return cmd
}

func openRebuilder(dir string, fetch *fetchFlags, limits bundle.Limits) (*checkout.Rebuilder, error) {
	fetcher, err := fetch.fetcher(limits)
	if err != nil {
		return nil, err
	}
	return checkout.NewRebuilder(dir, build.Options{Fetcher: fetcher, Limits: limits})
}

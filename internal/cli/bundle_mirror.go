package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/mirror"
)

func newBundleMirrorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mirror SRC DST",
		Short: "Copy a set or bundle to another registry, with its signatures",
		Long: `Copy a set or bundle with its signatures and provenance. Digests stay the same, and only what is
missing is written. The copy gets DST's tag, or else SRC's, once it is whole. With --key, everything
is verified first.

--username, --ca-file and --plain-http are for DST. SRC and the images' registries are reached with
what "docker login" stored.`,
		Example: `  fleet bundle mirror oci://registry.example.com/fleet/shop:v1 oci://site.example.com/fleet/shop --key cosign.pub
  fleet bundle mirror oci://registry.example.com/fleet/shop:v1 oci://site.example.com/fleet/shop --images --platform linux/amd64`,
		Args: takesArguments(2),
	}
	f := addCopyFlags(cmd)
	f.addImagesFlag(cmd)
	f.addPlatformFlag(cmd)
	f.addImageRegistryFlag(cmd)
	sourceCA := cmd.Flags().String("source-ca-file", "", "PEM `file` with the CAs of SRC and the images' registries")
	sourcePlain := cmd.Flags().Bool("source-plain-http", false, "reach SRC and the images' registries without TLS")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ref, err := oci.ParseReference(args[0])
		if err != nil {
			return err
		}
		to, err := f.destination(cmd, args[1])
		if err != nil {
			return err
		}
		client, err := (&registryFlags{caFile: *sourceCA, plainHTTP: *sourcePlain, limits: f.registry.limits}).client(cmd, "")
		if err != nil {
			return fmt.Errorf("for SRC: %w", err)
		}
		reader := client
		if ref.Repository.Host == to.Ref.Repository.Host {
			reader = to.Client
		}
		from, err := resolveOrigin(cmd, reader, ref)
		if err != nil {
			return err
		}
		return f.copy(cmd, client, func(c mirror.Copier) (*mirror.Result, error) { return c.Mirror(cmd.Context(), from, to) })
	}
	return cmd
}

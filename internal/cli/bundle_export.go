package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/mirror"
	"github.com/fleet/fleet/internal/oci/registry"
)

func newBundleExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export REF -f FILE",
		Short: "Write a set or bundle, with its signatures, to one archive",
		Long: `Write a set or bundle with its signatures and provenance to one file, an OCI layout in a tar, for
"fleet bundle import". With --key, everything is verified first. An interrupted run leaves
FILE.partial, and the same command goes on from there.`,
		Example: `  fleet bundle export oci://registry.example.com/fleet/shop:v1 -f shop-v1.tar --key cosign.pub --images
  fleet bundle export oci://registry.example.com/fleet/shop:v2 -f shop-v2.tar --since oci://registry.example.com/fleet/shop:v1`,
		Args: takesReference(false),
	}
	f := addCopyFlags(cmd)
	f.addImagesFlag(cmd)
	f.addPlatformFlag(cmd)
	file := cmd.Flags().StringP("file", "f", "", "the archive's `file`")
	since := cmd.Flags().String("since", "", "leave out what this earlier `reference` has, which the other side has imported")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *file == "" || *file == "-" {
			return errors.New("give the name of the file to write, with -f")
		}
		from, client, err := f.origin(cmd, args[0])
		if err != nil {
			return err
		}
		var earlier *mirror.Origin
		if cmd.Flags().Changed("since") {
			if earlier, err = resolveEarlier(cmd, client, *since); err != nil {
				return fmt.Errorf("--since: %w", err)
			}
		}
		imageClient := client.OrElse(dockerCredentials())
		return f.copy(cmd, imageClient, func(c mirror.Copier) (*mirror.Result, error) { return c.Export(cmd.Context(), from, earlier, *file) })
	}
	return cmd
}

func resolveEarlier(cmd *cobra.Command, client *registry.Client, argument string) (*mirror.Origin, error) {
	ref, err := oci.ParseReference(argument)
	if err != nil {
		return nil, err
	}
	origin, err := resolveOrigin(cmd, client, ref)
	return &origin, err
}

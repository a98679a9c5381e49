package cli

import (
	"github.com/spf13/cobra"

	"github.com/fleet/fleet/internal/oci/mirror"
)

func newBundleImagesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "images REF",
		Short: "List the container images that a set or bundle needs",
		Long: `Render every bundle, alone and with each customization, and list the images of its containers and
those that its fleet.yaml names under images. These are what --images copies.`,
		Example: `  fleet bundle images oci://registry.example.com/fleet/shop:v1
  fleet bundle images oci://registry.example.com/fleet/shop:v1 --key cosign.pub -o json`,
		Args: takesReference(false),
	}
	f := addCopyFlags(cmd)
	f.withImages = true
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		from, _, err := f.origin(cmd, args[0])
		if err != nil {
			return err
		}
		return f.withCopier(cmd, nil, func(c mirror.Copier) error {
			list, err := c.ListImages(cmd.Context(), from)
			if err != nil {
				return err
			}
			return printResult(cmd, f.output, list)
		})
	}
	return cmd
}

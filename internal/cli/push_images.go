package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleet/fleet/internal/oci/mirror"
)

func newPushImagesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "push-images DIR HOST[/PATH]",
		Short: "Push Fleet's own images from its air-gap archive to a registry",
		Long: `Checks every byte of the OCI layout in DIR, then pushes what the registry lacks. Each image goes
under HOST/PATH with its whole name, as those of "fleet bundle import" do: ghcr.io/acme/web
becomes HOST/PATH/ghcr.io/acme/web. It prints the new names.`,
		Example: "  fleet push-images fleet-airgap/images site.example.com/images",
		Args:    takesArguments(2),
	}
	access, output := addManifestFlags(cmd.Flags()), addOutputFlag(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		copier := mirror.Copier{Limits: access.limits, Images: &mirror.ImageOptions{}, Progress: func(line string) { printProgress(cmd, "%s", line) }}
		site := &copier.Images.Site.Registry
		if err := site.Set(args[1]); err != nil {
			return err
		}
		host, _, _ := strings.Cut(site.String(), "/")
		client, err := access.client(cmd, host)
		if err != nil {
			return err
		}
		pushed, err := copier.PushImages(cmd.Context(), args[0], client)
		if err != nil {
			return err
		}
		if output.isJSON() {
			return printJSON(cmd.OutOrStdout(), pushed)
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.Join(pushed, "\n"))
		return err
	}
	return cmd
}

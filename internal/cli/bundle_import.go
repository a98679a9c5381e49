package cli

import (
	"github.com/spf13/cobra"

	"github.com/fleet/fleet/internal/oci/mirror"
)

func newBundleImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE DST",
		Short: "Check an exported archive, and push it to a registry",
		Long: `Check every byte of an archive that "fleet bundle export" wrote, and with --key its signatures too.
Then push what DST lacks. The copy gets DST's tag, or else the one it was exported by, once it is
whole. After an interruption, the same command goes on where it stopped.`,
		Example: `  fleet bundle import shop-v1.tar oci://site.example.com/fleet/shop --key cosign.pub --images`,
		Args:    takesArguments(2),
	}
	f := addCopyFlags(cmd)
	f.addImagesFlag(cmd)
	f.addImageRegistryFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		to, err := f.destination(cmd, args[1])
		if err != nil {
			return err
		}
		return f.copy(cmd, nil, func(c mirror.Copier) (*mirror.Result, error) { return c.Import(cmd.Context(), args[0], to) })
	}
	return cmd
}

package cli

import (
	"github.com/spf13/cobra"
)

func newBundleCommand() *cobra.Command {
	return newGroup("bundle", "Publish, sign, verify and look into bundles in a registry, with no cluster",
		newBundlePushCommand(), newBundleBuildCommand(), newBundleSignCommand(), newBundleVerifyCommand(),
		newBundleInspectCommand(), newBundleListCommand(), newBundlePullCommand(),
		newBundleMirrorCommand(), newBundleExportCommand(), newBundleImportCommand(), newBundleImagesCommand(), newBundlePruneCommand(),
	)
}

// Package cli declares the commands of fleet: their flags, their help, and the packages that do their work.
package cli

import "github.com/spf13/cobra"

// NewRoot returns the fleet command.
func NewRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "fleet",
		Short: "GitOps for thousands of Kubernetes clusters",
		Long: `Fleet turns each path of a git repository into a signed OCI artifact, and has every
matching cluster verify it and install it as a Helm release.`,
		Example: `  fleet lint
  fleet diff
  fleet status
  fleet explain shop-web cluster3`,
	}
	root.AddCommand(
		// On a checkout.
		newLintCommand(), newTestCommand(), newDiffCommand(), newApplyCommand(), newTargetCommand(), newDeployCommand(),
		// On registries and keys.
		newBundleCommand(), newKeyCommand(), newPushImagesCommand(),
		// To read a hub.
		newStatusCommand(), newExplainCommand(), newUICommand(), newAuditCommand(), newDoctorCommand(), newDumpCommand(),
		// To change a hub.
		newClusterCommand(), newRolloutCommand(), newPruneCommand(), newMigrateCommand(),
		newVersionCommand(), newCompletionCommand(),
	)
	root.SetHelpCommand(newHelpCommand())
	root.InitDefaultHelpCmd()
	applyConventions(root)
	return root
}

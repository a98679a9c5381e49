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
	root.AddCommand(newBundleCommand(), newKeyCommand(), newPushImagesCommand())
	root.AddCommand(newLintCommand())
	root.AddCommand(newStatusCommand(), newExplainCommand(), newDoctorCommand(), newUICommand())
	root.AddCommand(newTestCommand(), newTargetCommand(), newDeployCommand())
	root.AddCommand(newApplyCommand())
	root.AddCommand(newClusterCommand())
	root.AddCommand(newAuditCommand())
	root.AddCommand(newPruneCommand())
	root.AddCommand(newRolloutCommand(), newDiffCommand())
	root.AddCommand(newMigrateCommand())
	root.AddCommand(newVersionCommand(), newDumpCommand(), newCompletionCommand())
	root.SetHelpCommand(newHelpCommand())
	root.InitDefaultHelpCmd()
	applyConventions(root)
	return root
}

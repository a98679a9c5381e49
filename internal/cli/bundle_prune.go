package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/prune"
)

func newBundlePruneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune REPO",
		Short: "Delete the sets that have no tag, and the bundles that only they name",
		Long: `Delete old sets and bundles from a repository, with their signatures. Whatever has a tag stays, as
does every bundle of a set that stays. So does a bundle that is in no set, since a push may be under
way. With --hub, so does whatever the hub's sources, Bundles, undo history and records name.`,
		Example: `  fleet bundle prune oci://registry.example.com/fleet/shop --hub --dry-run
  fleet bundle prune oci://registry.example.com/fleet/shop --hub --expire 'pr-*' --keep-versions 10`,
		Args: takesReference(false),
	}
	flags := cmd.Flags()
	access, kube, output := addManifestFlags(flags), addKubeFlags(flags), addOutputFlag(flags)
	var rules prune.Rules
	flags.StringArrayVar(&rules.Keep, "keep", nil, "keep what has this digest, or a tag that matches this `pattern`; may be repeated")
	flags.StringArrayVar(&rules.Expire, "expire", nil, "a tag that matches this `pattern` keeps nothing; may be repeated")
	flags.IntVar(&rules.KeepVersions, "keep-versions", 0, "of the tags that are versions, such as v1.2.3, only the `N` highest keep anything; 0 means all")
	flags.BoolVar(&rules.Loose, "loose", false, "also delete bundles that are in no set; safe only while nothing is being pushed")
	flags.BoolVar(&rules.DryRun, "dry-run", false, "say what would be deleted, and delete nothing")
	useHub := flags.Bool("hub", false, "keep what the kubeconfig's hub uses; --kubeconfig and --context imply it")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name, err := oci.ParseRepository(args[0])
		if err != nil {
			return err
		}
		client, err := access.client(cmd, name.Host)
		if err != nil {
			return err
		}
		if *useHub || flags.Changed("kubeconfig") || flags.Changed("context") {
			if rules.Hub, err = kube.client(); err != nil {
				return err
			}
		} else {
			printProgress(cmd, "warning: no hub was asked, so a bundle that a cluster still runs is kept only if a tagged set names it; give --hub")
		}
		report, err := prune.Run(cmd.Context(), client.Repository(name), rules)
		if report == nil {
			return err
		}
		printProgress(cmd, "%s", report.Summary())
		if err != nil {
			err = fmt.Errorf("not everything was deleted: %w", err)
		}
		return errors.Join(err, printResult(cmd, output, report))
	}
	return cmd
}

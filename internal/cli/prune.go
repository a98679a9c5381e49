package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/internal/controller/steer"
	"github.com/fleet/fleet/internal/text"
)

func newPruneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune CLUSTER [NAMESPACE/BUNDLE...]",
		Short: "Uninstall releases that run in a cluster although no bundle asks for them",
		Long: `Asks the hub to uninstall orphans from a cluster, and prints their names. An orphan is a
release that the hub has no entry for, as after the hub lost its data. A Cluster lists up to
20 of them at a time. The cluster's agent uninstalls them when it is next online.`,
		Example: `  fleet prune edge-1 --dry-run
  fleet prune edge-1 fleet-default/shop-web
  fleet prune local -n fleet-local --all`,
		Args: cobra.MinimumNArgs(1),
	}
	flags := cmd.Flags()
	kube, output := addKubeFlags(flags), addOutputFlag(flags)
	namespace := flags.StringP("namespace", "n", "", "the Cluster's namespace; the default is the context's, or fleet-default")
	all := flags.Bool("all", false, "uninstall every orphan that the Cluster lists")
	dryRun := flags.Bool("dry-run", false, "print the orphans, and change nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if named := len(args) > 1; named && *all || !named && !*all && !*dryRun {
			return errors.New("either name the orphans to uninstall or give --all; --dry-run lists them")
		}
		hub, err := kube.client()
		if err != nil {
			return err
		}
		key := client.ObjectKey{Namespace: kube.clusterNamespace(*namespace), Name: args[0]}
		orphans, err := steer.PruneOrphans(cmd.Context(), hub, key, args[1:], *dryRun)
		if err != nil {
			return err
		}
		if err := printResult(cmd, output, pruned{Cluster: key.String(), Orphans: append([]string{}, orphans...), DryRun: *dryRun}); err != nil {
			return err
		}
		outcome := "%s will be uninstalled from the Cluster %s\n"
		if *dryRun {
			outcome = "%s would be uninstalled from the Cluster %s\n"
		}
		fmt.Fprintf(cmd.ErrOrStderr(), outcome, text.Count(len(orphans), "orphan"), key)
		return nil
	}
	return cmd
}

// pruned is the result of fleet prune.
type pruned struct {
	Cluster string   `json:"cluster"`
	Orphans []string `json:"orphans"`
	DryRun  bool     `json:"dryRun"`
}

func (p pruned) WriteText(w io.Writer) error {
	for _, orphan := range p.Orphans {
		if _, err := fmt.Fprintln(w, text.Printable(orphan)); err != nil {
			return err
		}
	}
	return nil
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/optimistic"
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
		key := client.ObjectKey{Namespace: cmp.Or(*namespace, kube.contextNamespace(), "fleet-default"), Name: args[0]}
		var orphans []string
		err = retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
			orphans, err = pruneOrphans(cmd.Context(), hub, key, args[1:], *dryRun)
			return err
		})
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

// pruneOrphans asks for the named orphans, or else all, to be removed, and returns them.
func pruneOrphans(ctx context.Context, hub client.Client, key client.ObjectKey, named []string, dryRun bool) ([]string, error) {
	var cluster v1alpha1.Cluster
	if err := hub.Get(ctx, key, &cluster); err != nil {
		return nil, fmt.Errorf("read the Cluster %s: %w; check its name and --namespace", key, err)
	}
	orphans := cluster.Status.Agent.Orphans
	for _, name := range named {
		if !slices.Contains(orphans, name) {
			return nil, fmt.Errorf("the Cluster %s lists no orphan %q; --dry-run with no names shows those that it has", key, name)
		}
	}
	if len(named) > 0 {
		orphans = named
	}
	if dryRun || len(orphans) == 0 {
		return orphans, nil
	}
	unchanged := optimistic.MergeFrom(cluster.DeepCopy())
	asked := append(strings.FieldsFunc(cluster.Annotations[v1alpha1.PruneAnnotation], func(r rune) bool { return r == ',' }), orphans...)
	slices.Sort(asked)
	metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, v1alpha1.PruneAnnotation, strings.Join(slices.Compact(asked), ","))
	if err := hub.Patch(ctx, &cluster, unchanged); err != nil {
		return nil, fmt.Errorf("annotate the Cluster %s: %w", key, err)
	}
	return orphans, nil
}

package steer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/optimistic"
)

// PruneOrphans asks for a Cluster's named orphans, or else all that it lists, to be uninstalled, and returns them.
func PruneOrphans(ctx context.Context, hub client.Client, cluster client.ObjectKey, named []string, dryRun bool) (orphans []string, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		orphans, err = askToPrune(ctx, hub, cluster, named, dryRun)
		return err
	})
	return orphans, err
}

func askToPrune(ctx context.Context, hub client.Client, key client.ObjectKey, named []string, dryRun bool) ([]string, error) {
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

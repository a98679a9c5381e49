package snapshot

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/listing"
)

// Each is [listing.Each] with errors for people.
func Each[T client.Object](ctx context.Context, hub client.Reader, empty client.ObjectList, visit func(T), options ...client.ListOption) error {
	err := listing.Each(ctx, hub, empty, func(object T) {
		object.SetManagedFields(nil)
		visit(object)
	}, options...)
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("this cluster is not a hub, or lacks the chart fleet-crd; check the kubeconfig's context: %w", err)
	} else if err != nil {
		return fmt.Errorf("read the hub: %w", err)
	}
	return nil
}

// Revision returns what a source's conditions describe: a commit, a set, or a chart's version.
func Revision(source v1alpha1.Source) string {
	switch source := source.(type) {
	case *v1alpha1.GitRepo:
		return source.Status.Commit
	case *v1alpha1.OCIRepo:
		return source.Status.Revision
	case *v1alpha1.HelmOp:
		return source.Status.Version
	}
	return ""
}

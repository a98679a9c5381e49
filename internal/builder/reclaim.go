package builder

import (
	"context"
	"errors"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/keyring"
	"github.com/fleet/fleet/internal/listing"
)

// Store is what the built-in registry offers beyond any other.
type Store interface {
	// StoreID changes when the content has been lost.
	StoreID(ctx context.Context) (string, error)
	// Repositories lists paths, each as NAMESPACE/NAME.
	Repositories(ctx context.Context) ([]string, error)
	// Remove fails if the repository has been used since it was listed.
	Remove(ctx context.Context, path string) error
}

// reclaim removes the repositories of deleted sources from the built-in registry, where nobody else can.
func (b *builder) reclaim(ctx context.Context) error {
	unwanted := map[string]time.Time{}
	_ = wait.PollUntilContextCancel(ctx, min(b.PruneAfter/4+time.Millisecond, time.Hour), false, func(ctx context.Context) (bool, error) { // It fails only when ctx ends.
		if err := b.reclaimOnce(ctx, unwanted); err != nil && ctx.Err() == nil {
			b.Logger.Warn("cannot remove the repositories of deleted sources", "cause", err)
		}
		return false, nil
	})
	return nil
}

// reclaimOnce keeps in unwanted since when each repository has been so.
func (b *builder) reclaimOnce(ctx context.Context, unwanted map[string]time.Time) error {
	var wanted map[string]bool
	paths, err := b.Store.Repositories(ctx)
	if err == nil {
		wanted, err = b.wantedRepositories(ctx)
	}
	if err != nil {
		clear(unwanted)
		return err
	}
	maps.DeleteFunc(unwanted, func(path string, _ time.Time) bool { return wanted[path] })
	for _, path := range paths {
		switch since, known := unwanted[path]; {
		case wanted[path]:
		case !known:
			unwanted[path] = time.Now()
		case time.Since(since) >= b.PruneAfter:
			if err := b.Store.Remove(ctx, path); err != nil {
				return err
			}
			delete(unwanted, path)
			b.Logger.Info("removed the repository of a deleted source", "repository", path)
		}
	}
	return nil
}

// wantedRepositories goes by path alone, since the registry's address may have changed.
func (b *builder) wantedRepositories(ctx context.Context) (map[string]bool, error) {
	wanted := map[string]bool{}
	want := func(owner client.Object) {
		if repository, err := b.repository(owner.GetNamespace(), owner.GetName()); err == nil {
			wanted[repository.Path] = true
		}
	}
	refs, err := keyring.InUse(ctx, b.hub)
	for _, ref := range refs {
		wanted[ref.Repository.Path] = true
	}
	return wanted, errors.Join(err,
		listing.Each(ctx, b.hub, &v1alpha1.GitRepoList{}, func(repo *v1alpha1.GitRepo) { want(repo) }),
		listing.Each(ctx, b.hub, &v1alpha1.HelmOpList{}, func(op *v1alpha1.HelmOp) { want(op) }),
		listing.Each(ctx, b.hub, &v1alpha1.BundleList{}, func(bundle *v1alpha1.Bundle) { want(bundle) }),
	)
}

package builder

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/keyring"
	"github.com/fleet/fleet/internal/oci"
)

const recheckInterval = 3 * time.Second

// doubts holds what is to be looked for in the registry again, until that has been done.
type doubts struct {
	// rounds holds, for each [objectID], the time of the newest doubt.
	rounds sync.Map
	// inline wakes the reconciler of inline Bundles.
	inline chan event.GenericEvent
}

// take reports whether an object is in doubt. settle ends that doubt, and no later one.
func (d *doubts) take(kind v1alpha1.SourceKind, name client.ObjectKey) (found bool, settle func()) {
	key := objectID{string(kind), name}
	round, found := d.rounds.Load(key)
	return found, func() { d.rounds.CompareAndDelete(key, round) }
}

func (d *doubts) settled() bool {
	for range d.rounds.Range {
		return false
	}
	return true
}

func (b *builder) setupRechecks(mgr manager.Manager) (err error) {
	if b.Store != nil {
		err = mgr.Add(manager.RunnableFunc(b.watchStore))
	}
	if b.Store != nil && b.Share.Shard == "" && b.PruneAfter > 0 {
		err = errors.Join(err, mgr.Add(manager.RunnableFunc(b.reclaim)))
	}
	if b.Share.Shard != "" {
		err = errors.Join(err, mgr.Add(manager.RunnableFunc(b.watchKey)))
	}
	return err
}

// recheck has all that this builder published looked for, and published again if it is not there whole.
func (b *builder) recheck(ctx context.Context) error {
	var bundles v1alpha1.BundleList
	if err := b.cache.List(ctx, &bundles, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	round := time.Now()
	for _, kind := range []v1alpha1.SourceKind{v1alpha1.GitRepoKind, v1alpha1.HelmOpKind} {
		for _, source := range b.cachedSources(ctx, kind, client.InNamespace("")) {
			b.doubts.rounds.Store(objectID{string(kind), client.ObjectKeyFromObject(source)}, round)
			b.sources[kind].work.Enqueue(client.ObjectKeyFromObject(source))
		}
	}
	for i := range bundles.Items {
		if bundle := &bundles.Items[i]; bundle.Spec.Inline() {
			b.doubts.rounds.Store(objectID{string(inlineKind), client.ObjectKeyFromObject(bundle)}, round)
			select {
			case b.doubts.inline <- event.GenericEvent{Object: bundle}:
			case <-ctx.Done():
			}
		}
	}
	return nil
}

// watchStore publishes again what the built-in registry has lost, and then names what is still missing. It does so
// at the start too, since the loss may have come while no builder ran.
func (b *builder) watchStore(ctx context.Context) error {
	var known string
	var unnamed bool
	_ = wait.PollUntilContextCancel(ctx, recheckInterval, true, func(ctx context.Context) (bool, error) { // It fails only when ctx ends.
		switch id, err := b.Store.StoreID(ctx); {
		case err != nil:
			b.Logger.Debug("the built-in registry does not answer", "cause", err)
		case id != known && b.recheck(ctx) == nil:
			if known != "" {
				b.Logger.Warn("the built-in registry has lost its content; publishing again")
			}
			known, unnamed = id, true
		case unnamed && b.doubts.settled():
			unnamed = b.nameLost(ctx) != nil
		}
		return false, nil
	})
	return nil
}

func (b *builder) nameLost(ctx context.Context) error {
	refs, err := keyring.InUse(ctx, b.hub)
	clientFor, _ := b.ownRegistries(ctx) // It fails only for other registries.
	var lost []oci.DigestRef
	for _, ref := range refs {
		if err != nil || !b.isOwn(ref.String()) || clientFor(ref.Repository) == nil {
			continue
		}
		if _, err = b.Publisher.Client.Repository(ref.Repository).Manifest(ctx, ref.Digest); errors.Is(err, oci.ErrNotFound) {
			lost, err = append(lost, ref), nil
		}
	}
	if err != nil {
		return err
	}
	for _, ref := range lost {
		b.Logger.Error("the built-in registry has lost an artifact that its source does not build now; clusters that run it keep running, "+
			"and no other can get it until the registry's volume is restored or the source has that content again", "artifact", ref.String())
	}
	return nil
}

// watchKey signs again, after the main builder has rotated the key, what a shard published too late for that.
func (b *builder) watchKey(ctx context.Context) error {
	known := b.Publisher.Signer.PublicKey()
	_ = wait.PollUntilContextCancel(ctx, recheckInterval, false, func(ctx context.Context) (bool, error) { // It fails only when ctx ends.
		if key := b.Publisher.Signer.PublicKey(); !bytes.Equal(key, known) && b.recheck(ctx) == nil {
			known = key
		}
		return false, nil
	})
	return nil
}

// waitsForArtifact reports whether some agent cannot find an artifact or its signature.
func waitsForArtifact(conditions []v1alpha1.Condition, summary v1alpha1.Summary) bool {
	return slices.ContainsFunc(conditions, func(c v1alpha1.Condition) bool { return c.Reason == v1alpha1.ReasonWaitArtifact }) ||
		slices.ContainsFunc(summary.NonReadyResources, func(r v1alpha1.NonReadyResource) bool { return r.Reason == v1alpha1.ReasonWaitArtifact })
}

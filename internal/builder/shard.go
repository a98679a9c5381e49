package builder

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/keyring"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/registry"
)

// Share says which sources a builder builds. The zero value takes all that name no shard.
type Share struct {
	// Shard is empty for the main builder, which also scans images and rotates the key.
	Shard string
	// Shards lists those that exist. The main builder rejects a source that names another.
	Shards []string
	// DisabledKinds are rejected.
	DisabledKinds []string
}

// AddFlags declares the settings on flags.
func (s *Share) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.Shard, "shard", "", "build only the sources whose label "+v1alpha1.ShardLabel+" is this `ID`")
	flags.StringSliceVar(&s.Shards, "shards", nil, "`IDs` of the shards that other builders serve; a source that names any other is rejected")
	flags.StringSliceVar(&s.DisabledKinds, "disable", nil, "`kinds` of source to reject: GitRepo, HelmOp or OCIRepo")
}

// Lease names the Lease by which the replicas of this builder elect their leader.
func (s Share) Lease() string {
	if s.Shard == "" {
		return "fleet-builder"
	}
	return "fleet-builder-shard-" + s.Shard
}

// Check refuses settings that cannot work.
func (s Share) Check() error {
	if s.Shard != "" && len(validation.IsDNS1123Label(s.Shard)) > 0 {
		return fmt.Errorf("--shard is %q: use lower-case letters, digits and hyphens", s.Shard)
	}
	for _, kind := range s.DisabledKinds {
		if !slices.Contains(v1alpha1.SourceKinds(), v1alpha1.SourceKind(kind)) {
			return fmt.Errorf("--disable names %q: use GitRepo, HelmOp or OCIRepo", kind)
		}
	}
	return nil
}

// owns reports whether a source or an inline Bundle is this builder's to build or reject.
func (s Share) owns(object client.Object) bool {
	shard := object.GetLabels()[v1alpha1.ShardLabel]
	return shard == s.Shard || s.Shard == "" && !slices.Contains(s.Shards, shard)
}

// refusal says why a source that this builder owns is not built, if so.
func (s Share) refusal(source v1alpha1.Source) (problem *v1alpha1.Problem) {
	switch shard, kind := source.GetLabels()[v1alpha1.ShardLabel], string(source.SourceKind()); {
	case slices.Contains(s.DisabledKinds, kind):
		_, problem = reject(v1alpha1.ReasonNoBuilder, "%ss are turned off on this hub; turn them on in the fleet chart's values", kind)
	case shard != s.Shard:
		_, problem = reject(v1alpha1.ReasonNoBuilder, "the label %s names the shard %q, and the hub's shards are [%s]; correct the label, or add the shard to the fleet chart's values",
			v1alpha1.ShardLabel, shard, strings.Join(s.Shards, " "))
	}
	return problem
}

// getOwn reads from the cache, and does not find what another builder owns.
func (b *builder) getOwn(ctx context.Context, key client.ObjectKey, object client.Object) error {
	err := b.cache.Get(ctx, key, object)
	if err == nil && !b.Share.owns(object) {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	return err
}

// ownRegistries is [builder.registries] without the repositories that other builders publish to, whose builds this
// one cannot see coming.
func (b *builder) ownRegistries(ctx context.Context) (keyring.Registries, error) {
	var bundles v1alpha1.BundleList
	if err := b.cache.List(ctx, &bundles, client.HasLabels{v1alpha1.ShardLabel}, client.UnsafeDisableDeepCopy); err != nil {
		return func(oci.Repository) *registry.Client { return nil }, err
	}
	// What is not labelled is the main builder's.
	owned := map[string]bool{}
	for i := range bundles.Items {
		if spec := &bundles.Items[i].Spec; spec.Inline() && spec.Artifact != nil {
			owned[spec.Artifact.Repository] = b.Share.owns(&bundles.Items[i])
		}
	}
	for _, kind := range v1alpha1.SourceKinds() {
		for _, source := range b.cachedSources(ctx, kind, client.HasLabels{v1alpha1.ShardLabel}) {
			if build := source.SharedStatus().Build; build != nil && kind != v1alpha1.OCIRepoKind {
				repository, _, _ := strings.Cut(build.Set, "@")
				owned[repository] = b.Share.owns(source)
			}
		}
	}
	all, err := b.registries(ctx)
	return func(repository oci.Repository) *registry.Client {
		if own, labelled := owned[repository.String()]; own || !labelled && b.Share.Shard == "" {
			return all(repository)
		}
		return nil
	}, err
}

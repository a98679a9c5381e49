package keyring

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/opencontainers/go-digest"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/listing"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/protocol"
)

// InUse returns each artifact that a cluster runs or may be given.
func InUse(ctx context.Context, hub client.Reader) ([]oci.DigestRef, error) {
	return appendInUse(ctx, hub, nil)
}

// inUse gathers references, each once.
type inUse map[string]bool

func (u inUse) addSet(build *v1alpha1.SourceBuild) {
	if build != nil {
		u[build.Set] = true
	}
}

func (u inUse) addArtifact(artifact *v1alpha1.Artifact) {
	if artifact != nil {
		u[artifact.Repository+"@"+artifact.Digest] = true
	}
}

func (u inUse) addEntries(entries []v1alpha1.Entry) {
	for _, entry := range entries {
		if ref, err := oci.ParseDigestRef(entry.Artifact); err == nil {
			u[entry.Artifact], u[ref.Repository.At(digest.Digest(entry.LastGood)).String()] = true, true
		}
	}
}

// appendInUse lists the kinds in the order in which a digest travels through them, so that none slips between two lists.
func appendInUse(ctx context.Context, hub client.Reader, refs []oci.DigestRef) ([]oci.DigestRef, error) {
	use := inUse{}
	err := errors.Join(
		listing.Each(ctx, hub, &v1alpha1.GitRepoList{}, func(repo *v1alpha1.GitRepo) { use.addSet(repo.Status.Build) }),
		listing.Each(ctx, hub, &v1alpha1.HelmOpList{}, func(op *v1alpha1.HelmOp) { use.addSet(op.Status.Build) }),
		listing.Each(ctx, hub, &v1alpha1.OCIRepoList{}, func(repo *v1alpha1.OCIRepo) { use.addSet(repo.Status.Build) }),
		listing.Each(ctx, hub, &v1alpha1.BundleList{}, func(b *v1alpha1.Bundle) { use.addArtifact(b.Spec.Artifact) }),
		listing.Each(ctx, hub, &appsv1.ControllerRevisionList{}, func(revision *appsv1.ControllerRevision) {
			var spec v1alpha1.BundleSpec
			if json.Unmarshal(revision.Data.Raw, &spec) == nil {
				use.addArtifact(spec.Artifact)
			}
		}, client.HasLabels{protocol.RevisionLabel}),
		listing.Each(ctx, hub, &v1alpha1.ClusterRecordList{}, func(record *v1alpha1.ClusterRecord) { use.addEntries(record.Spec.Entries) }),
	)
	for named := range use {
		if ref, err := oci.ParseDigestRef(named); err == nil {
			refs = append(refs, ref)
		}
	}
	return refs, err
}

package registry

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"sync"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/fleet/fleet/internal/oci"
)

// Batch returns a handle for one job of many uploads, on which EnsureBlob deals with each digest once. It would not
// notice that the registry has since lost a blob, so it ends with the job.
func (r *Repository) Batch() *Repository {
	batch := *r
	batch.ensured = &sync.Map{}
	return &batch
}

// EnsureBlob uploads a config or layer unless the repository has it, and tells whether it had to.
func (r *Repository) EnsureBlob(ctx context.Context, blob oci.Blob) (uploaded bool, err error) {
	ensure := func() (bool, error) {
		if has, err := r.Has(ctx, blob.Descriptor); has || err != nil {
			return false, err
		}
		return true, r.upload(ctx, blob)
	}
	if r.ensured != nil {
		first, _ := r.ensured.LoadOrStore(blob.Descriptor.Digest, sync.OnceValues(ensure))
		ensure, _ = first.(func() (bool, error))
	}
	return ensure()
}

// PushBlob uploads a config or layer.
func (r *Repository) PushBlob(ctx context.Context, blob oci.Blob) error {
	// Every referrer has this config, and an upload costs a registry far more than a look.
	if blob.Descriptor.Digest == ocispec.DescriptorEmptyJSON.Digest {
		_, err := r.EnsureBlob(ctx, blob)
		return err
	}
	return r.upload(ctx, blob)
}

func (r *Repository) upload(ctx context.Context, blob oci.Blob) error {
	push := func() error { return r.remote.Blobs().Push(ctx, blob.Descriptor, bytes.NewReader(blob.Data)) }
	err := push()
	if statusOf(err) == http.StatusUnauthorized {
		// The second request of an upload reuses the token of the first, which may have expired in between.
		err = push()
	}
	return r.explain(ctx, "upload blob "+oci.Short(blob.Descriptor.Digest), err)
}

// PushManifest uploads a manifest or index, and points the tag at it unless that is empty. One that has a subject
// takes PushReferrers.
func (r *Repository) PushManifest(ctx context.Context, manifest oci.Blob, tag string) error {
	action, reference := "write tag "+tag, tag
	if tag == "" {
		action, reference = "upload manifest "+oci.Short(manifest.Descriptor.Digest), manifest.Descriptor.Digest.String()
	}
	return r.explain(ctx, action, r.unlisting.PushReference(ctx, manifest.Descriptor, bytes.NewReader(manifest.Data), reference))
}

// EnsureManifest uploads a manifest or index by its digest unless the repository has it, and tells whether it had to.
func (r *Repository) EnsureManifest(ctx context.Context, manifest oci.Blob) (uploaded bool, err error) {
	if has, err := r.Has(ctx, manifest.Descriptor); has || err != nil {
		return false, err
	}
	return true, r.PushManifest(ctx, manifest, "")
}

// EnsureTag points a tag at a manifest or index unless it names that already, and tells whether it had to.
func (r *Repository) EnsureTag(ctx context.Context, manifest oci.Blob, tag string) (moved bool, err error) {
	tagged, err := r.Tagged(ctx, tag)
	if err != nil && !errors.Is(err, oci.ErrNotFound) || tagged.Descriptor.Digest == manifest.Descriptor.Digest {
		return false, err
	}
	return true, r.PushManifest(ctx, manifest, tag)
}

// PushReferrers uploads image manifests whose subject has the digest. Where the registry has no referrers API, it adds
// them all to the subject's list in one write. It deletes no former list, since many registries refuse deletes.
func (r *Repository) PushReferrers(ctx context.Context, subject digest.Digest, manifests []oci.Blob) error {
	var added []ocispec.Descriptor
	for _, manifest := range manifests {
		desc, err := describeReferrer(manifest)
		if err == nil {
			err = r.PushManifest(ctx, manifest, "")
		}
		if err != nil {
			return err
		}
		added = append(added, desc)
	}
	if r.hasReferrersAPI.Load() {
		return nil
	}
	listed, err := r.Referrers(ctx, subject)
	if err != nil || r.hasReferrersAPI.Load() {
		return err
	}
	for _, desc := range added {
		if !slices.ContainsFunc(listed, func(other ocispec.Descriptor) bool { return other.Digest == desc.Digest }) {
			listed = append(listed, desc)
		}
	}
	index, err := oci.NewManifest(ocispec.MediaTypeImageIndex, ocispec.Index{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageIndex, Manifests: listed,
	})
	if err != nil {
		return err
	}
	return r.PushManifest(ctx, index, oci.DigestTag(subject))
}

// describeReferrer returns a manifest's entry in a list of referrers, as the referrers API would give it.
func describeReferrer(blob oci.Blob) (ocispec.Descriptor, error) {
	var manifest ocispec.Manifest
	if json.Unmarshal(blob.Data, &manifest) != nil {
		return ocispec.Descriptor{}, oci.Invalidf("%s is not a manifest", oci.Short(blob.Descriptor.Digest))
	}
	desc := blob.Descriptor
	desc.ArtifactType, desc.Annotations = cmp.Or(manifest.ArtifactType, manifest.Config.MediaType), manifest.Annotations
	return desc, nil
}

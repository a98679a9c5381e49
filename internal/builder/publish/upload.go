package publish

import (
	"context"
	"errors"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/artifact"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/signing"
	"github.com/fleet/fleet/internal/oci/trust"
)

// upload writes one bundle or set, and remembers whether it had to.
type upload struct {
	publisher  *Publisher
	source     Source
	repository *registry.Repository
	wrote      bool
}

func (u *upload) bundle(ctx context.Context, b Bundle) (Published, error) {
	contentID, err := artifact.ContentID(b.Content)
	if err != nil {
		return Published{}, err
	}
	tag := artifact.ContentTag(contentID)
	tagged, err := u.tagged(ctx, tag)
	if err != nil {
		return Published{}, err
	}
	manifest, err := u.reusable(ctx, tagged, contentID)
	if err == nil && manifest == nil {
		manifest, err = u.content(ctx, b.Content)
	}
	if err != nil {
		return Published{}, err
	}
	if err := u.sign(ctx, manifest.Descriptor, b.Path, b.Content.Config.Lock); err != nil {
		return Published{}, err
	}
	switch {
	case tagged == nil:
		err = u.note(true, u.repository.PushManifest(ctx, *manifest, tag))
	case tagged.Descriptor.Digest != manifest.Descriptor.Digest: // The tag never moves, even off a stranger's manifest.
		err = u.note(u.repository.EnsureTag(ctx, *manifest, artifact.BundleTag(manifest.Descriptor.Digest)))
	}
	return Published{
		Path: b.Path, Ref: u.source.Repository.At(manifest.Descriptor.Digest), ContentID: contentID,
		Uploaded: u.wrote, size: manifest.Descriptor.Size,
	}, err
}

// reusable returns the tagged manifest if it can stand for the content, though it may be compressed otherwise than
// we would now. A registry can point the tag anywhere, so it must be ours and have that very content ID.
func (u *upload) reusable(ctx context.Context, tagged *oci.Blob, contentID digest.Digest) (*oci.Blob, error) {
	if tagged == nil || u.publisher.Signer == nil {
		return nil, nil
	}
	manifest, err := u.publisher.intact(ctx, u.source.Repository.At(tagged.Descriptor.Digest), trust.AnyNamespace())
	if manifest == nil || manifest.Config.Digest != contentID {
		return nil, err
	}
	return &oci.Blob{Descriptor: manifest.Descriptor, Data: tagged.Data}, nil
}

// content packs a bundle, and uploads the parts that the registry lacks.
func (u *upload) content(ctx context.Context, b *bundle.Bundle) (*oci.Blob, error) {
	packed, err := artifact.Pack(b)
	if err != nil {
		return nil, err
	}
	for _, blob := range packed.Blobs {
		if err := u.note(u.repository.EnsureBlob(ctx, blob)); err != nil {
			return nil, err
		}
	}
	if u.wrote { // A registry that lacked a part is unlikely to have the manifest.
		return &packed.Manifest, u.repository.PushManifest(ctx, packed.Manifest, "")
	}
	return &packed.Manifest, u.note(u.repository.EnsureManifest(ctx, packed.Manifest))
}

func (u *upload) set(ctx context.Context, entries []artifact.Entry, tags []string) (digest.Digest, error) {
	index, err := artifact.PackSet(entries)
	if err != nil {
		return "", err
	}
	if _, err := u.repository.EnsureManifest(ctx, index); err != nil {
		return "", err
	}
	if err := u.sign(ctx, index.Descriptor, "", nil); err != nil {
		return "", err
	}
	for _, tag := range append([]string{artifact.SetTag(index.Descriptor.Digest)}, tags...) {
		if _, err := u.repository.EnsureTag(ctx, index, tag); err != nil {
			return "", err
		}
	}
	return index.Descriptor.Digest, nil
}

func (u *upload) sign(ctx context.Context, subject ocispec.Descriptor, path string, lock bundle.Lock) error {
	if u.publisher.Signer == nil {
		return nil
	}
	request := signing.Request{Subject: subject, Scope: u.source.Scope, Provenance: provenance(u.source, path, lock)}
	return u.note(u.publisher.Signer.Sign(ctx, u.repository, request))
}

// note takes the results of a step that writes only what is missing.
func (u *upload) note(wrote bool, err error) error {
	u.wrote = u.wrote || wrote
	return err
}

// tagged returns what a tag names, and nil if there is no such tag.
func (u *upload) tagged(ctx context.Context, tag string) (*oci.Blob, error) {
	manifest, err := u.repository.Tagged(ctx, tag)
	if errors.Is(err, oci.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return &manifest, nil
}

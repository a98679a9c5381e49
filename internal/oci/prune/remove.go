package prune

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/artifact"
	"github.com/fleet/fleet/internal/oci/signature"
)

// Remove deletes some of the inventory's artifacts, and returns those that it did, also with an error. It surveys the
// repository again first, and spares whatever has since been tagged or is named by a set that stays. A registry has no
// transactions, so a push that runs at the very same time may still lose a bundle, until it is repeated.
//
// Sets go before bundles, and an artifact before its signatures: a reader never meets half a set or an unsigned
// artifact. Signatures that an interrupted run left behind are deleted too.
func (in *Inventory) Remove(ctx context.Context, unneeded []Artifact) (removed []Artifact, err error) {
	if len(unneeded) == 0 {
		return nil, in.removeStraySignatures(ctx)
	}
	tagsThen := make(map[digest.Digest][]string, len(unneeded))
	for _, a := range unneeded {
		tagsThen[a.Digest] = a.Tags
	}
	now, err := Survey(ctx, in.repository, in.untagged...)
	if err != nil {
		return nil, err
	}
	changed := func(a Artifact) bool {
		tags, listed := tagsThen[a.Digest]
		return !listed || !slices.Equal(tags, a.Tags)
	}
	for _, a := range now.Unneeded(changed) {
		if err := now.repository.DeleteManifest(ctx, a.Digest, slices.Concat(a.Tags, a.fixedTags)...); err != nil {
			return removed, err
		}
		removed = append(removed, a)
		if err := now.removeAttached(ctx, a.Digest); err != nil {
			return removed, err
		}
	}
	return removed, now.removeStraySignatures(ctx)
}

func (in *Inventory) removeStraySignatures(ctx context.Context) error {
	for subject := range in.attached {
		if in.artifacts[subject] != nil {
			continue
		}
		_, err := in.repository.Manifest(ctx, subject)
		if errors.Is(err, oci.ErrNotFound) {
			err = in.removeIfOurs(ctx, subject)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// removeIfOurs deletes the signatures of something that is gone, if they say that it was a set or a bundle. A repository
// may also hold the signatures of images that are kept elsewhere.
func (in *Inventory) removeIfOurs(ctx context.Context, subject digest.Digest) error {
	attestations, err := signature.List(ctx, in.repository, subject, signature.AttestationTag)
	for _, stored := range attestations {
		if signed, err := stored.Decode(); err == nil {
			if claim, err := signed.Claim(); err == nil && claim.Provenance() != nil {
				return in.removeAttached(ctx, subject)
			}
		}
	}
	return err
}

func (in *Inventory) removeAttached(ctx context.Context, subject digest.Digest) error {
	referrers, err := in.repository.Referrers(ctx, subject)
	if err != nil {
		return err
	}
	for _, referrer := range referrers {
		if err := in.removeReferrer(ctx, referrer.Digest, subject); err != nil {
			return err
		}
	}
	// The attestations go last, since they tell a later run whose the rest was.
	tags := slices.Clone(in.attached[subject])
	if i := slices.Index(tags, signature.AttestationTag.Tag(subject)); i >= 0 {
		tags[i], tags[len(tags)-1] = tags[len(tags)-1], tags[i]
	}
	for _, tag := range tags {
		if err := in.removeTagged(ctx, tag, subject); err != nil {
			return err
		}
	}
	return nil
}

// removeReferrer checks the subject, since "cosign copy" makes a set's bundles look like its referrers.
func (in *Inventory) removeReferrer(ctx context.Context, listed, subject digest.Digest) error {
	blob, err := in.repository.Manifest(ctx, listed)
	var manifest ocispec.Manifest
	if err != nil || json.Unmarshal(blob.Data, &manifest) != nil || manifest.Subject == nil || manifest.Subject.Digest != subject {
		return ignoreNotFound(err)
	}
	return in.repository.DeleteManifest(ctx, listed)
}

func (in *Inventory) removeTagged(ctx context.Context, tag string, subject digest.Digest) error {
	blob, err := in.repository.Tagged(ctx, tag)
	if err != nil {
		return ignoreNotFound(err)
	}
	if _, err := artifact.ParseManifest(blob); err == nil && blob.Descriptor.Digest != subject {
		return nil // The tag is on another set or bundle.
	}
	return in.repository.DeleteManifest(ctx, blob.Descriptor.Digest, tag)
}

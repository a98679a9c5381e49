package signature

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/fleet/fleet/internal/oci"
)

// Target is what signatures are written to, such as a *registry.Repository.
type Target interface {
	Source
	PushBlob(ctx context.Context, blob oci.Blob) error
	PushManifest(ctx context.Context, manifest oci.Blob, tag string) error
	PushReferrers(ctx context.Context, subject digest.Digest, manifests []oci.Blob) error
}

// Attach adds signatures to those that subject has in target. It skips any that is unreadable.
//
// A registry cannot update a tag conditionally, so of two programs that attach to one subject at the same moment, one
// may lose its write.
func Attach(ctx context.Context, target Target, subject digest.Digest, signatures []Stored) error {
	byPlace := map[Place][]Stored{}
	for _, stored := range signatures {
		if stored.Unreadable != "" {
			continue
		}
		if err := target.PushBlob(ctx, oci.Blob{Descriptor: stored.Layer, Data: stored.Data}); err != nil {
			return err
		}
		byPlace[stored.Place] = append(byPlace[stored.Place], stored)
	}
	for _, place := range []Place{AttestationTag, SignatureTag} {
		if err := appendToTag(ctx, target, place.Tag(subject), byPlace[place]); err != nil {
			return err
		}
	}
	return pushReferrers(ctx, target, subject, byPlace[Referrer])
}

// Copy attaches to subject in target whatever is attached to it in source and missing there: every signer's signatures
// and attestations, in both forms. It returns what source holds, in which the caller may look for the unreadable, and
// how many it wrote.
func Copy(ctx context.Context, source Source, target Target, subject digest.Digest) (all []Stored, written int, err error) {
	if all, err = List(ctx, source, subject); err != nil {
		return nil, 0, err
	}
	present, err := List(ctx, target, subject)
	if err != nil {
		return nil, 0, err
	}
	missing := slices.DeleteFunc(slices.Clone(all), func(stored Stored) bool {
		return stored.Unreadable != "" || slices.ContainsFunc(present, stored.Equal)
	})
	return all, len(missing), Attach(ctx, target, subject, missing)
}

// Equal tells whether two are the same signature in the same place.
func (s Stored) Equal(other Stored) bool {
	return s.Place == other.Place && s.Unreadable == other.Unreadable &&
		s.Layer.Digest == other.Layer.Digest && maps.Equal(s.Layer.Annotations, other.Layer.Annotations)
}

func appendToTag(ctx context.Context, target Target, tag string, added []Stored) error {
	if len(added) == 0 {
		return nil
	}
	layers, err := intactLayers(ctx, target, tag)
	if err != nil {
		return err
	}
	for _, stored := range added {
		layers = append(layers, stored.Layer)
	}
	// Cosign reads the manifest as an image's, so its config has to list the layers.
	image := ocispec.Image{RootFS: ocispec.RootFS{Type: "layers"}}
	for _, layer := range layers {
		image.RootFS.DiffIDs = append(image.RootFS.DiffIDs, layer.Digest)
	}
	data, err := json.Marshal(image)
	if err != nil {
		return fmt.Errorf("encode the config of %s: %w", tag, err)
	}
	config := oci.NewBlob(ocispec.MediaTypeImageConfig, data)
	manifest, err := oci.NewManifest(ocispec.MediaTypeImageManifest, ocispec.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2},
		MediaType: ocispec.MediaTypeImageManifest,
		Config:    config.Descriptor,
		Layers:    layers,
	})
	if err != nil {
		return err
	}
	if err := target.PushBlob(ctx, config); err != nil {
		return err
	}
	return target.PushManifest(ctx, manifest, tag)
}

// intactLayers returns the layers under a tag but for the damaged, for which a registry would refuse the new manifest.
func intactLayers(ctx context.Context, source Source, tag string) ([]ocispec.Descriptor, error) {
	layers, err := taggedLayers(ctx, source, tag)
	if err != nil && !isDamage(err) {
		return nil, err
	}
	var intact []ocispec.Descriptor
	for _, layer := range layers {
		if layer.Size <= source.MaxDocumentBytes() { // A larger one, such as an SBOM, is kept unread.
			if _, err := source.Blob(ctx, layer); isDamage(err) {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		intact = append(intact, layer)
	}
	return intact, nil
}

func pushReferrers(ctx context.Context, target Target, subject digest.Digest, referrers []Stored) error {
	if len(referrers) == 0 {
		return nil
	}
	if err := target.PushBlob(ctx, emptyConfig()); err != nil {
		return err
	}
	manifests := make([]oci.Blob, len(referrers))
	for i, stored := range referrers {
		manifests[i] = oci.NewBlob(ocispec.MediaTypeImageManifest, stored.Manifest)
	}
	return target.PushReferrers(ctx, subject, manifests)
}

func emptyConfig() oci.Blob { return oci.NewBlob(ocispec.MediaTypeEmptyJSON, []byte("{}")) }

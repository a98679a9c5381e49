package mirror

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/fleet/fleet/internal/bundle/images"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/text"
)

const (
	// maxImageManifests bounds an image's indexes and platforms.
	maxImageManifests = 1000
	// attestsAnnotation, on an entry of an index, names the platform's image that the entry describes.
	attestsAnnotation = "vnd.docker.reference.digest"
)

// image is a container image, for one platform or several.
type image struct {
	ref images.Ref
	// manifests has each after those that it names. The last is the image's own.
	manifests []oci.Blob
	blobs     []content
}

// imageSource is where the parts of one image are read.
type imageSource interface {
	manifest(ctx context.Context, d digest.Digest) ([]byte, error)
	blob(desc ocispec.Descriptor) (content, error)
}

func (img *image) top() oci.Blob { return img.manifests[len(img.manifests)-1] }

// add adds a manifest or an index, after all that it names.
func (img *image) add(ctx context.Context, source imageSource, manifest oci.Blob, room *int) error {
	if *room--; *room < 0 {
		return oci.Invalidf("it has more than the limit of %d manifests", maxImageManifests)
	}
	var fields struct {
		ocispec.Manifest
		Manifests []ocispec.Descriptor `json:"manifests"`
	}
	if json.Unmarshal(manifest.Data, &fields) != nil || fields.SchemaVersion != 2 {
		return oci.Invalidf("its manifest is of neither OCI's format nor Docker's second")
	}
	for _, child := range fields.Manifests {
		data, err := source.manifest(ctx, child.Digest)
		if err == nil {
			err = img.add(ctx, source, oci.NewBlob(child.MediaType, data), room)
		}
		if err != nil {
			return err
		}
	}
	for _, desc := range append(fields.Layers, fields.Config) {
		isKnown := slices.ContainsFunc(img.blobs, func(c content) bool { return c.digest == desc.Digest })
		if desc.Digest == "" || isKnown || !types.MediaType(desc.MediaType).IsDistributable() {
			continue
		}
		if _, err := oci.ParseDigest(desc.Digest.String()); err != nil || desc.Size < 0 {
			return oci.Invalidf("its manifest has a malformed digest or size")
		}
		blob, err := source.blob(desc)
		if err != nil {
			return err
		}
		img.blobs = append(img.blobs, blob)
	}
	img.manifests = append(img.manifests, manifest)
	return nil
}

func readImage(ctx context.Context, source imageSource, ref images.Ref, top oci.Blob) (*image, error) {
	if ref.Digest != "" && ref.Digest != top.Descriptor.Digest {
		return nil, oci.Invalidf("its manifest is %s, not the one that its name pins", top.Descriptor.Digest)
	}
	img, room := &image{ref: ref}, maxImageManifests
	return img, img.add(ctx, source, top, &room)
}

// forPlatforms returns an index with only the given platforms, and their attestations. Anything else, and an index that
// has no other platform, is returned as it is.
func forPlatforms(top oci.Blob, platforms []v1.Platform) (oci.Blob, error) {
	var index v1.IndexManifest
	if len(platforms) == 0 || json.Unmarshal(top.Data, &index) != nil || len(index.Manifests) == 0 {
		return top, nil
	}
	chosen, offered := map[string]bool{}, []string{}
	for _, entry := range index.Manifests {
		if entry.Annotations[attestsAnnotation] != "" {
			continue
		}
		chosen[entry.Digest.String()] = entry.Platform == nil || slices.ContainsFunc(platforms, entry.Platform.Satisfies)
		if entry.Platform != nil {
			offered = append(offered, entry.Platform.String())
		}
	}
	all := len(index.Manifests)
	index.Manifests = slices.DeleteFunc(index.Manifests, func(entry v1.Descriptor) bool {
		return !chosen[cmp.Or(entry.Annotations[attestsAnnotation], entry.Digest.String())]
	})
	switch len(index.Manifests) {
	case 0:
		return top, fmt.Errorf("it is for none of the chosen platforms, but for %s", text.Some(offered))
	case all:
		return top, nil
	}
	data, err := json.Marshal(index)
	return oci.NewBlob(top.Descriptor.MediaType, data), err
}

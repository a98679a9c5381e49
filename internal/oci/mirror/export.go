package mirror

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/fleet/fleet/internal/bundle/images"
	"github.com/fleet/fleet/internal/oci/trust"
)

// Export writes an archive. Given since, it leaves out the bundles, layers and images that the earlier set or bundle
// has. What an interrupted run wrote is in FILE.partial, and is not fetched again.
func (c Copier) Export(ctx context.Context, from Origin, since *Origin, file string) (*Result, error) {
	result := &Result{Ref: from.Repository.Name().At(from.Digest), Images: []string{}}
	load, err := c.gather(ctx, from.Repository, from.Digest, from.Tag)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", result.Ref, err)
	}
	notes := map[string]string{formatAnnotation: archiveFormat, topAnnotation: from.Digest.String(), originAnnotation: from.Repository.Name().String()}
	old := delivered{blobs: map[digest.Digest]bool{}, images: map[images.Ref]bool{}}
	if since != nil {
		ref := since.Repository.Name().At(since.Digest)
		if err := c.noteDelivered(ctx, *since, old); err != nil {
			return nil, fmt.Errorf("the earlier %s: %w", ref, err)
		}
		notes[sinceAnnotation] = ref.String()
	}
	if c.Images != nil {
		if load.images, err = c.fetchImages(ctx, load, old.images); err != nil {
			return nil, err
		}
		notes[exceptAnnotation] = c.Images.Site.Except.String()
	}
	load.bundles = slices.DeleteFunc(load.bundles, func(p *part) bool { return p != load.top && old.blobs[p.Descriptor.Digest] })
	result.Tag, result.Bundles = load.tag, len(load.bundles)
	for _, img := range load.images {
		result.Images = append(result.Images, img.ref.String())
	}
	index, err := json.Marshal(ocispec.Index{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageIndex, Manifests: load.index(), Annotations: notes,
	})
	if err != nil {
		return nil, err
	}
	written := &tally{}
	if err := c.writeArchive(ctx, file, load.contents(old.blobs), index, written); err != nil {
		return nil, err
	}
	result.Written, result.Bytes = int(written.parts.Load()), written.bytes.Load()
	return result, nil
}

// delivered is what the other side has from an earlier export.
type delivered struct {
	blobs  map[digest.Digest]bool
	images map[images.Ref]bool
}

// noteDelivered does not verify the earlier set, whose key may be retired: it can only make the archive lack something,
// which an import notices.
func (c Copier) noteDelivered(ctx context.Context, since Origin, old delivered) error {
	c.Verifier, c.Progress = trust.Insecure(), nil
	load, err := c.gather(ctx, since.Repository, since.Digest, "")
	if err != nil {
		return err
	}
	for _, p := range load.bundles {
		old.blobs[p.Descriptor.Digest] = true
		for _, blob := range p.Blobs() {
			old.blobs[blob.Digest] = true
		}
	}
	if c.Images == nil {
		return nil
	}
	list, err := c.findImages(ctx, load)
	if err != nil {
		return err
	}
	for _, needed := range list.Images {
		old.images[needed.Ref] = true
	}
	return nil
}

// index lists the manifests that nothing else in the archive names, and every tag.
func (c *cargo) index() []ocispec.Descriptor {
	var entries []ocispec.Descriptor
	add := func(desc ocispec.Descriptor, annotation, name string) {
		desc.Annotations = map[string]string{annotation: name}
		entries = append(entries, desc)
	}
	if c.tag != "" {
		add(c.top.Descriptor, ocispec.AnnotationRefName, c.tag)
	}
	for _, p := range c.parts() {
		add(p.Descriptor, ocispec.AnnotationRefName, p.fixedTag())
		entries = append(entries, p.signatures.referrers[p.Descriptor.Digest]...)
		for _, tag := range slices.Sorted(maps.Keys(p.signatures.tags)) {
			add(p.signatures.tags[tag], ocispec.AnnotationRefName, tag)
		}
	}
	for _, img := range c.images {
		add(img.top().Descriptor, imageAnnotation, img.ref.String())
	}
	return entries
}

// contents returns each blob once, the largest first. A run that follows an interrupted one can then keep the layers
// even if a signature was added in between.
func (c *cargo) contents(leftOut map[digest.Digest]bool) []content {
	all := map[digest.Digest]content{}
	for _, p := range c.parts() {
		maps.Copy(all, p.signatures.blobs)
		all[p.Descriptor.Digest] = inMemory(p.manifest.Data)
		for _, desc := range p.Blobs() {
			if !leftOut[desc.Digest] {
				all[desc.Digest] = content{desc.Digest, desc.Size, func(ctx context.Context) (io.ReadCloser, error) {
					data, err := c.blob(ctx, p, desc)
					return io.NopCloser(bytes.NewReader(data)), err
				}}
			}
		}
	}
	for _, img := range c.images {
		for _, manifest := range img.manifests {
			all[manifest.Descriptor.Digest] = inMemory(manifest.Data)
		}
		for _, blob := range img.blobs {
			all[blob.digest] = blob
		}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b content) int {
		return cmp.Or(cmp.Compare(b.size, a.size), cmp.Compare(a.digest, b.digest))
	})
}

package mirror

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/fleet/fleet/internal/bundle/images"
	"github.com/fleet/fleet/internal/concurrently"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/signature"
	"github.com/fleet/fleet/internal/text"
)

// completed is an archive, with the destination behind it for the bundles and layers that it leaves out.
type completed struct {
	*archive
	destination *registry.Repository
}

func (c completed) Manifest(ctx context.Context, d digest.Digest) (oci.Blob, error) {
	manifest, err := c.archive.Manifest(ctx, d)
	if isNotFound(err) {
		manifest, err = c.destination.Manifest(ctx, d)
	}
	return manifest, err
}

// signaturesOf returns where the signatures of a set or bundle are: beside its manifest.
func (c completed) signaturesOf(d digest.Digest) signature.Source {
	if _, err := c.find(d); err != nil {
		return c.destination
	}
	return c.archive
}

func (c completed) Blob(ctx context.Context, desc ocispec.Descriptor) ([]byte, error) {
	data, err := c.archive.Blob(ctx, desc)
	if isNotFound(err) {
		return c.destination.Blob(ctx, desc)
	}
	return data, err
}

// unload verifies an archive's content, and makes sure that the destination will have all of it.
func (c Copier) unload(ctx context.Context, in *archive, to Destination) (*cargo, error) {
	source := completed{in, to.repository()}
	load, err := c.gatherFrom(ctx, &cargo{source: source, signaturesOf: source.signaturesOf}, in.top, in.tag)
	if isNotFound(err) {
		return nil, fmt.Errorf("%w; %s", err, in.remedy())
	}
	if err != nil {
		return nil, err
	}
	err = concurrently.Each(ctx, parallel, load.bundles, func(ctx context.Context, _ int, p *part) error { return source.checkWhole(ctx, p) })
	switch {
	case err != nil:
		return nil, err
	case c.Images != nil:
		load.images, err = c.unloadImages(ctx, in, load, to)
	case len(in.images) > 0:
		c.progress("warning: the archive holds %s; give --images to import them too", text.Count(len(in.images), "image"))
	}
	return load, err
}

func (c completed) checkWhole(ctx context.Context, p *part) error {
	for _, desc := range p.Blobs() {
		if _, err := c.find(desc.Digest); err == nil {
			continue
		}
		has, err := c.destination.Has(ctx, desc)
		if err != nil {
			return err
		}
		if !has {
			return c.lacks(fmt.Sprintf("a layer of %s", p), c.destination.Name().String())
		}
	}
	return nil
}

func (a *archive) lacks(what, destination string) error {
	return oci.Missingf("%s is neither in the archive nor in %s; %s", what, destination, a.remedy())
}

// remedy says what to do about a part that is missing.
func (a *archive) remedy() string {
	if since := a.notes[sinceAnnotation]; since != "" {
		return fmt.Sprintf("the archive holds only what is new since %.600s, so import that first, or export without --since", since)
	}
	return "export it again"
}

// unloadImages takes only the images that the verified bundles name, whatever else the archive lists.
func (c Copier) unloadImages(ctx context.Context, in *archive, load *cargo, to Destination) ([]*image, error) {
	leftOut, hasImages := in.notes[exceptAnnotation]
	if !hasImages {
		return nil, oci.Missingf("it was exported without --images; export it again with that flag, or import it without")
	}
	var except images.Prefixes
	for prefix := range strings.SplitSeq(leftOut, ",") {
		except = append(except, images.Prefix(prefix))
	}
	list, err := c.findImages(ctx, load)
	if err != nil {
		return nil, err
	}
	c.warnOfDoubts(list)
	target, err := newImageRegistries(to.Client)
	if err != nil {
		return nil, err
	}
	found := make([]*image, len(list.Images))
	err = concurrently.Each(ctx, parallel, list.Images, func(ctx context.Context, i int, needed NeededImage) (err error) {
		if at, copied := c.Images.Site.Locate(needed.Ref); copied && !except.Cover(needed.Ref) {
			found[i], err = in.image(ctx, needed, target, at)
		}
		return err
	})
	return slices.DeleteFunc(found, func(img *image) bool { return img == nil }), err
}

// image returns nil for one that the archive leaves out and the destination has.
func (a *archive) image(ctx context.Context, needed NeededImage, target *imageRegistries, at images.Ref) (*image, error) {
	entry, ok := a.images[needed.Ref.String()]
	if !ok {
		has, err := target.has(ctx, at)
		if err != nil {
			return nil, fmt.Errorf("look for %s: %w", at, err)
		}
		if !has {
			return nil, a.lacks(needed.String(), at.Repository())
		}
		return nil, nil
	}
	var img *image
	data, err := a.manifest(ctx, entry.Digest)
	if err == nil {
		img, err = readImage(ctx, a, needed.Ref, oci.NewBlob(entry.MediaType, data))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; export it again", needed, err)
	}
	return img, nil
}

func (a *archive) manifest(ctx context.Context, d digest.Digest) ([]byte, error) {
	manifest, err := a.Manifest(ctx, d)
	return manifest.Data, err
}

func (a *archive) blob(desc ocispec.Descriptor) (content, error) { return a.find(desc.Digest) }

package mirror

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/images"
	"github.com/fleet/fleet/internal/concurrently"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/text"
)

// ImageOptions say which container images are copied, and where to.
type ImageOptions struct {
	// Find returns the names of the images that a bundle needs, and what may have kept others from being found.
	Find func(ctx context.Context, path string, b *bundle.Bundle) (names, doubts []string, err error)
	// Client reaches the registries that the images come from. An import needs none.
	Client *registry.Client
	// Site says which images are left out, and where the others go. An export needs no registry in it.
	Site images.Site
	// Platforms, if any, are the only ones copied of an image that is named by a tag. One that is named by a digest is
	// copied whole, since the digest is that of the whole.
	Platforms []v1.Platform
}

// ImageList is the images that a set or a bundle needs.
type ImageList struct {
	Images []NeededImage `json:"images"`
	// Doubts say why the list may lack some.
	Doubts []string `json:"doubts,omitempty"`
}

// NeededImage is an image, and the paths of the bundles that name it.
type NeededImage struct {
	Ref   images.Ref `json:"ref"`
	Paths []string   `json:"paths,omitempty"`
}

// WriteText writes a name on each line.
func (l *ImageList) WriteText(w io.Writer) error {
	for _, needed := range l.Images {
		if _, err := fmt.Fprintln(w, needed.Ref); err != nil {
			return err
		}
	}
	return nil
}

// ListImages finds the images of a set or a bundle. It asks none of their registries.
func (c Copier) ListImages(ctx context.Context, from Origin) (*ImageList, error) {
	load, err := c.gather(ctx, from.Repository, from.Digest, "")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", from.Repository.Name().At(from.Digest), err)
	}
	list, err := c.findImages(ctx, load)
	if err == nil {
		c.warnOfDoubts(list)
	}
	return list, err
}

func (c Copier) warnOfDoubts(list *ImageList) {
	for _, doubt := range list.Doubts {
		c.progress("warning: %s; name any image that is missing under images in fleet.yaml", doubt)
	}
}

func (c Copier) findImages(ctx context.Context, load *cargo) (*ImageList, error) {
	names, doubts := make([][]string, len(load.bundles)), make([][]string, len(load.bundles))
	err := concurrently.Each(ctx, parallel, load.bundles, func(ctx context.Context, i int, p *part) error {
		b, err := p.Bundle(ctx)
		if err == nil {
			names[i], doubts[i], err = c.Images.Find(ctx, p.path, b)
		}
		if err != nil {
			return fmt.Errorf("find the images of %s: %w", p, err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	list, paths := &ImageList{Images: []NeededImage{}}, map[images.Ref][]string{}
	for i, p := range load.bundles {
		for _, name := range names[i] {
			if ref, err := images.Parse(name); err != nil {
				doubts[i] = append(doubts[i], err.Error())
			} else if !c.Images.Site.Except.Cover(ref) {
				paths[ref] = append(paths[ref], load.pathsOf(p.Descriptor.Digest)...)
			}
		}
		for _, doubt := range doubts[i] {
			list.Doubts = append(list.Doubts, fmt.Sprintf("%s: %s", p, doubt))
		}
	}
	for ref, named := range paths {
		slices.Sort(named)
		list.Images = append(list.Images, NeededImage{Ref: ref, Paths: slices.Compact(named)})
	}
	slices.SortFunc(list.Images, func(a, b NeededImage) int { return strings.Compare(a.Ref.String(), b.Ref.String()) })
	return list, nil
}

func (c *cargo) pathsOf(d digest.Digest) (paths []string) {
	for _, entry := range c.top.Entries {
		if entry.Digest == d {
			paths = append(paths, entry.Path)
		}
	}
	return paths
}

func (n NeededImage) String() string {
	if len(n.Paths) == 0 {
		return "the image " + n.Ref.String()
	}
	return fmt.Sprintf("the image %s (of %s)", n.Ref, text.Some(n.Paths))
}

// fetchImages reads the manifests of the images that a cargo needs, but for those in known.
func (c Copier) fetchImages(ctx context.Context, load *cargo, known map[images.Ref]bool) ([]*image, error) {
	list, err := c.findImages(ctx, load)
	if err != nil {
		return nil, err
	}
	c.warnOfDoubts(list)
	wanted := slices.DeleteFunc(list.Images, func(needed NeededImage) bool {
		_, copied := c.Images.Site.Locate(needed.Ref)
		return known[needed.Ref] || !copied && c.Images.Site.Registry != ""
	})
	origin, err := newImageRegistries(c.Images.Client)
	if err != nil {
		return nil, err
	}
	fetched := make([]*image, len(wanted))
	return fetched, concurrently.Each(ctx, parallel, wanted, func(ctx context.Context, i int, needed NeededImage) (err error) {
		if fetched[i], err = origin.fetch(ctx, needed.Ref, c.Images.Platforms); err != nil {
			return fmt.Errorf("%s: %w; to go on without it, give --except-image %s", needed, err, needed.Ref.Repository())
		}
		return nil
	})
}

// pushImages returns the names of the copies.
func (c Copier) pushImages(ctx context.Context, all []*image, client *registry.Client, written *tally) ([]string, error) {
	target, err := newImageRegistries(client)
	if err != nil {
		return nil, err
	}
	copies := []string{}
	for _, img := range all {
		to, _ := c.Images.Site.Locate(img.ref)
		begin := func() { c.progress("copying the image %s to %s", img.ref, to) }
		if err := target.push(ctx, img, to, written, begin); err != nil {
			return nil, fmt.Errorf("copy the image %s to %s: %w", img.ref, to, err)
		}
		copies = append(copies, to.String())
	}
	return copies, nil
}

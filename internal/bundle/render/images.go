package render

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/images"
)

// Images returns the container images that a bundle's trial renders name, and those of its fleet.yaml. Each doubt is a
// render that failed, whose images are unknown.
func (r *Renderer) Images(ctx context.Context, path string, b *bundle.Bundle) (names, doubts []string, err error) {
	result, err := r.Trial(ctx, TrialRequest{Bundle: b, Name: cmp.Or(b.Config.Name, "bundle"), Path: path})
	if err != nil {
		return nil, nil, err
	}
	return slices.Concat(result.Images, b.Config.Images), result.Unrendered, nil
}

// namedImages returns the images of a result's objects and hooks.
func namedImages(result *Result) []string {
	var names []string
	for _, object := range slices.Concat(result.Objects, result.Hooks) {
		names = append(names, images.Named(object.Object)...)
	}
	return names
}

func rewriteImages(result *Result, site images.Site, listed []string) {
	for _, object := range slices.Concat(result.Objects, result.Hooks) {
		site.Rewrite(object.Object, listed)
	}
}

// hashImageSite adds nothing unless images are rewritten, since only then does the render read fleet.yaml's list.
func hashImageSite(hash io.Writer, site images.Site, listed []string) {
	if site.Registry != "" {
		fmt.Fprintf(hash, "images %q %q %q\n", site.Registry, slices.Sorted(slices.Values(site.Except)), slices.Sorted(slices.Values(listed)))
	}
}

// noteImages fills in the images of all the renders, and what kept one from showing its own.
func (r *TrialResult) noteImages(attempts []attempt) {
	for _, tried := range attempts {
		r.Images = append(r.Images, tried.images...)
		switch {
		case tried.fault == nil || tried.shared:
		case tried.customization == "":
			r.Unrendered = append(r.Unrendered, tried.fault.Error())
		default:
			r.Unrendered = append(r.Unrendered, fmt.Sprintf("the customization %s: %s", tried.customization, tried.fault))
		}
	}
	slices.Sort(r.Images)
	r.Images = slices.Compact(r.Images)
}

package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/fleet/fleet/internal/concurrently"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/artifact"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/text"
)

// parallel is how many artifacts are read at once.
const parallel = 6

// Listing is the sets and bundles of a repository: those with tags first, then sets before bundles.
type Listing struct {
	Artifacts []Listed `json:"artifacts"`
	// Skipped are the tags of things that are not Fleet's, or not in a format that this version reads.
	Skipped []string `json:"skipped,omitempty"`
}

// Listed is one set or bundle.
type Listed struct {
	Ref  oci.DigestRef `json:"ref"`
	Kind Kind          `json:"kind"`
	// Tags are those that people gave it, without the ones that never move.
	Tags []string `json:"tags"`
	// Paths are those of a set's bundles, or those that a bundle has in the repository's sets.
	Paths []string `json:"paths"`
}

// List reads the manifest of every tag. It verifies nothing.
func List(ctx context.Context, repository *registry.Repository) (*Listing, error) {
	tags, err := repository.Tags(ctx)
	if errors.Is(err, oci.ErrNotFound) {
		return nil, fmt.Errorf("%w; check the repository's name", err)
	}
	if err != nil {
		return nil, err
	}
	tags = slices.DeleteFunc(tags, oci.IsCosignTag)
	slices.Sort(tags)
	manifests := make([]*artifact.Manifest, len(tags))
	err = concurrently.Each(ctx, parallel, tags, func(ctx context.Context, i int, tag string) error {
		blob, err := repository.Tagged(ctx, tag)
		if err == nil {
			manifests[i], err = artifact.ParseManifest(blob)
		}
		if errors.Is(err, oci.ErrNotFound) || errors.Is(err, oci.ErrInvalid) {
			return nil
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return newListing(repository.Name(), tags, manifests), nil
}

func newListing(repository oci.Repository, tags []string, manifests []*artifact.Manifest) *Listing {
	listing := &Listing{Artifacts: []Listed{}}
	unique, given, paths := map[digest.Digest]Kind{}, map[digest.Digest][]string{}, map[digest.Digest][]string{}
	for i, manifest := range manifests {
		if manifest == nil {
			listing.Skipped = append(listing.Skipped, tags[i])
			continue
		}
		d := manifest.Descriptor.Digest
		unique[d] = kindOf(manifest)
		if !artifact.IsFixedTag(tags[i]) {
			given[d] = append(given[d], tags[i])
		}
		for _, entry := range manifest.Entries {
			paths[d], paths[entry.Digest] = append(paths[d], entry.Path), append(paths[entry.Digest], entry.Path)
		}
	}
	for d, kind := range unique {
		slices.Sort(paths[d])
		listing.Artifacts = append(listing.Artifacts, Listed{
			Ref: repository.At(d), Kind: kind,
			Tags: append([]string{}, given[d]...), Paths: append([]string{}, slices.Compact(paths[d])...),
		})
	}
	slices.SortFunc(listing.Artifacts, func(a, b Listed) int {
		return cmp.Or(cmp.Compare(min(len(b.Tags), 1), min(len(a.Tags), 1)), cmp.Compare(b.Kind, a.Kind),
			slices.Compare(a.Tags, b.Tags), slices.Compare(a.Paths, b.Paths), cmp.Compare(a.Ref.Digest, b.Ref.Digest))
	})
	return listing
}

// WriteText writes the listing as a table.
func (l *Listing) WriteText(w io.Writer) error {
	out := newPage(w)
	out.row("KIND", "DIGEST", "TAGS", "CONTENT")
	for _, listed := range l.Artifacts {
		content := strings.Join(listed.Paths, ",")
		if listed.Kind == KindSet {
			content = text.Count(len(listed.Paths), "bundle")
		}
		out.row(string(listed.Kind), listed.Ref.Digest.String(), cmp.Or(strings.Join(listed.Tags, ","), "-"), cmp.Or(content, "-"))
	}
	return out.flush()
}

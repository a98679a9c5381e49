// Package prune removes sets and bundles from a repository, with their signatures and tags. Its caller says what to
// keep. It never removes what a kept set names, nor anything that is not Fleet's.
package prune

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/fleet/fleet/internal/concurrently"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/artifact"
	"github.com/fleet/fleet/internal/oci/registry"
)

// parallel is how many requests are made at once.
const parallel = 6

// cosignTag matches the tags under which cosign keeps what is attached to a digest.
var cosignTag = regexp.MustCompile(`^sha256-([0-9a-f]{64})(\.sig|\.att|\.sbom)?$`)

// Artifact is a set or a bundle.
type Artifact struct {
	Digest digest.Digest `json:"digest"`
	IsSet  bool          `json:"isSet"`
	// Tags are those that people gave it.
	Tags []string `json:"tags,omitempty"`
	// Paths are those of a set's bundles, or those that a bundle has in the repository's sets. A bundle with none is in
	// no set, perhaps because its set is being pushed right now.
	Paths []string `json:"paths,omitempty"`

	fixedTags []string
	members   []digest.Digest
}

// Inventory is what a repository held when it was surveyed.
type Inventory struct {
	repository *registry.Repository
	untagged   []digest.Digest
	artifacts  map[digest.Digest]*Artifact
	// foreign is what the indexes that are not Fleet's, or are of a newer format, name.
	foreign []digest.Digest
	// attached has cosign's tags, by the digest that they are about.
	attached map[digest.Digest][]string
}

// Survey reads every tag of a repository, and the given sets, which may have no tag or not exist. A repository that
// does not exist is empty. A manifest that cannot be read is an error, since it might name anything.
func Survey(ctx context.Context, repository *registry.Repository, sets ...digest.Digest) (*Inventory, error) {
	tags, err := repository.Tags(ctx)
	if err != nil && !errors.Is(err, oci.ErrNotFound) {
		return nil, err
	}
	in := &Inventory{
		repository: repository, untagged: sets,
		artifacts: map[digest.Digest]*Artifact{}, attached: map[digest.Digest][]string{},
	}
	slices.Sort(tags)
	tags = slices.DeleteFunc(tags, in.noteAttached)
	manifests := make([]oci.Blob, len(tags)+len(sets))
	err = concurrently.Each(ctx, parallel, manifests, func(ctx context.Context, i int, _ oci.Blob) (err error) {
		if i < len(tags) {
			manifests[i], err = repository.Tagged(ctx, tags[i])
		} else {
			manifests[i], err = repository.Manifest(ctx, sets[i-len(tags)])
		}
		return ignoreNotFound(err)
	})
	if err != nil {
		return nil, fmt.Errorf("find what %s holds: %w", repository.Name(), err)
	}
	for i, manifest := range manifests {
		if found := in.add(manifest); found != nil && i < len(tags) {
			found.addTag(tags[i])
		}
	}
	in.spreadPaths()
	return in, nil
}

func ignoreNotFound(err error) error {
	if errors.Is(err, oci.ErrNotFound) {
		return nil
	}
	return err
}

func (in *Inventory) noteAttached(tag string) bool {
	match := cosignTag.FindStringSubmatch(tag)
	if match != nil {
		subject := digest.NewDigestFromEncoded(digest.SHA256, match[1])
		in.attached[subject] = append(in.attached[subject], tag)
	}
	return match != nil
}

// add returns nil for a manifest that is not Fleet's.
func (in *Inventory) add(blob oci.Blob) *Artifact {
	if known := in.artifacts[blob.Descriptor.Digest]; known != nil {
		return known
	}
	manifest, err := artifact.ParseManifest(blob)
	if err != nil {
		var index ocispec.Index
		_ = json.Unmarshal(blob.Data, &index) // What is no index names nothing.
		for _, named := range index.Manifests {
			in.foreign = append(in.foreign, named.Digest)
		}
		return nil
	}
	found := &Artifact{Digest: manifest.Descriptor.Digest, IsSet: manifest.IsSet()}
	for _, entry := range manifest.Entries {
		found.members, found.Paths = append(found.members, entry.Digest), append(found.Paths, entry.Path)
	}
	in.artifacts[found.Digest] = found
	return found
}

func (a *Artifact) addTag(tag string) {
	if artifact.IsFixedTag(tag) {
		a.fixedTags = append(a.fixedTags, tag)
	} else {
		a.Tags = append(a.Tags, tag)
	}
}

// spreadPaths gives each bundle its paths, and adds those that only a set names, as after a copy by another tool.
func (in *Inventory) spreadPaths() {
	for _, set := range slices.Collect(maps.Values(in.artifacts)) {
		for i, d := range set.members {
			if in.artifacts[d] == nil {
				in.artifacts[d] = &Artifact{Digest: d}
			}
			if member := in.artifacts[d]; !member.IsSet && !slices.Contains(member.Paths, set.Paths[i]) {
				member.Paths = append(member.Paths, set.Paths[i])
				slices.Sort(member.Paths)
			}
		}
	}
}

// Artifacts returns the sets and then the bundles.
func (in *Inventory) Artifacts() []Artifact {
	all := make([]Artifact, 0, len(in.artifacts))
	for _, a := range in.artifacts {
		all = append(all, *a)
	}
	slices.SortFunc(all, func(a, b Artifact) int {
		return cmp.Or(cmp.Compare(b.Kind(), a.Kind()), slices.Compare(a.Paths, b.Paths), cmp.Compare(a.Digest, b.Digest))
	})
	return all
}

// Kind returns "set" or "bundle".
func (a Artifact) Kind() string {
	if a.IsSet {
		return "set"
	}
	return "bundle"
}

// Unneeded returns the artifacts that are neither kept nor named by something that is, sets first.
func (in *Inventory) Unneeded(keep func(Artifact) bool) []Artifact {
	all, needed := in.Artifacts(), map[digest.Digest]bool{}
	var need func(...digest.Digest)
	need = func(digests ...digest.Digest) {
		for _, d := range digests {
			if a := in.artifacts[d]; a != nil && !needed[d] {
				needed[d] = true
				need(a.members...)
			}
		}
	}
	need(in.foreign...)
	for _, a := range all {
		if keep(a) {
			need(a.Digest)
		}
	}
	return slices.DeleteFunc(all, func(a Artifact) bool { return needed[a.Digest] })
}

package artifact

import (
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/fleet/fleet/internal/oci"
)

// Entry is one bundle of a set. Two paths with the same content have the same digest.
type Entry struct {
	Path string
	// Digest and Size are those of the bundle's manifest.
	Digest digest.Digest
	Size   int64
}

// PackSet returns the index of a set, which does not depend on the order of the entries.
func PackSet(entries []Entry) (oci.Blob, error) {
	entries, err := sortEntries(entries)
	if err != nil {
		return oci.Blob{}, err
	}
	index := ocispec.Index{
		Versioned:    specs.Versioned{SchemaVersion: 2},
		MediaType:    ocispec.MediaTypeImageIndex,
		ArtifactType: SetType,
		Manifests:    make([]ocispec.Descriptor, len(entries)),
	}
	for i, entry := range entries {
		index.Manifests[i] = ocispec.Descriptor{
			MediaType:    ocispec.MediaTypeImageManifest,
			ArtifactType: BundleType,
			Digest:       entry.Digest,
			Size:         entry.Size,
			Annotations:  map[string]string{PathAnnotation: entry.Path},
		}
	}
	return canonicalManifest(ocispec.MediaTypeImageIndex, index)
}

func (m *Manifest) setEntries(descriptors []ocispec.Descriptor) (err error) {
	entries := make([]Entry, len(descriptors))
	for i, desc := range descriptors {
		if err := checkDescriptor(desc, ocispec.MediaTypeImageManifest); err != nil {
			return err
		}
		entries[i] = Entry{Path: desc.Annotations[PathAnnotation], Digest: desc.Digest, Size: desc.Size}
	}
	m.Entries, err = sortEntries(entries)
	return err
}

func sortEntries(entries []Entry) ([]Entry, error) {
	sorted := slices.SortedFunc(slices.Values(entries), func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
	for i, entry := range sorted {
		if entry.Path == "" {
			return nil, oci.Invalidf("the set's bundle %s has no path", oci.Short(entry.Digest))
		}
		if i > 0 && entry.Path == sorted[i-1].Path {
			return nil, oci.Invalidf("the set has two bundles at the path %.200q", entry.Path)
		}
	}
	return sorted, nil
}

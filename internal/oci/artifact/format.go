// Package artifact owns format 1: how a bundle and a set of bundles are laid out as OCI content. The same bundle always
// gives the same bytes, and nothing is read back without proof that its digest was verified.
package artifact

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/fleet/fleet/internal/oci"
)

// The types of format 1.
const (
	BundleType = typePrefix + "bundle.v1"
	SetType    = typePrefix + "set.v1"
	ConfigType = typePrefix + "bundle.config.v1+json"
	FilesType  = typePrefix + "bundle.files.v1.tar+gzip"
	ChartType  = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"

	typePrefix = "application/vnd.cattle.fleet."
)

// PathAnnotation, on an entry of a set, is the bundle's place in its source.
const PathAnnotation = "fleet.cattle.io/path"

// ErrUnknownFormat is the oci.ErrInvalid of an artifact that a newer version of Fleet made.
var ErrUnknownFormat = errors.New("this version of Fleet reads format 1 only")

const (
	contentTagPrefix = "content-"
	bundleTagPrefix  = "bundle-"
	setTagPrefix     = "set-"
)

// ContentTag returns the tag that never moves of the bundle with a content ID.
func ContentTag(contentID digest.Digest) string { return contentTagPrefix + contentID.Encoded() }

// BundleTag returns the tag that never moves of a bundle whose ContentTag another manifest took first.
func BundleTag(manifest digest.Digest) string { return bundleTagPrefix + manifest.Encoded() }

// SetTag returns the tag that never moves of a set.
func SetTag(index digest.Digest) string { return setTagPrefix + index.Encoded() }

// IsFixedTag tells whether a tag is of a kind that never moves.
func IsFixedTag(tag string) bool {
	prefix, hex, _ := strings.Cut(tag, "-")
	_, err := oci.ParseDigest("sha256:" + hex)
	prefix += "-"
	return err == nil && (prefix == contentTagPrefix || prefix == bundleTagPrefix || prefix == setTagPrefix)
}

// CheckTag refuses a tag that people may not move, since the format or cosign gives it a meaning.
func CheckTag(tag string) error {
	if IsFixedTag(tag) || oci.IsCosignTag(tag) {
		return fmt.Errorf("the tag %q is of a kind that Fleet and cosign keep for themselves; choose another", tag)
	}
	return nil
}

// Manifest is the top of a bundle or a set. It names content, and holds none.
type Manifest struct {
	// Descriptor has the artifact's type, BundleType or SetType.
	Descriptor ocispec.Descriptor
	// Config, Files and Charts are a bundle's blobs. The config's digest is the content ID.
	Config, Files ocispec.Descriptor
	Charts        []ocispec.Descriptor
	// Entries are a set's bundles, sorted by path.
	Entries []Entry
}

// IsSet tells a set from a bundle.
func (m *Manifest) IsSet() bool { return m.Descriptor.ArtifactType == SetType }

// Blobs returns a bundle's config and layers. A set has none.
func (m *Manifest) Blobs() []ocispec.Descriptor {
	if m.IsSet() {
		return nil
	}
	return append([]ocispec.Descriptor{m.Config, m.Files}, m.Charts...)
}

// manifestOrIndex has the fields of both. The media type that a registry sends is not covered by the digest, so only
// the one in here counts.
type manifestOrIndex struct {
	ocispec.Manifest
	Manifests []ocispec.Descriptor `json:"manifests"`
}

// ParseManifest reads the manifest of a bundle or the index of a set, and refuses anything else by name.
func ParseManifest(blob oci.Blob) (*Manifest, error) {
	var top manifestOrIndex
	if json.Unmarshal(blob.Data, &top) != nil {
		return nil, oci.Invalidf("its manifest is not one of OCI; publish it again")
	}
	manifest := &Manifest{Descriptor: oci.NewBlob(top.MediaType, blob.Data).Descriptor}
	manifest.Descriptor.ArtifactType = top.ArtifactType
	var err error
	switch {
	case top.ArtifactType == BundleType && top.MediaType == ocispec.MediaTypeImageManifest:
		err = manifest.setLayers(top.Manifest)
	case top.ArtifactType == SetType && top.MediaType == ocispec.MediaTypeImageIndex:
		err = manifest.setEntries(top.Manifests)
	case strings.HasPrefix(top.ArtifactType, typePrefix) && top.ArtifactType != BundleType && top.ArtifactType != SetType:
		err = unknownFormat(top.ArtifactType)
	default:
		err = oci.Invalidf(`it is of type %.100q, not a Fleet bundle or set; name one that "fleet bundle push" or the builder published`,
			cmp.Or(top.Config.MediaType, top.MediaType))
	}
	if err != nil {
		return nil, err
	}
	return manifest, nil
}

func unknownFormat(mediaType string) error {
	return oci.Invalidf("it has the unknown format %.100q, and %w; upgrade it", mediaType, ErrUnknownFormat)
}

func (m *Manifest) setLayers(manifest ocispec.Manifest) error {
	if len(manifest.Layers) == 0 {
		return oci.Invalidf("its manifest has no layer of files; publish it again")
	}
	m.Config, m.Files, m.Charts = manifest.Config, manifest.Layers[0], manifest.Layers[1:]
	err := cmp.Or(checkDescriptor(m.Config, ConfigType), checkDescriptor(m.Files, FilesType))
	for _, chart := range m.Charts {
		err = cmp.Or(err, checkDescriptor(chart, ChartType))
	}
	return err
}

func checkDescriptor(desc ocispec.Descriptor, mediaType string) error {
	if desc.MediaType != mediaType {
		return unknownFormat(desc.MediaType)
	}
	if _, err := oci.ParseDigest(desc.Digest.String()); err != nil || desc.Size < 0 {
		return oci.Invalidf("its manifest has a malformed digest or size for a %s; publish it again", mediaType)
	}
	return nil
}

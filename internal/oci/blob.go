package oci

import (
	_ "crypto/sha256" // The digest package hashes with what is linked.
	"encoding/json"
	"fmt"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// MaxDocumentBytes is the largest manifest that a registry need accept, and the default bound on a manifest or
// signature that is read.
const MaxDocumentBytes = 4 << 20

// Blob is a manifest, config or layer, with the descriptor that matches it.
type Blob struct {
	Descriptor ocispec.Descriptor
	Data       []byte
}

// NewBlob describes data.
func NewBlob(mediaType string, data []byte) Blob {
	return Blob{
		Descriptor: ocispec.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(data), Size: int64(len(data))},
		Data:       data,
	}
}

// NewManifest encodes an image manifest or an index, and refuses one that no registry need accept.
func NewManifest[T ocispec.Manifest | ocispec.Index](mediaType string, manifest T) (Blob, error) {
	data, err := json.Marshal(manifest)
	if err != nil {
		return Blob{}, fmt.Errorf("encode a manifest: %w", err)
	}
	if len(data) > MaxDocumentBytes {
		return Blob{}, Invalidf("the manifest has %d bytes, over the limit of %d that registries set", len(data), MaxDocumentBytes)
	}
	return NewBlob(mediaType, data), nil
}

// DigestTag returns the tag sha256-HEX. It lists a manifest's referrers where a registry has no API for that, and
// starts the tags of its signatures.
func DigestTag(d digest.Digest) string { return strings.Replace(d.String(), ":", "-", 1) }

// IsCosignTag tells whether a tag starts as a DigestTag does. Cosign keeps what it attaches under such tags.
func IsCosignTag(tag string) bool { return strings.HasPrefix(tag, "sha256-") }

// Short returns enough of a digest for a person to recognize it.
func Short(d digest.Digest) string {
	const length = len("sha256:") + 12
	return string(d[:min(len(d), length)])
}

package artifact

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip" // The standard library's output changes between versions of Go.
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
)

// compressionLevel is part of every digest.
const compressionLevel = 6

// storedConfig is the config blob.
type storedConfig struct {
	// Bundle is a bundle.Config, which has the digest of each chart.
	Bundle json.RawMessage `json:"bundle"`
	// Files is the digest of the uncompressed tar.
	Files digest.Digest `json:"files"`
}

// Artifact is a packed bundle.
type Artifact struct {
	Manifest oci.Blob
	// Blobs are the config, the files, and each chart.
	Blobs []oci.Blob
}

// Digest returns the manifest's digest, which is what gets signed and deployed.
func (a *Artifact) Digest() digest.Digest { return a.Manifest.Descriptor.Digest }

// ContentID returns the config's digest, which stands for the content however it was compressed.
func (a *Artifact) ContentID() digest.Digest { return a.Blobs[0].Descriptor.Digest }

// ContentID returns what Pack(b).ContentID() would, without the cost of compressing.
func ContentID(b *bundle.Bundle) (digest.Digest, error) {
	config, err := packConfig(b, io.Discard)
	return config.Descriptor.Digest, err
}

// Pack lays a bundle out in format 1.
func Pack(b *bundle.Bundle) (*Artifact, error) {
	var compressed bytes.Buffer
	zipper, err := gzip.NewWriterLevel(&compressed, compressionLevel)
	if err != nil {
		return nil, err
	}
	zipper.ModTime = time.Unix(0, 0)
	config, err := packConfig(b, zipper)
	if err != nil {
		return nil, err
	}
	if err := zipper.Close(); err != nil {
		return nil, fmt.Errorf("compress the files: %w", err)
	}
	artifact := &Artifact{Blobs: []oci.Blob{config, oci.NewBlob(FilesType, compressed.Bytes())}}
	byDigest := func(a, b bundle.Chart) int { return strings.Compare(a.Digest, b.Digest) }
	for _, chart := range slices.SortedFunc(slices.Values(b.Charts), byDigest) {
		artifact.Blobs = append(artifact.Blobs, oci.NewBlob(ChartType, chart.Data))
	}
	manifest := ocispec.Manifest{
		Versioned:    specs.Versioned{SchemaVersion: 2},
		MediaType:    ocispec.MediaTypeImageManifest,
		ArtifactType: BundleType,
		Config:       config.Descriptor,
	}
	for _, layer := range artifact.Blobs[1:] {
		manifest.Layers = append(manifest.Layers, layer.Descriptor)
	}
	if artifact.Manifest, err = canonicalManifest(ocispec.MediaTypeImageManifest, manifest); err != nil {
		return nil, err
	}
	return artifact, nil
}

// packConfig writes the tar of the files to layer, and returns the config that names it.
func packConfig(b *bundle.Bundle, layer io.Writer) (oci.Blob, error) {
	if err := b.Validate(); err != nil {
		return oci.Blob{}, fmt.Errorf("pack the bundle: %w", err)
	}
	digester := digest.SHA256.Digester()
	if err := writeTar(io.MultiWriter(layer, digester.Hash()), b.Files); err != nil {
		return oci.Blob{}, fmt.Errorf("pack the files: %w", err)
	}
	data, err := encodeConfig(b.Config, digester.Digest())
	if err != nil {
		return oci.Blob{}, fmt.Errorf("encode the bundle's config: %w", err)
	}
	return oci.NewBlob(ConfigType, data), nil
}

func encodeConfig(config bundle.Config, files digest.Digest) ([]byte, error) {
	options, err := json.Marshal(config)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(storedConfig{Bundle: options, Files: files})
	if err != nil {
		return nil, err
	}
	return canonicalize(data)
}

func writeTar(out io.Writer, files bundle.Files) error {
	archive := tar.NewWriter(out)
	for _, file := range files {
		header := &tar.Header{
			Typeflag: tar.TypeReg, Name: file.Path, Size: int64(len(file.Data)),
			Mode: 0o644, ModTime: time.Unix(0, 0), Format: tar.FormatPAX,
		}
		if err := archive.WriteHeader(header); err != nil {
			return fmt.Errorf("%q: %w", file.Path, err)
		}
		if _, err := archive.Write(file.Data); err != nil {
			return fmt.Errorf("%q: %w", file.Path, err)
		}
	}
	return archive.Close()
}

// canonicalManifest keeps a digest from depending on the order of the fields in a library's struct.
func canonicalManifest[T ocispec.Manifest | ocispec.Index](mediaType string, manifest T) (oci.Blob, error) {
	blob, err := oci.NewManifest(mediaType, manifest)
	if err != nil {
		return oci.Blob{}, err
	}
	data, err := canonicalize(blob.Data)
	return oci.NewBlob(mediaType, data), err
}

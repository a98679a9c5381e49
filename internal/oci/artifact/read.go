package artifact

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	strictjson "sigs.k8s.io/json"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/trust"
)

// headerBytes is the room that each file has in a layer, beyond its content.
const headerBytes = 1024

// Source is what content is read from, such as a *registry.Repository. What it returns matches its digest.
type Source interface {
	Manifest(ctx context.Context, d digest.Digest) (oci.Blob, error)
	Blob(ctx context.Context, desc ocispec.Descriptor) ([]byte, error)
}

// Reader reads the content of one verified artifact.
type Reader struct {
	Manifest
	source Source
	limits bundle.Limits
}

// Open reads the manifest of a verified bundle or set. There is no other way to its content.
func Open(ctx context.Context, source Source, verified trust.Verified, limits bundle.Limits) (*Reader, error) {
	if verified.Digest() == "" {
		return nil, oci.Untrustedf("the artifact was not verified")
	}
	blob, err := source.Manifest(ctx, verified.Digest())
	if err != nil {
		return nil, err
	}
	manifest, err := ParseManifest(blob)
	if err != nil {
		return nil, err
	}
	return &Reader{Manifest: *manifest, source: source, limits: limits.WithDefaults()}, nil
}

// BundleConfig reads a bundle's config, and none of its layers.
func (r *Reader) BundleConfig(ctx context.Context) (*bundle.Config, error) {
	if err := r.checkBundle(); err != nil {
		return nil, err
	}
	data, err := r.blob(ctx, r.Config)
	if err != nil {
		return nil, err
	}
	config, _, err := decodeConfig(data)
	return config, err
}

// Bundle reads a whole bundle. Every blob has matched its digest before any is parsed, and every layer is then checked
// against the config.
func (r *Reader) Bundle(ctx context.Context) (*bundle.Bundle, error) {
	if err := r.checkBundle(); err != nil {
		return nil, err
	}
	var blobs [][]byte
	for _, desc := range r.Blobs() {
		data, err := r.blob(ctx, desc)
		if err != nil {
			return nil, err
		}
		blobs = append(blobs, data)
	}
	config, filesDigest, err := decodeConfig(blobs[0])
	if err != nil {
		return nil, err
	}
	b := &bundle.Bundle{Config: *config}
	if b.Files, err = unpackFiles(blobs[1], filesDigest, r.limits); err != nil {
		return nil, err
	}
	for _, data := range blobs[2:] {
		b.Charts = append(b.Charts, bundle.NewChart(data))
	}
	slices.SortFunc(b.Charts, func(a, b bundle.Chart) int { return strings.Compare(a.Digest, b.Digest) })
	if err := b.Validate(); err != nil {
		return nil, oci.Invalidf("its layers do not match its config: %w; publish it again", err)
	}
	return b, nil
}

func (r *Reader) blob(ctx context.Context, desc ocispec.Descriptor) ([]byte, error) {
	data, err := r.source.Blob(ctx, desc)
	if err != nil {
		part := map[string]string{ConfigType: "config", FilesType: "layer of files", ChartType: "chart"}[desc.MediaType]
		return nil, fmt.Errorf("its %s: %w", part, err)
	}
	return data, nil
}

// checkBundle refuses a set, and a bundle whose declared sizes are past the limit, before anything is downloaded.
func (r *Reader) checkBundle() error {
	if r.IsSet() {
		return oci.Invalidf(`it is a set of bundles, not one bundle; "fleet bundle inspect" lists their digests`)
	}
	layerRoom := r.limits.MaxBytes
	for _, layer := range r.Blobs()[1:] {
		// Data that does not compress grows a little, and each file has a header.
		layerRoom -= max(layer.Size-layer.Size/1000, 0)
		if r.Config.Size > r.limits.MaxBytes || layerRoom < -headerBytes*int64(r.limits.MaxFiles) {
			return oci.Invalidf("its size is %w of %d bytes; leave large files out, or raise --max-bundle-bytes",
				bundle.ErrLimit, r.limits.MaxBytes)
		}
	}
	return nil
}

func decodeConfig(data []byte) (*bundle.Config, digest.Digest, error) {
	var stored storedConfig
	unknown, err := strictjson.UnmarshalStrict(data, &stored)
	if err != nil {
		return nil, "", oci.Invalidf("its config cannot be read: %w; publish it again", err)
	}
	if len(unknown) > 0 {
		return nil, "", oci.Invalidf("its config has an %w, and %w; upgrade it", unknown[0], ErrUnknownFormat)
	}
	config, err := bundle.ParseConfig(stored.Bundle)
	if err != nil {
		return nil, "", oci.Invalidf("%w", err)
	}
	return &config, stored.Files, nil
}

func unpackFiles(layer []byte, want digest.Digest, limits bundle.Limits) (bundle.Files, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(layer))
	if err != nil {
		return nil, oci.Invalidf("its layer of files is not a gzipped archive: %w; publish it again", err)
	}
	digester := digest.SHA256.Digester()
	files, err := bundle.UnpackTar(io.TeeReader(unzipped, digester.Hash()), limits)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, oci.Invalidf("its layer of files is a truncated archive; publish it again")
	case err != nil:
		return nil, oci.Invalidf("its layer of files: %w", err)
	case digester.Digest() != want:
		return nil, oci.Invalidf("its layer of files is not the one that its config names; publish it again")
	}
	return files, nil
}

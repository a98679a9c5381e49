package mirror

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/fleet/fleet/internal/bundle/images"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/registry"
)

// PushImages copies the container images of an OCI layout in a directory to c.Images.Site, and returns the names of the
// copies. It checks every byte before it pushes any.
func (c Copier) PushImages(ctx context.Context, dir string, client *registry.Client) ([]string, error) {
	source := imageDir{files: os.DirFS(dir), maxDocument: c.Limits.WithDefaults().MaxDocumentBytes}
	found, err := source.images(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	copies, err := c.pushImages(ctx, found, client, &tally{})
	if err != nil {
		return nil, interrupted(err)
	}
	return copies, nil
}

// imageDir is an OCI layout whose index gives each image's full name.
type imageDir struct {
	files       fs.FS
	maxDocument int64
}

func (d imageDir) images(ctx context.Context) ([]*image, error) {
	data, err := d.document(ocispec.ImageIndexFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no %s; name the directory images of Fleet's air-gap archive", ocispec.ImageIndexFile)
	} else if err != nil {
		return nil, err
	}
	var index ocispec.Index
	if json.Unmarshal(data, &index) != nil || len(index.Manifests) == 0 {
		return nil, oci.Invalidf("its %s lists no image", ocispec.ImageIndexFile)
	}
	found := make([]*image, len(index.Manifests))
	for i, entry := range index.Manifests {
		ref, err := images.Parse(entry.Annotations[imageAnnotation])
		if err != nil {
			return nil, oci.Invalidf("the annotation %s in its %s: %w", imageAnnotation, ocispec.ImageIndexFile, err)
		}
		if data, err = d.manifest(ctx, entry.Digest); err == nil {
			found[i], err = readImage(ctx, d, ref, oci.NewBlob(entry.MediaType, data))
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w; unpack the archive again", ref, err)
		}
	}
	return found, nil
}

func (d imageDir) document(name string) ([]byte, error) {
	if info, err := fs.Stat(d.files, name); err == nil && info.Size() > d.maxDocument {
		return nil, oci.DocumentTooLarge(d.maxDocument)
	}
	return fs.ReadFile(d.files, name)
}

func (d imageDir) manifest(_ context.Context, id digest.Digest) ([]byte, error) {
	if _, err := oci.ParseDigest(id.String()); err != nil {
		return nil, oci.Invalidf("its index: %w", err)
	}
	if _, err := d.blob(ocispec.Descriptor{Digest: id}); err != nil {
		return nil, err
	}
	return d.document(blobsPrefix + id.Encoded())
}

func (d imageDir) blob(desc ocispec.Descriptor) (content, error) {
	name := blobsPrefix + desc.Digest.Encoded()
	file, err := d.files.Open(name)
	if err != nil {
		return content{}, err
	}
	defer file.Close()
	verifier := desc.Digest.Verifier()
	size, err := io.Copy(verifier, file)
	if err == nil && !verifier.Verified() {
		err = oci.Invalidf("%s does not match its digest", name)
	}
	return content{desc.Digest, size, func(context.Context) (io.ReadCloser, error) { return d.files.Open(name) }}, err
}

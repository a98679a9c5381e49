package mirror

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"sync"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/fleet/fleet/internal/oci"
)

// opener starts to read a blob.
type opener func(ctx context.Context) (io.ReadCloser, error)

// content is a blob that may be too large for memory.
type content struct {
	digest digest.Digest
	size   int64
	open   opener
}

func inMemory(data []byte) content {
	return content{digest.FromBytes(data), int64(len(data)), func(context.Context) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(data)), nil
	}}
}

// layout is an OCI image layout, seen as a repository: a signature.Target that is safe for concurrent use. Whoever adds
// content to it has checked it against its digest.
type layout struct {
	maxDocument int64

	mu        sync.Mutex
	blobs     map[digest.Digest]content
	tags      map[string]ocispec.Descriptor
	referrers map[digest.Digest][]ocispec.Descriptor
}

func newLayout(maxDocument int64) *layout {
	return &layout{
		maxDocument: maxDocument, blobs: map[digest.Digest]content{},
		tags: map[string]ocispec.Descriptor{}, referrers: map[digest.Digest][]ocispec.Descriptor{},
	}
}

func (l *layout) MaxDocumentBytes() int64 { return l.maxDocument }

func (l *layout) find(d digest.Digest) (content, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	found, ok := l.blobs[d]
	if !ok {
		return found, fmt.Errorf("read %s in the archive: %w", oci.Short(d), oci.ErrNotFound)
	}
	return found, nil
}

func (c content) read(ctx context.Context) ([]byte, error) {
	body, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err == nil && digest.FromBytes(data) != c.digest {
		return nil, oci.Invalidf("%s changed while it was being read; run the command again", oci.Short(c.digest))
	}
	return data, err
}

func (l *layout) Blob(ctx context.Context, desc ocispec.Descriptor) ([]byte, error) {
	found, err := l.find(desc.Digest)
	if err != nil {
		return nil, err
	}
	if found.size != desc.Size {
		return nil, oci.Invalidf("%s has not the size that its manifest gives", oci.Short(desc.Digest))
	}
	return found.read(ctx)
}

func (l *layout) Manifest(ctx context.Context, d digest.Digest) (oci.Blob, error) {
	found, err := l.find(d)
	if err != nil {
		return oci.Blob{}, err
	}
	if found.size > l.maxDocument {
		return oci.Blob{}, fmt.Errorf("manifest %s: %w", oci.Short(d), oci.DocumentTooLarge(l.maxDocument))
	}
	data, err := found.read(ctx)
	return oci.NewBlob("", data), err
}

func (l *layout) Tagged(ctx context.Context, tag string) (oci.Blob, error) {
	l.mu.Lock()
	desc, ok := l.tags[tag]
	l.mu.Unlock()
	if !ok {
		return oci.Blob{}, oci.ErrNotFound
	}
	return l.Manifest(ctx, desc.Digest)
}

func (l *layout) Referrers(_ context.Context, subject digest.Digest) ([]ocispec.Descriptor, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.referrers[subject], nil
}

func (l *layout) PushBlob(_ context.Context, blob oci.Blob) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.blobs[blob.Descriptor.Digest] = inMemory(blob.Data)
	return nil
}

func (l *layout) PushManifest(ctx context.Context, manifest oci.Blob, tag string) error {
	var fields struct {
		Subject *ocispec.Descriptor `json:"subject"`
	}
	if json.Unmarshal(manifest.Data, &fields) != nil {
		return oci.Invalidf("%s is not a manifest", oci.Short(manifest.Descriptor.Digest))
	}
	l.mu.Lock()
	if tag != "" {
		l.tags[tag] = manifest.Descriptor
	}
	if fields.Subject != nil {
		l.referrers[fields.Subject.Digest] = append(l.referrers[fields.Subject.Digest], manifest.Descriptor)
	}
	l.mu.Unlock()
	return l.PushBlob(ctx, manifest)
}

func (l *layout) PushReferrers(ctx context.Context, _ digest.Digest, manifests []oci.Blob) error {
	for _, manifest := range manifests {
		if err := l.PushManifest(ctx, manifest, ""); err != nil {
			return err
		}
	}
	return nil
}

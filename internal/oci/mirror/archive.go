package mirror

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/artifact"
)

// An archive is an OCI image layout in an uncompressed tar: oci-layout, the blobs, index.json, and last sealName, which
// holds the digest of every byte before its header. That shows a cut or a change anywhere. It proves no origin: only
// signatures do.
const (
	archiveFormat = "1"
	sealName      = "fleet-archive.digest"
	blobsPrefix   = ocispec.ImageBlobsDir + "/sha256/"

	// These annotate index.json.
	formatAnnotation = "fleet.cattle.io/archive-format"
	topAnnotation    = "fleet.cattle.io/digest"
	originAnnotation = "fleet.cattle.io/repository"
	sinceAnnotation  = "fleet.cattle.io/since"
	// exceptAnnotation is there if images were exported, with the prefixes of those left out, between commas.
	exceptAnnotation = "fleet.cattle.io/images-except"
	// imageAnnotation, on an entry of index.json, is a container image's name.
	imageAnnotation = "io.containerd.image.name"

	blockSize = 512
	// An index lists several manifests for each bundle, so it may be some times larger than a set's.
	maxIndexDocuments = 16
	maxEntries        = 1_000_000
)

// archive is an open archive, all of whose bytes have been checked.
type archive struct {
	*layout
	file  *os.File
	notes map[string]string
	top   digest.Digest
	tag   string
	// images has the container images' manifests, by name.
	images map[string]ocispec.Descriptor
}

func openArchive(ctx context.Context, path string, maxDocument int64) (*archive, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	a := &archive{layout: newLayout(maxDocument), file: file, images: map[string]ocispec.Descriptor{}}
	index, err := a.scan(ctx)
	if err == nil {
		err = a.readIndex(ctx, index)
	}
	if err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return a, nil
}

func truncated(after int64) error {
	return oci.Invalidf("it is a truncated archive, which ends after %d bytes; copy or export it again", after)
}

func damaged(format string, args ...any) error {
	return oci.Invalidf("the archive was altered or damaged: %s; copy or export it again", fmt.Sprintf(format, args...))
}

// meter counts what is read through it, and stops with its context.
type meter struct {
	ctx    context.Context // Read takes none.
	from   io.Reader
	offset int64
}

func (m *meter) Read(p []byte) (int, error) {
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := m.from.Read(p)
	m.offset += int64(n)
	return n, err
}

// scan checks every blob against its name and the whole against the seal, and returns index.json.
func (a *archive) scan(ctx context.Context) (index []byte, err error) {
	if info, err := a.file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(err, errors.New("it is not a regular file; name the file that \"fleet bundle export\" wrote"))
	}
	in := &meter{ctx: ctx, from: a.file}
	entries := tar.NewReader(in)
	for first := true; len(a.blobs) <= maxEntries; first = false {
		end := in.offset
		header, err := entries.Next()
		switch {
		case first && ctx.Err() == nil && (err != nil || header.Name != ocispec.ImageLayoutFile) && !a.startsLikeOurs():
			return nil, oci.Invalidf(`it is not an archive that "fleet bundle export" wrote; if it was compressed, decompress it first`)
		case err != nil:
		case header.Name == sealName:
			return index, a.checkSeal(ctx, end+padding(end))
		case header.Name == ocispec.ImageIndexFile:
			if header.Size/maxIndexDocuments > a.maxDocument {
				return nil, fmt.Errorf("its index: %w", oci.DocumentTooLarge(a.maxDocument))
			}
			index, err = io.ReadAll(entries)
		case strings.HasPrefix(header.Name, blobsPrefix):
			err = a.scanBlob(header, entries, in.offset)
		default:
			_, err = io.Copy(io.Discard, entries)
		}
		switch {
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
			return nil, truncated(in.offset)
		case errors.Is(err, tar.ErrHeader):
			return nil, damaged("the header after byte %d is not valid", end)
		case err != nil:
			return nil, err
		}
	}
	return nil, oci.Invalidf("it holds more than the limit of %d blobs", maxEntries)
}

// startsLikeOurs tells an archive that ends or is damaged within its first header from another kind of file.
func (a *archive) startsLikeOurs() bool {
	start := make([]byte, len(ocispec.ImageLayoutFile))
	n, _ := a.file.ReadAt(start, 0)
	return string(start[:n]) == ocispec.ImageLayoutFile[:n]
}

func (a *archive) scanBlob(header *tar.Header, data io.Reader, offset int64) error {
	d, err := digest.SHA256.FromReader(data)
	if err != nil {
		return err
	}
	if header.Name != blobsPrefix+d.Encoded() || header.Typeflag != tar.TypeReg {
		return damaged("%.100q does not match its digest", header.Name)
	}
	a.blobs[d] = content{d, header.Size, func(context.Context) (io.ReadCloser, error) {
		return io.NopCloser(io.NewSectionReader(a.file, offset, header.Size)), nil
	}}
	return nil
}

func padding(size int64) int64 { return -size & (blockSize - 1) }

// sealTail returns what follows the seal's header: its content, the padding, and the two blocks that end a tar.
func sealTail(body digest.Digest) []byte {
	tail := make([]byte, 3*blockSize)
	copy(tail, body)
	return tail
}

func (a *archive) checkSeal(ctx context.Context, bodySize int64) error {
	body, err := digest.SHA256.FromReader(&meter{ctx: ctx, from: io.NewSectionReader(a.file, 0, bodySize)})
	if err != nil {
		return err
	}
	want := sealTail(body)
	tail := make([]byte, len(want)+1)
	n, err := a.file.ReadAt(tail, bodySize+blockSize)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case n < len(want):
		return truncated(bodySize + blockSize + int64(n))
	case !bytes.Equal(tail[:n], want):
		return damaged("it does not match the digest in its %s", sealName)
	}
	return nil
}

func (a *archive) readIndex(ctx context.Context, data []byte) (err error) {
	var index ocispec.Index
	if json.Unmarshal(data, &index) != nil {
		return damaged("it has no readable %s", ocispec.ImageIndexFile)
	}
	a.notes = index.Annotations
	if format := a.notes[formatAnnotation]; format != archiveFormat {
		return oci.Invalidf("it has the unknown archive format %.20q, and this version of Fleet reads format %s only; upgrade it", format, archiveFormat)
	}
	if a.top, err = oci.ParseDigest(a.notes[topAnnotation]); err != nil {
		return damaged("%v", err)
	}
	for _, entry := range index.Manifests {
		if name := entry.Annotations[imageAnnotation]; name != "" {
			a.images[name] = entry
			continue
		}
		manifest, err := a.Manifest(ctx, entry.Digest)
		tag := entry.Annotations[ocispec.AnnotationRefName]
		if err == nil {
			err = a.PushManifest(ctx, manifest, tag)
		}
		if err != nil {
			return err
		}
		if entry.Digest == a.top && tag != "" && artifact.CheckTag(tag) == nil {
			a.tag = tag
			if _, err := oci.ParseReference("host/name:" + tag); err != nil || strings.Contains(tag, "@") {
				return damaged("%.130q is not a tag", tag)
			}
		}
	}
	return nil
}

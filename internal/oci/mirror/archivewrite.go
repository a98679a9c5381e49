package mirror

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/registry"
)

const (
	partialSuffix = ".partial"
	// noteworthyBytes is the size from which a blob gets a line of progress.
	noteworthyBytes = 8 << 20
)

// archiveWriter writes an archive over what an interrupted run left, keeping each entry that is there already.
type archiveWriter struct {
	Copier
	file    *os.File
	offset  int64
	written *tally
}

// writeArchive gives the file its name only once it is whole.
func (c Copier) writeArchive(ctx context.Context, path string, blobs []content, index []byte, written *tally) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; name the file to write", path)
	}
	file, err := os.OpenFile(path+partialSuffix, os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	w := &archiveWriter{Copier: c, file: file, written: written}
	if err := errors.Join(w.write(ctx, blobs, index), file.Close()); err != nil {
		return fmt.Errorf("%w (%s is kept: the same command goes on from there)", err, file.Name())
	}
	return os.Rename(file.Name(), path)
}

func (w *archiveWriter) write(ctx context.Context, blobs []content, index []byte) error {
	if err := w.entry(ctx, ocispec.ImageLayoutFile, inMemory([]byte(`{"imageLayoutVersion":"1.0.0"}`))); err != nil {
		return err
	}
	for _, blob := range blobs {
		if err := w.entry(ctx, blobsPrefix+blob.digest.Encoded(), blob); err != nil {
			return err
		}
	}
	if err := w.entry(ctx, ocispec.ImageIndexFile, inMemory(index)); err != nil {
		return err
	}
	body, err := w.digestAt(ctx, 0, w.offset)
	if err != nil {
		return err
	}
	header, err := tarHeader(sealName, int64(len(body)))
	if err != nil {
		return err
	}
	seal := slices.Concat(header, sealTail(body))
	if _, err := w.file.WriteAt(seal, w.offset); err != nil {
		return err
	}
	return errors.Join(w.file.Truncate(w.offset+int64(len(seal))), w.file.Sync())
}

func tarHeader(name string, size int64) ([]byte, error) {
	var header bytes.Buffer
	err := tar.NewWriter(&header).WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Size: size, Mode: 0o644, ModTime: time.Unix(0, 0)})
	return header.Bytes(), err
}

func (w *archiveWriter) digestAt(ctx context.Context, offset, size int64) (digest.Digest, error) {
	return digest.SHA256.FromReader(&meter{ctx: ctx, from: io.NewSectionReader(w.file, offset, size)})
}

func (w *archiveWriter) entry(ctx context.Context, name string, blob content) error {
	header, err := tarHeader(name, blob.size)
	if err != nil {
		return err
	}
	start := w.offset + int64(len(header))
	present, err := w.digestAt(ctx, start, blob.size)
	if err == nil && present != blob.digest {
		err = w.fetch(ctx, blob, start)
	}
	if err != nil {
		return err
	}
	_, headerErr := w.file.WriteAt(header, w.offset)
	_, paddingErr := w.file.WriteAt(make([]byte, padding(blob.size)), start+blob.size)
	w.offset = start + blob.size + padding(blob.size)
	return errors.Join(headerErr, paddingErr)
}

func (w *archiveWriter) fetch(ctx context.Context, blob content, start int64) error {
	if blob.size >= noteworthyBytes {
		w.progress("fetching %s (%d MiB)", oci.Short(blob.digest), blob.size>>20)
	}
	body, err := blob.open(ctx)
	if err != nil {
		return fmt.Errorf("fetch %s: %w", oci.Short(blob.digest), err)
	}
	defer body.Close()
	got, err := digest.SHA256.FromReader(io.TeeReader(io.LimitReader(body, blob.size), io.NewOffsetWriter(w.file, start)))
	switch {
	case err != nil:
		return fmt.Errorf("copy %s: %s", oci.Short(blob.digest), registry.Describe(err))
	case got != blob.digest:
		return oci.Invalidf("%s does not match its digest, so it was altered or damaged in its registry", oci.Short(blob.digest))
	}
	w.written.add(blob.size)
	return nil
}

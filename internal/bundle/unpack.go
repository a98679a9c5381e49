package bundle

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
)

// Unpacker collects the entries of an archive of any format within limits. Paths never leave the archive.
type Unpacker struct {
	budget   budget
	contents map[string][]byte
}

// NewUnpacker returns an empty Unpacker.
func NewUnpacker(limits Limits) *Unpacker {
	return &Unpacker{budget: budget{limits: limits.WithDefaults()}, contents: map[string][]byte{}}
}

// Add reads a regular file, and stops as soon as a limit is passed. A repeated name replaces the earlier file.
func (u *Unpacker) Add(name string, content io.Reader) error {
	clean := path.Clean(name)
	if !validPath(clean) {
		return fmt.Errorf("the entry %q is not a path inside the archive", name)
	}
	if err := u.budget.addFile(0); err != nil {
		return err
	}
	data, err := io.ReadAll(io.LimitReader(content, max(u.budget.room(), u.budget.room()+1)))
	if err != nil {
		return fmt.Errorf("read the entry %q: %w", name, err)
	}
	if err := u.budget.addBytes(int64(len(data))); err != nil {
		return err
	}
	u.contents[clean] = data
	return nil
}

// Files returns what was added.
func (u *Unpacker) Files() (Files, error) {
	files := NewFiles(u.contents)
	if err := files.validate(); err != nil {
		return nil, err
	}
	return files, nil
}

// headerAllowance is the room that each file has in a tar stream for its header, its name and its padding.
const headerAllowance = 4096

// UnpackTar reads a tar stream to its end. Directories are skipped; links and devices are refused.
func UnpackTar(stream io.Reader, limits Limits) (Files, error) {
	unpacker := NewUnpacker(limits)
	metered := &meteredReader{reader: stream, unpacker: unpacker}
	archive := tar.NewReader(metered)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("read the archive: %w", err)
		}
		if err := unpacker.addEntry(header, archive); err != nil {
			return nil, err
		}
	}
	// A codec's checksum, and a caller's digest, cover the padding too.
	if _, err := io.Copy(io.Discard, metered); err != nil {
		return nil, fmt.Errorf("read the archive: %w", err)
	}
	return unpacker.Files()
}

// UnpackTarGz is [UnpackTar] for a gzipped stream.
func UnpackTarGz(stream io.Reader, limits Limits) (Files, error) {
	unzipped, err := gzip.NewReader(stream)
	if err != nil {
		return nil, fmt.Errorf("not a gzipped tar archive (%w); pack it again", err)
	}
	return UnpackTar(unzipped, limits)
}

func (u *Unpacker) addEntry(header *tar.Header, content io.Reader) error {
	switch header.Typeflag {
	case tar.TypeDir, tar.TypeXGlobalHeader:
		return nil
	case tar.TypeReg:
		if header.Size > u.budget.room() {
			return u.budget.tooLarge()
		}
		return u.Add(header.Name, content)
	}
	return fmt.Errorf("the entry %q is a link or a device; pack the archive with regular files only", header.Name)
}

// meteredReader bounds the whole stream, so that headers, directories and padding cannot make a bomb.
type meteredReader struct {
	reader   io.Reader
	unpacker *Unpacker
	read     int64
}

func (m *meteredReader) Read(p []byte) (int, error) {
	budget := &m.unpacker.budget
	if m.read-headerAllowance*(int64(budget.limits.MaxFiles)+8) > budget.limits.MaxBytes {
		return 0, budget.tooLarge()
	}
	n, err := m.reader.Read(p)
	m.read += int64(n)
	return n, err
}

// unpackChart returns the files of a chart's archive, named relative to its Chart.yaml.
func unpackChart(archive []byte, limits Limits) (Files, error) {
	files, err := UnpackTarGz(bytes.NewReader(archive), limits)
	if err != nil {
		return nil, err
	}
	dir, ok := chartDirIn(files)
	if !ok {
		return nil, errors.New("the archive holds no Chart.yaml at its top or one directory below")
	}
	return files.Under(dir), nil
}

// chartDirIn finds the directory with a Chart.yaml: the top, or else the first that is one level below.
func chartDirIn(files Files) (string, bool) {
	if _, ok := files.Get(ChartFile); ok {
		return ".", true
	}
	for _, file := range files {
		if dir, name, _ := strings.Cut(file.Path, "/"); name == ChartFile {
			return dir, true
		}
	}
	return "", false
}

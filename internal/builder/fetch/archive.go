package fetch

import (
	"archive/zip"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"crypto/md5" // The user chose the checksum; the lock pins by SHA-256.
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/bundle"
)

const gzipMagic = "\x1f\x8b"

func archiveFormats() []string {
	return []string{"tar", "tar.gz", "tgz", "tar.bz2", "tbz2", "tar.xz", "txz", "tar.zst", "tzst", "zip"}
}

func isArchiveName(name string) bool {
	return slices.ContainsFunc(archiveFormats(), func(format string) bool { return strings.HasSuffix(name, "."+format) })
}

// archiveChart fetches URL[//SUBDIR][?checksum=TYPE:HEX&archive=FORMAT].
func (f *Fetcher) archiveChart(ctx context.Context, request bundle.ChartRequest, access access) (bundle.FetchedChart, error) {
	source, subdir := splitSubdir(request.Chart)
	address, err := parseHTTP(source)
	if err != nil {
		return bundle.FetchedChart{}, err
	}
	if strings.HasSuffix(address.Path, ".git") {
		return f.gitChart(ctx, request, access)
	}
	checksum, format := takeOption(address, "checksum"), takeOption(address, "archive")
	if format != "" && !slices.Contains(archiveFormats(), format) {
		return bundle.FetchedChart{}, network.Errorf(v1alpha1.ReasonInvalidURL,
			"archive=%s is not supported; use one of %s", format, strings.Join(archiveFormats(), ", "))
	}
	data, err := f.download(ctx, address, access)
	if err != nil {
		return bundle.FetchedChart{}, err
	}
	if err := verifyChecksum(data, checksum); err != nil {
		return bundle.FetchedChart{}, fmt.Errorf("%s: %w", network.Display(source), err)
	}
	sum, err := checkPin(source, data, request.Pin)
	if err != nil {
		return bundle.FetchedChart{}, err
	}
	if subdir == "" && bytes.HasPrefix(data, []byte(gzipMagic)) {
		return bundle.FetchedChart{Archive: data, Pin: bundle.Pin{Digest: sum}}, nil
	}
	files, err := unpack(data, f.options.Limits)
	if err != nil {
		return bundle.FetchedChart{}, invalid(source, err)
	}
	if files, err = pickSubdir(files, subdir); err != nil {
		return bundle.FetchedChart{}, fmt.Errorf("%s: %w", network.Display(source), err)
	}
	return bundle.FetchedChart{Files: files, Pin: bundle.Pin{Digest: sum}}, nil
}

// splitSubdir takes //SUBDIR out of a URL, and leaves the query.
func splitSubdir(source string) (rest, subdir string) {
	address, query, hasQuery := strings.Cut(source, "?")
	start := 0
	if scheme, _, ok := strings.Cut(address, "://"); ok {
		start = len(scheme) + len("://")
	}
	before, subdir, _ := strings.Cut(address[start:], "//")
	if rest = address[:start] + before; hasQuery {
		rest += "?" + query
	}
	return rest, strings.Trim(subdir, "/")
}

// takeOption removes a query option and returns its value. The others stay as they are, since they may be signed.
func takeOption(address *url.URL, name string) string {
	value := address.Query().Get(name)
	isOption := func(pair string) bool { return strings.HasPrefix(pair, name+"=") }
	address.RawQuery = strings.Join(slices.DeleteFunc(strings.Split(address.RawQuery, "&"), isOption), "&")
	return value
}

// verifyChecksum checks [TYPE:]HEX. The length of HEX tells the type.
func verifyChecksum(data []byte, checksum string) error {
	if checksum == "" {
		return nil
	}
	for name, hasher := range map[string]hash.Hash{"md5": md5.New(), "sha1": sha1.New(), "sha256": sha256.New(), "sha512": sha512.New()} {
		want, err := hex.DecodeString(strings.TrimPrefix(checksum, name+":"))
		if err != nil || len(want) != hasher.Size() {
			continue
		}
		hasher.Write(data)
		if got := hasher.Sum(nil); !bytes.Equal(got, want) {
			return network.Errorf(v1alpha1.ReasonChecksumMismatch, "its checksum is %s:%x, not %x; find out why it changed, then correct checksum=", name, got, want)
		}
		return nil
	}
	return network.Errorf(v1alpha1.ReasonInvalidURL, "checksum=%s is not supported; write md5:, sha1:, sha256: or sha512: and the hex digits", network.Display(checksum))
}

// unpack tells the format by the first bytes, which need not agree with the name.
func unpack(data []byte, limits bundle.Limits) (bundle.Files, error) {
	var stream io.Reader = bytes.NewReader(data)
	var err error
	switch startsWith := func(magic string) bool { return bytes.HasPrefix(data, []byte(magic)) }; {
	case startsWith("PK\x03\x04"):
		return unpackZip(data, limits)
	case startsWith(gzipMagic):
		stream, err = gzip.NewReader(stream)
	case startsWith("BZh"):
		stream = bzip2.NewReader(stream)
	case startsWith("\xfd7zXZ\x00"):
		stream, err = xz.NewReader(stream)
	case startsWith("\x28\xb5\x2f\xfd"):
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(stream, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20)); err == nil {
			defer decoder.Close()
		}
		stream = decoder
	case isWebPage(data):
		err = errors.New("it is a web page, not an archive (for a git repository, put git:: before the URL)")
	}
	if err != nil {
		return nil, err
	}
	return bundle.UnpackTar(stream, limits)
}

func unpackZip(data []byte, limits bundle.Limits) (bundle.Files, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	unpacker := bundle.NewUnpacker(limits)
	for _, entry := range archive.File {
		if entry.Mode().IsDir() {
			continue
		}
		if !entry.Mode().IsRegular() {
			return nil, fmt.Errorf("the entry %q is a link or a device", entry.Name)
		}
		content, err := entry.Open()
		if err != nil {
			return nil, err
		}
		if err := errors.Join(unpacker.Add(entry.Name, content), content.Close()); err != nil {
			return nil, err
		}
	}
	return unpacker.Files()
}

// pickSubdir returns the files below subdir, which may be a glob that matches one directory.
func pickSubdir(files bundle.Files, subdir string) (bundle.Files, error) {
	if subdir = path.Clean(subdir); subdir == "." || files.HasDir(subdir) {
		return files.Under(subdir), nil
	}
	depth := strings.Count(subdir, "/") + 1
	var dirs, matches []string
	for _, file := range files {
		if parts := strings.Split(file.Path, "/"); len(parts) > depth {
			dirs = append(dirs, path.Join(parts[:depth]...))
		}
	}
	dirs = slices.Compact(dirs)
	for _, dir := range dirs {
		if ok, _ := path.Match(subdir, dir); ok {
			matches = append(matches, dir)
		}
	}
	if len(matches) != 1 {
		return nil, network.Errorf(v1alpha1.ReasonRemoteNotFound,
			"//%s matches %d directories of the archive (it has: %s); name exactly one", subdir, len(matches), firstFew(dirs))
	}
	return files.Under(matches[0]), nil
}

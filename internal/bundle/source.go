package bundle

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// source is a tree that files are read from: a repository, or files in memory. Its paths are clean and relative.
type source interface {
	// resolve follows links. Its error may be fs.ErrNotExist or errOutside.
	resolve(name string) (entry, error)
	// list returns what a resolved directory holds, sorted by name, without following links.
	list(dir string) ([]entry, error)
	// read returns a resolved file, or errTooLarge.
	read(name string, limit int64) ([]byte, error)
}

type entry struct {
	path string
	mode fs.FileMode
}

var (
	errOutside  = errors.New("leaves the repository")
	errTooLarge = errors.New("too large")
)

const (
	maxLinks = 40
	gitDir   = ".git"
)

// repository resolves links itself, so that none leads out of the file system or into git's own files.
type repository struct {
	fs fs.FS
}

func (r repository) resolve(name string) (entry, error) {
	current, pending := entry{path: ".", mode: fs.ModeDir}, strings.Split(name, "/")
	for links := 0; len(pending) > 0; {
		element := pending[0]
		pending = pending[1:]
		next := path.Join(current.path, element)
		if escapes(next) || strings.EqualFold(element, gitDir) {
			return entry{}, errOutside
		}
		if !current.mode.IsDir() {
			return entry{}, fs.ErrNotExist
		}
		info, err := fs.Lstat(r.fs, next)
		if err != nil {
			return entry{}, bare(err)
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			current = entry{path: next, mode: info.Mode().Type()}
			continue
		}
		if links++; links > maxLinks {
			return entry{}, errors.New("is a loop of links")
		}
		target, err := fs.ReadLink(r.fs, next)
		if err != nil {
			return entry{}, bare(err)
		}
		if target = filepath.ToSlash(target); path.IsAbs(target) || filepath.IsAbs(target) {
			return entry{}, errOutside
		}
		pending = append(strings.Split(target, "/"), pending...)
	}
	return current, nil
}

func (r repository) list(dir string) ([]entry, error) {
	children, err := fs.ReadDir(r.fs, dir)
	if err != nil {
		return nil, bare(err)
	}
	entries := make([]entry, 0, len(children))
	for _, child := range children {
		if child.Name() != gitDir {
			entries = append(entries, entry{path: path.Join(dir, child.Name()), mode: child.Type()})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.path, b.path) })
	return entries, nil
}

func (r repository) read(name string, limit int64) ([]byte, error) {
	info, err := fs.Lstat(r.fs, name)
	switch {
	case err != nil:
		return nil, bare(err)
	case !info.Mode().IsRegular():
		return nil, errors.New("is not a regular file")
	case info.Size() > limit:
		return nil, errTooLarge
	}
	file, err := r.fs.Open(name)
	if err != nil {
		return nil, bare(err)
	}
	defer file.Close()
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(file, data); err != nil {
		return nil, bare(err)
	}
	return data, nil
}

// bare drops the path from a file system's error, since findings give their own.
func bare(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fs.ErrNotExist
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return fmt.Errorf("cannot be read: %w", err)
}

// escapes reports whether a clean, relative path starts by going up.
func escapes(name string) bool { return name == ".." || strings.HasPrefix(name, "../") }

func (f Files) resolve(name string) (entry, error) {
	name = path.Clean(name)
	switch _, isFile := f.Get(name); {
	case escapes(name):
		return entry{}, errOutside
	case isFile:
		return entry{path: name}, nil
	case name == "." || f.HasDir(name):
		return entry{path: name, mode: fs.ModeDir}, nil
	}
	return entry{}, fs.ErrNotExist
}

func (f Files) list(dir string) ([]entry, error) {
	var entries []entry
	prefix := dirPrefix(dir)
	for _, file := range f.withPrefix(prefix) {
		name, _, isDir := strings.Cut(file.Path[len(prefix):], "/")
		child := entry{path: prefix + name}
		if isDir {
			child.mode = fs.ModeDir
		}
		if len(entries) == 0 || entries[len(entries)-1] != child {
			entries = append(entries, child)
		}
	}
	return entries, nil
}

func (f Files) read(name string, limit int64) ([]byte, error) {
	data, ok := f.Get(name)
	switch {
	case !ok:
		return nil, fs.ErrNotExist
	case int64(len(data)) > limit:
		return nil, errTooLarge
	}
	return data, nil
}

// node is a file or directory of a source, and the path at which it is packed. The two differ past a link, and in a
// remote tree.
type node struct {
	source source
	entry
	at string
	// origin names a remote source in messages. It is empty for the repository.
	origin string
}

// step follows a path that a user wrote in the directory n.
func (n node) step(written string) (node, error) {
	if path.IsAbs(written) {
		return node{}, errOutside
	}
	resolved, err := n.source.resolve(path.Join(n.path, written))
	n.entry, n.at = resolved, path.Join(n.at, written)
	return n, err
}

// place returns where a line of the file n was written.
func (n node) place(line int) place {
	if n.origin != "" {
		return place{file: n.origin + " (" + n.path + ")", line: line}
	}
	return place{file: n.path, line: line}
}

// pathFault explains why what, written at a place, could not be resolved or read.
func pathFault(at place, what string, err error) Finding {
	switch {
	case errors.Is(err, errOutside):
		return at.errorf(ReasonOutsideRepo, "%s %w; use a relative path that stays inside it", what, err)
	case errors.Is(err, fs.ErrNotExist):
		return at.errorf(ReasonMissingFile, "%s does not exist; commit it, or correct the path", what)
	case errors.Is(err, errLFSPointer):
		return at.errorf(ReasonLFSPointer, "%s %w", what, err)
	case errors.Is(err, ErrLimit):
		return at.errorf(ReasonLimitExceeded, "%s: %w", what, err)
	}
	return at.errorf(ReasonMissingFile, "%s %w", what, err)
}

// child resolves an entry that list returned for the directory n.
func (n node) child(listed entry) (node, error) {
	if listed.mode&fs.ModeSymlink != 0 {
		return n.step(path.Base(listed.path))
	}
	n.entry, n.at = listed, path.Join(n.at, path.Base(listed.path))
	return n, nil
}

// readDocument reads a file that says how to build, and so has a limit of its own.
func readDocument(dir node, name string, limits Limits) (node, []byte, error) {
	var data []byte
	file, err := dir.step(name)
	if err == nil {
		data, err = file.source.read(file.path, limits.MaxDocumentBytes)
	}
	if errors.Is(err, errTooLarge) {
		err = fmt.Errorf("its size is %w of %s; shorten it, or raise --max-document-bytes", ErrLimit, byteCount(limits.MaxDocumentBytes))
	}
	if err != nil {
		return node{}, nil, pathFault(place{file: path.Join(dir.path, name)}, "the file", err)
	}
	return file, data, nil
}

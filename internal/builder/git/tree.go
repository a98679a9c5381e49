package git

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

const (
	maxLinkHops   = 40
	maxLinkLength = 4096
)

var (
	errLinkLeaves = errors.New("a link leaves the repository")
	errLinkLoop   = errors.New("too many links")
	errNotDir     = errors.New("not a directory")
	errIsDir      = errors.New("is a directory")
)

// Tree is the files of one commit, with its submodules in place. It is an [fs.ReadLinkFS] whose links never leave it,
// and is safe for concurrent use.
type Tree struct {
	commit string
	root   *node
	packs  []*pack
	// ref is the reference that led to the commit, if one did.
	ref string
	raw Objects
}

func (t *Tree) adopt(got checkout) (err error) {
	t.root, t.commit, t.ref = got.root, got.commit, got.ref
	if t.raw.Commit, err = got.objects.blob(plumbing.NewHash(got.commit)); err == nil && !got.tag.IsZero() {
		t.raw.TagName = strings.TrimPrefix(got.ref, tags)
		t.raw.Tag, err = got.objects.blob(got.tag)
	}
	return err
}

// Objects are git objects as they are hashed, without their headers.
type Objects struct {
	// Tag is nil unless the [Ref] led to an annotated tag.
	Commit, Tag []byte
	// TagName is the name that the server lists that tag under.
	TagName string
}

// Objects returns what a signature on the tree would cover.
func (t *Tree) Objects() Objects { return t.raw }

// Commit returns the commit's full hash.
func (t *Tree) Commit() string { return t.commit }

// Close frees the tree's disk space, unless the cache keeps it.
func (t *Tree) Close() error {
	var errs []error
	for _, objects := range t.packs {
		errs = append(errs, objects.close())
	}
	t.packs = nil
	return errors.Join(errs...)
}

// Open implements [fs.FS]. A file's content is not unpacked until it is read.
func (t *Tree) Open(name string) (fs.File, error) {
	found, err := t.lookup("open", name, true)
	if err != nil {
		return nil, err
	}
	return &file{node: found, path: name}, nil
}

// Lstat implements [fs.ReadLinkFS].
func (t *Tree) Lstat(name string) (fs.FileInfo, error) {
	found, err := t.lookup("lstat", name, false)
	if err != nil {
		return nil, err
	}
	return found.Info()
}

// ReadLink implements [fs.ReadLinkFS].
func (t *Tree) ReadLink(name string) (string, error) {
	found, err := t.lookup("readlink", name, false)
	if err != nil {
		return "", err
	}
	target, err := linkTarget(found)
	if err != nil {
		return "", &fs.PathError{Op: "readlink", Path: name, Err: err}
	}
	return target, nil
}

func linkTarget(link *node) (string, error) {
	if link.Type() != fs.ModeSymlink {
		return "", fs.ErrInvalid
	}
	if size, err := link.objects.size(link.hash); err != nil || size > maxLinkLength {
		return "", errors.Join(fs.ErrInvalid, err)
	}
	target, err := link.objects.blob(link.hash)
	return string(target), err
}

// lookup follows the links on the way to name, and name itself if follow is set.
func (t *Tree) lookup(op, name string, follow bool) (*node, error) {
	fail := func(err error) (*node, error) { return nil, &fs.PathError{Op: op, Path: name, Err: err} }
	if !fs.ValidPath(name) {
		return fail(fs.ErrInvalid)
	}
	trail, rest := []*node{t.root}, strings.Split(name, "/")
	for hops := 0; len(rest) > 0; {
		step := rest[0]
		rest = rest[1:]
		switch next := trail[len(trail)-1].child(step); {
		case step == "." || step == "":
		case step == ".." && len(trail) == 1:
			return fail(errLinkLeaves)
		case step == "..":
			trail = trail[:len(trail)-1]
		case next == nil:
			return fail(fs.ErrNotExist)
		case next.Type() != fs.ModeSymlink || len(rest) == 0 && !follow:
			trail = append(trail, next)
		default:
			target, err := linkTarget(next)
			if hops++; hops > maxLinkHops {
				err = errLinkLoop
			} else if path.IsAbs(target) {
				err = errLinkLeaves
			}
			if err != nil {
				return fail(err)
			}
			rest = append(strings.Split(target, "/"), rest...)
		}
	}
	return trail[len(trail)-1], nil
}

// file is an open file or directory.
type file struct {
	node    *node
	path    string
	content *bytes.Reader
	listed  int
}

func (f *file) Stat() (fs.FileInfo, error) { return f.node.info(path.Base(f.path)) }
func (f *file) Close() error               { return nil }

func (f *file) Read(p []byte) (int, error) {
	if f.node.IsDir() {
		return 0, &fs.PathError{Op: "read", Path: f.path, Err: errIsDir}
	}
	if f.content == nil {
		data, err := f.node.objects.blob(f.node.hash)
		if err != nil {
			return 0, &fs.PathError{Op: "read", Path: f.path, Err: err}
		}
		f.content = bytes.NewReader(data)
	}
	return f.content.Read(p)
}

func (f *file) ReadDir(n int) ([]fs.DirEntry, error) {
	if !f.node.IsDir() {
		return nil, &fs.PathError{Op: "readdir", Path: f.path, Err: errNotDir}
	}
	rest := f.node.children[f.listed:]
	if n > 0 && len(rest) == 0 {
		return nil, io.EOF
	}
	if n > 0 {
		rest = rest[:min(n, len(rest))]
	}
	f.listed += len(rest)
	entries := make([]fs.DirEntry, len(rest))
	for i, child := range rest {
		entries[i] = child
	}
	return entries, nil
}

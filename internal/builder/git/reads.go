package git

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"sync"
)

// Reads is what some work read of a tree, the names that it found missing included. The same work on a tree that
// [Tree.Matches] it would read the same bytes.
type Reads struct {
	accesses []access
	sum      [sha256.Size]byte
}

type access struct {
	path string
	kind accessKind
}

type accessKind uint8

const (
	accessOpen accessKind = iota
	accessStat
	accessLstat
)

// Recorder is a view of a tree that notes what is read through it.
type Recorder struct {
	tree     *Tree
	mu       sync.Mutex
	accesses map[access]bool
}

// Record returns a new view of the tree.
func (t *Tree) Record() *Recorder { return &Recorder{tree: t, accesses: map[access]bool{}} }

// Matches reports whether all that was read is the same in this tree. It unpacks no file.
func (t *Tree) Matches(reads Reads) bool { return t.sum(reads.accesses) == reads.sum }

// Reads returns what has been read so far.
func (r *Recorder) Reads() Reads {
	r.mu.Lock()
	defer r.mu.Unlock()
	accesses := slices.Collect(maps.Keys(r.accesses))
	return Reads{accesses: accesses, sum: r.tree.sum(accesses)}
}

// Open implements [fs.FS].
func (r *Recorder) Open(name string) (fs.File, error) {
	r.note(name, accessOpen)
	return r.tree.Open(name)
}

// Stat implements [fs.StatFS], so that asking whether a file exists does not count as reading it.
func (r *Recorder) Stat(name string) (fs.FileInfo, error) {
	r.note(name, accessStat)
	return fs.Stat(r.tree, name)
}

// Lstat implements [fs.ReadLinkFS].
func (r *Recorder) Lstat(name string) (fs.FileInfo, error) {
	r.note(name, accessLstat)
	return r.tree.Lstat(name)
}

// ReadLink implements [fs.ReadLinkFS].
func (r *Recorder) ReadLink(name string) (string, error) {
	r.note(name, accessLstat)
	return r.tree.ReadLink(name)
}

func (r *Recorder) note(path string, kind accessKind) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.accesses[access{path, kind}] = true
}

func (t *Tree) sum(accesses []access) (sum [sha256.Size]byte) {
	hash := sha256.New()
	for _, seen := range accesses {
		t.describe(hash, seen)
	}
	hash.Sum(sum[:0])
	return sum
}

// describe writes what an access learns. Listing a directory learns names and types, and nothing of their content.
func (t *Tree) describe(w io.Writer, seen access) {
	found, err := t.lookup("", seen.path, seen.kind != accessLstat)
	switch {
	case err != nil:
		_, _ = io.WriteString(w, err.Error())
	case found.IsDir() && seen.kind == accessOpen:
		for _, child := range found.children {
			_, _ = fmt.Fprintf(w, "%s/%d/", child.name, child.Type())
		}
	case found.Type() == fs.ModeSymlink || seen.kind == accessOpen:
		_, _ = fmt.Fprintf(w, "%d %s", found.Type(), found.hash)
	default:
		_, _ = fmt.Fprintf(w, "%d", found.Type())
	}
	_, _ = w.Write([]byte{0})
}

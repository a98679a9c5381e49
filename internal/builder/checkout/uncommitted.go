package checkout

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"sync"

	gogit "github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// access is how a build looked at a path.
type access int

const (
	readFile access = iota
	readLink
	listDir
)

// recorder notes what a build reads, so that provenance names a commit only if that is what was built. "git status"
// would not do: it passes over ignored files, which are packed, and counts changes that no bundle sees.
type recorder struct {
	fs.FS

	mu   sync.Mutex
	seen map[string]access
}

func (r *recorder) note(name string, how access, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.seen == nil {
		r.seen = map[string]access{}
	}
	if err == nil {
		r.seen[name] = how
	}
}

func (r *recorder) Open(name string) (fs.File, error) {
	file, err := r.FS.Open(name)
	r.note(name, readFile, err)
	return file, err
}

func (r *recorder) ReadLink(name string) (string, error) {
	target, err := fs.ReadLink(r.FS, name)
	r.note(name, readLink, err)
	return target, err
}

func (r *recorder) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(r.FS, name)
	r.note(name, listDir, err)
	return entries, err
}

func (r *recorder) Stat(name string) (fs.FileInfo, error)  { return fs.Stat(r.FS, name) }
func (r *recorder) Lstat(name string) (fs.FileInfo, error) { return fs.Lstat(r.FS, name) }

// firstUncommitted returns a path that was read and differs from the commit, or that was deleted from a directory that
// was listed. It does not look into submodules.
func (r *recorder) firstUncommitted(root, commit string) (string, error) {
	repo, err := gogit.PlainOpenWithOptions(root, &gogit.PlainOpenOptions{EnableDotGitCommonDir: true})
	if err != nil {
		return "", err
	}
	head, err := repo.CommitObject(plumbing.NewHash(commit))
	if errors.Is(err, plumbing.ErrObjectNotFound) {
		return "", nil // It borrows its objects from another clone, as some CI runners do, so HEAD is all there is to go by.
	}
	if err != nil {
		return "", err
	}
	committed := &committedTree{repo: repo, top: head.TreeHash, dirs: map[string]*committedDir{}}
	for _, name := range slices.Sorted(maps.Keys(r.seen)) {
		if differing, err := r.compare(name, committed); differing != "" || err != nil {
			return differing, err
		}
	}
	return "", nil
}

func (r *recorder) compare(name string, committed *committedTree) (differing string, err error) {
	if r.seen[name] == listDir {
		dir, err := committed.dir(name)
		if err != nil {
			return "", err
		}
		for _, child := range slices.Sorted(maps.Keys(dir.entries)) {
			if _, err := fs.Lstat(r.FS, path.Join(name, child)); err != nil {
				return path.Join(name, child), nil
			}
		}
		return "", nil
	}
	parent, err := committed.dir(path.Dir(name))
	if err != nil || parent.inSubmodule {
		return "", err
	}
	data, err := r.blob(name)
	if err != nil || plumbing.ComputeHash(plumbing.BlobObject, data) == parent.entries[path.Base(name)].Hash {
		return "", err
	}
	return name, nil
}

// blob returns what git stores for a file or a link.
func (r *recorder) blob(name string) ([]byte, error) {
	if r.seen[name] == readLink {
		target, err := fs.ReadLink(r.FS, name)
		return []byte(target), err
	}
	return fs.ReadFile(r.FS, name)
}

// committedTree reads each directory of a commit once.
type committedTree struct {
	repo *gogit.Repository
	top  plumbing.Hash
	dirs map[string]*committedDir
}

// committedDir has no entries if the commit lacks it.
type committedDir struct {
	entries     map[string]object.TreeEntry
	inSubmodule bool
}

func (c *committedTree) dir(name string) (*committedDir, error) {
	if dir, ok := c.dirs[name]; ok {
		return dir, nil
	}
	dir := &committedDir{entries: map[string]object.TreeEntry{}}
	self := object.TreeEntry{Mode: filemode.Dir, Hash: c.top}
	if name != "." {
		parent, err := c.dir(path.Dir(name))
		if err != nil {
			return nil, err
		}
		self = parent.entries[path.Base(name)]
		dir.inSubmodule = parent.inSubmodule || self.Mode == filemode.Submodule
	}
	if self.Mode == filemode.Dir {
		tree, err := c.repo.TreeObject(self.Hash)
		if err != nil {
			return nil, err
		}
		for _, entry := range tree.Entries {
			dir.entries[entry.Name] = entry
		}
	}
	c.dirs[name] = dir
	return dir, nil
}

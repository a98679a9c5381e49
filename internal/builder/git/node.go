package git

import (
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/network"
)

// A few small trees that name each other can spell out billions of paths, which no walk would finish.
const (
	maxPaths     = 2_000_000
	maxPathDepth = 256
)

// node is a file, link or directory of a commit. It is an [fs.DirEntry].
type node struct {
	name    string
	mode    filemode.FileMode
	hash    plumbing.Hash
	objects objectStore
	// children is sorted by name, and shared by all directories with the same content.
	children []*node
}

// root loads the directories of a commit.
func (p *pack) root(commit plumbing.Hash) (*node, error) { return loadRoot(p, commit) }

func loadRoot(p objectStore, commit plumbing.Hash) (*node, error) {
	encoded, err := p.object(commit)
	if err != nil {
		return nil, err
	}
	var decoded object.Commit
	if err := decoded.Decode(encoded); err != nil {
		return nil, network.Errorf(v1alpha1.ReasonRefNotFound, "%s is a %s, not a commit; name a commit or a tag of one", commit, encoded.Type())
	}
	root, err := (&directoryLoader{objects: p, loaded: map[plumbing.Hash]directory{}}).load(decoded.TreeHash, 0)
	return &node{name: ".", mode: filemode.Dir, hash: decoded.TreeHash, objects: p, children: root.children}, err
}

type directory struct {
	children []*node
	paths    int
}

type directoryLoader struct {
	objects objectStore
	loaded  map[plumbing.Hash]directory
}

func (l *directoryLoader) load(hash plumbing.Hash, depth int) (directory, error) {
	if dir, ok := l.loaded[hash]; ok {
		return dir, nil
	}
	encoded, err := l.objects.object(hash)
	if err != nil {
		return directory{}, err
	}
	var tree object.Tree
	if err := tree.Decode(encoded); err != nil {
		return directory{}, err
	}
	dir := directory{children: make([]*node, 0, len(tree.Entries)), paths: len(tree.Entries)}
	for _, entry := range tree.Entries {
		if entry.Name == "" || entry.Name == "." || entry.Name == ".." || strings.Contains(entry.Name, "/") {
			return directory{}, network.Errorf(v1alpha1.ReasonFetchFailed, "the commit holds a file named %q; check the repository with git fsck", entry.Name)
		}
		if entry.Mode != filemode.Submodule && !l.objects.has(entry.Hash) {
			return directory{}, network.Errorf(v1alpha1.ReasonFetchFailed, "the server left out the file %q; check the repository with git fsck", entry.Name)
		}
		child := &node{name: entry.Name, mode: entry.Mode, hash: entry.Hash, objects: l.objects}
		if entry.Mode == filemode.Dir && depth < maxPathDepth {
			below, err := l.load(entry.Hash, depth+1)
			if err != nil {
				return directory{}, err
			}
			child.children, dir.paths = below.children, dir.paths+below.paths
		}
		if dir.paths > maxPaths || depth >= maxPathDepth {
			return directory{}, network.Errorf(v1alpha1.ReasonFetchTooLarge,
				"the commit holds more than %d paths, or nests them more than %d deep; split the repository", maxPaths, maxPathDepth)
		}
		dir.children = append(dir.children, child)
	}
	slices.SortFunc(dir.children, func(a, b *node) int { return strings.Compare(a.name, b.name) })
	l.loaded[hash] = dir
	return dir, nil
}

func (n *node) child(name string) *node {
	i, ok := slices.BinarySearchFunc(n.children, name, func(c *node, name string) int { return strings.Compare(c.name, name) })
	if !ok {
		return nil
	}
	return n.children[i]
}

// find returns the node at a path below n, or nil. It follows no link.
func (n *node) find(path string) *node {
	for name := range strings.SplitSeq(path, "/") {
		if n = n.child(name); n == nil {
			return nil
		}
	}
	return n
}

func (n *node) Name() string { return n.name }
func (n *node) IsDir() bool  { return n.Type().IsDir() }

func (n *node) Type() fs.FileMode {
	switch n.mode {
	case filemode.Dir, filemode.Submodule:
		return fs.ModeDir
	case filemode.Symlink:
		return fs.ModeSymlink
	default:
		return 0
	}
}

func (n *node) Info() (fs.FileInfo, error) { return n.info(n.name) }

func (n *node) info(name string) (fs.FileInfo, error) {
	if n.IsDir() {
		return fileInfo{name: name, mode: fs.ModeDir | 0o555}, nil
	}
	size, err := n.objects.size(n.hash)
	return fileInfo{name: name, mode: n.Type() | 0o444, size: size}, err
}

type fileInfo struct {
	name string
	mode fs.FileMode
	size int64
}

func (i fileInfo) Name() string       { return i.name }
func (i fileInfo) Size() int64        { return i.size }
func (i fileInfo) Mode() fs.FileMode  { return i.mode }
func (i fileInfo) ModTime() time.Time { return time.Time{} }
func (i fileInfo) IsDir() bool        { return i.mode.IsDir() }
func (i fileInfo) Sys() any           { return nil }

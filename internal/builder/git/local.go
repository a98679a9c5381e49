package git

import (
	"fmt"
	"io"
	"path/filepath"
	"sync"

	gogit "github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// objectStore holds the objects of a tree: a fetched pack, or a clone on this machine.
type objectStore interface {
	has(plumbing.Hash) bool
	object(plumbing.Hash) (plumbing.EncodedObject, error)
	size(plumbing.Hash) (int64, error)
	blob(plumbing.Hash) ([]byte, error)
}

// OpenRevision returns the files of a revision of the clone whose work tree is dir. A submodule that is not checked
// out is empty, as it is in the work tree. The caller closes the tree.
func OpenRevision(dir, revision string) (*Tree, error) {
	local, err := openClone(dir)
	if err != nil {
		return nil, fmt.Errorf("open the git repository at %s: %w", dir, err)
	}
	commit, err := local.repo.ResolveRevision(plumbing.Revision(revision))
	if err != nil {
		return nil, fmt.Errorf("the clone at %s has no revision %q (%w); correct it, or fetch it first", dir, revision, err)
	}
	root, err := loadRoot(local, *commit)
	if err == nil {
		err = graftCheckedOut(root, dir)
	}
	if err != nil {
		return nil, fmt.Errorf("read the revision %q: %w", revision, err)
	}
	return &Tree{commit: commit.String(), root: root}, nil
}

// graftCheckedOut fills the submodules below parent, whose place in the work tree is dir.
func graftCheckedOut(parent *node, dir string) error {
	for _, child := range parent.children {
		if !child.IsDir() {
			continue
		}
		at := filepath.Join(dir, child.name)
		if child.mode == filemode.Submodule {
			local, err := openClone(at)
			if err != nil {
				continue
			}
			root, err := loadRoot(local, child.hash)
			if err != nil {
				return fmt.Errorf("commit %s of the submodule %s: %w; fetch it there", child.hash, at, err)
			}
			child.children = root.children
		}
		if err := graftCheckedOut(child, at); err != nil {
			return err
		}
	}
	return nil
}

// clone is a repository on this machine.
type clone struct {
	mu   sync.Mutex // go-git's storage is not safe for concurrent use.
	repo *gogit.Repository
}

func openClone(dir string) (*clone, error) {
	repo, err := gogit.PlainOpenWithOptions(dir, &gogit.PlainOpenOptions{EnableDotGitCommonDir: true})
	return &clone{repo: repo}, err
}

// has leaves it to a read to find a file missing, since a partial clone lacks many that nobody asks for.
func (*clone) has(plumbing.Hash) bool { return true }

// object takes no lock: directories are loaded before the tree is shared.
func (c *clone) object(hash plumbing.Hash) (plumbing.EncodedObject, error) {
	return c.repo.Storer.EncodedObject(plumbing.AnyObject, hash)
}

func (c *clone) size(hash plumbing.Hash) (int64, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.repo.Storer.EncodedObjectSize(hash)
}

func (c *clone) blob(hash plumbing.Hash) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	encoded, err := c.object(hash)
	if err != nil {
		return nil, err
	}
	content, err := encoded.Reader()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}

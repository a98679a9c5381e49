package diff

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	gogit "github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"github.com/fleet/fleet/internal/builder/git"
)

// worktree shows the files that a commit would hold after "git add --all": none that git ignores unless it is tracked,
// and no directory without any. Outside a clone it shows them all. It is safe for concurrent use.
type worktree struct {
	disk fs.FS
	// root is where disk lies, and configHome the directory that holds the user's git/ignore.
	root, configHome string

	mu   sync.Mutex
	dirs map[string]*worktreeDir
}

type worktreeDir struct {
	// clone is the innermost one, which may be a submodule. It is nil outside any.
	clone   *clone
	rules   ignoreRules
	ignored bool
	// filled is set once it is known to hold something.
	filled bool
}

type clone struct {
	// tracked holds files, submodules and the directories above them, by their paths in the worktree.
	tracked    map[string]bool
	submodules map[string]bool
	ignoreCase bool
}

func newWorktree(disk fs.FS, root, configHome string) *worktree {
	return &worktree{disk: disk, root: root, configHome: configHome, dirs: map[string]*worktreeDir{}}
}

func (w *worktree) Open(name string) (fs.File, error) {
	if _, err := w.Lstat(name); err != nil {
		return nil, err
	}
	return w.disk.Open(name)
}

func (w *worktree) ReadLink(name string) (string, error) { return fs.ReadLink(w.disk, name) }

func (w *worktree) Lstat(name string) (fs.FileInfo, error) {
	info, err := fs.Lstat(w.disk, name)
	if err != nil || name == "." {
		return info, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if held, err := w.holds(name, info.IsDir()); !held {
		return nil, &fs.PathError{Op: "lstat", Path: name, Err: cmp.Or(err, fs.ErrNotExist)}
	}
	return info, nil
}

func (w *worktree) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(w.disk, name)
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		held, failure := w.holds(path.Join(name, entry.Name()), entry.IsDir())
		err = cmp.Or(err, failure)
		return !held
	}), err
}

func (w *worktree) holds(name string, isDir bool) (bool, error) {
	parent, err := w.dir(path.Dir(name))
	switch {
	case err != nil:
		return false, err
	case parent.clone == nil, parent.clone.submodules[name]:
		return true, nil
	case path.Base(name) == gogit.GitDirName, !parent.clone.tracked[name] && (parent.ignored || parent.rules.ignore(name, isDir)):
		return false, nil
	case !isDir:
		return true, nil
	}
	dir, err := w.dir(name)
	if err != nil || dir.filled {
		return err == nil, err
	}
	entries, err := fs.ReadDir(w.disk, name)
	if err != nil {
		return true, nil // Whoever needs it will meet the error.
	}
	for _, entry := range entries {
		if dir.filled, err = w.holds(path.Join(name, entry.Name()), entry.IsDir()); dir.filled || err != nil {
			break
		}
	}
	return dir.filled, err
}

func (w *worktree) dir(name string) (dir *worktreeDir, err error) {
	if dir = w.dirs[name]; dir != nil {
		return dir, nil
	}
	if _, absent := fs.Lstat(w.disk, path.Join(name, gogit.GitDirName)); absent == nil {
		if dir, err = w.openClone(name); err != nil {
			return nil, fmt.Errorf("find out what git ignores in %s: %w", filepath.Join(w.root, name), err)
		}
	}
	if dir == nil && name == "." {
		dir = &worktreeDir{}
	} else if dir == nil {
		parent, err := w.dir(path.Dir(name))
		if err != nil {
			return nil, err
		}
		dir = &worktreeDir{clone: parent.clone, rules: parent.rules, ignored: parent.ignored || parent.rules.ignore(name, true)}
	}
	// Git follows no link to a .gitignore, and goes on without one that it cannot read.
	own := path.Join(name, ".gitignore")
	if info, err := fs.Lstat(w.disk, own); err == nil && info.Mode().IsRegular() && dir.clone != nil {
		file, _ := fs.ReadFile(w.disk, own)
		dir.rules = dir.rules.with(name, file, dir.clone.ignoreCase)
	}
	w.dirs[name] = dir
	return dir, nil
}

// openClone returns the top of a clone, with the rules that lie outside its files, or nil if top is none after all.
func (w *worktree) openClone(top string) (*worktreeDir, error) {
	at := filepath.Join(w.root, top)
	repo, err := gogit.PlainOpenWithOptions(at, &gogit.PlainOpenOptions{EnableDotGitCommonDir: true})
	if errors.Is(err, gogit.ErrRepositoryNotExists) {
		return nil, nil // A stray .git is no error.
	} else if err != nil {
		return nil, err
	}
	files, err := trackedFiles(repo, at)
	if err != nil {
		return nil, err
	}
	c := &clone{tracked: map[string]bool{}, submodules: map[string]bool{}, ignoreCase: coreSetting(repo, "ignoreCase") == "true"}
	for name, isSubmodule := range files {
		if name = path.Join(top, name); isSubmodule {
			c.submodules[name] = true
		}
		for ; name != top && !c.tracked[name]; name = path.Dir(name) {
			c.tracked[name] = true
		}
	}
	dir := &worktreeDir{clone: c}
	for _, name := range w.excludeFiles(repo, at) {
		file, _ := os.ReadFile(name) // Each is optional.
		dir.rules = dir.rules.with(top, file, c.ignoreCase)
	}
	return dir, nil
}

// trackedFiles says of each whether it is a submodule. HEAD stands in for an index of a form that go-git cannot read.
func trackedFiles(repo *gogit.Repository, at string) (map[string]bool, error) {
	files := map[string]bool{}
	index, err := repo.Storer.Index()
	if err == nil {
		for _, entry := range index.Entries {
			files[entry.Name] = !entry.Mode.IsFile()
		}
		return files, nil
	}
	head, err := git.OpenRevision(at, "HEAD")
	if err != nil {
		return nil, err
	}
	defer head.Close()
	return files, fs.WalkDir(head, ".", func(name string, _ fs.DirEntry, err error) error {
		files[name] = false
		return err
	})
}

// excludeFiles names the user's file of rules, and then the clone's.
func (w *worktree) excludeFiles(repo *gogit.Repository, at string) []string {
	user := coreSetting(repo, "excludesFile")
	switch home, _ := os.UserHomeDir(); {
	case user == "":
		user = filepath.Join(cmp.Or(w.configHome, filepath.Join(home, ".config")), "git", "ignore")
	case strings.HasPrefix(user, "~/"):
		user = filepath.Join(home, user[2:])
	case !filepath.IsAbs(user):
		user = filepath.Join(at, user)
	}
	storage, ok := repo.Storer.(*filesystem.Storage)
	if !ok {
		return []string{user}
	}
	// A linked work tree shares the rules of the main one.
	gitDir := storage.Filesystem().Root()
	if common, err := os.ReadFile(filepath.Join(gitDir, "commondir")); err == nil {
		if shared := strings.TrimSpace(string(common)); filepath.IsAbs(shared) {
			gitDir = shared
		} else {
			gitDir = filepath.Join(gitDir, shared)
		}
	}
	return []string{user, filepath.Join(gitDir, "info", "exclude")}
}

// coreSetting returns the clone's value, or else the user's or the system's.
func coreSetting(repo *gogit.Repository, key string) string {
	from := func(settings *config.Config, err error) string {
		if err != nil {
			return ""
		}
		return settings.Raw.Section("core").Option(key)
	}
	return cmp.Or(from(repo.Config()), from(config.LoadConfig(config.GlobalScope)), from(config.LoadConfig(config.SystemScope)))
}

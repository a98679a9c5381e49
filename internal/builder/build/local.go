package build

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	gogit "github.com/go-git/go-git/v5"

	"github.com/fleet/fleet/internal/builder/git"
)

// Local is a repository on this machine, as offline commands see it.
type Local struct {
	// FS holds the files below Root. It implements [fs.ReadLinkFS], and follows no link out of Root.
	FS fs.FS
	// Root is the absolute path of the repository's top.
	Root string
	// Paths are the given paths, relative to Root and with slashes.
	Paths []string
	// WorkDir is the current directory relative to Root, or "." if it lies outside.
	WorkDir string
	// URL is that of the remote "origin" without credentials, and Commit is HEAD. Either may be empty.
	URL, Commit string

	root *os.Root
}

// OpenLocal opens the repository that holds paths, which may be globs and default to the current directory. That is
// the enclosing git work tree, else the current directory, else the nearest directory that holds them all.
func OpenLocal(paths []string) (*Local, error) {
	if len(paths) == 0 {
		paths = []string{"."}
	}
	workDir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	workDir = withoutLinks(workDir)
	absolute := make([]string, len(paths))
	for i, path := range paths {
		if !filepath.IsAbs(path) {
			path = filepath.Join(workDir, path)
		}
		absolute[i] = filepath.Clean(path)
	}
	top, isGit := findRoot(workDir, absolute)
	local := &Local{Root: top, WorkDir: "."}
	for i, path := range absolute {
		relative, ok := below(top, path)
		if !ok {
			return nil, fmt.Errorf("%s is outside the repository %s; give paths of one repository at a time", paths[i], top)
		}
		local.Paths = append(local.Paths, relative)
	}
	if relative, ok := below(top, workDir); ok {
		local.WorkDir = relative
	}
	if local.root, err = os.OpenRoot(top); err != nil {
		return nil, err
	}
	local.FS = local.root.FS()
	if isGit {
		local.URL, local.Commit = describeCheckout(top)
	}
	return local, nil
}

// Close releases the directory.
func (l *Local) Close() error { return l.root.Close() }

func findRoot(workDir string, paths []string) (root string, isGit bool) {
	common := existingDir(paths[0])
	for _, path := range paths[1:] {
		for _, ok := below(common, path); !ok && common != filepath.Dir(common); _, ok = below(common, path) {
			common = filepath.Dir(common)
		}
	}
	_, inWorkDir := below(workDir, common)
	// The current directory's work tree comes first, so that a path in a submodule is named as the builder names it.
	if top, ok := workTree(workDir); ok {
		if _, holds := below(top, common); holds {
			return top, true
		}
	}
	if top, ok := workTree(withoutLinks(common)); ok {
		return top, true
	}
	if inWorkDir {
		return workDir, false
	}
	return withoutLinks(common), false
}

func workTree(dir string) (string, bool) {
	for ; ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir, true
		}
		if dir == filepath.Dir(dir) {
			return "", false
		}
	}
}

// existingDir returns the longest start of path that is a directory.
func existingDir(path string) string {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			break
		}
	}
	return path
}

// withoutLinks resolves the links in as much of path as exists.
func withoutLinks(path string) string {
	dir := existingDir(path)
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return path
	}
	return filepath.Join(resolved, strings.TrimPrefix(path, dir))
}

// below returns path relative to dir, if it lies there as written or once its links are resolved.
func below(dir, path string) (string, bool) {
	for _, candidate := range []string{path, withoutLinks(path)} {
		if relative, err := filepath.Rel(dir, candidate); err == nil && filepath.IsLocal(relative) {
			return filepath.ToSlash(relative), true
		}
	}
	return "", false
}

// describeCheckout returns what it can: a checkout need have neither an origin nor a commit.
func describeCheckout(top string) (url, commit string) {
	repo, err := gogit.PlainOpenWithOptions(top, &gogit.PlainOpenOptions{EnableDotGitCommonDir: true})
	if err != nil {
		return "", ""
	}
	if head, err := repo.Head(); err == nil {
		commit = head.Hash().String()
	}
	if origin, err := repo.Remote(gogit.DefaultRemoteName); err == nil && len(origin.Config().URLs) > 0 {
		if parsed, err := git.ParseURL(origin.Config().URLs[0]); err == nil {
			url = parsed.String()
		}
	}
	return url, commit
}

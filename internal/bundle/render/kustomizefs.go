package render

import (
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/fleet/fleet/internal/bundle"
)

// kustomizeFS shows files to Kustomize, whose own file system in memory refuses names with spaces or non-ASCII letters.
// An empty one of those stands behind the methods that a build does not call.
type kustomizeFS struct {
	filesys.FileSystem
	files bundle.Files
}

func newKustomizeFS(files bundle.Files) kustomizeFS {
	return kustomizeFS{FileSystem: filesys.MakeFsInMemory(), files: files}
}

// inside turns one of Kustomize's paths into one of the files'. The top is empty.
func inside(name string) string {
	return strings.TrimPrefix(path.Clean("/"+filepath.ToSlash(name)), "/")
}

func (k kustomizeFS) ReadFile(name string) ([]byte, error) {
	data, found := k.files.Get(inside(name))
	if !found {
		return nil, &fs.PathError{Op: "read", Path: inside(name), Err: fs.ErrNotExist}
	}
	return data, nil
}

func (k kustomizeFS) IsDir(name string) bool { return k.files.HasDir(inside(name)) }

func (k kustomizeFS) Exists(name string) bool {
	_, isFile := k.files.Get(inside(name))
	return isFile || k.IsDir(name)
}

func (k kustomizeFS) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	absolute := filepath.FromSlash("/" + inside(name))
	switch {
	case k.IsDir(name):
		return filesys.ConfirmedDir(absolute), "", nil
	case k.Exists(name):
		return filesys.ConfirmedDir(filepath.Dir(absolute)), filepath.Base(absolute), nil
	}
	return "", "", &fs.PathError{Op: "find", Path: inside(name), Err: fs.ErrNotExist}
}

package bundle

import (
	"fmt"
	"slices"
	"strings"
)

// File is a regular file.
type File struct {
	// Path is clean, relative and separated by slashes.
	Path string
	Data []byte
}

// Files is a tree of regular files, sorted by path.
type Files []File

// NewFiles returns the files of a map from path to content.
func NewFiles(contents map[string][]byte) Files {
	files := make(Files, 0, len(contents))
	for name, data := range contents {
		files = append(files, File{Path: name, Data: data})
	}
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return files
}

// Get returns the content of the file at name.
func (f Files) Get(name string) ([]byte, bool) {
	i, found := f.search(name)
	if !found {
		return nil, false
	}
	return f[i].Data, true
}

// Under returns the files below dir, named relative to it. An empty dir or "." is the top. Data is shared.
func (f Files) Under(dir string) Files {
	prefix := dirPrefix(dir)
	under := slices.Clone(f.withPrefix(prefix))
	for i := range under {
		under[i].Path = under[i].Path[len(prefix):]
	}
	return under
}

// HasDir reports whether some file lies below dir.
func (f Files) HasDir(dir string) bool { return len(f.withPrefix(dirPrefix(dir))) > 0 }

func (f Files) size() int64 {
	var size int64
	for _, file := range f {
		size += int64(len(file.Data))
	}
	return size
}

func dirPrefix(dir string) string {
	if dir == "" || dir == "." {
		return ""
	}
	return dir + "/"
}

func (f Files) withPrefix(prefix string) Files {
	if prefix == "" {
		return f
	}
	start, _ := f.search(prefix)
	// The prefix ends in a slash, and '0' is the next character.
	end, _ := f.search(prefix[:len(prefix)-1] + "0")
	return f[start:end]
}

func (f Files) search(name string) (int, bool) {
	return slices.BinarySearchFunc(f, name, func(file File, name string) int { return strings.Compare(file.Path, name) })
}

func (f Files) validate() error {
	for i, file := range f {
		if !validPath(file.Path) {
			return fmt.Errorf("the path %q does not stay inside the bundle", file.Path)
		}
		if i > 0 && f[i-1].Path >= file.Path {
			return fmt.Errorf("the file %q is repeated or out of order", file.Path)
		}
	}
	for _, file := range f {
		if f.HasDir(file.Path) {
			return fmt.Errorf("%q is both a file and a directory", file.Path)
		}
	}
	return nil
}

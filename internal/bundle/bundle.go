// Package bundle owns what a bundle is: where bundles lie in a repository, what fleet.yaml says, which files belong
// to one, and how its options and values come out for one cluster. It uses no network: remote inputs come from a
// [Fetcher], and are packed so that rendering needs nothing else.
//
// # Layout
//
// A bundle's files form one tree. [Config.Root] is the bundle's own directory in it, and is empty unless a chart or a
// kustomization reaches above that directory. Files from elsewhere in the repository keep their place relative to it.
// Remote inputs lie in hidden directories, which never hold raw manifests:
//
//	ROOT/.chart/HASH.tgz     a remote chart as published
//	ROOT/.chart/HASH/        a remote chart that came as files
//	ARCHIVE.d/charts/        dependencies that a chart's archive lacks
//	CHART/charts/            dependencies that a chart's directory lacks
//	ROOT/.remote/HASH/       a remote Kustomize input; the kustomization is rewritten to name it
package bundle

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// Bundle is all that is needed to render for any cluster. It is safe for concurrent use while nobody changes it.
type Bundle struct {
	Config Config
	Files  Files
	// Charts holds the archives that Config.Charts names, sorted by digest, each once.
	Charts []Chart
}

// Chart is a remote chart's .tgz, byte for byte as published.
type Chart struct {
	// Digest is sha256:HEX of Data.
	Digest string
	Data   []byte
}

// NewChart returns data with its digest.
func NewChart(data []byte) Chart { return Chart{Digest: "sha256:" + hashHex(data), Data: data} }

// Validate checks that a bundle put together from stored parts is whole: its paths are sorted and stay inside it, and
// its charts are exactly those that the config names.
func (b *Bundle) Validate() error {
	if err := b.Files.validate(); err != nil {
		return err
	}
	if b.Config.Root != "" && !validPath(b.Config.Root) {
		return fmt.Errorf("the root %q is not a path inside the bundle", b.Config.Root)
	}
	named := map[string]bool{}
	for _, ref := range b.Config.Charts {
		if !validPath(ref.Path) {
			return fmt.Errorf("the chart %q is not at a path inside the bundle", ref.Path)
		}
		if _, ok := b.archive(ref.Digest); !ok {
			return fmt.Errorf("the chart %s (%s) is missing", ref.Path, ref.Digest)
		}
		named[ref.Digest] = true
	}
	for _, chart := range b.Charts {
		if !named[chart.Digest] {
			return fmt.Errorf("the config does not name the chart %s", chart.Digest)
		}
	}
	return nil
}

func (b *Bundle) archive(digest string) ([]byte, bool) {
	i := slices.IndexFunc(b.Charts, func(c Chart) bool { return c.Digest == digest })
	if i < 0 {
		return nil, false
	}
	return b.Charts[i].Data, true
}

// Own returns the files of the bundle's own directory, named relative to it and without hidden ones. Raw manifests
// and overlays are among them.
func (b *Bundle) Own() Files {
	return slices.DeleteFunc(b.Files.Under(b.Config.Root), func(f File) bool { return isHidden(f.Path) })
}

// RepoPath turns a path in Files into one in the repository, given the directory that the bundle was read from.
func (b *Bundle) RepoPath(dir, file string) string {
	return path.Join(dir, relative(b.Config.Root, file))
}

func hashHex(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func validPath(name string) bool {
	return name != "." && fs.ValidPath(name) && !strings.ContainsRune(name, 0)
}

// isHidden reports whether some element of a clean, relative path starts with a dot.
func isHidden(name string) bool { return strings.HasPrefix(name, ".") || strings.Contains(name, "/.") }

// within reports whether name is dir or lies below it.
func within(dir, name string) bool {
	return dir == "." || dir == "" || name == dir || strings.HasPrefix(name, dir+"/")
}

// relative returns the path that leads from dir to name. Both are clean, and relative to one place.
func relative(dir, name string) string {
	up := ""
	for ; !within(dir, name); dir = path.Dir(dir) {
		up += "../"
	}
	if dir != "." && dir != "" {
		name = name[len(dir):]
	}
	return path.Join(".", up, name)
}

package inspect

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/opencontainers/go-digest"
	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/artifact"
)

const optionsFile = "fleet.yaml"

var (
	// gitsOwn matches a path through .git, by any name that Windows takes for it.
	gitsOwn = regexp.MustCompile(`(?i)(^|/)(\.git|git~1)[. ]*(/|$)`)
	// hfsIgnores matches the characters that macOS may leave out of a name.
	hfsIgnores = regexp.MustCompile(`[\x{200c}-\x{200f}\x{202a}-\x{202e}\x{206a}-\x{206f}\x{feff}]`)
)

// Extracted is an artifact that was written to a directory.
type Extracted struct {
	Ref oci.DigestRef `json:"ref"`
	Dir string        `json:"dir"`
	// Files are relative to Dir.
	Files []string `json:"files"`
}

// Extract writes a bundle into dir, or each bundle of a set at its path there. A bundle's options are written as its
// fleet.yaml. The directory must be new or empty, and nothing is written before everything has been read.
func (in Inspector) Extract(ctx context.Context, d digest.Digest, dir string) (*Extracted, error) {
	if entries, err := os.ReadDir(dir); len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is not an empty directory; give a new or empty one, so that nothing is overwritten", dir)
	}
	reader, err := in.open(ctx, d)
	if err != nil {
		return nil, err
	}
	tree := &fileTree{files: map[string][]byte{}, options: map[string][]byte{}}
	if !reader.IsSet() {
		if err := tree.add(ctx, reader, ""); err != nil {
			return nil, err
		}
	}
	for _, entry := range reader.Entries {
		member, err := in.open(ctx, entry.Digest)
		if err == nil {
			err = tree.add(ctx, member, entry.Path)
		}
		if err != nil {
			return nil, fmt.Errorf("bundle %s: %w", entry.Path, err)
		}
	}
	maps.Copy(tree.files, tree.options)
	files := bundle.NewFiles(tree.files)
	if err := writeFiles(dir, files); err != nil {
		return nil, err
	}
	extracted := &Extracted{Ref: in.Repository.Name().At(d), Dir: dir, Files: []string{}}
	for _, file := range files {
		extracted.Files = append(extracted.Files, file.Path)
	}
	return extracted, nil
}

// fileTree puts bundles back where they lay in their source, where they may share files.
type fileTree struct{ files, options map[string][]byte }

// add reads a bundle. Its path is empty unless it belongs to a set.
func (t *fileTree) add(ctx context.Context, reader *artifact.Reader, sourcePath string) error {
	b, err := reader.Bundle(ctx)
	if err != nil {
		return err
	}
	dir, name, _ := strings.Cut(cmp.Or(sourcePath, b.Config.Root, "."), ":")
	for _, file := range artifact.AllFiles(b) {
		target := b.RepoPath(dir, file.Path)
		if other, taken := t.files[target]; taken && !bytes.Equal(other, file.Data) {
			return fmt.Errorf("another bundle of the set has a different %s; pull the two by their own digests", target)
		}
		t.files[target] = file.Data
	}
	t.options[path.Join(dir, cmp.Or(name, optionsFile))], err = yaml.Marshal(b.Config.FleetYAML)
	return err
}

func writeFiles(dir string, files bundle.Files) error {
	for _, file := range files {
		// Git would run what a .git directory tells it to.
		if !fs.ValidPath(file.Path) || gitsOwn.MatchString(hfsIgnores.ReplaceAllString(file.Path, "")) {
			return oci.Invalidf("it would write %q, which is outside the directory or among git's own files", file.Path)
		}
		if _, err := filepath.Localize(file.Path); err != nil {
			return fmt.Errorf("no file on this system can be named %q; pull it on Linux", file.Path)
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, file := range files {
		if err := cmp.Or(root.MkdirAll(path.Dir(file.Path), 0o755), writeNew(root, file)); err != nil {
			return fmt.Errorf("%s is left incomplete: %w", dir, err)
		}
	}
	return nil
}

// writeNew overwrites nothing: on Windows and macOS, two names that differ only in case are one file.
func writeNew(root *os.Root, file bundle.File) error {
	out, err := root.OpenFile(file.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("this file system takes %q for the name of another file; pull it where names may differ in case alone", file.Path)
	}
	if err != nil {
		return err
	}
	_, err = out.Write(file.Data)
	return errors.Join(err, out.Close())
}

// Package checkout builds bundles from a directory on this machine, exactly as the builder would from git: to push
// them, to show their digests, and to compare them with what was published.
package checkout

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/fleet/fleet/internal/builder/build"
	"github.com/fleet/fleet/internal/builder/publish"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci/artifact"
)

// signingKey starts a private key of cosign's.
var signingKey = regexp.MustCompile(`^-----BEGIN ENCRYPTED (SIGSTORE|COSIGN) PRIVATE KEY-----`)

// Built is every bundle under some paths.
type Built struct {
	Bundles []publish.Bundle
	// Findings are warnings and notes.
	Findings []bundle.Finding
	// URL and Commit are where the bundles came from, as far as that is known and true.
	URL, Commit string
	// Uncommitted, if set, is a file that the build read and that differs from HEAD. Commit is then empty.
	Uncommitted string
}

// Build builds the bundles under paths for a source of that name. It fails if any does, since a set that lacked it
// would tell its followers to remove it.
func Build(ctx context.Context, name string, paths []string, options build.Options) (*Built, error) {
	local, err := build.OpenLocal(paths)
	if err != nil {
		return nil, err
	}
	defer local.Close()
	files := &recorder{FS: local.FS}
	result, err := build.Tree(ctx, files, bundle.Scan{Name: name, Paths: local.Paths, Limits: options.Limits}, options)
	if err != nil {
		return nil, err
	}
	if err := result.Err(); err != nil {
		return nil, err
	}
	built := &Built{Findings: result.AllFindings(), URL: local.URL, Commit: local.Commit}
	for _, outcome := range result.Bundles {
		if outcome.Empty {
			continue
		}
		if err := refuseSigningKeys(outcome); err != nil {
			return nil, err
		}
		built.Bundles = append(built.Bundles, publish.Bundle{Path: outcome.Path(), Content: outcome.Bundle})
	}
	if local.Commit != "" {
		if built.Uncommitted, err = files.firstUncommitted(local.Root, local.Commit); err != nil {
			return nil, fmt.Errorf("compare the files with commit %s: %w", local.Commit, err)
		}
		if built.Uncommitted != "" {
			built.Commit = ""
		}
	}
	return built, nil
}

// refuseSigningKeys catches a key that was generated, or written by CI, next to the manifests.
func refuseSigningKeys(outcome build.Outcome) error {
	for _, file := range outcome.Bundle.Files {
		if signingKey.Match(bytes.TrimLeft(file.Data, "\ufeff \r\n")) {
			return fmt.Errorf("%s is a private signing key, and would be published with the bundle; "+
				"move it elsewhere, or list it in .fleetignore", outcome.Bundle.RepoPath(outcome.Dir, file.Path))
		}
	}
	return nil
}

// Digests are what publishing to an empty repository would give.
type Digests struct {
	Set     digest.Digest   `json:"set"`
	Bundles []BundleDigests `json:"bundles"`
}

// BundleDigests are those of one bundle.
type BundleDigests struct {
	Path      string        `json:"path"`
	Digest    digest.Digest `json:"digest"`
	ContentID digest.Digest `json:"contentID"`
}

// Digests packs the bundles and their set, and keeps only the digests.
func (b *Built) Digests() (*Digests, error) {
	digests := &Digests{}
	var entries []artifact.Entry
	for _, member := range b.Bundles {
		packed, err := artifact.Pack(member.Content)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", member.Path, err)
		}
		digests.Bundles = append(digests.Bundles, BundleDigests{Path: member.Path, Digest: packed.Digest(), ContentID: packed.ContentID()})
		entries = append(entries, artifact.Entry{Path: member.Path, Digest: packed.Digest(), Size: packed.Manifest.Descriptor.Size})
	}
	set, err := artifact.PackSet(entries)
	if err != nil {
		return nil, err
	}
	digests.Set = set.Descriptor.Digest
	return digests, nil
}

// Rebuilder builds published bundles again from one checkout. It is safe for concurrent use.
type Rebuilder struct {
	local   *build.Local
	options build.Options
}

// NewRebuilder opens the checkout at dir. The caller closes it.
func NewRebuilder(dir string, options build.Options) (*Rebuilder, error) {
	local, err := build.OpenLocal([]string{dir})
	if err != nil {
		return nil, err
	}
	r := &Rebuilder{local: local, options: options}
	if !r.isDir(local.Paths[0]) {
		return nil, errors.Join(fmt.Errorf("%s is not a directory; give the top of a checkout", dir), local.Close())
	}
	return r, nil
}

// Close releases the checkout.
func (r *Rebuilder) Close() error { return r.local.Close() }

// Rebuild reads the bundle at a path of its source, with the remote inputs that lock pins. With no path, the
// directory that was given is taken for the bundle's own.
func (r *Rebuilder) Rebuild(ctx context.Context, sourcePath string, lock bundle.Lock) (*bundle.Bundle, error) {
	at, found := r.locate(cmp.Or(sourcePath, "."))
	if !found {
		return nil, fmt.Errorf("the checkout has no directory %q; give the top of the repository, at the commit that the provenance names", sourcePath)
	}
	content, _, err := bundle.Read(ctx, r.local.FS, at, bundle.ReadOptions{Fetcher: r.options.Fetcher, Lock: lock, Limits: r.options.Limits})
	return content, err
}

// locate reverses bundle.Location.Path, below the given directory or else from the top of its repository.
func (r *Rebuilder) locate(sourcePath string) (bundle.Location, bool) {
	for _, top := range []string{r.local.Paths[0], "."} {
		if dir := path.Join(top, sourcePath); r.isDir(dir) {
			return bundle.Location{Dir: dir}, true
		}
		if dir, file, ok := strings.Cut(sourcePath, ":"); ok && r.isDir(path.Join(top, dir)) {
			return bundle.Location{Dir: path.Join(top, dir), OptionsFile: file}, true
		}
	}
	return bundle.Location{}, false
}

func (r *Rebuilder) isDir(name string) bool {
	info, err := fs.Stat(r.local.FS, name)
	return err == nil && info.IsDir()
}

package fetch

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/bundle"
)

// gitSource is a directory of a git repository.
type gitSource struct {
	url    git.URL
	dir    string
	ref    string
	sshKey []byte
	// explicit is true if the way that it was written cannot mean a plain file.
	explicit bool
}

var (
	// forge matches a repository on a public host, written without a scheme.
	forge = regexp.MustCompile(`^((?:github\.com|gitlab\.com|bitbucket\.org)/[^/]+/[^/]+)(?:/(.*))?$`)
	// markedRepository matches a URL in which .git or Azure's _git shows where the repository's path ends.
	markedRepository = regexp.MustCompile(`^(.*/_git/[^/]+|.*?[^/]\.git)(?:/(.*))?$`)
	// ownerAndName matches a URL whose first two path elements are taken for the repository, as Kustomize does.
	ownerAndName = regexp.MustCompile(`^((?:[a-z+]+://[^/]+/|[^/]+:)[^/]+/[^/]+)(?:/(.*))?$`)
)

// parseChartSource reads [git::]URL[//DIR][?ref=REF&depth=N&sshkey=BASE64], and HOST/OWNER/REPO/DIR on a public host.
func parseChartSource(written string) (gitSource, error) { return parseGitSource(written, forge) }

// parseKustomizeSource reads a remote base as Kustomize does.
func parseKustomizeSource(written string) (gitSource, error) {
	if rest, ok := strings.CutPrefix(written, "github.com:"); ok {
		written = "github.com/" + rest
	}
	return parseGitSource(written, markedRepository, forge, ownerAndName)
}

// parseGitSource splits repository and directory at //, or else by the first of the patterns that matches.
func parseGitSource(written string, patterns ...*regexp.Regexp) (gitSource, error) {
	rest, forced := strings.CutPrefix(written, "git::")
	rest, dir := splitSubdir(rest)
	repository, rawQuery, _ := strings.Cut(rest, "?")
	query, _ := url.ParseQuery(rawQuery)
	source := gitSource{ref: cmp.Or(query.Get("ref"), query.Get("version"))}
	source.explicit = forced || dir != "" || markedRepository.MatchString(repository)
	for _, pattern := range patterns {
		if parts := pattern.FindStringSubmatch(repository); parts != nil && dir == "" {
			repository, dir = parts[1], parts[2]
			break
		}
	}
	if forge.MatchString(repository) {
		repository = "https://" + repository
	}
	var err error
	if source.url, err = git.ParseURL(repository); err != nil {
		return gitSource{}, err
	}
	if source.dir = path.Clean(dir); !fs.ValidPath(source.dir) {
		return gitSource{}, network.Errorf(v1alpha1.ReasonInvalidURL, "the directory %q leaves the repository %s; name one inside it", dir, source.url)
	}
	// A + that was not escaped has become a space.
	if source.sshKey, err = base64.StdEncoding.DecodeString(strings.ReplaceAll(query.Get("sshkey"), " ", "+")); err != nil {
		return gitSource{}, network.Errorf(v1alpha1.ReasonInvalidURL, "sshkey= of %s is not base64; encode the private key with base64 -w0", source.url)
	}
	return source, nil
}

func (f *Fetcher) gitChart(ctx context.Context, request bundle.ChartRequest, access access) (bundle.FetchedChart, error) {
	source, err := parseChartSource(request.Chart)
	if err != nil {
		return bundle.FetchedChart{}, err
	}
	tree, err := f.openGit(ctx, source, request.Pin, access)
	if err != nil {
		return bundle.FetchedChart{}, err
	}
	defer func() { _ = tree.Close() }()
	files, err := copyTree(tree, source.dir, f.options.Limits, nil)
	if err != nil {
		return bundle.FetchedChart{}, invalid(source.url.String(), err)
	}
	return bundle.FetchedChart{Files: files, Pin: bundle.Pin{Commit: tree.Commit()}}, nil
}

// gitBase returns the whole repository, since a base may reach any of it. If that is past a bundle's limits, it
// returns the base's directory, and of the rest only likely inputs.
func (f *Fetcher) gitBase(ctx context.Context, source gitSource, pin bundle.Pin, access access) (bundle.FetchedRemote, error) {
	tree, err := f.openGit(ctx, source, pin, access)
	if err != nil {
		return bundle.FetchedRemote{}, err
	}
	defer func() { _ = tree.Close() }()
	files, err := copyTree(tree, ".", f.options.Limits, nil)
	if errors.Is(err, bundle.ErrLimit) {
		files, err = copyTree(tree, ".", f.options.Limits, func(name string) bool {
			return strings.HasPrefix(name, source.dir+"/") || isInputFile(name)
		})
	}
	if err != nil {
		return bundle.FetchedRemote{}, invalid(source.url.String(), err)
	}
	return bundle.FetchedRemote{Files: files, Dir: source.dir, Pin: bundle.Pin{Commit: tree.Commit()}}, nil
}

// isInputFile reports whether a name is of a kind that Kustomize commonly reads.
func isInputFile(name string) bool {
	return path.Base(name) == "Kustomization" || slices.Contains([]string{".yaml", ".yml", ".json", ".env", ".properties"}, strings.ToLower(path.Ext(name)))
}

func (f *Fetcher) openGit(ctx context.Context, source gitSource, pin bundle.Pin, access access) (*git.Tree, error) {
	remote := git.Remote{URL: source.url, Login: access.login, Trust: access.trust, SSHKey: access.sshKey, KnownHosts: access.knownHosts}
	if len(source.sshKey) > 0 {
		remote.SSHKey = source.sshKey
	}
	tree, err := f.options.Git.Fetch(ctx, remote, git.Ref{Revision: cmp.Or(pin.Commit, source.ref, "HEAD")})
	if err != nil {
		return nil, err
	}
	if _, err := fs.Stat(tree, source.dir); err != nil {
		_ = tree.Close()
		return nil, network.Errorf(v1alpha1.ReasonRemoteNotFound, "%s has no %s at %s; correct the directory or ref=", source.url, source.dir, tree.Commit())
	}
	return tree, nil
}

// copyTree reads the files below dir that keep, unless it is nil, accepts. Links are followed while they stay in
// the repository; one that does not is left out, and so missing to whatever names it.
func copyTree(tree fs.FS, dir string, limits bundle.Limits, keep func(name string) bool) (bundle.Files, error) {
	copier := &treeCopier{tree: tree, keep: keep, unpacker: bundle.NewUnpacker(limits), maxBytes: limits.MaxBytes}
	if err := copier.copy(dir, false); err != nil {
		return nil, err
	}
	files, err := copier.unpacker.Files()
	return files.Under(dir), err
}

type treeCopier struct {
	tree     fs.FS
	keep     func(string) bool
	unpacker *bundle.Unpacker
	maxBytes int64
}

// copy enters no linked directory from within another, so that links cannot make it loop.
func (c *treeCopier) copy(dir string, linked bool) error {
	entries, err := fs.ReadDir(c.tree, dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name, isLink := path.Join(dir, entry.Name()), entry.Type() == fs.ModeSymlink
		info, err := fs.Stat(c.tree, name)
		switch {
		case isLink && (err != nil || linked && info.IsDir()):
			continue
		case err != nil:
		case info.IsDir():
			err = c.copy(name, linked || isLink)
		case c.keep == nil || c.keep(name):
			err = c.copyFile(name, info.Size())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *treeCopier) copyFile(name string, size int64) error {
	if size > c.maxBytes {
		return fmt.Errorf("the size of %s is %w of %d bytes; raise --max-bundle-bytes", name, bundle.ErrLimit, c.maxBytes)
	}
	file, err := c.tree.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(c.unpacker.Add(name, file), file.Close())
}

package git

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/network"
)

const (
	maxSubmoduleDepth = 10
	maxSubmodules     = 500
	maxGitmodulesSize = 1 << 20
)

// fetch is the work on one tree: a repository and its submodules, which share the limits.
type fetch struct {
	client     *Client
	tree       *Tree
	budget     *budget
	submodules int
	// seen, if not nil, is of the repository itself, and is taken by its download.
	seen *Sighting
}

// repository fetches one repository, and then its submodules.
func (f *fetch) repository(ctx context.Context, remote Remote, ref Ref, depth int) (checkout, error) {
	got, err := f.download(ctx, remote, ref)
	if err != nil {
		return checkout{}, explain(ctx, err, remote)
	}
	urls, err := submoduleURLs(got.root)
	if err != nil {
		return checkout{}, explain(ctx, err, remote)
	}
	for _, path := range slices.Sorted(maps.Keys(urls)) {
		link := got.root.find(path)
		if link == nil || link.mode != filemode.Submodule {
			continue // As for git, a stale line in .gitmodules is no submodule.
		}
		content, err := f.submodule(ctx, remote, urls[path], link.hash, depth+1)
		if err != nil {
			return checkout{}, fmt.Errorf("submodule %s: %w", path, err)
		}
		link.children = content.children
	}
	return got, nil
}

func (f *fetch) submodule(ctx context.Context, parent Remote, rawURL string, commit plumbing.Hash, depth int) (*node, error) {
	if f.submodules++; depth > maxSubmoduleDepth || f.submodules > maxSubmodules {
		return nil, network.Errorf(v1alpha1.ReasonFetchTooLarge,
			"there are more than %d submodules, or they nest more than %d deep; remove some", maxSubmodules, maxSubmoduleDepth)
	}
	url, err := parent.URL.resolve(rawURL)
	if err != nil {
		return nil, err
	}
	got, err := f.repository(ctx, parent.For(url), Ref{Revision: commit.String()}, depth)
	return got.root, err
}

// For returns the means to read another repository: the same trust, and the credentials only on the same server.
func (r Remote) For(url URL) Remote {
	other := Remote{URL: url, Tenant: r.Tenant, Trust: r.Trust, KnownHosts: r.KnownHosts}
	if r.URL.SameServer(url) {
		other.Login, other.Certificate, other.App, other.SSHKey, other.Passphrase = r.Login, r.Certificate, r.App, r.SSHKey, r.Passphrase
		if url.login == (network.Login{}) {
			other.URL.login = r.URL.login
		}
	}
	return other
}

// submoduleURLs reads .gitmodules, and returns the URL for each path.
func submoduleURLs(root *node) (map[string]string, error) {
	file := root.find(".gitmodules")
	if file == nil || !file.Type().IsRegular() {
		return nil, nil
	}
	invalid := network.Errorf(v1alpha1.ReasonFetchFailed, ".gitmodules cannot be read; check it with git config --list --file .gitmodules")
	if size, err := file.objects.size(file.hash); err != nil || size > maxGitmodulesSize {
		return nil, invalid
	}
	data, err := file.objects.blob(file.hash)
	modules := config.NewModules()
	if err != nil || modules.Unmarshal(cleanLines(data)) != nil {
		return nil, invalid
	}
	urls := map[string]string{}
	for _, module := range modules.Submodules {
		urls[strings.Trim(module.Path, "/")] = module.URL
	}
	return urls, nil
}

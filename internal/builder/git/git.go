// Package git reads repositories over the network: it resolves a branch or revision with one listing of references,
// and fetches a commit, with its submodules, as a file system. It can also add a commit to a branch. It runs no
// program and makes no checkout.
package git

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/spf13/pflag"
	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/network"
)

// Limits bound the work for one repository. A zero field takes its default.
type Limits struct {
	// MaxBytes bounds a fetch, submodules included, both as sent and unpacked. The default is 2 GiB.
	MaxBytes int64
	// ListTimeout bounds a listing of references. The default is 30 seconds.
	ListTimeout time.Duration
	// FetchTimeout bounds a fetch, submodules included. The default is 10 minutes.
	FetchTimeout time.Duration
	// CacheBytes bounds the fetches that are kept for later ones to build on. The default is 1 GiB.
	CacheBytes int64
}

func (l Limits) withDefaults() Limits {
	return Limits{
		MaxBytes:     cmp.Or(l.MaxBytes, 2<<30),
		ListTimeout:  cmp.Or(l.ListTimeout, 30*time.Second),
		FetchTimeout: cmp.Or(l.FetchTimeout, 10*time.Minute),
		CacheBytes:   cmp.Or(l.CacheBytes, 1<<30),
	}
}

// AddCacheFlag is for a program that keeps fetches.
func (l *Limits) AddCacheFlag(flags *pflag.FlagSet) {
	flags.Int64Var(&l.CacheBytes, "git-cache-bytes", l.withDefaults().CacheBytes, "most bytes of git data kept in --cache-dir between builds")
}

// AddFlags adds a flag for each limit on a fetch.
func (l *Limits) AddFlags(flags *pflag.FlagSet) {
	defaults := l.withDefaults()
	flags.Int64Var(&l.MaxBytes, "max-git-bytes", defaults.MaxBytes, "most bytes in one git fetch, as sent or unpacked")
	flags.DurationVar(&l.ListTimeout, "git-list-timeout", defaults.ListTimeout, "longest wait for a git server to list its references")
	flags.DurationVar(&l.FetchTimeout, "git-fetch-timeout", defaults.FetchTimeout, "longest time for one git fetch")
}

// Client reads repositories. Its zero value works, and it is safe for concurrent use.
type Client struct {
	// Dir holds fetched packs, in files without a name. The default is the system's temporary directory.
	Dir    string
	Limits Limits
	// Connections makes all connections.
	Connections network.Pool

	listings shared[*packp.AdvRefs]
	tokens   shared[string]
	signers  shared[ssh.Signer]
	cache    packCache
}

// Remote is a repository and the means to read it.
type Remote struct {
	URL URL
	// Tenant owns what is cached of the repository. Without one, nothing is.
	Tenant string
	// Login is for HTTP. It wins over one in the URL.
	Login network.Login
	// Trust is for HTTPS.
	Trust network.Trust
	// Certificate is for HTTPS.
	Certificate network.Certificate
	// App, if set, gives the login.
	App *GitHubApp
	// SSHKey is a private key in PEM or OpenSSH form.
	SSHKey []byte
	// Passphrase opens SSHKey, if that has one.
	Passphrase string
	// KnownHosts lists the SSH host keys to accept, as in a known_hosts file. No others are.
	KnownHosts []byte
}

// Ref chooses a commit. With neither field, it is master if that exists, else the repository's default branch.
type Ref struct {
	Branch string
	// Revision is a commit, a tag, a branch, HEAD or a range of versions. It wins over Branch.
	Revision string
}

// RefOf returns what a GitRepo follows.
func RefOf(spec *v1alpha1.GitRepoSpec) Ref {
	return Ref{Branch: strings.TrimSpace(spec.Branch), Revision: strings.TrimSpace(spec.Revision)}
}

// Resolve returns the hash of the commit that ref names now, by one listing of references. A revision that is a
// shortened hash is returned as it is, and a full one costs no request. Errors hold a [*network.Error].
func (c *Client) Resolve(ctx context.Context, remote Remote, ref Ref) (string, error) {
	seen, err := c.Look(ctx, remote, ref, 0)
	if err != nil {
		return "", err
	}
	seen.Close()
	return seen.Commit, nil
}

// Sighting is what a [Ref] named at one moment. It keeps the connection by which that was learnt, which spares a
// fetch that follows a second listing, and over SSH a second handshake.
type Sighting struct {
	// Commit is as [Client.Resolve] returns it.
	Commit string

	client *Client
	remote Remote
	ref    Ref
	// link is nil if the listing was another caller's, and once it is used.
	link connection
	refs *packp.AdvRefs
}

// Look is [Client.Resolve] by any listing with the same URL and credentials that began at most maxAge ago. The caller
// closes the sighting.
func (c *Client) Look(ctx context.Context, remote Remote, ref Ref, maxAge time.Duration) (_ *Sighting, err error) {
	seen := &Sighting{client: c, remote: remote, ref: ref}
	if commit, ok := fullHash(ref.Revision); ok {
		seen.Commit = commit
		return seen, nil
	}
	seen.refs, err = c.listings.get(ctx, remote.id(), maxAge, func() (refs *packp.AdvRefs, err error) {
		seen.link, refs, err = c.list(ctx, remote, uploadPack)
		return refs, err
	})
	var found target
	if err == nil {
		found, err = resolve(seen.refs, ref)
	}
	if err != nil {
		seen.Close()
		return nil, explain(ctx, err, remote)
	}
	seen.Commit = found.commit
	return seen, nil
}

// Fetch is [Client.Fetch] for what was seen, or for a commit that the ref has named since.
func (s *Sighting) Fetch(ctx context.Context) (*Tree, error) {
	defer s.Close()
	return s.client.fetchTree(ctx, s.remote, s.ref, s)
}

// Close may be called more than once, and on nil.
func (s *Sighting) Close() {
	if s != nil && s.link != nil {
		s.link.close()
		s.link = nil
	}
}

// Fetch returns the files of the commit that ref names now. The caller closes the tree. Errors hold a [*network.Error].
func (c *Client) Fetch(ctx context.Context, remote Remote, ref Ref) (*Tree, error) {
	return c.fetchTree(ctx, remote, ref, nil)
}

func (c *Client) fetchTree(ctx context.Context, remote Remote, ref Ref, seen *Sighting) (*Tree, error) {
	limits := c.Limits.withDefaults()
	ctx, cancel := context.WithTimeout(ctx, limits.FetchTimeout)
	defer cancel()
	job := &fetch{client: c, seen: seen, tree: &Tree{}, budget: newBudget(limits.MaxBytes)}
	got, err := job.repository(ctx, remote, ref, 0)
	if err == nil {
		err = job.tree.adopt(got)
	}
	if err != nil {
		_ = job.tree.Close()
		return nil, err
	}
	return job.tree, nil
}

// list connects and reads the references. The caller closes the connection.
func (c *Client) list(ctx context.Context, remote Remote, service service) (connection, *packp.AdvRefs, error) {
	listing, cancel := context.WithTimeout(ctx, c.Limits.withDefaults().ListTimeout)
	defer cancel()
	link, err := c.connect(listing, remote, service)
	if err != nil {
		return nil, nil, err
	}
	refs, err := link.references(listing)
	if err != nil {
		link.close()
		return nil, nil, cmp.Or(listing.Err(), err)
	}
	return link, refs, nil
}

// explain names the repository and gives err its reason. Once ctx has ended, that is the cause of whatever failed.
func explain(ctx context.Context, err error, remote Remote) error {
	return fmt.Errorf("git repository %s: %w", remote.URL, network.Explain(cmp.Or(ctx.Err(), err), remote.URL.Host()))
}

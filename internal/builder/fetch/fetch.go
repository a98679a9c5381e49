// Package fetch gets the remote inputs of bundles: charts from Helm repositories, registries, archives and git, and
// the files and bases that kustomizations name. It decides which credential a server may see.
package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/bundle"
)

// Options say how to fetch. The zero value is anonymous.
type Options struct {
	// Git reads repositories, and lends its connections to all other requests. The default is a new client.
	Git *git.Client
	// Indexes keeps the indexes of Helm repositories for later builds. The default keeps them for this one.
	Indexes *Indexes
	// Limits bound each download and archive.
	Limits bundle.Limits
	// Timeout bounds one input. The default is 5 minutes.
	Timeout time.Duration
	// Trust holds for every server.
	Trust network.Trust
	// KnownHosts lists SSH host keys for credentials that bring none.
	KnownHosts []byte
	// Credentials are for charts and bases.
	Credentials Credentials
}

// Fetcher is a [bundle.Fetcher] for one build of one source. It asks once for what several bundles need, and so
// never sees a later change upstream. It is safe for concurrent use.
type Fetcher struct {
	options Options
	indexes once[accessKey, *index]
	charts  once[chartKey, bundle.FetchedChart]
	remotes once[remoteKey, bundle.FetchedRemote]
}

// accessKey is a URL as one credential sees it.
type accessKey struct {
	url        string
	credential *Credential
}

type chartKey struct {
	request    bundle.ChartRequest
	credential *Credential
}

type remoteKey struct {
	request    bundle.RemoteRequest
	credential *Credential
}

// New returns a Fetcher. It makes no request yet.
func New(options Options) *Fetcher {
	options.Limits = options.Limits.WithDefaults()
	options.Timeout = cmp.Or(options.Timeout, 5*time.Minute)
	if options.Git == nil {
		options.Git = &git.Client{}
	}
	if options.Indexes == nil {
		options.Indexes = &Indexes{}
	}
	return &Fetcher{options: options}
}

// Chart implements [bundle.Fetcher]. Errors hold a [*network.Error].
func (f *Fetcher) Chart(ctx context.Context, request bundle.ChartRequest) (bundle.FetchedChart, error) {
	access := f.accessFor(request.BundleDir, cmp.Or(request.Repo, request.Chart))
	request.BundleDir = ""
	chart, err := f.charts.get(chartKey{request, access.credential}, func() (bundle.FetchedChart, error) {
		ctx, cancel := context.WithTimeout(ctx, f.options.Timeout)
		defer cancel()
		return f.chart(ctx, request, access)
	})
	return chart, access.advise(err)
}

func (f *Fetcher) chart(ctx context.Context, request bundle.ChartRequest, access access) (bundle.FetchedChart, error) {
	switch source := cmp.Or(request.Repo, request.Chart); {
	case hasScheme(source, "oci"):
		return f.registryChart(ctx, source, request, access)
	case hasScheme(request.Repo, "http", "https"):
		return f.repositoryChart(ctx, request, access)
	case request.Repo != "":
		return bundle.FetchedChart{}, network.Errorf(v1alpha1.ReasonInvalidURL,
			"the repository %q is not a URL; write https://HOST/PATH or oci://HOST/PATH/CHART", network.Display(request.Repo))
	case hasScheme(source, "http", "https"):
		return f.archiveChart(ctx, request, access)
	}
	return f.gitChart(ctx, request, access)
}

// Remote implements [bundle.Fetcher]. Errors hold a [*network.Error].
func (f *Fetcher) Remote(ctx context.Context, request bundle.RemoteRequest) (bundle.FetchedRemote, error) {
	access := f.accessFor(request.BundleDir, request.URL)
	request.BundleDir = ""
	remote, err := f.remotes.get(remoteKey{request, access.credential}, func() (bundle.FetchedRemote, error) {
		ctx, cancel := context.WithTimeout(ctx, f.options.Timeout)
		defer cancel()
		return f.remote(ctx, request, access)
	})
	return remote, access.advise(err)
}

// remote tells a file from a repository as Kustomize does: an HTTP URL is a file if one can be had from it.
func (f *Fetcher) remote(ctx context.Context, request bundle.RemoteRequest, access access) (bundle.FetchedRemote, error) {
	isHTTP := hasScheme(request.URL, "http", "https")
	if request.FileOnly && !isHTTP {
		return bundle.FetchedRemote{}, network.Errorf(v1alpha1.ReasonInvalidURL,
			"%q is not a file's URL; write https://HOST/PATH", network.Display(request.URL))
	}
	source, sourceErr := parseKustomizeSource(request.URL)
	if !request.FileOnly && (!isHTTP || request.Pin.Commit != "" || sourceErr == nil && source.explicit) {
		if sourceErr != nil {
			return bundle.FetchedRemote{}, sourceErr
		}
		return f.gitBase(ctx, source, request.Pin, access)
	}
	file, err := f.remoteFile(ctx, request, access)
	// A private repository's web pages may refuse a token that git takes.
	noFile := slices.Contains([]v1alpha1.Reason{v1alpha1.ReasonRemoteNotFound, v1alpha1.ReasonAuthenticationFailed}, network.ReasonOf(err))
	if !noFile || request.FileOnly || sourceErr != nil || request.Pin.Digest != "" || isInputFile(source.dir) {
		return file, err
	}
	base, gitErr := f.gitBase(ctx, source, request.Pin, access)
	if network.ReasonOf(gitErr) == v1alpha1.ReasonRepositoryNotFound {
		return file, err
	}
	return base, gitErr
}

// invalid gives a reason to an error about content that was fetched.
func invalid(source string, err error) error {
	if network.ReasonOf(err) != "" {
		return err
	}
	if errors.Is(err, bundle.ErrLimit) {
		return network.Errorf(v1alpha1.ReasonFetchTooLarge, "%s: %v", network.Display(source), err)
	}
	return fmt.Errorf("%s: %w", network.Display(source), network.Errorf(v1alpha1.ReasonFetchFailed, "%v; check what the URL serves", err))
}

// once remembers a result for each key, failures too, and has concurrent callers wait for the first.
type once[K comparable, V any] struct {
	mu    sync.Mutex
	calls map[K]func() (V, error)
}

func (o *once[K, V]) get(key K, load func() (V, error)) (V, error) {
	o.mu.Lock()
	if o.calls == nil {
		o.calls = map[K]func() (V, error){}
	}
	call, ok := o.calls[key]
	if !ok {
		call = sync.OnceValues(load)
		o.calls[key] = call
	}
	o.mu.Unlock()
	return call()
}

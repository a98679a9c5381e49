// Package registry talks to OCI registries. Every read is bounded and checked against its digest, and every error is
// oci.ErrMissing or oci.ErrInvalid, says what to do next, and holds no credential.
package registry

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/version"
)

const (
	defaultTimeout = time.Minute
	// maxPages bounds a list of tags or referrers whose pages never end.
	maxPages = 2000
)

// Options says how to reach registries. The zero value is anonymous, over HTTPS except on loopback.
type Options struct {
	Credentials Credentials
	// CA holds PEM certificates to trust beside the system's. With it, loopback is reached by HTTPS too.
	CA []byte
	// PlainHTTP turns TLS off for every host.
	PlainHTTP bool
	// InsecureSkipTLS accepts any certificate. With it, loopback is reached by HTTPS too.
	InsecureSkipTLS bool
	// Transport, if set, makes the connections, and so decides which certificates to accept and how long to wait.
	Transport http.RoundTripper
	// Guard, if set, stands before every request, also to a token server or after a redirect.
	Guard func(http.RoundTripper) http.RoundTripper
	// Timeout is how long a connection may stay silent, and the longest Retry-After that a request waits out. The
	// default is a minute. A transfer that keeps moving has no deadline but its context's.
	Timeout time.Duration
}

// OptionsFor returns the options that a registry's Secret on the hub describes. The credential goes to its host alone.
func OptionsFor(access protocol.PullAccess) Options {
	host, _, _ := strings.Cut(access.Reference, "/")
	return Options{
		Credentials: StaticCredentials(host, Credential{Username: access.Username, Password: access.Password}),
		CA:          []byte(access.CA), PlainHTTP: access.PlainHTTP, InsecureSkipTLS: access.InsecureSkipTLS,
	}
}

// Client reaches any number of registries. It is safe for concurrent use.
type Client struct {
	http          *auth.Client
	plain         bool
	plainLoopback bool
	maxDocument   int64
}

// NewClient returns a client with its own connections and tokens.
func NewClient(opts Options) (*Client, error) {
	if opts.PlainHTTP && len(opts.CA) > 0 {
		return nil, errors.New("a CA has no use over plain HTTP; give one or the other")
	}
	tlsConfig, err := tlsWithCA(opts.CA)
	if err != nil {
		return nil, err
	}
	tlsConfig.InsecureSkipVerify = opts.InsecureSkipTLS
	base, timeout := opts.Transport, cmp.Or(opts.Timeout, defaultTimeout)
	if base == nil {
		base = newTransport(tlsConfig, timeout)
	}
	if opts.Guard != nil {
		base = opts.Guard(base)
	}
	client := &auth.Client{
		Client:     &http.Client{Transport: withRetries(base, timeout)},
		Credential: opts.Credentials.forORAS,
		Cache:      auth.NewCache(), // The default is global, and would share tokens between credentials.
	}
	client.SetUserAgent("fleet/" + version.Get().Version)
	return &Client{http: client, plain: opts.PlainHTTP, plainLoopback: len(opts.CA) == 0 && !opts.InsecureSkipTLS}, nil
}

func tlsWithCA(ca []byte) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if len(ca) == 0 {
		return config, nil
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	if !pool.AppendCertsFromPEM(ca) {
		return nil, errors.New("the registry's CA holds no certificate; it must be PEM, with a line \"BEGIN CERTIFICATE\"")
	}
	config.RootCAs = pool
	return config, nil
}

// WithMaxDocumentBytes returns a client that shares c's connections, and has another bound on manifests and
// signatures. Zero is the default, oci.MaxDocumentBytes.
func (c *Client) WithMaxDocumentBytes(limit int64) *Client {
	limited := *c
	limited.maxDocument = limit
	return &limited
}

// OrElse returns a client that shares c's connections, and asks others for a host that c has no credential for.
func (c *Client) OrElse(others Credentials) *Client {
	wider, login := *c, *c.http
	login.Cache = auth.NewCache()
	login.Credential = func(ctx context.Context, host string) (auth.Credential, error) {
		if found, err := c.http.Credential(ctx, host); err != nil || found != auth.EmptyCredential {
			return found, err
		}
		return others.forORAS(ctx, host)
	}
	wider.http = &login
	return &wider
}

// Repository returns a handle on a repository, and makes no request.
func (c *Client) Repository(name oci.Repository) *Repository {
	r := &Repository{name: name, maxDocument: cmp.Or(c.maxDocument, oci.MaxDocumentBytes), hasReferrersAPI: &atomic.Bool{}}
	r.remote, r.unlisting = c.remote(name, r.maxDocument), c.remote(name, r.maxDocument)
	_ = r.unlisting.SetReferrersCapability(true) // Only a second call can fail.
	return r
}

func (c *Client) remote(name oci.Repository, maxDocument int64) *remote.Repository {
	return &remote.Repository{
		Client:               c.http,
		Reference:            registry.Reference{Registry: name.Host, Repository: name.Path},
		PlainHTTP:            c.PlainHTTP(name.Host),
		MaxMetadataBytes:     max(maxDocument, oci.MaxDocumentBytes), // This also bounds a page of a list.
		TagListMaxPages:      maxPages,
		ReferrerListMaxPages: maxPages,
	}
}

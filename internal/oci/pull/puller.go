// Package pull fetches verified bundles, through mirrors and a disk cache. Neither is trusted: whatever comes from
// them is checked against its digest and the trust rules each time.
package pull

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/artifact"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/trust"
)

const defaultCacheBytes = 1 << 30

// Options configures a Puller. The zero value pulls anonymously from the origin, and caches nothing.
type Options struct {
	// Client reaches the registries that references name.
	Client *registry.Client
	// Mirrors are tried in order, before the origin. With MirrorsOnly the origin is never contacted.
	Mirrors     []Mirror
	MirrorsOnly bool
	// CacheDir holds the cache, which is kept within CacheBytes (default 1 GiB). One Puller uses it at a time.
	CacheDir   string
	CacheBytes int64
	Limits     bundle.Limits
	// Log is told when the cache cannot be written. The default is slog's.
	Log *slog.Logger
}

// Puller fetches artifacts. It is safe for concurrent use.
type Puller struct {
	origin  *registry.Client // nil if only mirrors are used
	mirrors []mirror
	cache   *cache
	limits  bundle.Limits
	// observer may be nil.
	observer Observer
}

// New returns a Puller.
func New(opts Options) (p *Puller, err error) {
	switch {
	case opts.MirrorsOnly && len(opts.Mirrors) == 0:
		return nil, errors.New("mirrorsOnly is set and there are no mirrors, so nothing could be pulled; give a mirror")
	case opts.CacheBytes < 0:
		return nil, fmt.Errorf("the size of the artifact cache is %d, and must not be negative", opts.CacheBytes)
	case opts.MirrorsOnly:
		opts.Client = nil
	case opts.Client == nil:
		if opts.Client, err = registry.NewClient(registry.Options{}); err != nil {
			return nil, err
		}
	}
	p = &Puller{origin: opts.Client, limits: opts.Limits.WithDefaults()}
	if p, err = p.WithMirrors(opts.Mirrors); err != nil {
		return nil, err
	}
	if opts.CacheDir != "" {
		p.cache, err = openCache(opts.CacheDir, cmp.Or(opts.CacheBytes, defaultCacheBytes), cmp.Or(opts.Log, slog.Default()))
		if err != nil {
			return nil, err
		}
	}
	return p, nil
}

// WithMirrors returns a Puller that shares p's cache, and tries further mirrors after p's.
func (p *Puller) WithMirrors(mirrors []Mirror) (*Puller, error) {
	derived := *p
	derived.mirrors = slices.Clone(p.mirrors)
	for i, spec := range mirrors {
		m, err := newMirror(spec)
		if err != nil {
			return nil, fmt.Errorf("mirror %d: %w", i+1, err)
		}
		derived.mirrors = append(derived.mirrors, m)
	}
	return &derived, nil
}

// WithOrigin returns a Puller that shares p's cache, and reaches the origin with another client, if p may reach it at all.
func (p *Puller) WithOrigin(client *registry.Client) *Puller {
	derived := *p
	if p.origin != nil {
		derived.origin = client
	}
	return &derived
}

// WithoutOrigin returns a Puller that uses only p's cache and mirrors.
func (p *Puller) WithoutOrigin() *Puller { return p.WithOrigin(nil) }

// Pulled is a bundle that was verified before it was read.
type Pulled struct {
	Bundle    *bundle.Bundle
	ContentID digest.Digest
	Verified  trust.Verified
}

// Pull verifies ref and then reads it. If the cache has it, no registry is asked, and it is verified all the same. An
// error is oci.ErrMissing, oci.ErrUntrusted or oci.ErrInvalid, and any of them may pass when tried again.
func (p *Puller) Pull(ctx context.Context, ref oci.DigestRef, verifier *trust.Verifier, scope trust.Scope) (*Pulled, error) {
	if _, err := oci.ParseDigest(ref.Digest.String()); err != nil {
		return nil, oci.Invalidf("artifact in %s: %w", ref.Repository, err)
	}
	pulled, err := p.pull(ctx, ref, verifier, scope)
	if err != nil {
		return nil, fmt.Errorf("artifact %s@%s: %w", ref.Repository, oci.Short(ref.Digest), err)
	}
	return pulled, nil
}

func (p *Puller) pull(ctx context.Context, ref oci.DigestRef, verifier *trust.Verifier, scope trust.Scope) (_ *Pulled, err error) {
	source, end := p.sourceFor(ref.Repository), p.begin(ctx, Verifying)
	verified, err := source.verify(ctx, ref.Digest, verifier, scope)
	if end(err); err != nil {
		return nil, err
	}
	end = p.begin(ctx, Reading)
	defer func() { end(err) }()
	reader, err := artifact.Open(ctx, source, verified, p.limits)
	if err != nil {
		return nil, err
	}
	b, err := reader.Bundle(ctx)
	if err != nil {
		return nil, err
	}
	return &Pulled{Bundle: b, ContentID: reader.Config.Digest, Verified: verified}, nil
}

func (p *Puller) sourceFor(origin oci.Repository) *source {
	s := &source{cache: p.cache, maxDocument: p.limits.MaxDocumentBytes}
	add := func(client *registry.Client, name oci.Repository) {
		s.copies = append(s.copies, &repositoryCopy{Repository: client.WithMaxDocumentBytes(s.maxDocument).Repository(name)})
	}
	for _, m := range p.mirrors {
		if name, ok := m.locate(origin); ok {
			add(m.client, name)
		}
	}
	if p.origin != nil {
		add(p.origin, origin)
	}
	return s
}

package publish

import (
	"context"
	"errors"
	"fmt"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/concurrently"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/artifact"
	"github.com/fleet/fleet/internal/oci/trust"
)

// errNotOurs is an artifact that lacks this publisher's signature, as opposed to a registry that did not answer.
var errNotOurs = errors.New("it lacks our signature")

// Config returns the config, and so the lock, of a bundle that this publisher signed for scope.
func (p *Publisher) Config(ctx context.Context, ref oci.DigestRef, scope string) (*bundle.Config, error) {
	reader, err := p.open(ctx, ref, trust.Namespace(scope))
	if err != nil {
		return nil, err
	}
	return reader.BundleConfig(ctx)
}

// Read returns the whole of a bundle that this publisher signed for scope.
func (p *Publisher) Read(ctx context.Context, ref oci.DigestRef, scope string) (*bundle.Bundle, error) {
	reader, err := p.open(ctx, ref, trust.Namespace(scope))
	if err != nil {
		return nil, err
	}
	return reader.Bundle(ctx)
}

// Whole tells whether the registry still has every part of a set or bundle, signed by this publisher for scope.
// An error means that the registry could not say. No layer is downloaded.
func (p *Publisher) Whole(ctx context.Context, ref oci.DigestRef, scope string) (bool, error) {
	top, err := p.intact(ctx, ref, trust.Namespace(scope))
	if top == nil {
		return false, err
	}
	err = concurrently.Each(ctx, parallel, top.Entries, func(ctx context.Context, _ int, entry artifact.Entry) error {
		manifest, err := p.intact(ctx, ref.Repository.At(entry.Digest), trust.Namespace(scope))
		if err == nil && manifest == nil {
			return errLost
		}
		return err
	})
	if errors.Is(err, errLost) {
		return false, nil
	}
	return err == nil, err
}

// intact returns the manifest of ref if we signed it and the registry has its blobs, and otherwise nil.
func (p *Publisher) intact(ctx context.Context, ref oci.DigestRef, scope trust.Scope) (*artifact.Manifest, error) {
	reader, err := p.open(ctx, ref, scope)
	if errors.Is(err, errNotOurs) || errors.Is(err, oci.ErrNotFound) || errors.Is(err, oci.ErrInvalid) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for _, blob := range reader.Blobs() {
		if has, err := p.repository(ref.Repository).Has(ctx, blob); !has {
			return nil, err
		}
	}
	return &reader.Manifest, nil
}

func (p *Publisher) open(ctx context.Context, ref oci.DigestRef, scope trust.Scope) (*artifact.Reader, error) {
	if _, err := oci.ParseDigest(ref.Digest.String()); err != nil {
		return nil, oci.Invalidf("%w", err)
	}
	verifier := trust.Insecure()
	if p.Signer != nil {
		verifier = p.Signer.Verifier()
	}
	repository := p.repository(ref.Repository)
	verified, err := verifier.VerifyIn(ctx, repository, ref.Digest, scope)
	if errors.Is(err, trust.ErrUnsigned) || errors.Is(err, oci.ErrUntrusted) {
		return nil, fmt.Errorf("%s: %w: %w", ref, errNotOurs, err)
	}
	if err != nil {
		return nil, err
	}
	return artifact.Open(ctx, repository, verified, p.Limits)
}

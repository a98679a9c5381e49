package publish

import (
	"context"
	"errors"
	"fmt"

	"github.com/fleet/fleet/internal/concurrently"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/artifact"
	"github.com/fleet/fleet/internal/oci/signing"
)

// Countersigned is an artifact that has the publisher's signature.
type Countersigned struct {
	Ref oci.DigestRef `json:"ref"`
	// Path is that of a set's bundle.
	Path string `json:"path,omitempty"`
	// Added is false if the signature was there already.
	Added bool `json:"added"`
}

// Countersign signs a bundle that someone else published, or a set's bundles and then the set, which comes last in the
// result. It attests no provenance, since the publisher did not build them.
func (p *Publisher) Countersign(ctx context.Context, ref oci.DigestRef, scope string) ([]Countersigned, error) {
	if p.Signer == nil {
		return nil, errors.New("there is no key or identity to sign with")
	}
	top, err := p.manifest(ctx, ref)
	if err != nil {
		return nil, err
	}
	signed := make([]Countersigned, len(top.Entries)+1)
	err = concurrently.Each(ctx, parallel, top.Entries, func(ctx context.Context, i int, entry artifact.Entry) error {
		signed[i] = Countersigned{Ref: ref.Repository.At(entry.Digest), Path: entry.Path}
		return p.countersign(ctx, &signed[i], scope)
	})
	if err != nil {
		return nil, err
	}
	signed[len(top.Entries)].Ref = ref
	if err := p.countersign(ctx, &signed[len(top.Entries)], scope); err != nil {
		return nil, err
	}
	return signed, nil
}

func (p *Publisher) countersign(ctx context.Context, target *Countersigned, scope string) error {
	manifest, err := p.manifest(ctx, target.Ref)
	if err != nil {
		return err
	}
	request := signing.Request{Subject: manifest.Descriptor, Scope: scope}
	target.Added, err = p.Signer.Sign(ctx, p.repository(target.Ref.Repository), request)
	return err
}

func (p *Publisher) manifest(ctx context.Context, ref oci.DigestRef) (*artifact.Manifest, error) {
	blob, err := p.repository(ref.Repository).Manifest(ctx, ref.Digest)
	if err != nil {
		return nil, err
	}
	manifest, err := artifact.ParseManifest(blob)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ref, err)
	}
	return manifest, nil
}

package signing

import (
	"bytes"
	"context"
	"crypto"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/sigstore/sigstore/pkg/signature/options"

	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/signature"
	"github.com/fleet/fleet/internal/oci/trust"
)

// recentSpan is far longer than the way from a signature to the Bundle that names its artifact.
const recentSpan = time.Hour

// Ring is a key that can be replaced while it is in use. Between two keys it signs with both.
type Ring struct {
	mu   sync.Mutex
	keys *ringKeys
	// recent holds when each artifact was last about to be signed.
	recent map[oci.DigestRef]time.Time
	pruned time.Time
}

// ringKeys are what a Ring signs with for a while.
type ringKeys struct {
	current, next *Signer
	signing       sync.WaitGroup
}

// NewRing returns a Ring with one key.
func NewRing(current *Signer) *Ring {
	return &Ring{keys: &ringKeys{current: current}, recent: map[oci.DigestRef]time.Time{}}
}

// Signer returns a signer that is always the ring's current key.
func (r *Ring) Signer() *Signer { return &Signer{ring: r} }

// Set replaces the keys, of which next may be nil. It returns once nothing is being signed with the former ones.
func (r *Ring) Set(current, next *Signer) {
	r.mu.Lock()
	former := r.keys
	r.keys = &ringKeys{current: current, next: next}
	r.mu.Unlock()
	former.signing.Wait()
}

// Recent returns what was signed so lately that no Bundle may name it yet.
func (r *Ring) Recent() []oci.DigestRef {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.recent))
}

func (r *Ring) current() *Signer {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.keys.current
}

func (r *Ring) sign(ctx context.Context, repository *registry.Repository, request Request) (wrote bool, err error) {
	keys := r.begin(repository.Name().At(request.Subject.Digest))
	defer keys.signing.Done()
	// The next key goes first, since the current one's signature is taken to mean that all is done.
	if keys.next != nil {
		if wrote, err = keys.next.Sign(ctx, repository, request); err != nil {
			return wrote, err
		}
	}
	more, err := keys.current.Sign(ctx, repository, request)
	return wrote || more, err
}

func (r *Ring) begin(ref oci.DigestRef) *ringKeys {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	if now.Sub(r.pruned) > recentSpan {
		maps.DeleteFunc(r.recent, func(_ oci.DigestRef, signed time.Time) bool { return now.Sub(signed) > recentSpan })
		r.pruned = now
	}
	r.recent[ref] = now
	r.keys.signing.Add(1)
	return r.keys
}

// Succeed says of an artifact all that the former signer did: the same scopes, and the same provenance. So one that
// the former did not sign, or that is gone, gets nothing.
func (s *Signer) Succeed(ctx context.Context, former *Signer, repository *registry.Repository, subject digest.Digest) error {
	stored, err := signature.List(ctx, repository, subject)
	if err != nil {
		return ignoreNotFound(err)
	}
	var scopes []string
	provenances := []*signature.Provenance{}
	for _, statement := range former.Verifier().Examine(subject, stored) {
		switch provenance := statement.Claim.Provenance(); {
		case statement.Problem != "":
		case statement.Claim.Type == signature.TypeSignature && !slices.Contains(scopes, statement.Scope):
			scopes = append(scopes, statement.Scope)
		case provenance != nil && !slices.ContainsFunc(provenances, func(p *signature.Provenance) bool {
			return p.Source == provenance.Source && p.Path == provenance.Path && p.Commit == provenance.Commit
		}):
			provenances = append(provenances, provenance)
		}
	}
	if len(scopes) == 0 {
		return nil
	}
	manifest, err := repository.Manifest(ctx, subject)
	for i := 0; err == nil && i < max(len(scopes), len(provenances)); i++ {
		request := Request{Subject: manifest.Descriptor, Scope: scopes[min(i, len(scopes)-1)]}
		if i < len(provenances) {
			request.Provenance = provenances[i]
		}
		if _, err := s.Sign(ctx, repository, request); err != nil {
			return err
		}
	}
	return ignoreNotFound(err)
}

func ignoreNotFound(err error) error {
	if errors.Is(err, oci.ErrNotFound) {
		return nil
	}
	return err
}

// NameSuccessor returns the signer's statement that another key takes its place.
func (s *Signer) NameSuccessor(next *Signer, number int) (rotation trust.Rotation, err error) {
	key, isKey := s.method.(*keyMethod)
	if !isKey {
		return rotation, errors.New("only a key can name a successor")
	}
	rotation = trust.Rotation{Number: number, Key: string(next.PublicKey())}
	rotation.Signature, err = key.private.SignMessage(bytes.NewReader(rotation.Message()), options.WithCryptoSignerOpts(crypto.SHA256))
	if err != nil {
		return rotation, fmt.Errorf("sign the rotation: %w", err)
	}
	return rotation, nil
}

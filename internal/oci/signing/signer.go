package signing

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	"github.com/sigstore/sigstore-go/pkg/sign"

	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/signature"
	"github.com/fleet/fleet/internal/oci/trust"
)

// method makes one signature, with a key or keyless.
type method interface {
	sign(ctx context.Context, content sign.Content) (*protobundle.Bundle, error)
}

// Signer signs as one key or one keyless identity. It is safe for concurrent use.
type Signer struct {
	method   method
	public   []byte
	verifier *trust.Verifier
	// subjects keeps two calls from rewriting one artifact's signature tags at once. A digest's hash picks the lock.
	subjects [1024]sync.Mutex
	// ring, if set, stands for all of the above.
	ring *Ring
}

func newSigner(m method, publicPEM []byte, self trust.Rule) (*Signer, error) {
	verifier, err := trust.NewVerifier(trust.Policy{Rules: []trust.Rule{self}})
	if err != nil {
		return nil, err
	}
	return &Signer{method: m, public: publicPEM, verifier: verifier}, nil
}

// PublicKey returns the public key as PEM. A keyless signer has none.
func (s *Signer) PublicKey() []byte { return s.now().public }

// Verifier returns a verifier that trusts this signer alone.
func (s *Signer) Verifier() *trust.Verifier { return s.now().verifier }

func (s *Signer) now() *Signer {
	if s.ring != nil {
		return s.ring.current()
	}
	return s
}

// Request says what to sign.
type Request struct {
	// Subject is a manifest or index that the repository has.
	Subject ocispec.Descriptor
	// Scope is the one Bundle namespace that the signature counts for. If it is empty it counts for all.
	Scope string
	// Provenance is attested too, unless it is nil or the signer has attested the same source and path before.
	Provenance *signature.Provenance
}

// Sign makes sure that the subject has this signer's signature and provenance in both of cosign's forms. It writes only
// what is missing, and tells whether there was any.
func (s *Signer) Sign(ctx context.Context, repository *registry.Repository, request Request) (wrote bool, err error) {
	if s.ring != nil {
		return s.ring.sign(ctx, repository, request)
	}
	ref := repository.Name().At(request.Subject.Digest)
	lock := &s.subjects[int(crc32.ChecksumIEEE([]byte(ref.Digest))>>1)%len(s.subjects)]
	lock.Lock()
	defer lock.Unlock()

	stored, err := signature.List(ctx, repository, ref.Digest)
	if err != nil {
		return false, err
	}
	own := slices.DeleteFunc(s.verifier.Examine(ref.Digest, stored), func(statement trust.Statement) bool {
		return statement.Problem != ""
	})
	drafts, err := missing(ref, request, own)
	if err != nil {
		return false, err
	}
	made := make([]signature.Stored, len(drafts))
	for i, d := range drafts {
		if made[i], err = s.make(ctx, d, request.Subject); err != nil {
			return false, fmt.Errorf("sign %s: %w", ref, err)
		}
	}
	return len(made) > 0, signature.Attach(ctx, repository, ref.Digest, made)
}

// draft is a payload to sign, and where the signature goes.
type draft struct {
	place   signature.Place
	payload []byte
}

// missing returns what the request asks for and the signer's own statements lack.
func missing(ref oci.DigestRef, request Request, own []trust.Statement) ([]draft, error) {
	var drafts []draft
	for _, place := range []signature.Place{signature.SignatureTag, signature.Referrer} {
		if slices.ContainsFunc(own, func(s trust.Statement) bool {
			return s.Stored.Place == place && s.Claim.Type == signature.TypeSignature && s.Scope == request.Scope
		}) {
			continue
		}
		payload, err := signature.Approval(ref, request.Scope, place)
		if err != nil {
			return nil, err
		}
		drafts = append(drafts, draft{place, payload})
	}
	if request.Provenance == nil {
		return drafts, nil
	}
	provenance, attested := earlierProvenance(*request.Provenance, own)
	payload, err := provenance.Payload(ref)
	if err != nil {
		return nil, err
	}
	for _, place := range []signature.Place{signature.AttestationTag, signature.Referrer} {
		if !slices.Contains(attested, place) {
			drafts = append(drafts, draft{place, payload})
		}
	}
	return drafts, nil
}

// earlierProvenance returns what was attested before for the same source and path, and where. That names the commit
// that introduced the digest, so it stands, and is what a lost form is made again from.
func earlierProvenance(now signature.Provenance, own []trust.Statement) (signature.Provenance, []signature.Place) {
	standing := now
	var places []signature.Place
	for _, statement := range own {
		earlier := statement.Claim.Provenance()
		if earlier != nil && earlier.Source == now.Source && earlier.Path == now.Path && (earlier.Commit != "" || now.Commit == "") {
			standing, places = *earlier, append(places, statement.Stored.Place)
		}
	}
	return standing, places
}

// make signs a draft, and checks the result as an agent would, so that nothing is stored that no one would accept.
func (s *Signer) make(ctx context.Context, d draft, subject ocispec.Descriptor) (stored signature.Stored, err error) {
	var content sign.Content = &sign.DSSEData{Data: d.payload, PayloadType: signature.StatementPayloadType}
	if d.place == signature.SignatureTag {
		content = &sign.PlainData{Data: d.payload}
	}
	signed := signature.Signed{Payload: d.payload}
	if signed.Bundle, err = s.method.sign(ctx, content); err != nil {
		return stored, err
	}
	if d.place == signature.Referrer {
		stored, err = signed.AsReferrer(subject)
	} else {
		stored, err = signed.InTag()
	}
	if err != nil {
		return stored, err
	}
	if problem := s.verifier.Examine(subject.Digest, []signature.Stored{stored})[0].Problem; problem != "" {
		return stored, fmt.Errorf("the new signature does not verify: %s", problem)
	}
	return stored, nil
}

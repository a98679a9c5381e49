package signature

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/opencontainers/go-digest"

	"github.com/fleet/fleet/internal/oci"
)

const (
	// TypeSignature is the claim that approves of an artifact. No other counts towards a trust rule.
	TypeSignature = "https://sigstore.dev/cosign/sign/v1"
	// TypeProvenance is the claim that says where an artifact came from.
	TypeProvenance = "https://slsa.dev/provenance/v1"

	// StatementPayloadType is the payload type of every envelope.
	StatementPayloadType = "application/vnd.in-toto+json"

	statementType     = "https://in-toto.io/Statement/v1"
	simpleSigningKind = "cosign container image signature"
)

// Claim is what a signed payload says.
type Claim struct {
	// Type is TypeSignature, TypeProvenance, or the predicate type of another attestation.
	Type string
	// Scopes has each digest that the claim is about, with its scope. An empty scope stands for every namespace.
	Scopes    map[digest.Digest]string
	Predicate json.RawMessage
}

// annotations are those of a signed payload. A scope that is no string makes the whole payload malformed.
type annotations struct {
	// Scope is the one Bundle namespace that the signature counts for. It stands where "cosign sign -a" puts it.
	Scope string `json:"fleet.cattle.io/scope,omitempty"`
}

// simpleSigning is the payload of a signature in the tag form.
type simpleSigning struct {
	Critical struct {
		Identity struct {
			Repository string `json:"docker-reference"`
		} `json:"identity"`
		Image struct {
			Digest digest.Digest `json:"docker-manifest-digest"`
		} `json:"image"`
		Type string `json:"type"`
	} `json:"critical"`
	Optional annotations `json:"optional"`
}

// statement is an in-toto statement, the payload of everything else.
type statement struct {
	Type          string             `json:"_type"`
	Subject       []statementSubject `json:"subject"`
	PredicateType string             `json:"predicateType"`
	Predicate     json.RawMessage    `json:"predicate"`
}

type statementSubject struct {
	Name        string            `json:"name,omitempty"`
	Digest      map[string]string `json:"digest"`
	Annotations annotations       `json:"annotations,omitzero"`
}

// Approval returns the payload that is signed to approve of ref, for SignatureTag or Referrer.
func Approval(ref oci.DigestRef, scope string, place Place) ([]byte, error) {
	if place == Referrer {
		return statementPayload(ref, scope, TypeSignature, json.RawMessage("{}"))
	}
	payload := simpleSigning{Optional: annotations{Scope: scope}}
	payload.Critical.Identity.Repository = ref.Repository.String()
	payload.Critical.Image.Digest = ref.Digest
	payload.Critical.Type = simpleSigningKind
	return json.Marshal(payload)
}

func statementPayload(ref oci.DigestRef, scope, predicateType string, predicate json.RawMessage) ([]byte, error) {
	return json.Marshal(statement{
		Type: statementType,
		Subject: []statementSubject{{
			Name:        ref.Repository.String(),
			Digest:      map[string]string{digest.SHA256.String(): ref.Digest.Encoded()},
			Annotations: annotations{Scope: scope},
		}},
		PredicateType: predicateType,
		Predicate:     predicate,
	})
}

// Claim reads the payload. It is worth believing only once the signature has been checked.
func (s Signed) Claim() (Claim, error) {
	envelope := s.Bundle.GetDsseEnvelope()
	if envelope == nil {
		var payload simpleSigning
		if json.Unmarshal(s.Payload, &payload) != nil || payload.Critical.Type != simpleSigningKind {
			return Claim{}, errors.New("its payload is not a cosign signature")
		}
		scopes := map[digest.Digest]string{payload.Critical.Image.Digest: payload.Optional.Scope}
		return Claim{Type: TypeSignature, Scopes: scopes}, nil
	}
	var payload statement
	if envelope.GetPayloadType() != StatementPayloadType || json.Unmarshal(s.Payload, &payload) != nil || payload.PredicateType == "" {
		return Claim{}, fmt.Errorf("its payload, of type %.100q, is not an in-toto statement", envelope.GetPayloadType())
	}
	claim := Claim{Type: payload.PredicateType, Scopes: map[digest.Digest]string{}, Predicate: payload.Predicate}
	for _, subject := range payload.Subject {
		claim.Scopes[digest.NewDigestFromEncoded(digest.SHA256, subject.Digest[digest.SHA256.String()])] = subject.Annotations.Scope
	}
	return claim, nil
}

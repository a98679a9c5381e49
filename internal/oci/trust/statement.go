package trust

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"

	"github.com/opencontainers/go-digest"

	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/signature"
	"github.com/fleet/fleet/internal/text"
)

const (
	maxProblemText = 200
	unknownKey     = "a signature matches no trusted key, so another key made it or it was altered"
)

// Statement is a stored signature or attestation, and what a policy makes of it.
type Statement struct {
	Stored signature.Stored
	// Problem says why it is not believed. If it is empty, a signer that the policy names made it about this digest.
	Problem string
	// Signer is who made it, if it is believed.
	Signer string
	// Claim and Scope are what it says, which is worth nothing if there is a Problem.
	Claim signature.Claim
	Scope string

	authors map[*signer]author
}

// author is the key or identity that made a signature.
type author struct {
	id   string // a key's fingerprint, or an issuer and subject
	name string
}

// Examine checks each signature and attestation on its own, against every signer of the policy. It applies no
// threshold, namespace or denial: Verify does.
func (v *Verifier) Examine(subject digest.Digest, signatures []signature.Stored) []Statement {
	return examine(subject, signatures, v.rules)
}

// ExamineIn is Examine for one who repeats what signers say. It believes no denied key, and no signer whose rule is for
// other namespaces.
func (v *Verifier) ExamineIn(subject digest.Digest, signatures []signature.Stored, scope Scope) []Statement {
	rules := v.rulesFor(scope)
	statements := examine(subject, signatures, rules)
	for i := range statements {
		if statement := &statements[i]; statement.Problem == "" {
			statement.Problem = denial(*statement, rules)
		}
	}
	return statements
}

func examine(subject digest.Digest, signatures []signature.Stored, rules []*rule) []Statement {
	var signers []*signer
	for _, r := range rules {
		signers = append(signers, r.signers...)
	}
	statements := make([]Statement, len(signatures))
	for i, stored := range signatures {
		statement := &statements[i]
		statement.Stored = stored
		if statement.Problem = statement.check(subject, signers); statement.Problem != "" {
			statement.Signer, statement.authors = "", nil
		}
	}
	return statements
}

// check fills in the statement, and returns its problem.
func (s *Statement) check(subject digest.Digest, signers []*signer) string {
	signed, err := s.Stored.Decode()
	if err == nil {
		s.Claim, err = signed.Claim()
	}
	if err != nil {
		return "a signature cannot be read: " + text.Line(err.Error(), maxProblemText)
	}
	if problem := s.findAuthors(signed, signers); problem != "" {
		return problem
	}
	scope, isAbout := s.Claim.Scopes[subject]
	if !isAbout {
		return fmt.Sprintf("the signature of %s was made for another digest", s.Signer)
	}
	s.Scope = scope
	return ""
}

func (s *Statement) findAuthors(signed signature.Signed, signers []*signer) (problem string) {
	s.authors = map[*signer]author{}
	holder := holderOf(signed)
	for _, candidate := range signers {
		for _, key := range candidate.keys {
			if key.made(signed.Signature(), signed.Message()) {
				s.authors[candidate] = author{id: key.fingerprint.String(), name: cmp.Or(candidate.name, keyName(key.fingerprint))}
			}
		}
		if candidate.identity != nil && candidate.identity.names(holder) {
			if err := candidate.identity.check(signed, holder); err != nil {
				problem = fmt.Sprintf("the signature of %s fails against the trusted root: %s", holder, text.Line(err.Error(), maxProblemText))
				continue
			}
			s.authors[candidate] = author{id: holder.issuer + "\x00" + holder.subject, name: cmp.Or(candidate.name, holder.subject)}
		}
		s.Signer = cmp.Or(s.Signer, s.authors[candidate].name)
	}
	switch {
	case len(s.authors) > 0:
		return ""
	case holder != nil:
		return cmp.Or(problem, fmt.Sprintf("it is signed by %s, who is not trusted", holder))
	}
	return describeStranger(signed, signers)
}

// describeStranger says what it can of a signature that no trusted key made. Only a referrer hints at its key.
func describeStranger(signed signature.Signed, signers []*signer) string {
	hint, err := base64.StdEncoding.DecodeString(signed.Bundle.GetVerificationMaterial().GetPublicKey().GetHint())
	if err != nil || len(hint) != sha256.Size {
		return unknownKey
	}
	fingerprint := digest.NewDigestFromBytes(digest.SHA256, hint)
	for _, candidate := range signers {
		for _, key := range candidate.keys {
			if key.fingerprint == fingerprint {
				return fmt.Sprintf("the signature of %s does not match what it signs, so it was altered", candidate.label)
			}
		}
	}
	return fmt.Sprintf("it is signed by key %s, which is not trusted", oci.Short(fingerprint))
}

package inspect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/fleet/fleet/internal/oci/signature"
	"github.com/fleet/fleet/internal/oci/trust"
)

// Claim is one signature or attestation.
type Claim struct {
	// Type is signature, provenance, or another attestation's predicate type.
	Type string `json:"type"`
	// Forms are tag, referrer or both.
	Forms []string `json:"forms"`
	// Signer is known only once a claim has been verified.
	Signer     string                `json:"signer,omitempty"`
	Scope      string                `json:"scope,omitempty"`
	Provenance *signature.Provenance `json:"provenance,omitempty"`
}

const (
	typeSignature  = "signature"
	typeProvenance = "provenance"
)

func newClaim(statement trust.Statement, subject digest.Digest) Claim {
	claim := Claim{
		Type: statement.Claim.Type, Forms: []string{"tag"}, Signer: statement.Signer,
		Scope: statement.Claim.Scopes[subject], Provenance: statement.Claim.Provenance(),
	}
	if statement.Stored.Place == signature.Referrer {
		claim.Forms = []string{"referrer"}
	}
	switch claim.Type {
	case signature.TypeSignature:
		claim.Type = typeSignature
	case signature.TypeProvenance:
		claim.Type = typeProvenance
	}
	return claim
}

// addClaim lists a claim, as a second form of one that says the same if there is such.
func addClaim(claims []Claim, claim Claim) []Claim {
	for i, other := range claims {
		if other.says() == claim.says() && other.Signer == claim.Signer && !slices.Contains(other.Forms, claim.Forms[0]) {
			claims[i].Forms = append(claims[i].Forms, claim.Forms[0])
			return claims
		}
	}
	return append(claims, claim)
}

// String returns the claim on one line.
func (c Claim) String() string {
	line := c.Type
	if c.Signer != "" {
		line += " by " + c.Signer
	}
	return line + strings.TrimPrefix(c.says(), c.Type) + " (" + strings.Join(c.Forms, ", ") + ")"
}

func (c Claim) says() string {
	switch p := c.Provenance; {
	case c.Type == typeSignature && c.Scope == "":
		return c.Type + ", for every namespace"
	case c.Type == typeSignature:
		return c.Type + ", for the namespace " + c.Scope
	case p == nil:
		return c.Type
	default:
		line := c.Type + ": from " + cmp.Or(p.Source, "an unnamed source")
		if p.Commit != "" {
			line += ", commit " + p.Commit
		}
		if p.Path != "" {
			line += ", path " + p.Path
		}
		return line + ", built by Fleet " + p.Builder
	}
}

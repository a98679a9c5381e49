package trust

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"regexp"

	sigstorebundle "github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/fulcio/certificate"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/verify"

	"github.com/fleet/fleet/internal/bundle/yamldoc"
	"github.com/fleet/fleet/internal/oci/signature"
)

// identity is a keyless signer.
type identity struct {
	issuer  string
	subject *regexp.Regexp
	root    *verify.Verifier
}

// parseTrustedRoot returns a verifier that demands an entry in one of the root's logs, made while the certificate was
// valid. If the root has certificate transparency logs, the certificate must be in one too.
func parseTrustedRoot(text string) (*verify.Verifier, error) {
	data, err := yamldoc.UTF8([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("trustedRoot: %w", err)
	}
	material, err := root.NewTrustedRootFromJSON(data)
	if err != nil {
		return nil, fmt.Errorf("trustedRoot is not the content of a trusted_root.json: %w", err)
	}
	if len(material.FulcioCertificateAuthorities()) == 0 || len(material.RekorLogs()) == 0 {
		return nil, errors.New(`trustedRoot needs a certificate authority and a transparency log; "cosign trusted-root create" makes one`)
	}
	demands := []verify.VerifierOption{verify.WithTransparencyLog(1), verify.WithObserverTimestamps(1)}
	if len(material.CTLogs()) > 0 {
		demands = append(demands, verify.WithSignedCertificateTimestamps(1))
	}
	return verify.NewVerifier(material, demands...)
}

func newIdentity(signer Signer, trustedRoot *verify.Verifier) (*identity, error) {
	switch {
	case signer.Issuer == "" || (signer.Subject == "") == (signer.SubjectRegexp == ""):
		return nil, errors.New("give either a key, or an issuer with one of subject and subjectRegexp")
	case trustedRoot == nil:
		return nil, errors.New("a keyless signer needs the rule's trustedRoot")
	}
	pattern := regexp.QuoteMeta(signer.Subject) + signer.SubjectRegexp
	// It is compiled alone first, so that a stray parenthesis cannot slip out of the anchors.
	if _, err := regexp.Compile(pattern); err != nil {
		return nil, fmt.Errorf("subjectRegexp: %w", err)
	}
	subject, err := regexp.Compile("^(?:" + pattern + ")$")
	if err != nil {
		return nil, fmt.Errorf("subjectRegexp: %w", err)
	}
	return &identity{issuer: signer.Issuer, subject: subject, root: trustedRoot}, nil
}

// holder is whom a certificate names.
type holder struct{ issuer, subject string }

func (h holder) String() string { return fmt.Sprintf("%.200q of %.200q", h.subject, h.issuer) }

// holderOf reads a signature's certificate, without checking it. It is nil if there is none that can be read.
func holderOf(signed signature.Signed) *holder {
	parsed, err := x509.ParseCertificate(signed.Certificate())
	if err != nil {
		return nil
	}
	summary, err := certificate.SummarizeCertificate(parsed)
	if err != nil {
		return nil
	}
	return &holder{issuer: summary.Issuer, subject: summary.SubjectAlternativeName}
}

func (i *identity) names(h *holder) bool {
	return h != nil && h.issuer == i.issuer && i.subject.MatchString(h.subject)
}

// check verifies the certificate, the log entry and the signature of one whose holder the identity names.
func (i *identity) check(signed signature.Signed, h *holder) error {
	entity, err := sigstorebundle.NewBundle(signed.Bundle)
	if err != nil {
		return err
	}
	expected, err := verify.NewShortCertificateIdentity(h.issuer, "", h.subject, "")
	if err != nil {
		return err
	}
	// The caller compares the claim's digest, for keys and identities alike.
	content := verify.WithoutArtifactUnsafe()
	if signed.Bundle.GetDsseEnvelope() == nil {
		content = verify.WithArtifact(bytes.NewReader(signed.Payload))
	}
	_, err = i.root.Verify(entity, verify.NewPolicy(content, verify.WithCertificateIdentity(expected)))
	return err
}

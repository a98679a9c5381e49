package oci_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/signature"
	"github.com/fleet/fleet/internal/oci/signing"
	"github.com/fleet/fleet/internal/oci/trust"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/sigstoreserver"
)

const issuer = "https://issuer.example.com"

func keyless(t *testing.T, services *sigstoreserver.Server, email string) *signing.Signer {
	return must.Get(signing.NewKeyless(t.Context(), signing.Keyless{
		IdentityToken: sigstoreserver.Token(issuer, email), FulcioURL: services.URL, RekorURL: services.URL,
	}))
}

func TestKeylessSignaturesAreCheckedOffline(t *testing.T) {
	t.Parallel()
	services, s := sigstoreserver.New(t), inMemory(t)
	_, ref := s.publish(keyless(t, services, "ci@example.com"), tenant, "a")
	rule := func(root string, threshold int, signers ...trust.Signer) *trust.Verifier {
		return rules(trust.Rule{TrustedRoot: root, Threshold: threshold, Signers: signers})
	}
	exact := trust.Signer{Issuer: issuer, Subject: "ci@example.com"}
	anyone := trust.Signer{Issuer: issuer, SubjectRegexp: `.*@example\.com`}

	// A root that has a certificate transparency log, in which the test CA's certificates are not.
	var withCT map[string]json.RawMessage
	must.Do(json.Unmarshal([]byte(services.TrustedRoot), &withCT))
	withCT["ctlogs"] = withCT["tlogs"]
	// A root with the right log and another CA.
	var otherCA map[string]json.RawMessage
	otherRoot := sigstoreserver.New(t).TrustedRoot
	must.Do(json.Unmarshal([]byte(otherRoot), &otherCA))
	otherCA["tlogs"] = withCT["tlogs"]

	for _, place := range []signature.Place{signature.SignatureTag, signature.Referrer} {
		stored := s.signatures(ref.Digest, place)
		for _, signer := range []trust.Signer{exact, anyone} {
			verified, err := rule(services.TrustedRoot, 1, signer).Verify(ref.Digest, stored, trust.Namespace(tenant))
			if err != nil || !slices.Equal(verified.Signers(), []string{"ci@example.com"}) {
				t.Errorf("%s, %+v: %v, %v", place, signer, verified.Signers(), err)
			}
		}
		for _, refused := range []struct {
			verifier *trust.Verifier
			want     string
		}{
			{rule(services.TrustedRoot, 1, trust.Signer{Issuer: issuer, Subject: "c.@example.com"}), `"ci@example.com" of`},
			{rule(services.TrustedRoot, 1, trust.Signer{Issuer: issuer, SubjectRegexp: "ci|other"}), "who is not trusted"},
			{rule(services.TrustedRoot, 1, trust.Signer{Issuer: issuer + ".org", Subject: exact.Subject}), "who is not trusted"},
			{rule(otherRoot, 1, exact), "not enough verified log entries"},
			{rule(string(must.Get(json.Marshal(otherCA))), 1, exact), "leaf certificate"},
			{rule(string(must.Get(json.Marshal(withCT))), 1, exact), "signed certificate timestamp"},
			{ci().Verifier(), "who is not trusted"},
		} {
			_, err := refused.verifier.Verify(ref.Digest, stored, trust.Namespace(tenant))
			wantError(t, err, oci.ErrUntrusted, refused.want)
		}
	}

	unlogged := s.signatures(ref.Digest, signature.SignatureTag)
	maps.DeleteFunc(unlogged[0].Layer.Annotations, func(name, _ string) bool { return name == "dev.sigstore.cosign/bundle" })
	_, err := rule(services.TrustedRoot, 1, exact).Verify(ref.Digest, unlogged, trust.Namespace(tenant))
	wantError(t, err, oci.ErrUntrusted, "not enough verified log entries")

	// One identity fits both signers, and must not count as two. A second one then completes the rule, though the
	// first to sign fits the signer that the second needs.
	two := rule(services.TrustedRoot, 2, anyone, exact)
	_, err = pullOnce(ref, two)
	wantError(t, err, oci.ErrMissing, "needs 2 different signers and has 1")
	s.sign(keyless(t, services, "manager@example.com"), ref.Digest, "")
	if _, err := pullOnce(ref, two); err != nil {
		t.Error(err)
	}
}

func TestKeylessPublishingAgainWritesNothing(t *testing.T) {
	t.Parallel()
	services, s := sigstoreserver.New(t), inMemory(t)
	s.publish(keyless(t, services, "ci@example.com"), "", "a")
	writes, entries := len(s.server.Writes()), services.Entries()
	s.publish(keyless(t, services, "ci@example.com"), "", "a")
	if len(s.server.Writes()) != writes || services.Entries() != entries {
		t.Errorf("a new certificate for the same identity wrote %v", s.server.Writes()[writes:])
	}
}

func TestStockCosignVerifiesOurKeylessSignatures(t *testing.T) {
	t.Parallel()
	services, s := sigstoreserver.New(t), inMemory(t)
	_, ref := s.publish(keyless(t, services, "ci@example.com"), "", "a")
	two, three := bothCosigns(t)
	two.write("root.json", services.TrustedRoot)
	flags := []string{
		"--trusted-root", "root.json", "--insecure-ignore-sct", "--rekor-url", services.URL,
		"--certificate-identity", "ci@example.com", "--certificate-oidc-issuer", issuer, ref.String(),
	}
	two.run(append([]string{"verify"}, flags...)...)
	three.run(append([]string{"verify"}, flags...)...)
	attestation := append([]string{"verify-attestation", "--type", "slsaprovenance1"}, flags...)
	three.run(attestation...)
	two.run(append(attestation, "--new-bundle-format")...) // It takes a trusted root for attestations in this form only.
}

func TestWeVerifyKeylessSignaturesOfStockCosign(t *testing.T) {
	t.Parallel()
	services, s := sigstoreserver.New(t), inMemory(t)
	two, three := bothCosigns(t)
	two.write("root.json", services.TrustedRoot)
	verifier := rules(trust.Rule{TrustedRoot: services.TrustedRoot, Signers: []trust.Signer{{Issuer: issuer, Subject: "ci@example.com"}}})
	for cosign, flags := range map[stock][]string{two: nil, three: {"--use-signing-config=false"}} {
		_, ref := s.publish(nil, "", cosign.program)
		cosign.run(append(append([]string{"sign"}, flags...), "-y", "--trusted-root", "root.json", "--insecure-skip-verify",
			"--fulcio-url", services.URL, "--rekor-url", services.URL,
			"--identity-token", sigstoreserver.Token(issuer, "ci@example.com"), ref.String())...)
		if _, err := pullOnce(ref, verifier); err != nil {
			t.Errorf("%s: %v", cosign.program, err)
		}
	}
}

func TestKeylessFailuresKeepTheTokenToThemselves(t *testing.T) {
	t.Parallel()
	services := sigstoreserver.New(t)
	token := sigstoreserver.Token(issuer, "ci@example.com") + "forged"
	_, err := signing.NewKeyless(t.Context(), signing.Keyless{IdentityToken: token, FulcioURL: services.URL, RekorURL: services.URL})
	if err == nil || !strings.Contains(err.Error(), "the token *** is not valid") {
		t.Errorf("err = %v", err)
	}
	withUser := strings.Replace(services.URL, "//", "//me:hunter2@", 1)
	_, err = signing.NewKeyless(t.Context(), signing.Keyless{IdentityToken: token, FulcioURL: withUser})
	if err == nil || !strings.Contains(err.Error(), "URL of Fulcio") || !strings.Contains(err.Error(), "URL of Rekor") ||
		strings.Contains(err.Error(), "hunter2") {
		t.Errorf("err = %v", err)
	}
}

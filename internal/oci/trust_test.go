package oci_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/inspect"
	"github.com/fleet/fleet/internal/oci/signature"
	"github.com/fleet/fleet/internal/oci/signing"
	"github.com/fleet/fleet/internal/oci/trust"
	"github.com/fleet/fleet/internal/testbed/must"
)

// signedBy returns an artifact's digest, and the signatures of each key for every namespace.
func signedBy(t *testing.T, keys ...key) (oci.DigestRef, [][]signature.Stored) {
	var ref oci.DigestRef
	var signatures [][]signature.Stored
	for _, k := range keys {
		s := inMemory(t)
		_, ref = s.publish(k.Signer, "", "a")
		signatures = append(signatures, s.signatures(ref.Digest))
	}
	return ref, signatures
}

func TestTrustRules(t *testing.T) {
	t.Parallel()
	ref, by := signedBy(t, ci(), manager(), stranger())
	byCI, byManager, byStranger := by[0], by[1], by[2]
	justCI, pair := []trust.Signer{ci().as("ci")}, []trust.Signer{ci().as("ci"), manager().as("manager")}
	fingerprint := must.Get(trust.Fingerprint(ci().Public)).String()
	for name, test := range map[string]struct {
		rules      []trust.Rule
		signatures []signature.Stored
		kind       error  // nil if it is trusted
		want       string // the signers and service account, or part of the error
	}{
		"any one signer":        {[]trust.Rule{{Signers: pair}}, byManager, nil, "[manager] "},
		"a stranger harms none": {[]trust.Rule{{Signers: justCI}}, slices.Concat(byStranger, byCI), nil, "[ci] "},
		"threshold met":         {[]trust.Rule{{Signers: pair, Threshold: 2}}, slices.Concat(byManager, byCI), nil, "[ci manager] "},
		"threshold awaited":     {[]trust.Rule{{Name: "prod", Signers: pair, Threshold: 2}}, byCI, oci.ErrMissing, `rule "prod" needs 2`},
		"a stranger fills no threshold": {
			[]trust.Rule{{Signers: pair, Threshold: 2}}, slices.Concat(byCI, byStranger), oci.ErrUntrusted, "has 1 (ci); it is signed by key",
		},
		"two keys of one signer count once": {
			[]trust.Rule{{Threshold: 2, Signers: []trust.Signer{{Name: "ci", Key: string(ci().Public) + string(stranger().Public)}, pair[1]}}},
			slices.Concat(byCI, byStranger), oci.ErrMissing, "has 1 (ci)",
		},
		"two rules do not pool signers": {
			[]trust.Rule{{Signers: pair, Threshold: 2}, {Signers: []trust.Signer{pair[1], stranger().as("other")}, Threshold: 2}},
			slices.Concat(byCI, byStranger), oci.ErrMissing, "needs 2",
		},
		"namespace by pattern": {[]trust.Rule{{Signers: justCI, Namespaces: []string{"x", "tenant-*"}}}, byCI, nil, "[ci] "},
		"no rule for the namespace": {
			[]trust.Rule{{Signers: justCI, Namespaces: []string{"tenant"}}}, byCI, oci.ErrUntrusted, `no trust rule is for the namespace "tenant-a"`,
		},
		"another namespace's signer": {
			[]trust.Rule{{Signers: justCI, Namespaces: []string{"tenant-b"}}, {Signers: pair[1:]}}, byCI, oci.ErrUntrusted, "is not trusted",
		},
		"key denied by fingerprint": {[]trust.Rule{{Signers: pair, DeniedKeys: []string{fingerprint}}}, byCI, oci.ErrUntrusted, "which rule 1 denies"},
		"key denied by a later rule": {
			[]trust.Rule{{Signers: justCI}, {Signers: pair[1:], DeniedKeys: []string{string(ci().Public)}}}, byCI, oci.ErrUntrusted, "which rule 2 denies",
		},
		"a denied key harms no other": {[]trust.Rule{{Signers: pair, DeniedKeys: []string{fingerprint}}}, slices.Concat(byCI, byManager), nil, "[manager] "},
		"digest denied by a later rule": {
			[]trust.Rule{{Signers: justCI}, {Signers: pair[1:], DeniedDigests: []string{ref.Digest.String()}}}, byCI, oci.ErrUntrusted, "rule 2 denies this digest",
		},
		"digest denied in another namespace": {
			[]trust.Rule{{Signers: justCI, Namespaces: []string{"b"}, DeniedDigests: []string{ref.Digest.String()}}, {Signers: justCI}}, byCI, nil, "[ci] ",
		},
		"the first rule met gives the account": {
			[]trust.Rule{{Signers: pair, Threshold: 2}, {Signers: justCI, ServiceAccount: "confined"}, {Signers: justCI}}, byCI, nil, "[ci] confined",
		},
	} {
		t.Run(name, func(t *testing.T) {
			verified, err := rules(test.rules...).Verify(ref.Digest, test.signatures, trust.Namespace(tenant))
			if test.kind != nil {
				wantError(t, err, test.kind, test.want)
			} else if got := fmt.Sprint(verified.Signers(), " ", verified.ServiceAccount()); err != nil || got != test.want {
				t.Errorf("got %q, %v; want %q", got, err, test.want)
			}
			if (err == nil) != (verified.Digest() == ref.Digest) {
				t.Errorf("proof for %q, with the error %v", verified.Digest(), err)
			}
		})
	}
}

// A hub names the namespace, so no name may stand for all of them.
func TestNoNamespaceEscapesAScope(t *testing.T) {
	t.Parallel()
	s := inMemory(t)
	_, ref := s.publish(ci().Signer, tenant, "a")
	for _, namespace := range []string{"", "*", "tenant-*", "Tenant-A", tenant + "/"} {
		_, err := ci().Verifier().VerifyIn(t.Context(), s, ref.Digest, trust.Namespace(namespace))
		wantError(t, err, oci.ErrUntrusted, "another scope")
	}
	if _, err := ci().Verifier().VerifyIn(t.Context(), s, ref.Digest, trust.AnyNamespace()); err != nil {
		t.Error(err)
	}
}

// Whoever has stolen a key, or signs for another tenant, must not write the source and commit of an audit.
func TestProvenanceIsBelievedOnlyFromThoseTrustedInTheScope(t *testing.T) {
	t.Parallel()
	s := inMemory(t)
	_, ref := s.publish(ci().Signer, "", "a")
	s.sign(manager().Signer, ref.Digest, "")
	pair := []trust.Signer{ci().as("ci"), manager().as("manager")}
	for name, test := range map[string]struct {
		verifier *trust.Verifier
		believed bool
	}{
		"trusted":        {rules(trust.Rule{Signers: pair}), true},
		"denied":         {rules(trust.Rule{Signers: pair, DeniedKeys: []string{string(ci().Public)}}), false},
		"another tenant": {rules(trust.Rule{Signers: pair[:1], Namespaces: []string{"tenant-b"}}, trust.Rule{Signers: pair[1:]}), false},
	} {
		inspector := inspect.Inspector{Repository: s.Repository, Verifier: test.verifier, Scope: trust.Namespace(tenant)}
		verdict := inspector.Verify(t.Context(), ref.Digest, nil)
		claims := verdict.Artifacts[0].Claims
		if !verdict.Verified || slices.ContainsFunc(claims, func(c inspect.Claim) bool { return c.Provenance != nil }) != test.believed {
			t.Errorf("%s: the verdict is %v, with the claims %v", name, verdict.Err(), claims)
		}
	}
}

// It would be neither an attestation, which approves of nothing, nor a signature.
func TestAStatementOfNoTypeClaimsNothing(t *testing.T) {
	t.Parallel()
	s := inMemory(t)
	_, ref := s.publish(ci().Signer, "", "a")
	signed := must.Get(s.signatures(ref.Digest, signature.AttestationTag)[0].Decode())
	signed.Payload = []byte(strings.ReplaceAll(string(signed.Payload), signature.TypeProvenance, ""))
	if claim, err := signed.Claim(); err == nil {
		t.Errorf("it claims %+v", claim)
	}
}

func TestThresholdCountsDistinctSignersInAnyOrderAndForm(t *testing.T) {
	t.Parallel()
	ref, by := signedBy(t, ci(), manager(), stranger())
	random := rand.New(rand.NewPCG(3, 4))
	for range 100 {
		var signatures []signature.Stored
		distinct := map[int]bool{}
		for range random.IntN(7) {
			who := random.IntN(len(by))
			stored := by[who][random.IntN(len(by[who]))]
			signatures = append(signatures, stored)
			if must.Get(must.Get(stored.Decode()).Claim()).Type == signature.TypeSignature {
				distinct[who] = true
			}
		}
		threshold := 1 + random.IntN(3)
		verifier := rules(trust.Rule{Threshold: threshold, Signers: []trust.Signer{ci().as("a"), manager().as("b"), stranger().as("c")}})
		if _, err := verifier.Verify(ref.Digest, signatures, trust.Namespace(tenant)); (err == nil) != (len(distinct) >= threshold) {
			t.Fatalf("%d signers against a threshold of %d: %v", len(distinct), threshold, err)
		}
	}
}

func TestMistakesInRulesAreRefusedByName(t *testing.T) {
	t.Parallel()
	key := fmt.Sprintf("{key: %q}", ci().Public)
	rule := func(fields string) string { return "rules: [{signers: [" + key + "], " + fields + "}]" }
	signer := func(fields string) string { return "rules: [{name: prod, signers: [" + fields + "]}]" }
	for input, want := range map[string]string{
		"":                                             "no trust rules",
		"- signers: []":                                `a map with the field "rules"`,
		"rules: [\n{":                                  "line",
		"rules: []\nrules: []":                         `line 2 repeats the field "rules"`,
		"rules: [{}]":                                  "rule 1: it has no signers",
		rule("treshold: 2"):                            `unknown field "rules[0].treshold"`,
		rule("Threshold: 2"):                           `unknown field "rules[0].Threshold"`,
		rule("threshold: two"):                         "threshold",
		rule("threshold: 2"):                           "from 1 to the number of signers, 1",
		rule("threshold: -1"):                          "the threshold is -1",
		rule("namespaces: []"):                         "an empty list",
		rule("namespaces: ['[a']"):                     `"[a" is not a namespace`,
		rule("deniedDigests: [abc]"):                   `deniedDigests: "abc" is not a digest`,
		rule("deniedKeys: ['sha256:ab']"):              "deniedKeys:",
		rule("deniedKeys: [ci]"):                       "deniedKeys: a public key is missing",
		rule("trustedRoot: '{}'"):                      "trustedRoot",
		signer(key + "," + key):                        `rule "prod": signers 1 and 2 are both key`,
		signer("{name: ci}"):                           "signer 1: give either a key",
		signer("{issuer: a}"):                          "one of subject and subjectRegexp",
		signer("{issuer: a, subject: b}"):              "needs the rule's trustedRoot",
		signer("{key: x, issuer: a}"):                  "both a key and a keyless identity",
		signer(fmt.Sprintf("{key: %q}", ci().Private)): "this is a private key",
		signer(fmt.Sprintf("{key: %q}", string(ci().Public)+string(ci().Public[:60]))): "missing or damaged",
	} {
		policy, err := trust.ParsePolicy([]byte(input))
		if err == nil {
			_, err = trust.NewVerifier(policy)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: %v, want %s", input, err, want)
		}
	}
}

// asSavedOnWindows is UTF-16 with a byte order mark and CRLF, as PowerShell writes a file.
func asSavedOnWindows(text []byte) (saved []byte) {
	for _, unit := range utf16.Encode([]rune("\ufeff" + strings.ReplaceAll(string(text), "\n", "\r\n"))) {
		saved = binary.LittleEndian.AppendUint16(saved, unit)
	}
	return saved
}

func TestKeysAndRulesWorkAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	ref, by := signedBy(t, key{Signer: must.Get(signing.LoadKey(asSavedOnWindows(ci().Private), []byte(password)))})
	for _, policy := range []trust.Policy{
		must.Get(trust.PolicyFromKeys(asSavedOnWindows(slices.Concat(manager().Public, ci().Public, ci().Public)))),
		must.Get(trust.ParsePolicy(asSavedOnWindows(fmt.Appendf(nil, "---\nrules:\n- signers:\n  - key: %q\n---\n", ci().Public)))),
	} {
		if _, err := rules(policy.Rules...).Verify(ref.Digest, by[0], trust.Namespace(tenant)); err != nil {
			t.Error(err)
		}
	}
}

func TestMistakenKeysAreRefusedByName(t *testing.T) {
	t.Parallel()
	if _, err := signing.LoadKey(ci().Private, nil); !errors.Is(err, signing.ErrPassword) {
		t.Errorf("no password: %v", err)
	}
	for input, want := range map[string]string{
		"":                  "not PEM",
		string(ci().Public): "this is a public key",
		strings.ReplaceAll(string(ci().Private), "ENCRYPTED SIGSTORE", "OPENSSH"): "cosign import-key-pair",
	} {
		if _, err := signing.LoadKey([]byte(input), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: %v, want %s", input, err, want)
		}
	}
}

func BenchmarkVerify(b *testing.B) {
	s := inMemory(b)
	_, ref := s.publish(ci().Signer, tenant, "a")
	signatures := s.signatures(ref.Digest, signature.SignatureTag)
	for b.Loop() {
		must.Get(ci().Verifier().Verify(ref.Digest, signatures, trust.Namespace(tenant)))
	}
}

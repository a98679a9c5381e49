package trust

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/signature"
)

// maxListed bounds the problems and signers in one message.
const maxListed = 3

var (
	// ErrUnsigned is the oci.ErrMissing of an artifact that has no signature at all.
	ErrUnsigned = oci.Missingf("it has no signature")
	// ErrForbidden is the oci.ErrUntrusted of an artifact that no signature could make trusted.
	ErrForbidden = oci.Untrustedf("it is forbidden")
)

// Verifier is a policy made ready for use. It is safe for concurrent use.
type Verifier struct {
	rules    []*rule
	insecure bool
}

// NewVerifier checks a policy. One with no rules is refused.
func NewVerifier(policy Policy) (*Verifier, error) {
	if len(policy.Rules) == 0 {
		return nil, errors.New("there are no trust rules, so nothing would be trusted; give at least one")
	}
	v := &Verifier{}
	for i, spec := range policy.Rules {
		r, err := compileRule(spec, i)
		if err != nil {
			return nil, err
		}
		v.rules = append(v.rules, r)
	}
	return v, nil
}

// Insecure returns a verifier that accepts everything, signed or not.
func Insecure() *Verifier { return &Verifier{insecure: true} }

// Confines tells whether some rule for the scope confines bundles to a service account.
func (v *Verifier) Confines(scope Scope) bool {
	return slices.ContainsFunc(v.rules, func(r *rule) bool { return r.covers(scope) && r.serviceAccount != "" })
}

// MetBy names a rule that whoever holds the given PEM public keys could meet alone.
func (v *Verifier) MetBy(pem string) (rule string, met bool) {
	held, err := parseKeys([]byte(pem))
	if err != nil {
		return "", false
	}
	for _, r := range v.rules {
		counts := func(key publicKey) bool {
			return !slices.Contains(r.deniedKeys, key.fingerprint) &&
				slices.ContainsFunc(held, func(other publicKey) bool { return other.fingerprint == key.fingerprint })
		}
		signers := slices.DeleteFunc(slices.Clone(r.signers), func(s *signer) bool { return !slices.ContainsFunc(s.keys, counts) })
		if len(signers) >= r.threshold {
			return r.name, true
		}
	}
	return "", false
}

// Scope is where an artifact is about to be used.
type Scope struct {
	namespace string
	any       bool
}

// Namespace is the scope of a Bundle in that namespace of the hub.
func Namespace(name string) Scope { return Scope{namespace: name} }

// AnyNamespace is the scope of one who looks at an artifact and does not deploy it. Every rule applies, and a
// signature counts whatever its scope. No name given to Namespace means the same.
func AnyNamespace() Scope { return Scope{any: true} }

// Verified is the proof that a digest met a policy. Only a Verifier makes one, and content is read only with one.
type Verified struct {
	digest         digest.Digest
	signers        []string
	ignored        []string
	serviceAccount string
	provisional    bool
}

// Digest returns the digest that was verified.
func (v Verified) Digest() digest.Digest { return v.digest }

// Signers names those whose signatures met the rule. There are none if verification is off.
func (v Verified) Signers() []string { return v.signers }

// Ignored says what was wrong with the signatures that did not count.
func (v Verified) Ignored() []string { return v.ignored }

// ServiceAccount returns the account that the rule confines the bundle to, if any.
func (v Verified) ServiceAccount() string { return v.serviceAccount }

// Settled tells whether no further signature could change what Verify returned. Even a success is not settled while an
// earlier rule, with another service account, has yet to be met.
func Settled(verified Verified, verdict error) bool {
	return verdict == nil && !verified.provisional || errors.Is(verdict, ErrForbidden)
}

// VerifyIn verifies subject with its signatures in source. It reads the referrers only if the tag is not enough.
func (v *Verifier) VerifyIn(ctx context.Context, source signature.Source, subject digest.Digest, scope Scope) (Verified, error) {
	var found []signature.Stored
	verified, verdict := v.Verify(subject, nil, scope)
	for _, place := range []signature.Place{signature.SignatureTag, signature.Referrer} {
		if Settled(verified, verdict) {
			break
		}
		more, err := signature.List(ctx, source, subject, place)
		if err != nil {
			return Verified{}, err
		}
		found = append(found, more...)
		verified, verdict = v.Verify(subject, found, scope)
	}
	return verified, verdict
}

// Verify decides whether the signatures, of either form, make subject trusted in the scope. It fails with
// oci.ErrMissing if all that is wrong is a signature that has yet to come, and otherwise with oci.ErrUntrusted.
func (v *Verifier) Verify(subject digest.Digest, signatures []signature.Stored, scope Scope) (Verified, error) {
	if v.insecure {
		return Verified{digest: subject}, nil
	}
	rules := v.rulesFor(scope)
	if len(rules) == 0 {
		return Verified{}, fmt.Errorf("%w: no trust rule is for the namespace %q; add it to a rule", ErrForbidden, scope.namespace)
	}
	for _, r := range rules {
		if slices.Contains(r.deniedDigests, subject) {
			return Verified{}, fmt.Errorf("%w: trust %s denies this digest; deploy another version", ErrForbidden, r.name)
		}
	}
	approvals, problems := sift(examine(subject, signatures, rules), rules, scope)
	closest := rules[0]
	for i, r := range rules {
		signers, _ := r.roll(approvals)
		if len(signers) >= r.threshold {
			provisional := slices.ContainsFunc(rules[:i], func(earlier *rule) bool { return earlier.serviceAccount != r.serviceAccount })
			return Verified{
				digest: subject, signers: signers, ignored: problems, serviceAccount: r.serviceAccount, provisional: provisional,
			}, nil
		}
		if len(signers) > len(closest.assign(approvals)) {
			closest = r
		}
	}
	return Verified{}, closest.refusal(approvals, problems)
}

func (v *Verifier) rulesFor(scope Scope) []*rule {
	return slices.DeleteFunc(slices.Clone(v.rules), func(r *rule) bool { return !r.covers(scope) })
}

// sift returns the signatures that count in the scope, and what is wrong with those that do not. Attestations are
// neither: they describe an artifact, and approve of nothing.
func sift(statements []Statement, rules []*rule, scope Scope) (approvals []Statement, problems []string) {
	for _, statement := range statements {
		isAttestation := statement.Stored.Place == signature.AttestationTag ||
			statement.Claim.Type != "" && statement.Claim.Type != signature.TypeSignature
		if isAttestation {
			continue
		}
		problem := objection(statement, rules, scope)
		if problem == "" {
			approvals = append(approvals, statement)
		} else if !slices.Contains(problems, problem) {
			problems = append(problems, problem)
		}
	}
	if len(problems) > 1 { // It says little, and mostly repeats what the same signature's referrer says better.
		problems = slices.DeleteFunc(problems, func(problem string) bool { return problem == unknownKey })
	}
	return approvals, problems
}

func objection(statement Statement, rules []*rule, scope Scope) string {
	if problem := cmp.Or(statement.Problem, denial(statement, rules)); problem != "" {
		return problem
	}
	if !scope.any && statement.Scope != "" && statement.Scope != scope.namespace {
		// The other namespace is another tenant's, so it is not named.
		return fmt.Sprintf("the signature of %s has another scope than the namespace %q", statement.Signer, scope.namespace)
	}
	return ""
}

// denial says which rule denies the key that made a statement, if any does.
func denial(statement Statement, rules []*rule) string {
	for _, r := range rules {
		for _, by := range statement.authors {
			if slices.Contains(r.deniedKeys, digest.Digest(by.id)) {
				return fmt.Sprintf("it is signed by %s, which %s denies", keyName(digest.Digest(by.id)), r.name)
			}
		}
	}
	return ""
}

// roll names the rule's signers who have signed, and those who have not.
func (r *rule) roll(approvals []Statement) (signed, absent []string) {
	assigned := r.assign(approvals)
	for _, s := range r.signers {
		if by, ok := assigned[s]; ok {
			signed = append(signed, by.name)
		} else {
			absent = append(absent, s.label)
		}
	}
	return signed, absent
}

func (r *rule) refusal(approvals []Statement, problems []string) error {
	signed, absent := r.roll(approvals)
	if len(signed) == 0 && len(problems) == 0 {
		return fmt.Errorf(`%w; if it was copied, the tool likely left the signatures behind, so copy them too; `+
			`otherwise sign it as %s with "fleet bundle sign"`, ErrUnsigned, some(absent, " or "))
	}
	kind := oci.Untrustedf
	if len(problems) == 0 {
		kind = oci.Missingf
	}
	if len(signed) > 0 {
		count := fmt.Sprintf("%s needs %d different signers and has %d (%s)", r.name, r.threshold, len(signed), some(signed, ", "))
		problems = append([]string{count}, problems...)
	}
	return kind(`%s; sign it as %s with "fleet bundle sign", or change the trust rules`, some(problems, "; "), some(absent, " or "))
}

func some(items []string, separator string) string {
	if len(items) > maxListed {
		items = append(slices.Clone(items[:maxListed]), fmt.Sprintf("%d more", len(items)-maxListed))
	}
	return strings.Join(items, separator)
}

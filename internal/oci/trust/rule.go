package trust

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/sigstore/sigstore-go/pkg/verify"

	"github.com/fleet/fleet/internal/oci"
)

var namespacePattern = regexp.MustCompile(`^[a-z0-9*-]+$`)

// rule is a Rule that was checked and parsed.
type rule struct {
	name           string
	namespaces     []string
	signers        []*signer
	threshold      int
	deniedKeys     []digest.Digest
	deniedDigests  []digest.Digest
	serviceAccount string
}

// signer has keys or an identity.
type signer struct {
	name     string // as the rule gives it, if it does
	label    string // for a message about a signer who has not signed
	keys     []publicKey
	identity *identity
}

func compileRule(spec Rule, position int) (*rule, error) {
	r := &rule{
		name:           "rule " + strconv.Itoa(position+1),
		namespaces:     spec.Namespaces,
		threshold:      cmp.Or(spec.Threshold, 1),
		serviceAccount: spec.ServiceAccount,
	}
	if spec.Name != "" {
		r.name = "rule " + strconv.Quote(spec.Name)
	}
	if err := cmp.Or(checkShape(spec), r.compileSigners(spec), r.compileDenials(spec)); err != nil {
		return nil, fmt.Errorf("trust %s: %w", r.name, err)
	}
	return r, nil
}

func checkShape(spec Rule) error {
	switch {
	case len(spec.Signers) == 0:
		return errors.New("it has no signers; give at least one")
	case spec.Threshold < 0 || spec.Threshold > len(spec.Signers):
		return fmt.Errorf("the threshold is %d, and must be from 1 to the number of signers, %d", spec.Threshold, len(spec.Signers))
	case spec.Namespaces != nil && len(spec.Namespaces) == 0:
		return errors.New("namespaces is an empty list; name some, or leave the field out to mean all")
	}
	for _, namespace := range spec.Namespaces {
		if !namespacePattern.MatchString(namespace) {
			return fmt.Errorf("%q is not a namespace; use lower-case letters, digits, dashes and *", namespace)
		}
	}
	return nil
}

func (r *rule) compileSigners(spec Rule) (err error) {
	var trustedRoot *verify.Verifier
	if spec.TrustedRoot != "" {
		if trustedRoot, err = parseTrustedRoot(spec.TrustedRoot); err != nil {
			return err
		}
	}
	owners := map[digest.Digest]int{}
	for i, signerSpec := range spec.Signers {
		s, err := compileSigner(signerSpec, trustedRoot)
		if err != nil {
			return fmt.Errorf("signer %d: %w", i+1, err)
		}
		for _, key := range s.keys {
			if first, seen := owners[key.fingerprint]; seen {
				return fmt.Errorf("signers %d and %d are both %s, and one signer cannot count twice; remove one",
					first+1, i+1, keyName(key.fingerprint))
			}
			owners[key.fingerprint] = i
		}
		r.signers = append(r.signers, s)
	}
	return nil
}

func compileSigner(spec Signer, trustedRoot *verify.Verifier) (*signer, error) {
	if spec.Key == "" {
		identity, err := newIdentity(spec, trustedRoot)
		return &signer{name: spec.Name, label: cmp.Or(spec.Name, spec.Subject, spec.SubjectRegexp), identity: identity}, err
	}
	if spec.Issuer != "" || spec.Subject != "" || spec.SubjectRegexp != "" {
		return nil, errors.New("it has both a key and a keyless identity; make them two signers")
	}
	keys, err := parseKeys([]byte(spec.Key))
	if err != nil {
		return nil, err
	}
	return &signer{name: spec.Name, label: cmp.Or(spec.Name, keyName(keys[0].fingerprint)), keys: keys}, nil
}

func (r *rule) compileDenials(spec Rule) error {
	for _, text := range spec.DeniedDigests {
		denied, err := oci.ParseDigest(text)
		if err != nil {
			return fmt.Errorf("deniedDigests: %w", err)
		}
		r.deniedDigests = append(r.deniedDigests, denied)
	}
	for _, text := range spec.DeniedKeys {
		if strings.HasPrefix(text, "sha256:") {
			fingerprint, err := oci.ParseDigest(text)
			if err != nil {
				return fmt.Errorf("deniedKeys: %w", err)
			}
			r.deniedKeys = append(r.deniedKeys, fingerprint)
			continue
		}
		keys, err := parseKeys([]byte(text))
		if err != nil {
			return fmt.Errorf("deniedKeys: %w", err)
		}
		for _, key := range keys {
			r.deniedKeys = append(r.deniedKeys, key.fingerprint)
		}
	}
	return nil
}

func (r *rule) covers(scope Scope) bool {
	return scope.any || r.namespaces == nil || slices.ContainsFunc(r.namespaces, func(pattern string) bool {
		matched, _ := path.Match(pattern, scope.namespace) // The patterns were checked.
		return matched
	})
}

// assign gives as many of the rule's signers as it can a signature of their own. No key or identity serves two
// signers, even where their patterns overlap, and no signer counts twice. It is a maximum bipartite matching.
func (r *rule) assign(approvals []Statement) map[*signer]author {
	taken := map[string]*signer{}
	assigned := map[*signer]author{}
	var place func(s *signer, tried map[string]bool) bool
	place = func(s *signer, tried map[string]bool) bool {
		for _, approval := range approvals {
			by, signed := approval.authors[s]
			if !signed || tried[by.id] {
				continue
			}
			tried[by.id] = true
			if rival, isTaken := taken[by.id]; !isTaken || place(rival, tried) {
				taken[by.id], assigned[s] = s, by
				return true
			}
		}
		return false
	}
	for _, s := range r.signers {
		place(s, map[string]bool{})
	}
	return assigned
}

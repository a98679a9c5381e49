// Package trust owns trust rules, and checks an artifact's signatures against them. It holds no private key, and asks
// no service: a keyless signature is checked against a trusted root that the rule carries.
package trust

import (
	"encoding/json"
	"errors"
	"fmt"

	strictjson "sigs.k8s.io/json"

	"github.com/fleet/fleet/internal/bundle/yamldoc"
)

// Policy says whose signatures count. An artifact is trusted by the first rule that it meets.
type Policy struct {
	Rules []Rule `json:"rules"`
}

// Rule is one way for an artifact to be trusted.
type Rule struct {
	// Name stands in messages. The default is the rule's position.
	Name string `json:"name,omitempty"`
	// Namespaces are the Bundle namespaces that the rule is for, in which * stands for any text. The default is all.
	Namespaces []string `json:"namespaces,omitempty"`
	Signers    []Signer `json:"signers"`
	// Threshold is how many of the signers must have signed. The default is one.
	Threshold int `json:"threshold,omitempty"`
	// TrustedRoot is the content of Sigstore's trusted_root.json, which keyless signers need.
	TrustedRoot string `json:"trustedRoot,omitempty"`
	// DeniedKeys are PEM public keys or their fingerprints, and DeniedDigests are artifacts. A denial holds throughout
	// the rule's namespaces, whatever another rule allows.
	DeniedKeys    []string `json:"deniedKeys,omitempty"`
	DeniedDigests []string `json:"deniedDigests,omitempty"`
	// ServiceAccount, if set, is the account that bundles trusted by this rule are deployed as.
	ServiceAccount string `json:"serviceAccount,omitempty"`
}

// Signer is a key, or a keyless identity.
type Signer struct {
	// Name stands in messages. The default is the key's fingerprint, or the certificate's subject.
	Name string `json:"name,omitempty"`
	// Key is a PEM public key. Several, as during a rotation, count as one signer.
	Key string `json:"key,omitempty"`
	// Issuer is the OIDC issuer of a keyless identity. The certificate's subject must equal Subject, or match the whole
	// of SubjectRegexp.
	Issuer        string `json:"issuer,omitempty"`
	Subject       string `json:"subject,omitempty"`
	SubjectRegexp string `json:"subjectRegexp,omitempty"`
}

// ParsePolicy reads a policy from YAML or JSON. It refuses an unknown or repeated field by name, since a misspelled
// restriction would otherwise be no restriction.
func ParsePolicy(data []byte) (Policy, error) {
	document, err := yamldoc.ParseOne(data, 0)
	if err != nil {
		return Policy{}, fmt.Errorf("trust rules: %w", err)
	}
	for _, duplicate := range document.Duplicates {
		return Policy{}, fmt.Errorf("trust rules: line %d repeats the field %q of line %d; keep one",
			duplicate.Line, duplicate.Key, duplicate.FirstLine)
	}
	if _, isMap := document.Value.(map[string]any); !isMap && document.Value != nil {
		return Policy{}, errors.New(`trust rules: they must be a map with the field "rules"`)
	}
	asJSON, err := json.Marshal(document.Value)
	if err != nil {
		return Policy{}, fmt.Errorf("trust rules: %w", err)
	}
	var policy Policy
	unknown, err := strictjson.UnmarshalStrict(asJSON, &policy)
	if err != nil {
		return Policy{}, fmt.Errorf("trust rules: %w", err)
	}
	if len(unknown) > 0 {
		return Policy{}, fmt.Errorf("trust rules: %w; correct or remove it", unknown[0])
	}
	return policy, nil
}

// PolicyFromKeys returns the policy that trusts a signature by any one of the PEM public keys.
func PolicyFromKeys(pem []byte) (Policy, error) {
	keys, err := parseKeys(pem)
	if err != nil {
		return Policy{}, err
	}
	var rule Rule
	for _, key := range keys {
		rule.Signers = append(rule.Signers, Signer{Key: key.pem})
	}
	return Policy{Rules: []Rule{rule}}, nil
}

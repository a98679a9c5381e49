package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/oci/trust"
)

// trustFlags say whose signatures count: an agent's file of rules, or one rule spelled out.
type trustFlags struct {
	keys                     []string
	identity                 trust.Signer
	threshold                int
	file, trustedRoot, scope string
	kube                     *kubeFlags
}

// addTrustFlags takes the command's kube flags, since a key may be in a Secret.
func addTrustFlags(flags *pflag.FlagSet, kube *kubeFlags) *trustFlags {
	t := &trustFlags{kube: kube}
	flags.StringArrayVar(&t.keys, "key", nil, "trust this public `key`: a file, env://NAME or k8s://NAMESPACE/SECRET; repeat it for each signer")
	flags.StringVar(&t.identity.Subject, "certificate-identity", "", "trust the keyless signer with this `subject`")
	flags.StringVar(&t.identity.SubjectRegexp, "certificate-identity-regexp", "", "trust the keyless signer whose whole subject matches this `regexp`")
	flags.StringVar(&t.identity.Issuer, "certificate-oidc-issuer", "", "the keyless signer's OIDC `issuer`")
	flags.StringVar(&t.trustedRoot, "trusted-root", "", "Sigstore's trusted_root.json `file`, for a keyless signer")
	flags.IntVar(&t.threshold, "threshold", 1, "how many of the signers must have signed")
	flags.StringVar(&t.file, "trust-file", "", "`file` with an agent's trust rules, in place of the flags that name signers")
	flags.StringVar(&t.scope, "scope", "", "verify as for a Bundle in this `namespace`; by default a signature for any counts")
	return t
}

// given tells whether the command was asked to verify.
func (t *trustFlags) given(cmd *cobra.Command) bool {
	return t.spellsRule(cmd) || cmd.Flags().Changed("trust-file") || cmd.Flags().Changed("scope")
}

// spellsRule goes by the flags that were given, so that an unset variable in a script is an error and not a skipped check.
func (t *trustFlags) spellsRule(cmd *cobra.Command) bool {
	changed := cmd.Flags().Changed
	return changed("key") || changed("threshold") || changed("trusted-root") ||
		changed("certificate-identity") || changed("certificate-identity-regexp") || changed("certificate-oidc-issuer")
}

func (t *trustFlags) verifier(cmd *cobra.Command) (*trust.Verifier, trust.Scope, error) {
	scope := trust.AnyNamespace()
	if cmd.Flags().Changed("scope") {
		scope = trust.Namespace(t.scope)
	}
	policy, err := t.policy(cmd)
	if err != nil {
		return nil, scope, err
	}
	verifier, err := trust.NewVerifier(policy)
	return verifier, scope, err
}

func (t *trustFlags) policy(cmd *cobra.Command) (trust.Policy, error) {
	if t.file == "" {
		rule, err := t.rule(cmd)
		return trust.Policy{Rules: []trust.Rule{rule}}, err
	}
	if t.spellsRule(cmd) {
		return trust.Policy{}, errors.New("--trust-file does not go with the flags that name signers; give one or the other")
	}
	data, err := readFlagFile("trust-file", t.file)
	if err != nil {
		return trust.Policy{}, err
	}
	policy, err := trust.ParsePolicy(data)
	if err != nil {
		return policy, fmt.Errorf("%s: %w", t.file, err)
	}
	return policy, nil
}

func (t *trustFlags) rule(cmd *cobra.Command) (trust.Rule, error) {
	rule := trust.Rule{Threshold: t.threshold}
	for _, source := range t.keys {
		key, _, err := readKey(cmd, t.kube, source, "cosign.pub")
		if err != nil {
			return rule, fmt.Errorf("--key: %w", err)
		}
		if _, err := trust.Fingerprint(key); err != nil {
			return rule, fmt.Errorf("--key %s: %w", source, err)
		}
		rule.Signers = append(rule.Signers, trust.Signer{Name: source, Key: string(key)})
	}
	trustedRoot, err := readTextFile("trusted-root", t.trustedRoot)
	if err != nil {
		return rule, err
	}
	rule.TrustedRoot = string(trustedRoot)
	if t.identity != (trust.Signer{}) {
		if t.identity.Issuer == "" || t.trustedRoot == "" || (t.identity.Subject == "") == (t.identity.SubjectRegexp == "") {
			return rule, errors.New("a keyless signer needs --certificate-oidc-issuer, --trusted-root, " +
				"and one of --certificate-identity and --certificate-identity-regexp")
		}
		rule.Signers = append(rule.Signers, t.identity)
	}
	if len(rule.Signers) == 0 {
		return rule, errors.New("say whom to trust, with --key, --certificate-identity or --trust-file")
	}
	return rule, nil
}

func addRegistrationNamespaceFlag(flags *pflag.FlagSet) *string {
	return flags.String("registration-namespace", v1alpha1.RegistrationNamespace, "where the builder publishes its public key")
}

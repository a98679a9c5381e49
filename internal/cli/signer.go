package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fleet/fleet/internal/oci/signing"
)

const passwordVariable = "COSIGN_PASSWORD"

// signerFlags say who signs, and for which namespace.
type signerFlags struct {
	key, scope string
	keyless    signing.Keyless
	kube       *kubeFlags
}

func addSignerFlags(flags *pflag.FlagSet) *signerFlags {
	s := &signerFlags{kube: addKubeFlags(flags)}
	flags.StringVar(&s.key, "key", "", "cosign private `key`: a file or env://NAME, opened with $"+passwordVariable+", or k8s://NAMESPACE/SECRET")
	flags.StringVar(&s.keyless.IdentityToken, "identity-token", "", "sign keyless with this OIDC `token`, or the one in a file or env://NAME")
	flags.StringVar(&s.keyless.FulcioURL, "fulcio-url", "", "`URL` of the certificate authority for --identity-token")
	flags.StringVar(&s.keyless.RekorURL, "rekor-url", "", "`URL` of the transparency log for --identity-token")
	flags.StringVar(&s.scope, "scope", "", "the one Bundle `namespace` that the signatures count for; the default is all")
	return s
}

// given tells whether there is anything to sign with.
func (s *signerFlags) given() bool { return s.key != "" || s.keyless != signing.Keyless{} }

func (s *signerFlags) signer(cmd *cobra.Command) (*signing.Signer, error) {
	// An unset variable in a CI script must not widen the signature to every namespace.
	if cmd.Flags().Changed("scope") && len(validation.IsDNS1123Label(s.scope)) > 0 {
		return nil, fmt.Errorf("--scope: %q is not the name of a namespace", s.scope)
	}
	switch {
	case !s.given():
		return nil, errors.New("give --key or --identity-token to sign with")
	case s.key == "":
		return s.keylessSigner(cmd)
	case s.keyless != signing.Keyless{}:
		return nil, errors.New("--key does not go with --identity-token, --fulcio-url or --rekor-url; sign in one way")
	}
	signer, err := s.keySigner(cmd)
	if err != nil {
		return nil, fmt.Errorf("--key: %w", err)
	}
	return signer, nil
}

func (s *signerFlags) keySigner(cmd *cobra.Command) (*signing.Signer, error) {
	key, secret, err := readKey(cmd, s.kube, s.key, "cosign.key")
	if err != nil {
		return nil, err
	}
	if password, ok := secret["cosign.password"]; ok {
		return signing.LoadKey(key, password)
	}
	password, isSet := os.LookupEnv(passwordVariable)
	signer, err := signing.LoadKey(key, []byte(password))
	if !errors.Is(err, signing.ErrPassword) || isSet || !onTerminal(cmd) {
		return signer, err
	}
	typed, err := askPassword(cmd, "Password of the key: ")
	if err != nil {
		return nil, err
	}
	return signing.LoadKey(key, typed)
}

func (s *signerFlags) keylessSigner(cmd *cobra.Command) (*signing.Signer, error) {
	options := s.keyless
	if options.IdentityToken == "" || options.FulcioURL == "" || options.RekorURL == "" {
		return nil, errors.New("keyless signing needs all of --identity-token, --fulcio-url and --rekor-url")
	}
	if name, ok := strings.CutPrefix(options.IdentityToken, envScheme); ok {
		options.IdentityToken = os.Getenv(name)
	} else if data, err := os.ReadFile(options.IdentityToken); err == nil {
		options.IdentityToken = string(data)
	}
	if options.IdentityToken = strings.TrimSpace(options.IdentityToken); strings.Count(options.IdentityToken, ".") != 2 {
		return nil, errors.New("--identity-token is not a JSON web token, nor a file or env://NAME that holds one")
	}
	return signing.NewKeyless(cmd.Context(), options)
}

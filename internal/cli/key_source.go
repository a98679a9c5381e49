package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The schemes by which cosign names a key that is in no file.
const (
	envScheme    = "env://"
	secretScheme = "k8s://"
)

// readKey reads a key from where cosign would. For a Secret, entry names the key in it, and all its data is returned too.
func readKey(cmd *cobra.Command, kube *kubeFlags, source, entry string) (key []byte, secret map[string][]byte, err error) {
	switch scheme, name, hasScheme := strings.Cut(source, "://"); {
	case strings.Contains(source, "-----BEGIN"):
		return nil, nil, errors.New("it takes where the key is, not the key itself; give a file, or env://NAME")
	case !hasScheme:
		key, err = os.ReadFile(source)
		return key, nil, err
	case strings.HasPrefix(source, envScheme):
		if key = []byte(os.Getenv(name)); len(key) == 0 {
			return nil, nil, fmt.Errorf("the variable %s is empty or not set; put the content of %s in it", name, entry)
		}
		return key, nil, nil
	case strings.HasPrefix(source, secretScheme):
		if secret, err = readSecret(cmd, kube, name); err == nil && len(secret[entry]) == 0 {
			err = fmt.Errorf(`the Secret %s has no %s; "cosign generate-key-pair %s" makes one that has`, name, entry, source)
		}
		return secret[entry], secret, err
	default:
		return nil, nil, fmt.Errorf("%s:// is not supported; for a KMS, push with --unsigned, sign with cosign, "+
			"and verify with the exported public key", scheme)
	}
}

func readSecret(cmd *cobra.Command, kube *kubeFlags, path string) (map[string][]byte, error) {
	namespace, name, _ := strings.Cut(path, "/")
	if namespace == "" || name == "" || strings.Contains(name, "/") {
		return nil, errors.New("write a Secret as k8s://NAMESPACE/NAME")
	}
	cluster, err := kube.client()
	if err != nil {
		return nil, err
	}
	var secret corev1.Secret
	if err := cluster.Get(cmd.Context(), client.ObjectKey{Namespace: namespace, Name: name}, &secret); err != nil {
		return nil, fmt.Errorf("read the Secret %s: %w", path, err)
	}
	return secret.Data, nil
}

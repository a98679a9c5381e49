package secrets

import (
	"cmp"
	"context"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleet/fleet/internal/builder/fetch"
	"github.com/fleet/fleet/internal/builder/network"
)

// HelmCredentialsByPath reads the Secret of spec.helmSecretNameForPaths.
func (r *Reader) HelmCredentialsByPath(ctx context.Context, namespace, name string) (map[string]*fetch.Credential, error) {
	secret, _, err := r.Named(ctx, namespace, name, "helmSecretNameForPaths")
	if err != nil {
		return nil, err
	}
	data, ok := secret.Data[secretsByPathKey]
	if !ok {
		return nil, Invalid(name, "it has no key %s; add it, or name the Secret in spec.helmSecretName instead", secretsByPathKey)
	}
	byPath, err := fetch.ParseCredentialsByPath(data)
	if err != nil {
		return nil, Invalid(name, "%s: %v", secretsByPathKey, err)
	}
	return byPath, nil
}

// HelmCredential reads the Secret of spec.helmSecretName.
func (r *Reader) HelmCredential(ctx context.Context, namespace, name string) (*fetch.Credential, error) {
	secret, _, err := r.Named(ctx, namespace, name, "helmSecretName")
	if err != nil {
		return nil, err
	}
	credential := &fetch.Credential{
		Username: Line(secret, corev1.BasicAuthUsernameKey), Password: Line(secret, corev1.BasicAuthPasswordKey),
		CABundle: secret.Data["cacerts"], SSHPrivateKey: secret.Data[corev1.SSHAuthPrivateKey], SSHKnownHosts: secret.Data[knownHostsKey],
	}
	if err := (network.Trust{CABundle: credential.CABundle}).Validate(); err != nil {
		return nil, Invalid(name, "cacerts %v", err)
	}
	if credential.InsecureSkipVerify, err = boolean(secret, "insecureSkipVerify"); err != nil {
		return nil, err
	}
	credential.BasicHTTP, err = boolean(secret, "basicHTTP")
	return credential, err
}

func boolean(secret *corev1.Secret, key string) (bool, error) {
	value, err := strconv.ParseBool(cmp.Or(Line(secret, key), "false"))
	if err != nil {
		return false, Invalid(secret.Name, "%s is not a boolean; write true or false", key)
	}
	return value, nil
}

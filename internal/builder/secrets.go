package builder

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/fetch"
	"github.com/fleet/fleet/internal/builder/network"
)

// The names that Rancher Fleet gives these things.
const (
	defaultGitSecret    = "gitcredential"
	knownHostsConfigMap = "known-hosts"
	knownHostsKey       = "known_hosts"
	secretsByPathKey    = "secrets-path.yaml"
)

func invalidSecret(name, format string, args ...any) error {
	return network.Errorf(v1alpha1.ReasonInvalidSecret, "Secret %s: %s", name, fmt.Sprintf(format, args...))
}

// secret reads the Secret that a field of the spec names. absent tells a missing Secret from one that cannot be read.
func (b *builder) secret(ctx context.Context, namespace, name, field string) (secret *corev1.Secret, absent bool, err error) {
	secret, err = b.cachedSecret(ctx, client.ObjectKey{Namespace: namespace, Name: name}, 0)
	if apierrors.IsNotFound(err) {
		return nil, true, invalidSecret(name, "it does not exist; create it in the namespace %s, or correct spec.%s", namespace, field)
	}
	if err != nil {
		return nil, false, invalidSecret(name, "it cannot be read: %v", err)
	}
	return secret, false, nil
}

// line returns a value without the line end that echo or an editor adds.
func line(secret *corev1.Secret, key string) string {
	return strings.TrimRight(string(secret.Data[key]), "\r\n")
}

// fetcher returns the fetcher for one build of a GitRepo.
func (b *builder) fetcher(ctx context.Context, repo *acceptedRepo) (*fetch.Fetcher, error) {
	options := fetch.Options{Git: b.Git, Indexes: &b.indexes, Limits: b.Limits, Trust: repo.trust, Credentials: fetch.Credentials{Allowed: repo.helmURLs}}
	var err error
	if name := repo.Spec.HelmSecretNameForPaths; name != "" {
		options.Credentials.ByPath, err = b.helmCredentialsByPath(ctx, repo.Namespace, name)
	} else if name := repo.Spec.HelmSecretName; name != "" {
		options.Credentials.Default, err = b.helmCredential(ctx, repo.Namespace, name)
	}
	if err != nil {
		return nil, err
	}
	if options.Trust, err = b.withRancherCAs(ctx, options.Trust); err != nil {
		return nil, err
	}
	if options.KnownHosts, err = b.knownHosts(ctx); err != nil {
		return nil, err
	}
	return fetch.New(options), nil
}

func (b *builder) helmCredentialsByPath(ctx context.Context, namespace, name string) (map[string]*fetch.Credential, error) {
	secret, _, err := b.secret(ctx, namespace, name, "helmSecretNameForPaths")
	if err != nil {
		return nil, err
	}
	data, ok := secret.Data[secretsByPathKey]
	if !ok {
		return nil, invalidSecret(name, "it has no key %s; add it, or name the Secret in spec.helmSecretName instead", secretsByPathKey)
	}
	byPath, err := fetch.ParseCredentialsByPath(data)
	if err != nil {
		return nil, invalidSecret(name, "%s: %v", secretsByPathKey, err)
	}
	return byPath, nil
}

func (b *builder) helmCredential(ctx context.Context, namespace, name string) (*fetch.Credential, error) {
	secret, _, err := b.secret(ctx, namespace, name, "helmSecretName")
	if err != nil {
		return nil, err
	}
	credential := &fetch.Credential{
		Username: line(secret, corev1.BasicAuthUsernameKey), Password: line(secret, corev1.BasicAuthPasswordKey),
		CABundle: secret.Data["cacerts"], SSHPrivateKey: secret.Data[corev1.SSHAuthPrivateKey], SSHKnownHosts: secret.Data[knownHostsKey],
	}
	if err := (network.Trust{CABundle: credential.CABundle}).Validate(); err != nil {
		return nil, invalidSecret(name, "cacerts %v", err)
	}
	if credential.InsecureSkipVerify, err = boolean(secret, "insecureSkipVerify"); err != nil {
		return nil, err
	}
	credential.BasicHTTP, err = boolean(secret, "basicHTTP")
	return credential, err
}

func boolean(secret *corev1.Secret, key string) (bool, error) {
	value, err := strconv.ParseBool(cmp.Or(line(secret, key), "false"))
	if err != nil {
		return false, invalidSecret(secret.Name, "%s is not a boolean; write true or false", key)
	}
	return value, nil
}

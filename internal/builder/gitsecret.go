package builder

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/builder/network"
)

const (
	rancherNamespace = "cattle-system"
	// knownHostsAge is how long the ConfigMap of host keys is gone by before it is read again.
	knownHostsAge = 5 * time.Second
)

// gitRemote returns the means to read a GitRepo's repository, by its Secret as it was at most maxAge ago.
func (b *builder) gitRemote(ctx context.Context, repo *acceptedRepo, maxAge time.Duration) (remote git.Remote, err error) {
	remote = git.Remote{URL: repo.url, Tenant: repo.Namespace, Trust: repo.trust}
	named := repo.Spec.ClientSecretName
	secret, err := b.optionalSecret(ctx, repo.Namespace, cmp.Or(named, defaultGitSecret), maxAge)
	if secret == nil && named != "" {
		secret, _, err = b.secret(ctx, repo.Namespace, named, "clientSecretName")
	}
	if err == nil && secret != nil {
		err = readGitSecret(secret, &remote)
	}
	switch {
	case err != nil:
		return remote, err
	case named != "" && repo.url.SSH() && len(remote.SSHKey) == 0:
		return remote, invalidSecret(named, "it has no key %s, which %s needs; add one, or write the repository's https:// URL", corev1.SSHAuthPrivateKey, repo.url)
	case named != "" && !repo.url.SSH() && len(remote.SSHKey) > 0:
		return remote, invalidSecret(named, "its SSH key does not suit %s; write the repository's SSH URL, or give a password in place of the key", repo.url)
	case !repo.url.SSH():
		remote.Trust, err = b.withRancherCAs(ctx, remote.Trust)
	case len(remote.KnownHosts) == 0:
		remote.KnownHosts, err = b.knownHosts(ctx)
	}
	return remote, err
}

// optionalSecret returns nil for a Secret that does not exist.
func (b *builder) optionalSecret(ctx context.Context, namespace, name string, maxAge time.Duration) (*corev1.Secret, error) {
	secret, err := b.cachedSecret(ctx, client.ObjectKey{Namespace: namespace, Name: name}, maxAge)
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, invalidSecret(name, "it cannot be read: %v", err)
	}
	return secret, nil
}

// readGitSecret goes by the keys that a Secret has, whatever its type.
func readGitSecret(secret *corev1.Secret, remote *git.Remote) (err error) {
	remote.Login = network.Login{Username: line(secret, corev1.BasicAuthUsernameKey), Password: line(secret, corev1.BasicAuthPasswordKey)}
	remote.SSHKey, remote.Passphrase, remote.KnownHosts = secret.Data[corev1.SSHAuthPrivateKey], line(secret, "passphrase"), secret.Data[knownHostsKey]
	remote.Certificate = network.Certificate{Chain: string(secret.Data[corev1.TLSCertKey]), Key: string(secret.Data[corev1.TLSPrivateKeyKey])}
	if err := remote.Certificate.Validate(); err != nil {
		return invalidSecret(secret.Name, "tls.crt and tls.key %v", err)
	}
	if remote.App, err = gitHubApp(secret); err != nil {
		return err
	}
	if remote.Login == (network.Login{}) && len(remote.SSHKey) == 0 && remote.Certificate == (network.Certificate{}) && remote.App == nil {
		return invalidSecret(secret.Name, "it holds no credential for git; give it the key password, ssh-privatekey, tls.crt or github_app_id")
	}
	return nil
}

// gitHubApp returns nil if the Secret has none of an app's keys.
func gitHubApp(secret *corev1.Secret) (*git.GitHubApp, error) {
	keys := []string{"github_app_id", "github_app_installation_id", "github_app_private_key"}
	value := func(key string) string { return strings.TrimSpace(string(secret.Data[key])) }
	switch missing := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return value(key) != "" }); len(missing) {
	case len(keys):
		return nil, nil //nolint:nilnil // No app is no error.
	case 0:
		return &git.GitHubApp{ID: value(keys[0]), InstallationID: value(keys[1]), PrivateKey: secret.Data[keys[2]], API: value("github_app_api_url")}, nil
	default:
		return nil, invalidSecret(secret.Name, "the GitHub App lacks %s; add it", strings.Join(missing, " and "))
	}
}

// withRancherCAs gives a source that names no CA those of the Rancher on the hub, if there is one.
func (b *builder) withRancherCAs(ctx context.Context, trust network.Trust) (network.Trust, error) {
	if len(trust.CABundle) > 0 {
		return trust, nil
	}
	for _, place := range [][2]string{{"tls-ca", "cacerts.pem"}, {"tls-ca-additional", "ca-additional.pem"}} {
		secret, err := b.optionalSecret(ctx, rancherNamespace, place[0], secretAge)
		if err != nil {
			return trust, err
		}
		if secret != nil {
			trust.CABundle = slices.Concat(trust.CABundle, secret.Data[place[1]], []byte("\n"))
		}
	}
	return trust, nil
}

// hostKeys are the SSH host keys that the operator gave for all sources.
type hostKeys struct {
	mu    sync.Mutex
	lines []byte
	read  time.Time
}

func (b *builder) knownHosts(ctx context.Context) ([]byte, error) {
	keys := &b.hostKeys
	keys.mu.Lock()
	defer keys.mu.Unlock()
	if time.Since(keys.read) < knownHostsAge {
		return keys.lines, nil
	}
	var hosts corev1.ConfigMap
	if err := b.hub.Get(ctx, client.ObjectKey{Namespace: b.Namespace, Name: knownHostsConfigMap}, &hosts); client.IgnoreNotFound(err) != nil {
		return nil, network.Errorf(v1alpha1.ReasonFetchFailed, "cannot read the ConfigMap %s/%s: %v", b.Namespace, knownHostsConfigMap, err)
	}
	keys.lines, keys.read = []byte(hosts.Data[knownHostsKey]), time.Now()
	return keys.lines, nil
}

package secrets

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/builder/network"
)

// GitRemote returns the means to read a GitRepo's repository, by its Secret as it was at most maxAge ago.
func (r *Reader) GitRemote(ctx context.Context, repo *v1alpha1.GitRepo, url git.URL, maxAge time.Duration) (remote git.Remote, err error) {
	remote = git.Remote{URL: url, Tenant: repo.Namespace, Trust: network.TrustOf(&repo.Spec)}
	named := repo.Spec.ClientSecretName
	secret, err := r.Optional(ctx, repo.Namespace, cmp.Or(named, defaultGitSecret), maxAge)
	if secret == nil && named != "" {
		secret, _, err = r.Named(ctx, repo.Namespace, named, "clientSecretName")
	}
	if err == nil && secret != nil {
		err = readGitSecret(secret, &remote)
	}
	switch {
	case err != nil:
		return remote, err
	case named != "" && url.SSH() && len(remote.SSHKey) == 0:
		return remote, Invalid(named, "it has no key %s, which %s needs; add one, or write the repository's https:// URL", corev1.SSHAuthPrivateKey, url)
	case named != "" && !url.SSH() && len(remote.SSHKey) > 0:
		return remote, Invalid(named, "its SSH key does not suit %s; write the repository's SSH URL, or give a password in place of the key", url)
	case !url.SSH():
		remote.Trust, err = r.WithRancherCAs(ctx, remote.Trust)
	case len(remote.KnownHosts) == 0:
		remote.KnownHosts, err = r.KnownHosts(ctx)
	}
	return remote, err
}

// readGitSecret goes by the keys that a Secret has, whatever its type.
func readGitSecret(secret *corev1.Secret, remote *git.Remote) (err error) {
	remote.Login = network.Login{Username: Line(secret, corev1.BasicAuthUsernameKey), Password: Line(secret, corev1.BasicAuthPasswordKey)}
	remote.SSHKey, remote.Passphrase, remote.KnownHosts = secret.Data[corev1.SSHAuthPrivateKey], Line(secret, "passphrase"), secret.Data[knownHostsKey]
	remote.Certificate = network.Certificate{Chain: string(secret.Data[corev1.TLSCertKey]), Key: string(secret.Data[corev1.TLSPrivateKeyKey])}
	if err := remote.Certificate.Validate(); err != nil {
		return Invalid(secret.Name, "tls.crt and tls.key %v", err)
	}
	if remote.App, err = gitHubApp(secret); err != nil {
		return err
	}
	if remote.Login == (network.Login{}) && len(remote.SSHKey) == 0 && remote.Certificate == (network.Certificate{}) && remote.App == nil {
		return Invalid(secret.Name, "it holds no credential for git; give it the key password, ssh-privatekey, tls.crt or github_app_id")
	}
	return nil
}

// gitHubApp returns nil if the Secret has none of an app's keys.
func gitHubApp(secret *corev1.Secret) (*git.GitHubApp, error) {
	keys := []string{"github_app_id", "github_app_installation_id", "github_app_private_key"}
	value := func(key string) string { return strings.TrimSpace(string(secret.Data[key])) }
	switch missing := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return value(key) != "" }); len(missing) {
	case len(keys):
		return nil, nil // No app is no error.
	case 0:
		return &git.GitHubApp{ID: value(keys[0]), InstallationID: value(keys[1]), PrivateKey: secret.Data[keys[2]], API: value("github_app_api_url")}, nil
	default:
		return nil, Invalid(secret.Name, "the GitHub App lacks %s; add it", strings.Join(missing, " and "))
	}
}

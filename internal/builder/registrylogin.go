package builder

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"oras.land/oras-go/v2/registry/remote/credentials"

	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/bundle/yamldoc"
	"github.com/fleet/fleet/internal/oci/registry"
)

// registryLogin keeps one OCIRepo's tokens from poll to poll. No other source shares them.
type registryLogin struct {
	generation int64
	credential registry.Credential
	kept       *registry.Client
}

// client returns a client for the spec and the Secret as they are now.
func (l *registryLogin) client(ctx context.Context, b *builder, set *followedSet) (*registry.Client, error) {
	spec, host := &set.Spec, set.ref.Repository.Host
	var credential registry.Credential
	if spec.ClientSecretName != "" {
		secret, _, err := b.secret(ctx, set.Namespace, spec.ClientSecretName, "clientSecretName")
		if err == nil {
			credential, err = registryCredential(ctx, secret, host)
		}
		if err != nil {
			return nil, err
		}
	}
	if l.kept != nil && l.generation == set.Generation && l.credential == credential {
		return l.kept, nil
	}
	client, err := registry.NewClient(registry.Options{
		Credentials: registry.StaticCredentials(host, credential),
		Transport:   b.Git.Connections.Transport(network.Trust{CABundle: spec.CABundle, Insecure: spec.InsecureSkipTLSVerify}),
		CA:          spec.CABundle, PlainHTTP: spec.PlainHTTP, InsecureSkipTLS: spec.InsecureSkipTLSVerify,
	})
	*l = registryLogin{generation: set.Generation, credential: credential, kept: client}
	return client, err
}

// registryCredential reads a Secret as kubectl create secret docker-registry makes it, or one with a user name and a
// password. It runs no credential helper, and its errors quote no value.
func registryCredential(ctx context.Context, secret *corev1.Secret, host string) (registry.Credential, error) {
	data, isDocker := secret.Data[corev1.DockerConfigJsonKey]
	if !isDocker {
		credential := registry.Credential{Username: line(secret, corev1.BasicAuthUsernameKey), Password: line(secret, corev1.BasicAuthPasswordKey)}
		if credential.Username == "" || credential.Password == "" {
			return credential, invalidSecret(secret.Name, "it needs the key %s, or both username and password; add them", corev1.DockerConfigJsonKey)
		}
		return credential, nil
	}
	var config struct {
		Auths map[string]json.RawMessage `json:"auths"`
	}
	data, err := yamldoc.UTF8(data)
	if err == nil {
		err = json.Unmarshal(data, &config)
	}
	store, storeErr := credentials.NewMemoryStoreFromDockerConfig(data)
	if err != nil || storeErr != nil {
		return registry.Credential{}, invalidSecret(secret.Name, "%s is not valid; make it with kubectl create secret docker-registry", corev1.DockerConfigJsonKey)
	}
	names := []string{host}
	if host == "docker.io" {
		names = append(names, "index.docker.io") // docker login files it there.
	}
	for _, name := range names {
		found, _ := store.Get(ctx, name) // It fails for no name.
		credential := registry.Credential{Username: found.Username, Password: found.Password, IdentityToken: found.RefreshToken, RegistryToken: found.AccessToken}
		if credential != (registry.Credential{}) {
			return credential, nil
		}
	}
	return registry.Credential{}, invalidSecret(secret.Name, "%s has no credential for %s (servers: %s); add one",
		corev1.DockerConfigJsonKey, host, strings.Join(slices.Sorted(maps.Keys(config.Auths)), ", "))
}

package secrets

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"oras.land/oras-go/v2/registry/remote/credentials"

	"github.com/fleet/fleet/internal/bundle/yamldoc"
	"github.com/fleet/fleet/internal/oci/registry"
)

// RegistryCredential reads a Secret as kubectl create secret docker-registry makes it, or one with a user name and a
// password. It runs no credential helper, and its errors quote no value.
func RegistryCredential(ctx context.Context, secret *corev1.Secret, host string) (registry.Credential, error) {
	data, isDocker := secret.Data[corev1.DockerConfigJsonKey]
	if !isDocker {
		credential := registry.Credential{Username: Line(secret, corev1.BasicAuthUsernameKey), Password: Line(secret, corev1.BasicAuthPasswordKey)}
		if credential.Username == "" || credential.Password == "" {
			return credential, Invalid(secret.Name, "it needs the key %s, or both username and password; add them", corev1.DockerConfigJsonKey)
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
		return registry.Credential{}, Invalid(secret.Name, "%s is not valid; make it with kubectl create secret docker-registry", corev1.DockerConfigJsonKey)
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
	return registry.Credential{}, Invalid(secret.Name, "%s has no credential for %s (servers: %s); add one",
		corev1.DockerConfigJsonKey, host, strings.Join(slices.Sorted(maps.Keys(config.Auths)), ", "))
}

package builder

import (
	"context"

	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/builder/secrets"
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
		secret, _, err := b.secrets.Named(ctx, set.Namespace, spec.ClientSecretName, "clientSecretName")
		if err == nil {
			credential, err = secrets.RegistryCredential(ctx, secret, host)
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

package registry

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"strings"

	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
)

// Credential lets a client into a registry. The zero value is anonymous.
type Credential struct {
	Username string `json:"username,omitempty"`
	Password string `json:"password,omitempty"`
	// IdentityToken is exchanged for access tokens, and RegistryToken is one, as in Docker's credential file.
	IdentityToken string `json:"identityToken,omitempty"`
	RegistryToken string `json:"registryToken,omitempty"`
}

// Credentials finds the credential for a host. It is asked again whenever the registry refuses the last one.
type Credentials func(ctx context.Context, host string) (Credential, error)

// StaticCredentials gives the credential to that host, and none to any other.
func StaticCredentials(host string, credential Credential) Credentials {
	if host == "docker.io" {
		host = "registry-1.docker.io" // Requests for docker.io go there.
	}
	return func(_ context.Context, asking string) (Credential, error) {
		if !strings.EqualFold(asking, host) {
			return Credential{}, nil
		}
		return credential, nil
	}
}

// DockerCredentials reads Docker's config.json at path, and asks the helpers that it names. The file is read each
// time, so a mounted Secret may be rotated. A missing file holds no credentials.
func DockerCredentials(path string) Credentials {
	return func(ctx context.Context, host string) (Credential, error) {
		store, err := credentials.NewStore(path, credentials.StoreOptions{})
		if err != nil {
			return Credential{}, credentialFileError(path, host, err)
		}
		found, err := credentials.Credential(store)(ctx, host)
		if err != nil {
			return Credential{}, credentialFileError(path, host, err)
		}
		return Credential{found.Username, found.Password, found.RefreshToken, found.AccessToken}, nil
	}
}

// credentialFileError leaves out the errors of parsers, which quote what they could not parse.
func credentialFileError(path, host string, err error) error {
	var pathErr *fs.PathError
	var execErr *exec.Error
	if errors.As(err, &pathErr) || errors.As(err, &execErr) {
		return &explainedError{fmt.Errorf("get the credential for %s from %s: %w", host, path, err)}
	}
	return &explainedError{fmt.Errorf("%s, or the helper that it names, has no readable credential for %s; "+
		"log in again with \"docker login %[2]s\"", path, host)}
}

func (c Credentials) forORAS(ctx context.Context, host string) (auth.Credential, error) {
	if c == nil {
		return auth.EmptyCredential, nil
	}
	found, err := c(ctx, host)
	return auth.Credential{
		Username: found.Username, Password: found.Password,
		RefreshToken: found.IdentityToken, AccessToken: found.RegistryToken,
	}, err
}

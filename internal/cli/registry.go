package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/inspect"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/report/tunnel"
)

// maxSecretBytes bounds a password, token or key.
const maxSecretBytes = 1 << 20

// registryFlags say how the registry of a reference is reached, and how much is read from it.
type registryFlags struct {
	username, caFile         string
	passwordStdin, plainHTTP bool
	limits                   bundle.Limits
	// hub, if set, leads to the built-in registry.
	hub *kubeFlags
}

// addHubRegistryFlags is addRegistryFlags for a command that reads the artifacts of a hub's Bundles.
func addHubRegistryFlags(flags *pflag.FlagSet, hub *kubeFlags) *registryFlags {
	r := addRegistryFlags(flags)
	r.hub = hub
	return r
}

func addRegistryFlags(flags *pflag.FlagSet) *registryFlags {
	r := addAccessFlags(flags)
	r.limits.AddFlags(flags)
	return r
}

// addManifestFlags is addRegistryFlags for a command that opens no bundle.
func addManifestFlags(flags *pflag.FlagSet) *registryFlags {
	r := addAccessFlags(flags)
	r.limits.AddDocumentFlag(flags)
	return r
}

func addAccessFlags(flags *pflag.FlagSet) *registryFlags {
	r := &registryFlags{}
	flags.StringVar(&r.username, "username", "", "the registry's user `name`; the default is what \"docker login\" stored")
	flags.BoolVar(&r.passwordStdin, "password-stdin", false, "read the password of --username from standard input")
	flags.StringVar(&r.caFile, "ca-file", "", "PEM `file` with the registry's CA")
	flags.BoolVar(&r.plainHTTP, "plain-http", false, "reach the registry without TLS, as one on loopback is by default")
	return r
}

// client returns a client that gives --username to that host alone.
func (r *registryFlags) client(cmd *cobra.Command, host string) (*registry.Client, error) {
	options := registry.Options{PlainHTTP: r.plainHTTP, Guard: r.throughHub()}
	var err error
	if options.CA, err = readTextFile("ca-file", r.caFile); err != nil {
		return nil, err
	}
	if options.Credentials, err = r.credentials(cmd, host); err != nil {
		return nil, err
	}
	client, err := registry.NewClient(options)
	if err != nil {
		return nil, fmt.Errorf("--ca-file: %w", err)
	}
	return client.WithMaxDocumentBytes(r.limits.MaxDocumentBytes), nil
}

// clientOfHosts is client for artifacts that may be in several registries.
func (r *registryFlags) clientOfHosts(cmd *cobra.Command, hosts []string) (*registry.Client, error) {
	if len(hosts) > 1 && r.username != "" {
		return nil, fmt.Errorf(`--username is for one registry, and the artifacts are in %d; use "docker login" for each`, len(hosts))
	}
	return r.client(cmd, cmp.Or(hosts...))
}

// throughHub is nil if there is no hub, or if the flags show that the user has a way of their own to the registry.
func (r *registryFlags) throughHub() func(http.RoundTripper) http.RoundTripper {
	if r.hub == nil || r.caFile != "" || r.username != "" {
		return nil
	}
	config, err := r.hub.restConfig()
	if err != nil {
		return nil
	}
	reader, err := r.hub.client()
	if err != nil {
		return nil
	}
	return tunnel.Hub{Config: config, Reader: reader}.Wrap
}

func (r *registryFlags) credentials(cmd *cobra.Command, host string) (registry.Credentials, error) {
	if (r.username != "") != r.passwordStdin {
		return nil, errors.New("--username and --password-stdin go together; give both or neither")
	}
	if !r.passwordStdin {
		return dockerCredentials(), nil
	}
	data, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), maxSecretBytes))
	if err != nil {
		return nil, fmt.Errorf("--password-stdin: %w", err)
	}
	password := strings.TrimRight(strings.TrimPrefix(string(data), "\ufeff"), "\r\n")
	if password == "" {
		return nil, errors.New("--password-stdin: standard input is empty; pipe the password in")
	}
	return registry.StaticCredentials(host, registry.Credential{Username: r.username, Password: password}), nil
}

func dockerCredentials() registry.Credentials {
	dir := os.Getenv("DOCKER_CONFIG")
	if dir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return nil
		}
		dir = filepath.Join(home, ".docker")
	}
	return registry.DockerCredentials(filepath.Join(dir, "config.json"))
}

// resolve returns a client for an argument's registry, and the digest that the argument stands for now.
func (r *registryFlags) resolve(cmd *cobra.Command, argument string) (*registry.Client, oci.DigestRef, error) {
	ref, err := oci.ParseReference(argument)
	if err != nil {
		return nil, oci.DigestRef{}, err
	}
	client, err := r.client(cmd, ref.Repository.Host)
	if err != nil {
		return nil, oci.DigestRef{}, err
	}
	d, err := inspect.Resolve(cmd.Context(), client.Repository(ref.Repository), ref)
	return client, ref.Repository.At(d), err
}

// opener returns a function that opens repositories with one client, which gives --username to the first one's host alone.
func (r *registryFlags) opener(cmd *cobra.Command) func(oci.Repository) (*registry.Repository, error) {
	var host string
	connect := sync.OnceValues(func() (*registry.Client, error) { return r.client(cmd, host) })
	return func(name oci.Repository) (*registry.Repository, error) {
		host = name.Host
		client, err := connect()
		if err != nil {
			return nil, err
		}
		return client.Repository(name), nil
	}
}

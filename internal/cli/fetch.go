package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/fleet/fleet/internal/builder/fetch"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/bundle"
)

// fetchFlags say how remote charts and bases are reached.
type fetchFlags struct {
	prefix                                 string
	username, urlRegex                     string
	passwordFile, caFile, keyFile, byPaths string
	basicHTTP, insecure                    bool
	git                                    git.Limits
}

// addFetchFlags declares Rancher Fleet's flags for chart access. prefix goes before the names that a command may need
// for something else, such as --username.
func addFetchFlags(flags *pflag.FlagSet, prefix string) *fetchFlags {
	f := &fetchFlags{prefix: prefix}
	flags.StringVar(&f.username, prefix+"username", "", "user `name` for remote charts; the default is $HELM_USERNAME")
	flags.StringVar(&f.passwordFile, prefix+"password-file", "", "`file` with the password for remote charts")
	flags.StringVar(&f.caFile, prefix+"cacerts-file", "", "PEM `file` with further CAs for remote charts")
	flags.StringVar(&f.keyFile, prefix+"ssh-privatekey-file", "", "SSH key `file` for charts in git; host keys come from ~/.ssh/known_hosts")
	flags.StringVar(&f.urlRegex, "helm-repo-url-regex", "", "`regex` for the start of the URLs that may be sent a password or key; without it none is")
	flags.StringVar(&f.byPaths, "helm-credentials-by-path-file", "", "`file` like secrets-path.yaml, with a credential for each bundle directory")
	flags.BoolVar(&f.basicHTTP, "helm-basic-http", false, "reach the registries of OCI charts without TLS")
	flags.BoolVar(&f.insecure, "helm-insecure-skip-tls", false, "accept any certificate from the servers of remote charts")
	f.git.AddFlags(flags)
	return f
}

func (f *fetchFlags) fetcher(limits bundle.Limits) (*fetch.Fetcher, error) {
	credential, err := f.credential()
	if err != nil {
		return nil, err
	}
	options := fetch.Options{Git: &git.Client{Limits: f.git}, Limits: limits, Credentials: fetch.Credentials{Default: credential}}
	if options.Credentials.Allowed, err = fetch.CompileURLPattern(f.urlRegex); err != nil {
		return nil, fmt.Errorf("--helm-repo-url-regex: %w", err)
	}
	byPaths, err := readFlagFile("helm-credentials-by-path-file", f.byPaths)
	if err != nil {
		return nil, err
	}
	if options.Credentials.ByPath, err = fetch.ParseCredentialsByPath(byPaths); err != nil {
		return nil, fmt.Errorf("%s: %w", f.byPaths, err)
	}
	if home, err := os.UserHomeDir(); err == nil {
		options.KnownHosts, _ = os.ReadFile(filepath.Join(home, ".ssh", "known_hosts")) // Without it, every host is refused by name.
	}
	return fetch.New(options), nil
}

func (f *fetchFlags) credential() (*fetch.Credential, error) {
	credential := &fetch.Credential{Username: cmp.Or(f.username, os.Getenv("HELM_USERNAME")), BasicHTTP: f.basicHTTP, InsecureSkipVerify: f.insecure}
	password, err := readFlagFile(f.prefix+"password-file", f.passwordFile)
	if err != nil {
		return nil, err
	}
	credential.Password = strings.TrimRight(string(password), "\r\n")
	if credential.SSHPrivateKey, err = readFlagFile(f.prefix+"ssh-privatekey-file", f.keyFile); err != nil {
		return nil, err
	}
	if credential.CABundle, err = readFlagFile(f.prefix+"cacerts-file", f.caFile); err != nil {
		return nil, err
	}
	if err := (network.Trust{CABundle: credential.CABundle}).Validate(); err != nil {
		return nil, fmt.Errorf("%s %w", f.caFile, err)
	}
	return credential, nil
}

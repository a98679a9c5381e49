package fetch

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/bundle/yamldoc"
)

// Credential opens a server of charts or bases. Its JSON form is an entry of secrets-path.yaml.
type Credential struct {
	Username string `json:"username,omitempty"`
	Password string `json:"password,omitempty"`
	// CABundle holds further CAs, as PEM.
	CABundle           []byte `json:"caBundle,omitempty"`
	InsecureSkipVerify bool   `json:"insecureSkipVerify,omitempty"`
	// BasicHTTP reaches OCI registries without TLS.
	BasicHTTP     bool   `json:"basicHTTP,omitempty"`
	SSHPrivateKey []byte `json:"sshPrivateKey,omitempty"`
	SSHKnownHosts []byte `json:"sshKnownHosts,omitempty"`
}

// Credentials choose a credential for each bundle, and say which URLs may see it.
type Credentials struct {
	// Default is for the bundles that ByPath does not name. It may be nil.
	Default *Credential
	// ByPath maps a bundle's directory, or a glob of them, to its credential. An exact path wins, and then the first
	// glob in lexical order.
	ByPath map[string]*Credential
	// Allowed matches the URLs that may be sent a password or key. If it is nil, none is. A credential's TLS settings
	// hold for every URL.
	Allowed *URLPattern
}

// ParseCredentialsByPath reads secrets-path.yaml. Its errors quote no value.
func ParseCredentialsByPath(data []byte) (map[string]*Credential, error) {
	const form = "map each bundle directory to strings for username and password, booleans for insecureSkipVerify and basicHTTP, " +
		"and base64 for caBundle, sshPrivateKey and sshKnownHosts"
	var written map[string]*Credential
	data, err := yamldoc.UTF8(data)
	if err != nil || yaml.Unmarshal(data, &written) != nil {
		return nil, errors.New("it is not valid; " + form)
	}
	byPath := make(map[string]*Credential, len(written))
	for _, dir := range slices.Sorted(maps.Keys(written)) {
		credential := written[dir]
		if _, err := path.Match(dir, ""); err != nil || credential == nil {
			return nil, fmt.Errorf("the entry %q is not valid; %s", dir, form)
		}
		if err := (network.Trust{CABundle: credential.CABundle}).Validate(); err != nil {
			return nil, fmt.Errorf("the caBundle of %q %w", dir, err)
		}
		byPath[path.Clean(strings.TrimLeft(dir, "/"))] = credential
	}
	return byPath, nil
}

func (c Credentials) forBundle(dir string) *Credential {
	if credential, ok := c.ByPath[dir]; ok {
		return credential
	}
	for _, pattern := range slices.Sorted(maps.Keys(c.ByPath)) {
		if ok, _ := path.Match(pattern, dir); ok {
			return c.ByPath[pattern]
		}
	}
	return c.Default
}

// URLPattern is a regular expression that is matched against the start of a URL.
type URLPattern struct{ start, whole *regexp.Regexp }

// CompileURLPattern compiles helmRepoURLRegex. The empty pattern gives nil, which matches nothing.
func CompileURLPattern(pattern string) (*URLPattern, error) {
	if pattern == "" {
		return nil, nil // A nil pattern is valid.
	}
	if _, err := regexp.Compile(pattern); err != nil {
		return nil, err
	}
	start, err := regexp.Compile("^(?:" + pattern + ")")
	if err != nil {
		return nil, err
	}
	return &URLPattern{start: start, whole: regexp.MustCompile(start.String() + "$")}, nil
}

// Match reports whether the pattern matches the start of a URL. Since whoever can commit chooses the URL, a pattern
// that ends in a host name does not match a longer name, nor that name as the user of another host.
func (p *URLPattern) Match(rawURL string) bool {
	if p == nil {
		return false
	}
	start := 0
	if scheme, _, ok := strings.Cut(rawURL, "://"); ok {
		start = len(scheme) + len("://")
	}
	authority := rawURL[start:]
	if end := strings.IndexAny(authority, "/?#"); end >= 0 {
		authority = authority[:end]
	}
	at := strings.LastIndex(authority, "@") + 1
	hostEnd := start + len(authority)
	if port := strings.LastIndex(authority[at:], ":"); port >= 0 {
		hostEnd = start + at + port
	}
	match := p.start.FindStringIndex(rawURL)
	// A match that ends before the host, as of "https://", allows every host on purpose.
	return match != nil && (match[1] <= start || match[1] >= hostEnd || p.whole.MatchString(rawURL[:hostEnd]))
}

// access is what the requests for one input may use.
type access struct {
	// credential tells apart the results that different bundles may see. It may be nil.
	credential *Credential
	allowed    *URLPattern
	// withheld is true if there is a password or key, but not for this URL.
	withheld   bool
	login      network.Login
	sshKey     []byte
	knownHosts []byte
	trust      network.Trust
	plainHTTP  bool
}

func (f *Fetcher) accessFor(bundleDir, source string) access {
	credential := f.options.Credentials.forBundle(bundleDir)
	a := access{credential: credential, allowed: f.options.Credentials.Allowed, trust: f.options.Trust, knownHosts: f.options.KnownHosts}
	if credential == nil {
		return a
	}
	if len(credential.CABundle) > 0 {
		a.trust.CABundle = slices.Concat(a.trust.CABundle, []byte("\n"), credential.CABundle)
	}
	a.trust.Insecure = a.trust.Insecure || credential.InsecureSkipVerify
	a.plainHTTP = credential.BasicHTTP
	a.knownHosts = slices.Concat(credential.SSHKnownHosts, []byte("\n"), a.knownHosts)
	if a.allowed.Match(source) || a.allowed.Match(strings.TrimPrefix(source, "git::")) {
		a.login, a.sshKey = credential.login(), credential.SSHPrivateKey
	} else {
		a.withheld = credential.login() != network.Login{} || len(credential.SSHPrivateKey) > 0
	}
	return a
}

func (c *Credential) login() network.Login {
	return network.Login{Username: c.Username, Password: c.Password}
}

// follow returns the access for a URL that the server at origin pointed to, such as a chart's in an index.
func (a access) follow(origin, target *url.URL) access {
	switch {
	case network.SameServer(origin, target):
		if a.login == (network.Login{}) {
			a.login = network.LoginOf(origin)
		}
	case a.credential != nil && a.allowed.Match(target.String()):
		a.login = a.credential.login()
	default:
		a.login = network.Login{}
	}
	return a
}

// advise adds the likely cause to a refusal, if a credential was held back.
func (a access) advise(err error) error {
	reason := network.ReasonOf(err)
	if a.withheld && (reason == v1alpha1.ReasonAuthenticationFailed || reason == v1alpha1.ReasonRepositoryNotFound) {
		return fmt.Errorf("%w (the Helm credential was held back, since helmRepoURLRegex or --helm-repo-url-regex does not match this URL)", err)
	}
	return err
}

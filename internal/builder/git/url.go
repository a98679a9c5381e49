package git

import (
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/network"
)

// URL is the address of a repository on a network. It prints without credentials.
type URL struct {
	// address has no password, and a user only for SSH. Its path is relative if the URL was in scp's style.
	address url.URL
	login   network.Login
}

// scpStyle matches [USER@]HOST:PATH. A host of one letter would be a Windows drive.
var scpStyle = regexp.MustCompile(`^(?:([^@/:\s]+)@)?([A-Za-z0-9][A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\]):([^:\\@][^\\@]*)$`)

// ParseURL accepts https, http, ssh and git URLs, and USER@HOST:PATH. Local paths and file:// are refused.
func ParseURL(raw string) (URL, error) {
	raw = strings.TrimSpace(raw)
	refuse := func(cause string) (URL, error) {
		return URL{}, network.Errorf(v1alpha1.ReasonInvalidURL,
			"%q %s; write https://HOST/PATH, ssh://git@HOST/PATH or git@HOST:PATH", network.Display(raw), cause)
	}
	if !strings.Contains(raw, "://") {
		parts := scpStyle.FindStringSubmatch(raw)
		if parts == nil || parts[2] == "file" {
			return refuse("is not a network URL")
		}
		return checked(URL{address: url.URL{Scheme: "ssh", User: url.User(parts[1]), Host: parts[2], Path: parts[3]}}, refuse)
	}
	address, err := url.Parse(raw)
	if err != nil || address.RawQuery != "" || address.Fragment != "" || passwordSpilled(address) {
		return refuse("is not a valid URL (it takes no query, and special characters in a password must be %-escaped)")
	}
	parsed := URL{address: *address}
	switch address.Scheme {
	case "http", "https":
		parsed.login, parsed.address.User = network.LoginOf(address), nil
	case "ssh", "git+ssh", "ssh+git":
		parsed.address.Scheme, parsed.address.User = "ssh", url.User(address.User.Username())
	case "git":
		parsed.address.User = nil
	default:
		return refuse("is not a network URL")
	}
	return checked(parsed, refuse)
}

// passwordSpilled tells that a slash in the credential made its start parse as the host, and its end as the path.
func passwordSpilled(address *url.URL) bool {
	return address.User == nil && strings.Contains(address.Path, "@") && address.RawPath == ""
}

func checked(u URL, refuse func(cause string) (URL, error)) (URL, error) {
	u.address.Path, u.address.RawPath = strings.TrimRight(u.address.Path, "/"), strings.TrimRight(u.address.RawPath, "/")
	switch {
	case u.address.Hostname() == "":
		return refuse("names no host")
	case strings.HasPrefix(u.address.Path, "-") || strings.ContainsFunc(u.address.Path, func(r rune) bool { return r < ' ' }):
		return refuse("has a path that git does not allow")
	}
	return u, nil
}

// String returns the URL without a password, and with a user only for SSH.
func (u URL) String() string {
	address := u.address
	if address.User.Username() == "" {
		address.User = nil
	}
	if address.Path == "" || strings.HasPrefix(address.Path, "/") {
		return address.String()
	}
	if address.User == nil {
		return address.Host + ":" + address.Path
	}
	return address.User.Username() + "@" + address.Host + ":" + address.Path
}

// Host returns HOST or HOST:PORT.
func (u URL) Host() string { return u.address.Host }

// Site returns the likely root of the server's web pages: the URL's own for HTTP, else HTTPS on the standard port.
func (u URL) Site() string {
	if strings.HasPrefix(u.address.Scheme, "http") {
		return u.address.Scheme + "://" + u.address.Host
	}
	return "https://" + strings.TrimSuffix(u.address.Host, ":"+u.address.Port())
}

// Project returns the path, without slashes around it and without .git.
func (u URL) Project() string { return strings.TrimSuffix(strings.Trim(u.address.Path, "/"), ".git") }

// SSH reports whether the repository is reached by SSH.
func (u URL) SSH() bool { return u.address.Scheme == "ssh" }

// SameServer reports whether a credential that was given for u may be used for other.
func (u URL) SameServer(other URL) bool { return network.SameServer(&u.address, &other.address) }

// resolve returns the URL of a submodule, which may be relative to its parent's.
func (u URL) resolve(reference string) (URL, error) {
	if !strings.HasPrefix(reference, "./") && !strings.HasPrefix(reference, "../") {
		return ParseURL(reference)
	}
	u.address.Path, u.address.RawPath = path.Join(u.address.Path, reference), ""
	resolved, err := ParseURL(u.String())
	resolved.login = u.login
	return resolved, err
}

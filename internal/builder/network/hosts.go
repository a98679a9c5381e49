package network

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/fleet/fleet/api/v1alpha1"
)

var hostPattern = regexp.MustCompile(`^((?:\*\.)?[a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:.]+\])(?::([0-9]{1,5}))?$`)

// Hosts lists the servers that may be reached. The empty list allows all. It is a [pflag.Value].
type Hosts []allowedHost

// allowedHost has a name that may start with "*.", and no port if any is allowed.
type allowedHost struct{ name, port string }

// Set adds patterns, separated by commas: HOST or *.DOMAIN, each with an optional :PORT.
func (h *Hosts) Set(patterns string) error {
	for pattern := range strings.SplitSeq(patterns, ",") {
		parts := hostPattern.FindStringSubmatch(strings.ToLower(strings.TrimSpace(pattern)))
		if parts == nil {
			return fmt.Errorf("%q is not a host; write HOST, HOST:PORT or *.DOMAIN", Display(pattern))
		}
		*h = append(*h, allowedHost{name: strings.Trim(parts[1], "[]"), port: parts[2]})
	}
	return nil
}

// Type names the flag's argument.
func (*Hosts) Type() string { return "hosts" }

func (h *Hosts) String() string {
	patterns := make([]string, len(*h))
	for i, host := range *h {
		patterns[i] = strings.TrimSuffix(host.name+":"+host.port, ":")
	}
	return strings.Join(patterns, ",")
}

// Check refuses a URL whose server is not listed.
func (h *Hosts) Check(address *url.URL) error {
	name := strings.TrimSuffix(strings.ToLower(address.Hostname()), ".")
	matches := func(host allowedHost) bool {
		domain, wild := strings.CutPrefix(host.name, "*")
		return (name == host.name || wild && strings.HasSuffix(name, domain)) && (host.port == "" || host.port == Port(address))
	}
	if len(*h) == 0 || slices.ContainsFunc(*h, matches) {
		return nil
	}
	return Errorf(v1alpha1.ReasonHostNotAllowed, "the builder may not reach %s; use another server, or have an operator add it to --allow-host", address.Host)
}

// Guard returns a transport that checks each request, and so each step of a redirect.
func (h *Hosts) Guard(next http.RoundTripper) http.RoundTripper { return guardedTransport{h, next} }

type guardedTransport struct {
	allowed *Hosts
	next    http.RoundTripper
}

func (t guardedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.allowed.Check(request.URL); err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	return t.next.RoundTrip(request)
}

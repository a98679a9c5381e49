package hub

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/fleet/fleet/internal/protocol"
)

// link carries requests to the hub. Its token and the authorities that it accepts can change while it is in use.
type link struct {
	credential atomic.Pointer[Credential]
	transport  atomic.Pointer[http.Transport]
	userAgent  string
}

// use puts a credential in force. Calls must not overlap.
func (l *link) use(next Credential) error {
	if old := l.credential.Load(); old == nil || old.APIServerCA != next.APIServerCA || old.NextCA != next.NextCA {
		config, err := next.tlsConfig()
		if err != nil {
			return fmt.Errorf("%w; correct the fleet-agent chart's values", err)
		}
		// The defaults follow HTTPS_PROXY and NO_PROXY, and ping a silent connection.
		if replaced := l.transport.Swap(utilnet.SetTransportDefaults(&http.Transport{TLSClientConfig: config})); replaced != nil {
			replaced.CloseIdleConnections()
		}
	}
	l.credential.Store(&next)
	return nil
}

// RoundTrip implements [http.RoundTripper].
func (l *link) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+l.credential.Load().Token)
	request.Header.Set("User-Agent", l.userAgent)
	return l.transport.Load().RoundTrip(request)
}

// Close frees the network connections that no request uses.
func (l *link) Close() { l.transport.Load().CloseIdleConnections() }

// refuseRedirect keeps the token from going anywhere but to the hub.
func refuseRedirect(request *http.Request, _ []*http.Request) error {
	return fmt.Errorf("the answer is a redirect to %s, which an agent does not follow", request.URL.Host)
}

func (c *Credential) tlsConfig() (*tls.Config, error) {
	roots, given := x509.NewCertPool(), strings.TrimSpace(c.APIServerCA+"\n"+c.NextCA)
	switch address, err := url.Parse(c.APIServerURL); {
	case err != nil || address.Host == "" || address.User != nil || address.Scheme != "https" && !onLoopback(address):
		return nil, errors.New("apiServerURL must have the form https://HOST[:PORT][/PATH]")
	case c.TLSMode == protocol.TLSStrict && (given == "" || c.InsecureSkipTLSVerify):
		return nil, errors.New("agentTLSMode strict accepts apiServerCA alone, so it needs that, and excludes insecureSkipTLSVerify")
	case c.TLSMode == protocol.TLSStrict:
	case c.TLSMode != "" && c.TLSMode != protocol.TLSSystemStore:
		return nil, fmt.Errorf("agentTLSMode is %q, and not system-store or strict", c.TLSMode)
	default:
		// An image may have no store.
		if system, err := x509.SystemCertPool(); err == nil {
			roots = system
		}
	}
	if given != "" && !roots.AppendCertsFromPEM([]byte(given)) {
		return nil, errors.New("apiServerCA holds no PEM certificate")
	}
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12, InsecureSkipVerify: c.InsecureSkipTLSVerify}, nil
}

// onLoopback is where a token may travel without TLS, such as to a proxy in the same pod.
func onLoopback(address *url.URL) bool {
	host := address.Hostname()
	return address.Scheme == "http" && (host == "localhost" || host == "127.0.0.1" || host == "::1")
}

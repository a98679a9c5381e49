package network

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/fleet/fleet/api/v1alpha1"
)

const (
	connectTimeout = 30 * time.Second
	answerTimeout  = time.Minute
	// maxTransports bounds a pool whose users keep changing their CAs.
	maxTransports = 256
)

// Trust says which servers' certificates are accepted, besides those that the system's CAs signed.
type Trust struct {
	// CABundle holds further CAs, as PEM.
	CABundle []byte
	// Insecure accepts any certificate.
	Insecure bool
}

// TrustOf returns whom a GitRepo trusts.
func TrustOf(spec *v1alpha1.GitRepoSpec) Trust {
	return Trust{CABundle: spec.CABundle, Insecure: spec.InsecureSkipTLSVerify}
}

// Validate refuses a CABundle that holds no certificate.
func (t Trust) Validate() error {
	if len(t.CABundle) > 0 && !x509.NewCertPool().AppendCertsFromPEM(t.CABundle) {
		return errors.New("holds no PEM certificate; give the CA as it stands in a .pem or .crt file")
	}
	return nil
}

// Certificate is a TLS client certificate and its key, as PEM. The zero value is none.
type Certificate struct{ Chain, Key string }

// Validate refuses a certificate that cannot be used.
func (c Certificate) Validate() error {
	if _, err := tls.X509KeyPair([]byte(c.Chain), []byte(c.Key)); err != nil && c != (Certificate{}) {
		return errors.New("are not a PEM certificate and its key; give both, the key without a passphrase")
	}
	return nil
}

// Pool makes all connections, and keeps them open between polls. Its zero value works.
type Pool struct {
	// Allowed holds for every request, also after a redirect.
	Allowed Hosts
	// Proxy chooses the proxy for an HTTP request. The default follows HTTPS_PROXY, HTTP_PROXY and NO_PROXY.
	Proxy func(*http.Request) (*url.URL, error)
	// StreamProxy, if set, is the http:// or socks5:// proxy for [Pool.Dial].
	StreamProxy *url.URL
	// Resolver looks up names. The default is the system's.
	Resolver *net.Resolver

	mu         sync.Mutex
	transports map[trustKey]*http.Transport
}

type trustKey struct {
	caBundle    [sha256.Size]byte
	insecure    bool
	certificate Certificate
}

// Transport returns the transport for trust.
func (p *Pool) Transport(trust Trust) http.RoundTripper {
	return p.Identified(trust, &url.URL{}, Certificate{})
}

// Identified is [Pool.Transport] with a client certificate, which only the server of origin is shown.
func (p *Pool) Identified(trust Trust, origin *url.URL, certificate Certificate) http.RoundTripper {
	return p.Allowed.Guard(&pooledTransport{pool: p, trust: trust, origin: origin, certificate: certificate})
}

type pooledTransport struct {
	pool        *Pool
	trust       Trust
	origin      *url.URL
	certificate Certificate
}

func (t *pooledTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	var certificate Certificate
	if SameServer(t.origin, request.URL) {
		certificate = t.certificate
	}
	return t.pool.transport(t.trust, certificate).RoundTrip(request)
}

func (p *Pool) transport(trust Trust, certificate Certificate) *http.Transport {
	key := trustKey{sha256.Sum256(trust.CABundle), trust.Insecure, certificate}
	p.mu.Lock()
	defer p.mu.Unlock()
	if transport, ok := p.transports[key]; ok {
		return transport
	}
	if p.transports == nil || len(p.transports) >= maxTransports {
		p.transports = map[trustKey]*http.Transport{} // The dropped ones close their connections once idle.
	}
	p.transports[key] = p.newTransport(trust, certificate)
	return p.transports[key]
}

func (p *Pool) newTransport(trust Trust, certificate Certificate) *http.Transport {
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: trust.Insecure} // The user asked for it.
	if len(trust.CABundle) > 0 {
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		roots.AppendCertsFromPEM(trust.CABundle)
		config.RootCAs = roots
	}
	if pair, err := tls.X509KeyPair([]byte(certificate.Chain), []byte(certificate.Key)); err == nil {
		config.Certificates = []tls.Certificate{pair}
	}
	proxy := p.Proxy
	if proxy == nil {
		proxy = http.ProxyFromEnvironment
	}
	return &http.Transport{
		Proxy: proxy,
		OnProxyConnectResponse: func(_ context.Context, _ *url.URL, request *http.Request, response *http.Response) error {
			return checkTunnel(request.Host, response.StatusCode)
		},
		DialContext:           p.dialer().DialContext,
		TLSClientConfig:       config,
		TLSHandshakeTimeout:   connectTimeout,
		ResponseHeaderTimeout: answerTimeout,
		IdleConnTimeout:       90 * time.Second,
		MaxIdleConnsPerHost:   8,
		ForceAttemptHTTP2:     true,
		HTTP2:                 &http.HTTP2Config{SendPingTimeout: connectTimeout},
	}
}

// Login is a user name and password. With no user name, the password is a token and is sent in its place.
type Login struct{ Username, Password string }

// LoginOf returns the login that was typed into a URL.
func LoginOf(u *url.URL) Login {
	password, _ := u.User.Password()
	return Login{Username: u.User.Username(), Password: password}
}

// WithLogin returns a transport that adds the login to requests for the server of origin, and to no others. Each
// step of a redirect is a request, so the login cannot follow one to another host or port, or out of TLS.
func WithLogin(next http.RoundTripper, origin *url.URL, login Login) http.RoundTripper {
	if login == (Login{}) {
		return next
	}
	if login.Username == "" {
		login = Login{Username: login.Password}
	}
	return &loginTransport{next: next, origin: origin, login: login}
}

type loginTransport struct {
	next   http.RoundTripper
	origin *url.URL
	login  Login
}

func (t *loginTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if SameServer(t.origin, request.URL) {
		request = request.Clone(request.Context())
		request.SetBasicAuth(t.login.Username, t.login.Password)
	}
	return t.next.RoundTrip(request)
}

// SameServer reports whether a credential that was given for origin may be sent to target. It may to the same scheme,
// host and port, and from plain HTTP to HTTPS on the standard ports.
func SameServer(origin, target *url.URL) bool {
	if !strings.EqualFold(origin.Hostname(), target.Hostname()) {
		return false
	}
	if origin.Scheme == "http" && target.Scheme == "https" {
		return Port(origin) == "80" && Port(target) == "443"
	}
	return origin.Scheme == target.Scheme && Port(origin) == Port(target)
}

// Port returns the port of u, or the standard one of its scheme.
func Port(u *url.URL) string {
	return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443", "ssh": "22", "git": "9418"}[u.Scheme])
}

// StatusError explains an HTTP status other than success. What a 404 means is left to the caller. The body of the
// answer is never shown, since a server may echo a credential in it.
func StatusError(status int, host string, sentLogin bool) error {
	switch {
	case status == http.StatusProxyAuthRequired:
		return checkTunnel(host, status)
	case status != http.StatusUnauthorized && status != http.StatusForbidden:
		return Errorf(v1alpha1.ReasonFetchFailed, "%s answered %d %s; check the URL and the server", host, status, http.StatusText(status))
	case sentLogin:
		return Errorf(v1alpha1.ReasonAuthenticationFailed,
			"%s refused the credential (%d); check the user name and password, and that they may read this", host, status)
	}
	return Errorf(v1alpha1.ReasonAuthenticationFailed, "%s wants a credential (%d), and none was sent; check the URL, or give one", host, status)
}

// AnswerError is [StatusError] for a request to origin, which may have been redirected to where its login does not go.
func AnswerError(response *http.Response, origin *url.URL, hasLogin bool) error {
	status, final := response.StatusCode, response.Request.URL
	withheld := hasLogin && !SameServer(origin, final)
	if withheld && (status == http.StatusUnauthorized || status == http.StatusForbidden) {
		return Errorf(v1alpha1.ReasonAuthenticationFailed, "%s redirects to %s://%s, which answered %d and is not sent the credential; "+
			"if you trust that server, name it in the URL", origin.Host, final.Scheme, final.Host, status)
	}
	return StatusError(status, final.Host, hasLogin)
}

// LimitReader returns a reader that fails with tooLarge once r has given more than limit bytes.
func LimitReader(r io.Reader, limit int64, tooLarge error) io.Reader {
	return &limitedReader{reader: r, left: limit, tooLarge: tooLarge}
}

type limitedReader struct {
	reader   io.Reader
	left     int64
	tooLarge error
}

func (l *limitedReader) Read(p []byte) (int, error) {
	n, err := l.reader.Read(p)
	if l.left -= int64(n); l.left < 0 {
		return 0, l.tooLarge
	}
	return n, err
}

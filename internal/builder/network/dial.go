package network

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"net"
	"net/http"
	"net/url"

	"github.com/spf13/pflag"
	"golang.org/x/net/proxy"

	"github.com/fleet/fleet/api/v1alpha1"
)

// AddFlags adds the flags that say which servers may be reached, and how.
func (p *Pool) AddFlags(flags *pflag.FlagSet) {
	flags.Var(&p.Allowed, "allow-host", "reach only these servers for sources, charts, bases, images, notifications and the registries that sources name: HOST[:PORT] or *.DOMAIN (repeatable)")
	flags.Func("ssh-proxy", "http:// or socks5:// `URL` of a proxy for git over SSH", func(value string) error {
		address, err := url.Parse(value)
		if err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "socks5" {
			return errors.New("write http://HOST:PORT or socks5://HOST:PORT")
		}
		p.StreamProxy = address
		return nil
	})
}

func (p *Pool) dialer() *net.Dialer {
	return &net.Dialer{Timeout: connectTimeout, Resolver: p.Resolver}
}

// Dial opens a TCP connection to the server of a URL, for protocols other than HTTP.
func (p *Pool) Dial(ctx context.Context, address *url.URL) (net.Conn, error) {
	if err := p.Allowed.Check(address); err != nil {
		return nil, err
	}
	target := net.JoinHostPort(address.Hostname(), Port(address))
	if p.StreamProxy == nil {
		return p.dialer().DialContext(ctx, "tcp", target)
	}
	socket, err := p.tunnel(ctx, target)
	if err != nil && ReasonOf(err) == "" {
		err = errProxy(target, err)
	}
	return socket, err
}

func (p *Pool) tunnel(ctx context.Context, target string) (net.Conn, error) {
	if p.StreamProxy.Scheme == "socks5" {
		socks, err := proxy.FromURL(p.StreamProxy, p.dialer())
		if dialer, ok := socks.(proxy.ContextDialer); ok {
			return dialer.DialContext(ctx, "tcp", target)
		}
		return nil, cmp.Or(err, errors.ErrUnsupported)
	}
	socket, err := p.dialer().DialContext(ctx, "tcp", net.JoinHostPort(p.StreamProxy.Hostname(), Port(p.StreamProxy)))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	tunnel := &bufferedConn{Conn: socket, reader: bufio.NewReader(socket)}
	if err := tunnel.connect(target, LoginOf(p.StreamProxy)); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return tunnel, nil
}

// bufferedConn keeps what the server sent right behind the proxy's answer.
type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c *bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

func (c *bufferedConn) connect(target string, login Login) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if login != (Login{}) {
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(login.Username+":"+login.Password)))
	}
	if err := request.Write(c); err != nil {
		return err
	}
	response, err := http.ReadResponse(c.reader, request) //nolint:bodyclose // The body is the tunnel.
	if err != nil {
		return err
	}
	return checkTunnel(target, response.StatusCode)
}

func checkTunnel(target string, status int) error {
	if status == http.StatusOK {
		return nil
	}
	return Errorf(v1alpha1.ReasonProxyFailed,
		"the proxy answered %d %s for %s; check its rules, and the login in the builder's proxy URL", status, http.StatusText(status), target)
}

func errProxy(target string, err error) error {
	// The outer errors hold local ports, which would make each attempt's message a new one.
	for failure, ok := errors.AsType[*net.OpError](err); ok; failure, ok = errors.AsType[*net.OpError](err) {
		err = failure.Err
	}
	return Errorf(v1alpha1.ReasonProxyFailed, "cannot reach %s through the proxy: %v; check the builder's HTTPS_PROXY, NO_PROXY and --ssh-proxy", target, err)
}

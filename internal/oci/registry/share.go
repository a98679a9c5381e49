package registry

import (
	"context"
	"fmt"
	"net/http"

	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/fleet/fleet/internal/oci"
)

// Transport lends the client's connections, CA, retries and Retry-After to another registry library. It adds no
// credential, and refuses plain HTTP wherever the client would not use it.
func (c *Client) Transport() http.RoundTripper { return lentTransport{c} }

// PlainHTTP tells whether the client reaches a host without TLS.
func (c *Client) PlainHTTP(host string) bool {
	return c.plain || c.plainLoopback && oci.IsLoopback(host)
}

// Credential returns what the client would give a host.
func (c *Client) Credential(ctx context.Context, host string) (Credential, error) {
	found, err := c.http.Credential(ctx, host)
	return Credential{found.Username, found.Password, found.RefreshToken, found.AccessToken}, err
}

// OrElse returns a client that shares c's connections, and asks others for a host that c has no credential for.
func (c *Client) OrElse(others Credentials) *Client {
	wider, login := *c, *c.http
	login.Cache = auth.NewCache()
	login.Credential = func(ctx context.Context, host string) (auth.Credential, error) {
		if found, err := c.http.Credential(ctx, host); err != nil || found != auth.EmptyCredential {
			return found, err
		}
		return others.forORAS(ctx, host)
	}
	wider.http = &login
	return &wider
}

// Describe returns the text of another library's error, without the credentials that a blob store's URL carries.
func Describe(err error) string { return cause(err) }

type lentTransport struct{ client *Client }

func (t lentTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme == "http" && !t.client.PlainHTTP(req.URL.Host) {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, fmt.Errorf("plain HTTP is not allowed for %s", req.URL.Host)
	}
	return t.client.http.Client.Transport.RoundTrip(req)
}

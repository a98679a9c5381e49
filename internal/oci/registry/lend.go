package registry

import (
	"context"
	"fmt"
	"net/http"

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

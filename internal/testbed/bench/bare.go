package bench

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/controlplane"
)

const fleetAPI = "/apis/fleet.cattle.io/v1alpha1"

// bareClient is one HTTP/2 connection to an API server, with none of a Kubernetes client's work.
type bareClient struct {
	transport  *http.Transport
	url, token string
}

// newBareClient returns a client for use until ctx ends.
func newBareClient(ctx context.Context, server *controlplane.Cluster, token string) *bareClient {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(server.CA)
	transport := &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, ForceAttemptHTTP2: true,
		DialContext: func(dialing context.Context, network, addr string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(dialing, network, addr)
			if err == nil {
				context.AfterFunc(ctx, func() { _ = conn.Close() })
			}
			return conn, err
		},
	}
	return &bareClient{transport: transport, url: server.URL, token: token}
}

func (c *bareClient) send(ctx context.Context, method, path, accept string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + c.token}, "Content-Type": {"application/json"}, "Accept": {accept}}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", method, path, err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		complaint, _ := io.ReadAll(response.Body)
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, complaint)
	}
	return response.Body, nil
}

// write returns the resourceVersion that the object got.
func (c *bareClient) write(ctx context.Context, method, path string, body []byte) (string, error) {
	answer, err := c.send(ctx, method, path, protocol.AcceptMetadata, body)
	if err != nil {
		return "", err
	}
	defer answer.Close()
	var written metav1.PartialObjectMetadata
	err = json.NewDecoder(answer).Decode(&written)
	return written.ResourceVersion, err
}

// watch opens a watch, and discards its events until ctx ends.
func (c *bareClient) watch(ctx context.Context, path, query string) error {
	events, err := c.send(ctx, http.MethodGet, path+"?watch=true&allowWatchBookmarks=true&"+query, "application/json", nil)
	if err != nil {
		return err
	}
	go func() {
		defer events.Close()
		_, _ = io.Copy(io.Discard, events)
	}()
	return nil
}

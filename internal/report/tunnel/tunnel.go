// Package tunnel reads the built-in registry from outside the hub, through the API server and with the user's rights.
package tunnel

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/protocol"
)

const (
	connectTimeout = 15 * time.Second
	silenceTimeout = time.Minute
)

// serviceAddress is the chart's default address for the registry. It captures the system namespace.
var serviceAddress = regexp.MustCompile(`^fleet-registry\.([a-z0-9-]+)\.svc:\d+$`)

// Hub is the cluster that runs the registry. Config and Reader have the same rights.
type Hub struct {
	Config *rest.Config
	Reader client.Reader
}

// Wrap returns a transport that takes requests for the registry's Service through the API server, with the pull
// Secret of the repository's namespace, and leaves all others to direct. TLS ends in the registry.
func (h Hub) Wrap(direct http.RoundTripper) http.RoundTripper {
	return &router{hub: h, direct: direct}
}

type router struct {
	hub    Hub
	direct http.RoundTripper
	// routes holds a *route for each HOST/NAMESPACE.
	routes sync.Map
}

// route leads to one namespace's repositories.
type route struct {
	transport          *http.Transport
	username, password string
}

func (r *router) RoundTrip(request *http.Request) (*http.Response, error) {
	service := serviceAddress.FindStringSubmatch(request.URL.Host)
	if service == nil || request.URL.Scheme != "https" {
		return r.direct.RoundTrip(request)
	}
	namespace, _, _ := strings.Cut(strings.TrimPrefix(request.URL.Path, "/v2/"), "/")
	reference := request.URL.Host + "/" + namespace
	known, found := r.routes.Load(reference)
	if !found {
		opened, err := r.hub.open(request.Context(), service[1], namespace, reference)
		if err != nil {
			return nil, registry.Explained(err)
		}
		known, _ = r.routes.LoadOrStore(reference, opened)
	}
	via, _ := known.(*route)
	request = request.Clone(request.Context())
	request.SetBasicAuth(via.username, via.password)
	response, err := via.transport.RoundTrip(request)
	if err != nil || response.StatusCode == http.StatusUnauthorized {
		r.routes.Delete(reference) // The CA or the password may have been replaced.
	}
	return response, err
}

func (h Hub) open(ctx context.Context, systemNamespace, namespace, reference string) (*route, error) {
	var secret corev1.Secret
	key := client.ObjectKey{Namespace: namespace, Name: protocol.BuiltInPullSecret}
	switch err := h.Reader.Get(ctx, key, &secret); {
	case apierrors.IsForbidden(err):
		return nil, lacking("get on the Secret "+key.Name, namespace)
	case err != nil:
		return nil, fmt.Errorf("read the built-in registry's credential from the Secret %s: %w", key, err)
	case string(secret.Data["reference"]) != reference:
		// Whoever writes a Bundle chooses the address, and must not be able to send the password elsewhere.
		return nil, fmt.Errorf("this is not the built-in registry's address, which the Secret %s names", key)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(secret.Data[protocol.RegistryTrustKey]) {
		return nil, fmt.Errorf("the Secret %s has no certificate in %s; see whether the controller runs", key, protocol.RegistryTrustKey)
	}
	return &route{
		username: string(secret.Data["agentUsername"]), password: string(secret.Data["agentPassword"]),
		transport: &http.Transport{
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
				conn, err := h.dial(ctx, systemNamespace)
				if err != nil {
					return nil, registry.Explained(err)
				}
				return conn, nil
			},
			TLSClientConfig:     &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots},
			MaxIdleConnsPerHost: 8,
			IdleConnTimeout:     silenceTimeout / 2,
		},
	}, nil
}

func lacking(right, namespace string) error {
	return fmt.Errorf("to read the built-in registry through the hub, you need %s in the namespace %s", right, namespace)
}

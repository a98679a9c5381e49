package hub

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/version"
)

// ErrRevoked means that the hub no longer accepts the credential. [Connect] again.
var ErrRevoked = errors.New("the hub no longer accepts this agent's credential")

// Connection is a registered agent's access to the hub.
type Connection struct {
	// Beaten, if set before [Connection.Beat], is called after each heartbeat that the hub took.
	Beaten func()

	link
	store Store
	log   *slog.Logger

	orders atomic.Pointer[protocol.AgentOrders]
	// ordered fires when the orders change.
	ordered chan struct{}
	// lease is as the hub last gave it, and nil if that is unknown. It has no resourceVersion if the hub has none.
	lease *coordinationv1.Lease

	config *rest.Config
	client *http.Client
	core   corev1client.CoreV1Interface
	leases coordinationclient.LeaseInterface
}

func newConnection(credential Credential, store Store, log *slog.Logger) (*Connection, error) {
	c := &Connection{store: store, log: log, ordered: make(chan struct{}, 1)}
	c.orders.Store(&protocol.AgentOrders{})
	if err := c.use(credential); err != nil {
		return nil, err
	}
	c.client = &http.Client{Transport: &c.link, CheckRedirect: refuseRedirect}
	// The hub warns of each token that it shortens.
	c.config = &rest.Config{Host: credential.APIServerURL, QPS: -1, WarningHandlerWithContext: rest.NoWarnings{}}
	c.userAgent = v1alpha1.AgentName + "/" + version.Get().Version
	coordination, err := coordinationclient.NewForConfigAndClient(c.config, c.client)
	if err != nil {
		return nil, err
	}
	if c.core, err = corev1client.NewForConfigAndClient(c.config, c.client); err != nil {
		return nil, err
	}
	c.leases = coordination.Leases(credential.Namespace)
	return c, nil
}

// Cluster names the agent's Cluster as NAMESPACE/NAME.
func (c *Connection) Cluster() string { return c.credential.Load().Cluster }

// SigningKeys returns the public keys that the hub's builder has published, as PEM.
func (c *Connection) SigningKeys(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	namespace := c.credential.Load().RegistrationNamespace
	published, err := c.core.ConfigMaps(namespace).Get(ctx, protocol.SigningKeysConfigMap, metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("read the ConfigMap %s/%s on the hub: %w", namespace, protocol.SigningKeysConfigMap, err)
	}
	return published.Data[protocol.SigningKeysKey], nil
}

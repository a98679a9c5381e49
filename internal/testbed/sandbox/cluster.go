package sandbox

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/controlplane"
	"github.com/fleet/fleet/internal/testbed/process"
)

// localAgentNamespace keeps the hub's own agent apart from the controller and the builder.
const localAgentNamespace = "cattle-fleet-local-system"

// Cluster is a cluster with an agent.
type Cluster struct {
	*controlplane.Cluster
	// ID names its Cluster on the hub.
	ID     client.ObjectKey
	Labels map[string]string
	// Client is an administrator's, and reads straight from the API server.
	Client client.Client
	Agent  *process.Process
	// AgentNamespace is where the agent runs, in this cluster.
	AgentNamespace string
	// HubNamespace holds its records, on the hub.
	HubNamespace string
}

// newCluster describes the hub, at position 0, or a downstream cluster.
func newCluster(server *controlplane.Cluster, position int) (*Cluster, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	admin, err := client.New(server.Config(), client.Options{Scheme: scheme})
	if err != nil {
		return nil, err
	}
	if position == 0 {
		return &Cluster{
			Cluster: server, Client: admin, AgentNamespace: localAgentNamespace,
			ID: client.ObjectKey{Namespace: v1alpha1.LocalNamespace, Name: "local"}, Labels: map[string]string{"name": "local"},
		}, nil
	}
	environments := []string{"dev", "test", "prod"}
	return &Cluster{
		Cluster: server, Client: admin, AgentNamespace: v1alpha1.SystemNamespace,
		ID:     client.ObjectKey{Namespace: DownstreamNamespace, Name: server.Name},
		Labels: map[string]string{"env": environments[(position-1)%len(environments)]},
	}, nil
}

// Releases returns the newest revision of each Helm release in the cluster, by NAMESPACE/NAME.
func (c *Cluster) Releases(ctx context.Context) (map[string]int, error) {
	secrets := &metav1.PartialObjectMetadataList{}
	secrets.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
	if err := c.Client.List(ctx, secrets, client.MatchingLabels{"owner": "helm"}); err != nil {
		return nil, fmt.Errorf("list the releases of %s: %w", c.ID.Name, err)
	}
	releases := map[string]int{}
	for _, secret := range secrets.Items {
		revision, err := strconv.Atoi(secret.Labels["version"])
		if err != nil {
			return nil, fmt.Errorf("read the revision of the Secret %s/%s on %s: %w", secret.Namespace, secret.Name, c.ID.Name, err)
		}
		name := secret.Namespace + "/" + secret.Labels["name"]
		releases[name] = max(releases[name], revision)
	}
	return releases, nil
}

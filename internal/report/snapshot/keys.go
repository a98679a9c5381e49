package snapshot

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/internal/oci/trust"
	"github.com/fleet/fleet/internal/protocol"
)

// HubVerifier returns a verifier that trusts the keys which the builder has published in the registration namespace.
func HubVerifier(ctx context.Context, hub client.Reader, registrationNamespace string) (*trust.Verifier, error) {
	var keys corev1.ConfigMap
	key := Key{Namespace: registrationNamespace, Name: protocol.SigningKeysConfigMap}
	if err := hub.Get(ctx, key, &keys); err != nil {
		return nil, fmt.Errorf("read the builder's public keys in %s: %w", key, err)
	}
	policy, err := trust.PolicyFromKeys([]byte(keys.Data[protocol.SigningKeysKey]))
	if err != nil {
		return nil, fmt.Errorf("the ConfigMap %s: %w", key, err)
	}
	return trust.NewVerifier(policy)
}

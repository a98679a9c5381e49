package keyring

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/internal/oci"
)

// InUse returns each artifact that a cluster runs or may be given.
func InUse(ctx context.Context, hub client.Reader) ([]oci.DigestRef, error) {
	return appendInUse(ctx, hub, nil)
}

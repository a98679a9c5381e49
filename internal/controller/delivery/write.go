package delivery

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/internal/protocol"
)

// hashAnnotation exists only in the cache.
const hashAnnotation = "hash"

func contentHash(secret *corev1.Secret) string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q", secret.Annotations[protocol.CopyAnnotation])
	for _, key := range slices.Sorted(maps.Keys(secret.Data)) {
		fmt.Fprintf(hash, "%q %d ", key, len(secret.Data[key]))
		hash.Write(secret.Data[key])
	}
	return string(hash.Sum(nil))
}

// keepHash replaces a delivered Secret's content with its hash, so that memory does not grow with copies times clusters.
func keepHash(object any) (any, error) {
	if secret, ok := object.(*corev1.Secret); ok && (secret.Data != nil || secret.Annotations[hashAnnotation] == "") {
		secret.Annotations, secret.Data, secret.ManagedFields = map[string]string{hashAnnotation: contentHash(secret)}, nil, nil
	}
	return object, nil
}

// write makes the namespace's deliveries the wanted ones. One that fails does not hold up the others.
func (r *reconciler) write(ctx context.Context, home string, wanted map[string]*corev1.Secret) error {
	var delivered corev1.SecretList
	if err := r.delivered.List(ctx, &delivered, client.InNamespace(home)); err != nil {
		return err
	}
	var errs []error
	hashes := map[string]string{}
	for i, secret := range delivered.Items {
		if hashes[secret.Name] = secret.Annotations[hashAnnotation]; wanted[secret.Name] == nil {
			errs = append(errs, client.IgnoreNotFound(r.hub.Delete(ctx, &delivered.Items[i])))
		}
	}
	for name, secret := range wanted {
		if hash, exists := hashes[name]; hash != contentHash(secret) {
			secret.Namespace, secret.Name, secret.Labels = home, name, map[string]string{protocol.DeliveryLabel: "true"}
			errs = append(errs, r.put(ctx, secret, exists))
		}
	}
	return errors.Join(errs...)
}

// put needs no resource version, since nobody else's change is to be kept. The cache may be behind about exists.
func (r *reconciler) put(ctx context.Context, secret *corev1.Secret, exists bool) error {
	if !exists {
		if err := r.hub.Create(ctx, secret); !apierrors.IsAlreadyExists(err) {
			return ignoreLeaving(err)
		}
	}
	return ignoreLeaving(r.hub.Update(ctx, secret))
}

// ignoreLeaving passes over a Secret or a namespace that is going, of which an event will tell.
func ignoreLeaving(err error) error {
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

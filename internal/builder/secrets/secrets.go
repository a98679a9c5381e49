// Package secrets reads the credentials and certificates that sources name, and wakes a source when one that it has read
// changes. Its errors quote no value.
package secrets

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/network"
)

// The names that Rancher Fleet gives these things.
const (
	defaultGitSecret    = "gitcredential"
	knownHostsConfigMap = "known-hosts"
	knownHostsKey       = "known_hosts"
	secretsByPathKey    = "secrets-path.yaml"
)

// Reader reads Secrets from the hub. It is safe for concurrent use.
type Reader struct {
	hub client.Reader
	// namespace is the builder's own.
	namespace string
	cache     secretCache
	hostKeys  hostKeys
}

// NewReader takes a client without a cache, and the builder's own namespace.
func NewReader(hub client.Reader, namespace string) *Reader {
	return &Reader{hub: hub, namespace: namespace, cache: secretCache{kept: map[client.ObjectKey]keptSecret{}, users: map[userID]User{}}}
}

// Invalid returns the error for a Secret that is of no use.
func Invalid(name, format string, args ...any) error {
	return network.Errorf(v1alpha1.ReasonInvalidSecret, "Secret %s: %s", name, fmt.Sprintf(format, args...))
}

// Named reads the Secret that a field of the spec names. absent tells a missing Secret from one that cannot be read.
func (r *Reader) Named(ctx context.Context, namespace, name, field string) (secret *corev1.Secret, absent bool, err error) {
	secret, err = r.get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, 0)
	if apierrors.IsNotFound(err) {
		return nil, true, Invalid(name, "it does not exist; create it in the namespace %s, or correct spec.%s", namespace, field)
	}
	if err != nil {
		return nil, false, Invalid(name, "it cannot be read: %v", err)
	}
	return secret, false, nil
}

// Line returns a value without the line end that echo or an editor adds.
func Line(secret *corev1.Secret, key string) string {
	return strings.TrimRight(string(secret.Data[key]), "\r\n")
}

// Optional returns nil for a Secret that does not exist.
func (r *Reader) Optional(ctx context.Context, namespace, name string, maxAge time.Duration) (*corev1.Secret, error) {
	secret, err := r.get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, maxAge)
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, Invalid(name, "it cannot be read: %v", err)
	}
	return secret, nil
}

// MayCure reports whether a failure can lie in a credential, a host key or a CA.
func MayCure(reason v1alpha1.Reason) bool {
	return slices.Contains([]v1alpha1.Reason{
		v1alpha1.ReasonInvalidSecret, v1alpha1.ReasonAuthenticationFailed, v1alpha1.ReasonRepositoryNotFound,
		v1alpha1.ReasonTLSFailed, v1alpha1.ReasonHostKeyRejected,
	}, reason)
}

package secrets

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/network"
)

const (
	rancherNamespace = "cattle-system"
	// knownHostsAge is how long the ConfigMap of host keys is gone by before it is read again.
	knownHostsAge = 5 * time.Second
)

// WithRancherCAs gives a source that names no CA those of the Rancher on the hub, if there is one.
func (r *Reader) WithRancherCAs(ctx context.Context, trust network.Trust) (network.Trust, error) {
	if len(trust.CABundle) > 0 {
		return trust, nil
	}
	for _, place := range [][2]string{{"tls-ca", "cacerts.pem"}, {"tls-ca-additional", "ca-additional.pem"}} {
		secret, err := r.Optional(ctx, rancherNamespace, place[0], MaxAge)
		if err != nil {
			return trust, err
		}
		if secret != nil {
			trust.CABundle = slices.Concat(trust.CABundle, secret.Data[place[1]], []byte("\n"))
		}
	}
	return trust, nil
}

// hostKeys are the SSH host keys that the operator gave for all sources.
type hostKeys struct {
	mu    sync.Mutex
	lines []byte
	read  time.Time
}

// KnownHosts returns the operator's SSH host keys, as in a known_hosts file.
func (r *Reader) KnownHosts(ctx context.Context) ([]byte, error) {
	keys := &r.hostKeys
	keys.mu.Lock()
	defer keys.mu.Unlock()
	if time.Since(keys.read) < knownHostsAge {
		return keys.lines, nil
	}
	var hosts corev1.ConfigMap
	if err := r.hub.Get(ctx, client.ObjectKey{Namespace: r.namespace, Name: knownHostsConfigMap}, &hosts); client.IgnoreNotFound(err) != nil {
		return nil, network.Errorf(v1alpha1.ReasonFetchFailed, "cannot read the ConfigMap %s/%s: %v", r.namespace, knownHostsConfigMap, err)
	}
	keys.lines, keys.read = []byte(hosts.Data[knownHostsKey]), time.Now()
	return keys.lines, nil
}

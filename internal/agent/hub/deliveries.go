package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/agent/informer"
	"github.com/fleet/fleet/internal/protocol"
)

// ErrNotDelivered means that the hub has yet to hand something over, or cannot be asked.
var ErrNotDelivered = errors.New("the hub has not delivered it yet")

// objectWatch follows some objects of one namespace on the hub. Its readers wait for the first answer, but not for a hub
// that is away.
type objectWatch struct {
	informer  *informer.Informer
	namespace string
	failed    chan struct{}
	cause     error
}

func newWatch[List runtime.Object](client informer.Client[List], namespace string, options informer.Options) *objectWatch {
	w := &objectWatch{namespace: namespace, failed: make(chan struct{})}
	var first sync.Once
	options.Failed = func(err error) { first.Do(func() { w.cause = err; close(w.failed) }) }
	w.informer = informer.New(client, options)
	return w
}

// Run watches until ctx ends.
func (w *objectWatch) Run(ctx context.Context) { w.informer.Run(ctx) }

// get returns nil if the hub has no such object.
func (w *objectWatch) get(ctx context.Context, name string) (any, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, firstAnswerTimeout, errors.New("the hub does not answer"))
	defer cancel()
	var cause error
	select {
	case <-w.informer.Synced:
	case <-w.failed:
		cause = w.cause
	case <-ctx.Done():
		cause = context.Cause(ctx)
	}
	if !w.informer.HasSynced() {
		return nil, cause
	}
	object, _, err := w.informer.GetByKey(w.namespace + "/" + name)
	return object, err
}

// firstAnswerTimeout is needed since an informer does not report a refused connection.
const firstAnswerTimeout = requestTimeout / 6

// Deliveries follows the Secrets that the hub keeps for this cluster.
type Deliveries struct{ *objectWatch }

// Deliveries returns a watch that is not yet running. It calls changed with the name of each Secret that comes,
// changes or goes: see [protocol.Copy.SecretName].
func (c *Connection) Deliveries(changed func(secret string)) Deliveries {
	namespace := c.credential.Load().Namespace
	return Deliveries{newWatch(c.core.Secrets(namespace), namespace, informer.Options{
		Example: &corev1.Secret{}, Labels: protocol.DeliveryLabel + "=true",
		Changed: func(event informer.Event) { changed(event.Name.Name) },
	})}
}

// Copy returns one of an entry's downstream resources, whose data must not be changed. The error is
// [ErrNotDelivered], or else says what a person has to do.
func (d Deliveries) Copy(ctx context.Context, bundleNamespace string, resource v1alpha1.DownstreamResource) (protocol.Copy, error) {
	named := protocol.CopyOf(bundleNamespace, resource)
	if named.Problem != "" {
		return named, errors.New(named.Problem)
	}
	object, err := d.get(ctx, named.SecretName())
	carrier, found := object.(*corev1.Secret)
	if !found {
		waiting := fmt.Errorf("the %s %s/%s: %w", named.Kind, named.Namespace, named.Name, ErrNotDelivered)
		if err != nil {
			return named, fmt.Errorf("%w (%w); check the connection to the hub", waiting, err)
		}
		return named, fmt.Errorf("%w; if this lasts, see the log of fleet-controller", waiting)
	}
	carried, err := protocol.ParseCopy(carrier)
	if err == nil && carried.Problem != "" {
		err = errors.New(carried.Problem)
	}
	return carried, err
}

// RegistryAccess returns what the hub says about registries, and a version that changes whenever that does.
func (d Deliveries) RegistryAccess(ctx context.Context) (access protocol.RegistryAccess, version string, err error) {
	object, err := d.get(ctx, protocol.RegistryAccessSecret)
	if err != nil && !apierrors.IsForbidden(err) { // A hub that forbids the watch delivers nothing.
		return access, "", fmt.Errorf("cannot ask the hub how to reach the registry: %w; check the connection to the hub", err)
	}
	secret, found := object.(*corev1.Secret)
	if !found {
		return access, "", nil
	}
	if json.Unmarshal(secret.Data[protocol.RegistryAccessKey], &access) != nil {
		return access, "", fmt.Errorf("the Secret %s/%s on the hub is damaged; delete it", secret.Namespace, secret.Name)
	}
	return access, secret.ResourceVersion, nil
}

// PublishedKeys follows the ConfigMap in which the builder publishes its keys.
type PublishedKeys struct{ *objectWatch }

// PublishedKeys returns a watch that is not yet running.
func (c *Connection) PublishedKeys(changed func()) PublishedKeys {
	namespace := c.credential.Load().RegistrationNamespace
	return PublishedKeys{newWatch(c.core.ConfigMaps(namespace), namespace, informer.Options{
		Example: &corev1.ConfigMap{}, Fields: fields.OneTermEqualSelector("metadata.name", protocol.SigningKeysConfigMap).String(),
		Changed: func(informer.Event) { changed() },
	})}
}

// Data returns what the ConfigMap holds, which is nothing while that is unknown. It must not be changed.
func (k PublishedKeys) Data(ctx context.Context) map[string]string {
	object, _ := k.get(ctx, protocol.SigningKeysConfigMap)
	if published, found := object.(*corev1.ConfigMap); found {
		return published.Data
	}
	return nil
}

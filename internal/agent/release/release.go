// Package release owns a cluster's Helm releases: it renders a bundle against the cluster, installs, upgrades and
// uninstalls it, and decides whose a release or an object is. It knows nothing of the hub or of registries.
package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/render"
)

// fieldManager is the manager of every write. It is Rancher Fleet's, so that its objects change hands without conflict.
const fieldManager = "fleetagent"

// Owner names the Bundle that a release belongs to.
type Owner struct{ Namespace, Name string }

// ParseOwner reads NAMESPACE/NAME.
func ParseOwner(bundle string) Owner {
	namespace, name, _ := strings.Cut(bundle, "/")
	return Owner{Namespace: namespace, Name: name}
}

// String returns NAMESPACE/NAME.
func (o Owner) String() string { return o.Namespace + "/" + o.Name }

// Key names a release.
type Key struct{ Namespace, Name string }

// String returns NAMESPACE/NAME.
func (k Key) String() string { return k.Namespace + "/" + k.Name }

// Error is a failure with its reason. The message names the object, the cause and the next step.
type Error struct {
	Reason  v1alpha1.Reason
	Message string
	// Disruptive is set if the attempt ran hooks or was rolled back, so that repeating it is not harmless.
	Disruptive bool
	// Permanent is set if the request fails alike until its values, the cluster's kinds or version, or Namespace change.
	Permanent bool
	// Namespace is one whose absence is the cause.
	Namespace string
}

func (e *Error) Error() string { return e.Message }

func failf(reason v1alpha1.Reason, format string, args ...any) *Error {
	return &Error{
		Reason: reason, Message: fmt.Sprintf(format, args...),
		Permanent: reason == v1alpha1.ReasonProtectedObject || reason == v1alpha1.ReasonReleaseTooLarge,
	}
}

// asError returns the Error in err, or else one with the given reason and next step.
func asError(err error, reason v1alpha1.Reason, subject, next string) *Error {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure
	}
	// Helm passes on some errors as text alone.
	if strings.Contains(err.Error(), "is forbidden: User") {
		next = "grant that permission in the cluster"
	}
	return failf(reason, "%s: %v; %s", subject, err, next)
}

// Options configure a [Cluster].
type Options struct {
	// Renderer is required.
	Renderer *render.Renderer
	// AgentNamespace holds the agent's own objects and the service accounts that bundles name. Releases are marked
	// with it, and those marked with another are not ours. The default is cattle-fleet-system.
	AgentNamespace string
	// Limits bound the documents of valuesFrom.
	Limits bundle.Limits
	// Log defaults to none.
	Log *slog.Logger
}

// Cluster manages the releases of one cluster. It is safe for concurrent use, and serial for each release.
type Cluster struct {
	options Options
	config  *rest.Config
	client  *http.Client
	apis    *apiCache
	// secrets reads the metadata of Secrets, as the agent.
	secrets   metadata.Getter
	copyUsers *copyUsers
	// rendering is held by the render that others queue behind.
	rendering   chan struct{}
	compressors sync.Pool

	mu   sync.Mutex
	busy map[Key]chan struct{} // closed when the action on that release ends
}

// Connect prepares to manage the cluster that config reaches. It makes no request.
func Connect(config *rest.Config, options Options) (*Cluster, error) {
	if options.Renderer == nil {
		return nil, errors.New("release.Options has no Renderer")
	}
	options.AgentNamespace = cmp.Or(options.AgentNamespace, v1alpha1.SystemNamespace)
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	config = rest.CopyConfig(config)
	config.QPS, config.UserAgent = -1, fieldManager
	// A warning can quote a secret value, and the one that matters most, an unknown field, is made an error.
	config.WarningHandlerWithContext = rest.NoWarnings{}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", config.Host, err)
	}
	kinds, err := discovery.NewDiscoveryClientForConfigAndClient(config, client)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", config.Host, err)
	}
	partial, err := metadata.NewForConfigAndClient(config, client)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", config.Host, err)
	}
	return &Cluster{
		options: options, config: config, client: client, apis: &apiCache{client: kinds}, busy: map[Key]chan struct{}{},
		secrets:   partial.Resource(corev1.SchemeGroupVersion.WithResource("secrets")),
		copyUsers: &copyUsers{client: partial, releases: map[Key]bool{}}, rendering: make(chan struct{}, 1),
	}, nil
}

// KindsChanged has the next action discover the cluster's kinds afresh.
func (c *Cluster) KindsChanged() { c.apis.invalidate() }

// lock waits until no other action runs on a release.
func (c *Cluster) lock(ctx context.Context, key Key) (unlock func(), err error) {
	done := make(chan struct{})
	for {
		c.mu.Lock()
		other := c.busy[key]
		if other == nil {
			c.busy[key] = done
			c.mu.Unlock()
			return func() {
				c.mu.Lock()
				defer c.mu.Unlock()
				delete(c.busy, key)
				close(done)
			}, nil
		}
		c.mu.Unlock()
		select {
		case <-other:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

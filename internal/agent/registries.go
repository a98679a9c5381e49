package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/fleet/fleet/internal/agent/hub"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/pull"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/trust"
	"github.com/fleet/fleet/internal/protocol"
)

// registries pulls with the agent's own settings and, unless it is strict, with those that the hub delivers.
type registries struct {
	own        *pull.Puller
	strict     bool
	deliveries hub.Deliveries

	mu sync.Mutex
	// pullers are kept, for their connections and tokens, until the hub delivers another version.
	version string
	pullers map[protocol.PullAccess]*pull.Puller
}

// pull is [pull.Puller.Pull] for a Bundle in a namespace.
func (r *registries) pull(ctx context.Context, ref oci.DigestRef, verifier *trust.Verifier, namespace string) (*pull.Pulled, error) {
	puller, doubts := r.pullerFor(ctx, ref, namespace)
	pulled, err := puller.Pull(ctx, ref, verifier, trust.Namespace(namespace))
	if errors.Is(err, oci.ErrMissing) && len(doubts) > 0 {
		// The likely cause goes first, since a long message is cut.
		return nil, fmt.Errorf("%s. Then %w", strings.Join(doubts, "; "), err)
	}
	return pulled, err
}

// pullerFor also returns what is wrong with the hub's settings. Without them it spares the origin, which they may forbid.
func (r *registries) pullerFor(ctx context.Context, ref oci.DigestRef, namespace string) (_ *pull.Puller, doubts []string) {
	if r.strict {
		return r.own, nil
	}
	access, version, err := r.deliveries.RegistryAccess(ctx)
	if err != nil {
		return r.own.WithoutOrigin(), []string{err.Error()}
	}
	way, _ := protocol.PullAccessFor(access.Pulls[namespace], ref.String())
	if way.Problem != "" {
		doubts, way = append(doubts, way.Problem), protocol.PullAccess{}
	}
	for _, mirror := range access.Mirrors {
		if mirror.Problem != "" {
			doubts = append(doubts, "the mirror "+mirror.To+" has no credential: "+mirror.Problem)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.version != version || r.pullers == nil {
		r.version, r.pullers = version, map[protocol.PullAccess]*pull.Puller{}
	}
	if r.pullers[way] == nil {
		if r.pullers[way], err = r.derive(access, way); err != nil {
			return r.own.WithoutOrigin(), []string{err.Error()}
		}
	}
	return r.pullers[way], doubts
}

// derive never mixes a delivered way with the agent's own credential, which the hub's TLS settings could expose.
func (r *registries) derive(access protocol.RegistryAccess, way protocol.PullAccess) (*pull.Puller, error) {
	var mirrors []pull.Mirror
	for _, m := range access.Mirrors {
		mirrors = append(mirrors, pull.Mirror{
			From: m.From, To: m.To, CA: m.CA, PlainHTTP: m.PlainHTTP, Credential: registry.Credential{Username: m.Username, Password: m.Password},
		})
	}
	puller, err := r.own.WithMirrors(mirrors)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the Cluster's spec.mirrors: %w; correct it on the hub", err)
	case access.MirrorsOnly:
		return puller.WithoutOrigin(), nil
	case way.Reference == "":
		return puller, nil
	}
	origin, err := registry.NewClient(registry.OptionsFor(way))
	if err != nil {
		return nil, fmt.Errorf("the hub's Secret for %s: %w", way.Reference, err)
	}
	return puller.WithOrigin(origin), nil
}

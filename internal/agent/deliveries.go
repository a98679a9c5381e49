package agent

import (
	"context"
	"slices"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/protocol"
)

// followDeliveries starts the watches on what the hub hands over beside the records.
func (s *session) followDeliveries(ctx context.Context) {
	s.deliveries, s.keys = s.connection.Deliveries(s.deliveryChanged), s.connection.PublishedKeys(s.keysChanged.fire)
	s.registries = &registries{own: s.options.Puller, strict: s.options.Strict, deliveries: s.deliveries}
	s.running.Go(func() { s.deliveries.Run(ctx) })
	if s.options.Strict || s.trust.pinsKeys() {
		s.running.Go(func() { s.keys.Run(ctx) })
	}
}

// deliveryChanged wakes the workers whose entries name a copy. One that waits for an artifact tries again by itself.
func (s *session) deliveryChanged(secret string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for bundle, w := range s.workers {
		entry, _ := s.records.Entry(bundle)
		if slices.ContainsFunc(entry.DownstreamResources, func(resource v1alpha1.DownstreamResource) bool {
			return protocol.CopyOf(w.owner.Namespace, resource).SecretName() == secret
		}) {
			w.wake()
		}
	}
}

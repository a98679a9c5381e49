package pull

import (
	"fmt"
	"slices"

	"github.com/fleet/fleet/internal/oci/registry"
)

// WithMirrors returns a Puller that shares p's cache, and tries further mirrors after p's.
func (p *Puller) WithMirrors(mirrors []Mirror) (*Puller, error) {
	derived := *p
	derived.mirrors = slices.Clone(p.mirrors)
	for i, spec := range mirrors {
		m, err := newMirror(spec)
		if err != nil {
			return nil, fmt.Errorf("mirror %d: %w", i+1, err)
		}
		derived.mirrors = append(derived.mirrors, m)
	}
	return &derived, nil
}

// WithOrigin returns a Puller that shares p's cache, and reaches the origin with another client, if p may reach it at all.
func (p *Puller) WithOrigin(client *registry.Client) *Puller {
	derived := *p
	if p.origin != nil {
		derived.origin = client
	}
	return &derived
}

// WithoutOrigin returns a Puller that uses only p's cache and mirrors.
func (p *Puller) WithoutOrigin() *Puller { return p.WithOrigin(nil) }

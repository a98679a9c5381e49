package simulated

import (
	"context"
	"sync/atomic"

	"github.com/fleet/fleet/internal/agent/hub"
)

// memoryStore stands for the Secrets in an agent's own cluster.
type memoryStore struct {
	bootstrap hub.Bootstrap
	state     atomic.Pointer[hub.State]
}

func (m *memoryStore) Load(context.Context) (*hub.Bootstrap, hub.State, error) {
	if state := m.state.Load(); state != nil {
		return &m.bootstrap, *state, nil
	}
	return &m.bootstrap, hub.State{}, nil
}

func (m *memoryStore) Save(_ context.Context, state hub.State) error {
	m.state.Store(&state)
	return nil
}

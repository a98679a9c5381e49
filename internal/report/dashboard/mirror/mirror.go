// Package mirror keeps a copy of a hub in memory, by watches. A report that is written for a hub can then be made
// again and again at no cost to it. Unlike an informer cache, a mirror goes on with what the user may read, and says
// what it is missing.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Hub is all that a mirror asks of an API server. Nothing in it writes.
type Hub interface {
	client.Reader
	Watch(context.Context, client.ObjectList, ...client.ListOption) (watch.Interface, error)
}

// Mirror is a [client.Reader] of lists. The first List of a kind starts its watch. What it returns shares memory with
// the mirror, and only the items' own fields may be changed.
type Mirror struct {
	hub      Hub
	fallback string
	// spawn runs a feed until the mirror's context ends.
	spawn   func(*feed)
	running sync.WaitGroup
	// changed and healthChanged each hold at most one signal.
	changed, healthChanged chan struct{}

	outages atomic.Uint64

	mu    sync.Mutex
	feeds map[string]*feed
}

// New returns a mirror that watches until ctx ends. A kind that the user may not read in all namespaces is read in
// fallback, unless that is empty.
func New(ctx context.Context, hub Hub, fallback string) *Mirror {
	m := &Mirror{
		hub: hub, fallback: fallback, feeds: map[string]*feed{},
		changed: make(chan struct{}, 1), healthChanged: make(chan struct{}, 1),
	}
	m.spawn = func(f *feed) { m.running.Go(func() { f.run(ctx) }) }
	return m
}

// Wait returns once the watches have ended. No List may be under way.
func (m *Mirror) Wait() { m.running.Wait() }

// Changed has a signal if objects have changed since it was last read.
func (m *Mirror) Changed() <-chan struct{} { return m.changed }

// HealthChanged is the same for [Mirror.Health].
func (m *Mirror) HealthChanged() <-chan struct{} { return m.healthChanged }

// Outages grows whenever a kind has been listed anew after a failure.
func (m *Mirror) Outages() uint64 { return m.outages.Load() }

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Get is refused: reports list.
func (m *Mirror) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	return fmt.Errorf("get from a mirror: %w", errors.ErrUnsupported)
}

// List waits until the kind has been read once, and then gives the last that was seen of it, in one page. A kind that
// the user may not read is empty.
func (m *Mirror) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	asked := (&client.ListOptions{}).ApplyOptions(options)
	f := m.feedOf(list, client.ListOptions{LabelSelector: asked.LabelSelector, FieldSelector: asked.FieldSelector})
	select {
	case <-f.read:
		return meta.SetList(list, f.items(asked.Namespace))
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (m *Mirror) feedOf(list client.ObjectList, selectors client.ListOptions) *feed {
	m.mu.Lock()
	defer m.mu.Unlock()
	kind := strings.TrimSuffix(reflect.TypeOf(list).Elem().Name(), "List")
	id := fmt.Sprintf("%s %v %v", kind, selectors.LabelSelector, selectors.FieldSelector)
	if m.feeds[id] == nil {
		empty, _ := list.DeepCopyObject().(client.ObjectList)
		m.feeds[id] = &feed{mirror: m, kind: kind, empty: empty, selectors: selectors, read: make(chan struct{})}
		m.spawn(m.feeds[id])
	}
	return m.feeds[id]
}

// Health says how far the mirror can be believed.
type Health struct {
	// Error is why some kind is not being watched. The mirror keeps what it last saw.
	Error string `json:"error,omitempty"`
	// Confined names the kinds that the user may read only in Namespace, and Denied those that they may not read there.
	Namespace string   `json:"namespace,omitempty"`
	Confined  []string `json:"confined,omitempty"`
	Denied    []string `json:"denied,omitempty"`
}

// Partial is true if the user may not read all of some kind.
func (h Health) Partial() bool { return len(h.Confined)+len(h.Denied) > 0 }

// Health covers the kinds that have been listed.
func (m *Mirror) Health() Health {
	m.mu.Lock()
	defer m.mu.Unlock()
	var health Health
	for _, id := range slices.Sorted(maps.Keys(m.feeds)) {
		f := m.feeds[id]
		state := f.currentState()
		switch state.reach {
		case confined:
			health.Confined = append(health.Confined, f.kind)
		case denied:
			health.Denied = append(health.Denied, f.kind)
		case everywhere:
		}
		if health.Error == "" {
			health.Error = state.failure
		}
	}
	if health.Partial() {
		health.Namespace = m.fallback
	}
	return health
}

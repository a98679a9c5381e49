package hub

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/concurrently"
	"github.com/fleet/fleet/internal/protocol"
)

var (
	// ErrNameTaken is a name that belongs to another source, or to a Bundle written by hand.
	ErrNameTaken = errors.New("the name is taken")
	// ErrTerminating is a Bundle that must be gone before it can be made again.
	ErrTerminating = errors.New("it is being deleted; try again once it is gone")
)

// Action is what was done to a Bundle.
type Action string

// The actions.
const (
	Created   Action = "created"
	Updated   Action = "updated"
	Unchanged Action = "unchanged"
	Withdrawn Action = "withdrawn"
)

// Bundles are the Bundles of one source, as they were read and have since been written. They are for one goroutine,
// but that [Bundles.Write] and [Bundles.Withdraw] may run for different names at once.
type Bundles struct {
	source Source
	client client.Client
	mu     sync.Mutex
	byName map[string]*v1alpha1.Bundle
	// rival is a Bundle that another kind of source wrote under the same source name.
	rival *v1alpha1.Bundle
}

// Load reads the source's Bundles from the hub. The client must have no cache.
func Load(ctx context.Context, hub client.Client, source Source) (*Bundles, error) {
	var list v1alpha1.BundleList
	if err := hub.List(ctx, &list, client.InNamespace(source.Namespace), client.MatchingLabels{source.Kind.nameLabel(): source.Name}); err != nil {
		return nil, fmt.Errorf("list the Bundles in %s: %w", source.Namespace, err)
	}
	return From(hub, source, list.Items), nil
}

// From is [Load] for Bundles with the source's name that were read already. It never changes them.
func From(hub client.Client, source Source, items []v1alpha1.Bundle) *Bundles {
	s := &Bundles{source: source, client: hub, byName: make(map[string]*v1alpha1.Bundle, len(items))}
	for i := range items {
		if b := &items[i]; source.Owns(b) {
			s.byName[b.Name] = b
		} else if s.rival == nil || b.Name < s.rival.Name {
			s.rival = b
		}
	}
	return s
}

// CheckName returns an [ErrNameTaken] if another kind of source has Bundles under this source's name. The two would
// share one status.
func (s *Bundles) CheckName() error {
	if s.rival == nil {
		return nil
	}
	return fmt.Errorf("%w: Bundle %s belongs to %s; use another name, or delete its Bundles", ErrNameTaken, s.rival.Name, ownerOf(s.rival))
}

// All returns the Bundles in the order of their names.
func (s *Bundles) All() []*v1alpha1.Bundle {
	all := make([]*v1alpha1.Bundle, 0, len(s.byName))
	for _, name := range slices.Sorted(maps.Keys(s.byName)) {
		all = append(all, s.byName[name])
	}
	return all
}

// Hash is what [v1alpha1.SourceBuild] holds for these Bundles.
func (s *Bundles) Hash() string {
	built := make(map[string]string, len(s.byName))
	for name, b := range s.byName {
		if !b.Spec.Withdrawn {
			built[name] = b.Annotations[v1alpha1.BuiltSpecAnnotation]
		}
	}
	return protocol.HashBuiltBundles(built)
}

// Running returns a function that finds the Bundle, not withdrawn, that runs the bundle at a location, or nil. It goes
// by path first, since a broken fleet.yaml gives no name. The function is safe for concurrent use.
func (s *Bundles) Running() func(bundle.Location) *v1alpha1.Bundle {
	byPath, byName := map[string]*v1alpha1.Bundle{}, map[string]*v1alpha1.Bundle{}
	for _, b := range s.All() {
		if !b.Spec.Withdrawn {
			byPath[b.Annotations[v1alpha1.PathAnnotation]], byName[b.Name] = b, b
		}
	}
	return func(at bundle.Location) *v1alpha1.Bundle {
		if b := byPath[at.Path()]; b != nil {
			return b
		}
		return byName[at.Name]
	}
}

// Rest returns the Bundles, not withdrawn, that no member accounts for: those that stand in for a location that failed,
// and those that have left the source. Leaving is uncertain if a failed location has no Bundle yet, since it may be
// one of them under a new name.
func (s *Bundles) Rest(members []Member, failed []bundle.Location) (standing, leaving []*v1alpha1.Bundle, certain bool) {
	wanted, standsIn := map[string]bool{}, map[string]bool{}
	for _, m := range members {
		wanted[m.Name] = true
	}
	certain = true
	running := s.Running()
	for _, at := range failed {
		if b := running(at); b != nil {
			standsIn[b.Name] = true
		} else {
			certain = false
		}
	}
	for _, b := range s.All() {
		switch {
		case b.Spec.Withdrawn || wanted[b.Name]:
		case standsIn[b.Name]:
			standing = append(standing, b)
		default:
			leaving = append(leaving, b)
		}
	}
	return standing, leaving, certain
}

// Each calls write for several items at once, so that the hub commits them together and the controller sees one
// change. After an error it begins no more, and lets those under way end.
func Each[T any](ctx context.Context, items []T, write func(index int, item T) error) error {
	const atOnce = 8
	return concurrently.Each(ctx, atOnce, items, func(_ context.Context, i int, item T) error { return write(i, item) })
}

// Write creates or updates a member's Bundle, and makes no request if that is as it should be.
func (s *Bundles) Write(ctx context.Context, m Member) (Action, error) {
	if s.known(m.Name) == nil {
		b := s.source.Bundle(m)
		b.Finalizers = []string{v1alpha1.BundleFinalizer}
		err := s.client.Create(ctx, b, client.FieldValidation("Strict"))
		if err == nil {
			s.remember(m.Name, b)
			return Created, nil
		}
		if !apierrors.IsAlreadyExists(err) {
			return "", fmt.Errorf("create Bundle %s: %w", m.Name, err)
		}
	}
	action, err := s.update(ctx, m.Name, func(b *v1alpha1.Bundle) { s.source.shape(b, m) })
	if errors.Is(err, ErrTerminating) {
		s.remember(m.Name, s.source.Bundle(m)) // The hash then says that the hub is not there yet.
	}
	return action, err
}

// Withdraw marks a Bundle as gone from the source. The controller removes it from its clusters, and deletes it.
func (s *Bundles) Withdraw(ctx context.Context, name string) error {
	_, err := s.update(ctx, name, func(b *v1alpha1.Bundle) {
		s.source.follow(b)
		changeSpec(b, func(spec *v1alpha1.BundleSpec) { spec.Withdrawn = true })
	})
	return s.ignoreGone(name, err)
}

// Behind reports whether some Bundle lacks a change to the source's labels or pause.
func (s *Bundles) Behind() bool {
	for _, b := range s.byName {
		if b.DeletionTimestamp == nil && s.source.behind(b) {
			return true
		}
	}
	return false
}

// Follow passes the source's labels and pause on to every Bundle, also to those that do not build or are withdrawn.
func (s *Bundles) Follow(ctx context.Context) error {
	return Each(ctx, s.All(), func(_ int, b *v1alpha1.Bundle) error {
		if b.DeletionTimestamp != nil || !s.source.behind(b) {
			return nil
		}
		_, err := s.update(ctx, b.Name, s.source.follow)
		return s.ignoreGone(b.Name, err)
	})
}

// Delete deletes every Bundle, and reports whether all were gone already.
func (s *Bundles) Delete(ctx context.Context) (gone bool, err error) {
	for _, b := range s.All() {
		if b.DeletionTimestamp != nil {
			continue
		}
		// Someone may have set these and deleted the source at once, before any build could pass them on.
		if _, err := s.update(ctx, b.Name, s.source.setRemovalOptions); s.ignoreGone(b.Name, err) != nil {
			return false, err
		}
		if err := s.client.Delete(ctx, b.DeepCopy(), client.Preconditions{UID: &b.UID}); client.IgnoreNotFound(err) != nil {
			return false, fmt.Errorf("delete Bundle %s: %w", b.Name, err)
		}
	}
	return len(s.byName) == 0, nil
}

func (s *Bundles) known(name string) *v1alpha1.Bundle {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byName[name]
}

// remember takes nil for a Bundle that is gone.
func (s *Bundles) remember(name string, b *v1alpha1.Bundle) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byName[name] = b; b == nil {
		delete(s.byName, name)
	}
}

func (s *Bundles) ignoreGone(name string, err error) error {
	if apierrors.IsNotFound(err) {
		s.remember(name, nil)
	} else if !errors.Is(err, ErrTerminating) {
		return err
	}
	return nil
}

// update changes a Bundle under its resource version, so that the check of its owner holds for what is written.
func (s *Bundles) update(ctx context.Context, name string, change func(*v1alpha1.Bundle)) (Action, error) {
	known, action := s.known(name), Unchanged
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current := known
		if known = nil; current == nil {
			current = &v1alpha1.Bundle{}
			if err := s.client.Get(ctx, client.ObjectKey{Namespace: s.source.Namespace, Name: name}, current); err != nil {
				return err
			}
		}
		if !s.source.Owns(current) {
			return fmt.Errorf("%w by %s; set another name in fleet.yaml, or remove the other", ErrNameTaken, ownerOf(current))
		}
		if current.DeletionTimestamp != nil {
			return ErrTerminating
		}
		next := current.DeepCopy()
		if change(next); !equality.Semantic.DeepEqual(next.ObjectMeta, current.ObjectMeta) || protocol.SpecHash(&next.Spec) != protocol.SpecHash(&current.Spec) {
			if err := s.client.Update(ctx, next, client.FieldValidation("Strict")); err != nil {
				return err
			}
		}
		if s.remember(name, next); next.ResourceVersion != current.ResourceVersion {
			action = Updated
		}
		return nil
	})
	if err != nil {
		return "", fmt.Errorf("write Bundle %s: %w", name, err)
	}
	return action, nil
}

func ownerOf(b *v1alpha1.Bundle) string {
	switch kind, source := b.Source(); {
	case source == "":
		return "a Bundle that belongs to no source"
	case b.Annotations[appliedAnnotation] != "":
		return fmt.Sprintf("%s %s", Applied, source)
	default:
		return fmt.Sprintf("%s %s", kind, source)
	}
}

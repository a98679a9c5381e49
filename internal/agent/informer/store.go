package informer

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// store is what a reflector writes to, from one goroutine. It changes the cache, and then tells of that.
type store struct {
	options Options
	objects cache.Indexer
	listed  bool
	synced  chan struct{}
}

// Transformer implements [cache.TransformingStore], so that a streamed list is trimmed as it arrives.
func (s *store) Transformer() cache.TransformFunc {
	return func(item any) (any, error) { s.options.trim(item); return item, nil }
}

func (s *store) Add(item any) error { return s.Update(item) }

func (s *store) Update(item any) error {
	s.options.trim(item)
	err := s.objects.Update(item)
	s.tell(item, Event{})
	return err
}

func (s *store) Delete(item any) error {
	s.options.trim(item)
	err := s.objects.Delete(item)
	s.tell(item, Event{Deleted: true})
	return err
}

// Replace takes a whole list, which is trimmed already. It tells of every object: a server from a backup gives out its
// versions a second time, so an equal one proves nothing.
func (s *store) Replace(items []any, version string) error {
	before := s.objects.List()
	if err := s.objects.Replace(items, version); err != nil {
		return err
	}
	for _, item := range before {
		if _, stays, _ := s.objects.Get(item); !stays { // It fails only for what could not have been cached.
			s.tell(item, Event{Deleted: true})
		}
	}
	for _, item := range items {
		s.tell(item, Event{Initial: !s.listed})
	}
	if !s.listed {
		s.listed = true
		close(s.synced)
	}
	return nil
}

func (*store) Resync() error { return nil }

func (s *store) tell(item any, event Event) {
	if object, ok := item.(metav1.Object); ok {
		event.Name, event.Object = cache.MetaObjectToName(object), object
		s.options.Changed(event)
	}
}

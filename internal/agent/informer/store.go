package informer

import (
	"maps"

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

// Replace takes a whole list, which is trimmed already, and tells how that differs from the cache.
func (s *store) Replace(items []any, version string) error {
	before := byName(s.objects.List())
	if err := s.objects.Replace(items, version); err != nil {
		return err
	}
	after := byName(items)
	for name, object := range before {
		if after[name] == nil {
			s.tell(object, Event{Deleted: true})
		}
	}
	maps.DeleteFunc(after, func(name cache.ObjectName, object metav1.Object) bool {
		return before[name] != nil && before[name].GetResourceVersion() == object.GetResourceVersion()
	})
	for _, object := range after {
		s.tell(object, Event{Initial: !s.listed})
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

func byName(items []any) map[cache.ObjectName]metav1.Object {
	objects := make(map[cache.ObjectName]metav1.Object, len(items))
	for _, item := range items {
		if object, ok := item.(metav1.Object); ok {
			objects[cache.MetaObjectToName(object)] = object
		}
	}
	return objects
}

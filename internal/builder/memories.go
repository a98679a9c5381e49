package builder

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// memories holds a T for each object. A reconciler never runs twice at once for one object, so a T needs no lock.
type memories[T any] struct{ byKey sync.Map }

type remembered[T any] struct {
	uid   types.UID
	value T
}

// of returns the object's T, which is zero after a restart, and for an object that was deleted and made again.
func (m *memories[T]) of(object client.Object) *T {
	key := client.ObjectKeyFromObject(object)
	stored, _ := m.byKey.Load(key)
	entry, ok := stored.(*remembered[T])
	if !ok || entry.uid != object.GetUID() {
		entry = &remembered[T]{uid: object.GetUID()}
		m.byKey.Store(key, entry)
	}
	return &entry.value
}

func (m *memories[T]) forget(key client.ObjectKey) { m.byKey.Delete(key) }

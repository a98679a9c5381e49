package release

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"
)

// copyUsers knows which releases may use a copy, so that the others need not search their namespaces after each
// action. Only the agent names a copy's users, so it reads them once and then keeps count.
type copyUsers struct {
	client metadata.Interface

	mu       sync.Mutex
	read     bool
	releases map[Key]bool
}

// add precedes the write that makes a release a user.
func (u *copyUsers) add(key Key) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.releases[key] = true
}

// forget is for a release that has given up all its copies, and whose lock the caller holds.
func (u *copyUsers) forget(key Key) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.releases, key)
}

func (u *copyUsers) include(ctx context.Context, key Key) (bool, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.read {
		return u.releases[key], nil
	}
	for _, kind := range copiedKinds() {
		list, err := u.client.Resource(resourceOf(kind)).List(ctx, metav1.ListOptions{LabelSelector: copiedFromLabel})
		if err != nil {
			return false, err
		}
		for i := range list.Items {
			for _, name := range usersOf(&list.Items[i]) {
				u.releases[Key{Namespace: list.Items[i].Namespace, Name: name}] = true
			}
		}
	}
	u.read = true
	return u.releases[key], nil
}

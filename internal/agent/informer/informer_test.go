package informer_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/fleet/fleet/internal/agent/informer"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// restoredServer sends version 8 and 9 of an object, refuses one connection, and is then back at version 3. Like a
// real one, it accepts a watch from any later version, and is silent on it.
type restoredServer struct{ watches atomic.Int32 }

func version(number string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s", ResourceVersion: number}}
}

func (s *restoredServer) List(context.Context, metav1.ListOptions) (*corev1.SecretList, error) {
	number := "8"
	if s.watches.Load() > 0 {
		number = "3"
	}
	return &corev1.SecretList{ListMeta: metav1.ListMeta{ResourceVersion: number}, Items: []corev1.Secret{*version(number)}}, nil
}

func (s *restoredServer) Watch(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if options.SendInitialEvents != nil {
		return nil, syscall.ENOTSUP
	}
	events := watch.NewFakeWithChanSize(1, false)
	switch s.watches.Add(1) {
	case 1:
		events.Modify(version("9"))
		events.Stop()
	case 2:
		return nil, syscall.ECONNREFUSED
	}
	return events, nil
}

func TestAServerThatWasAwayIsListedAgain(t *testing.T) {
	var seen atomic.Value
	watcher := informer.New(&restoredServer{}, informer.Options{
		Example: &corev1.Secret{},
		Changed: func(event informer.Event) { seen.Store(event.Object.GetResourceVersion()) },
		Failed:  func(err error) { t.Errorf("an absence is reported: %v", err) },
	})
	go watcher.Run(t.Context())
	wait.For(t, "the restored version", func() error {
		if last := seen.Load(); last != "3" {
			return fmt.Errorf("the last event has version %v", last)
		}
		return nil
	})
}

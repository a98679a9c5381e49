package informer_test

import (
	"context"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/fleet/fleet/internal/agent/informer"
)

// server holds Secrets as a version for each name. One that streams gives its list as the start of a watch.
type server struct {
	streams  bool
	versions map[string]string
	events   *watch.FakeWatcher
	timeout  time.Duration
}

func secret(name, version string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: version}}
}

func (s *server) List(context.Context, metav1.ListOptions) (*corev1.SecretList, error) {
	list := &corev1.SecretList{ListMeta: metav1.ListMeta{ResourceVersion: "9"}}
	for name, version := range s.versions {
		list.Items = append(list.Items, *secret(name, version))
	}
	return list, nil
}

func (s *server) Watch(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if options.SendInitialEvents != nil && !s.streams {
		return nil, syscall.ENOTSUP
	}
	s.events, s.timeout = watch.NewFakeWithChanSize(10, false), time.Duration(*options.TimeoutSeconds)*time.Second
	if options.SendInitialEvents != nil {
		for name, version := range s.versions {
			s.events.Add(secret(name, version))
		}
		end := secret("", "9")
		end.Annotations = map[string]string{metav1.InitialEventsAnnotationKey: "true"}
		s.events.Action(watch.Bookmark, end)
	}
	return s.events, nil
}

func TestEachChangeIsToldOnceItIsTrimmedAndCached(t *testing.T) {
	for name, streams := range map[string]bool{"a list": false, "a streamed list": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { testChanges(t, streams) })
		})
	}
}

func testChanges(t *testing.T, streams bool) {
	t.Helper()
	hub := &server{streams: streams, versions: map[string]string{"same": "1", "changed": "2", "lost": "3"}}
	told := make(chan string, 10)
	var watcher *informer.Informer
	watcher = informer.New(hub, informer.Options{
		Example: &corev1.Secret{},
		Trim:    func(object metav1.Object) { object.SetGeneration(object.GetGeneration() + 1) },
		Failed:  func(err error) { t.Error(err) },
		Changed: func(event informer.Event) {
			_, cached, _ := watcher.GetByKey(event.Name.String())
			if cached == event.Deleted || event.Initial == watcher.HasSynced() || event.Object.GetGeneration() != 1 {
				t.Errorf("%+v came with cached %t and synced %t", event, cached, watcher.HasSynced())
			}
			told <- fmt.Sprint(event.Name, " ", event.Object.GetResourceVersion(), map[bool]string{true: " deleted"}[event.Deleted])
		},
	})
	expect := func(want ...string) {
		t.Helper()
		synctest.Wait()
		var got []string
		for len(told) > 0 {
			got = append(got, <-told)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("the events are %q, want %q", got, want)
		}
	}
	go watcher.Run(t.Context())
	expect("changed 2", "lost 3", "same 1")
	if hub.timeout < 30*time.Minute {
		t.Errorf("the watch is to end after %s", hub.timeout)
	}

	hub.events.Add(secret("brief", "10"))
	hub.events.Delete(secret("brief", "11"))
	expect("brief 10", "brief 11 deleted")

	hub.versions = map[string]string{"same": "1", "changed": "5", "new": "6"}
	hub.events.Error(&metav1.Status{Status: metav1.StatusFailure, Reason: metav1.StatusReasonExpired})
	<-time.After(time.Minute) // The clock is a fake.
	expect("changed 5", "lost 3 deleted", "new 6", "same 1")
}

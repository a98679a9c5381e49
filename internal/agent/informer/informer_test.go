package informer_test

import (
	"context"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/fleet/fleet/internal/agent/informer"
)

// timedServer ends its watches as told, in the time of a synctest bubble. Like a real one, it accepts a watch from any version.
type timedServer struct {
	streams bool
	// lasts says how long a watch with a number and a term stays open.
	lasts func(number int32, term time.Duration) time.Duration
	// second, if set, is called before the second watch opens.
	second         func() error
	lists, watches atomic.Int32
}

// read returns the object under a version that counts the lists.
func (s *timedServer) read() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s", ResourceVersion: strconv.Itoa(int(s.lists.Add(1)))}}
}

func (s *timedServer) List(context.Context, metav1.ListOptions) (*corev1.SecretList, error) {
	object := s.read()
	return &corev1.SecretList{ListMeta: metav1.ListMeta{ResourceVersion: object.ResourceVersion}, Items: []corev1.Secret{*object}}, nil
}

func (s *timedServer) Watch(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
	events := watch.NewRaceFreeFake()
	if options.SendInitialEvents != nil && !s.streams {
		events.Error(&metav1.Status{Status: metav1.StatusFailure, Reason: metav1.StatusReasonInternalError})
		return events, nil
	}
	number := s.watches.Add(1)
	if number == 2 && s.second != nil && options.SendInitialEvents == nil {
		if err := s.second(); err != nil {
			return nil, err
		}
	}
	if options.SendInitialEvents != nil {
		object := s.read()
		events.Add(object)
		end := object.DeepCopy()
		end.Annotations = map[string]string{metav1.InitialEventsAnnotationKey: "true"}
		events.Action(watch.Bookmark, end)
	}
	time.AfterFunc(s.lasts(number, time.Duration(*options.TimeoutSeconds)*time.Second), events.Stop)
	return events, nil
}

// watchFor runs an informer for a while, and returns the version that it saw last.
func (s *timedServer) watchFor(t *testing.T, while time.Duration) (version string) {
	ctx, cancel := context.WithTimeout(t.Context(), while)
	defer cancel()
	informer.New(s, informer.Options{
		Example: &corev1.Secret{},
		Changed: func(event informer.Event) { version = event.Object.GetResourceVersion() },
		Failed:  func(err error) { t.Errorf("an absence is reported: %v", err) },
	}).Run(ctx)
	return version
}

func TestAServerThatMayHaveBeenAwayIsListedAgain(t *testing.T) {
	for name, c := range map[string]struct {
		late   time.Duration // how long after its term the first watch ends
		second func() error
		lists  string
	}{
		"a watch runs its term":       {lists: "1"},
		"it breaks before":            {late: -time.Minute, lists: "2"},
		"the agent is frozen past it": {late: time.Minute, lists: "2"},
		"the next is refused":         {second: func() error { return syscall.ECONNREFUSED }, lists: "2"},
		"the next is slow to open":    {second: func() error { <-time.After(time.Minute); return nil }, lists: "2"},
	} {
		for how, streams := range map[string]bool{"streamed": true, "listed": false} {
			t.Run(name+"/"+how, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					s := &timedServer{streams: streams, second: c.second, lasts: func(number int32, term time.Duration) time.Duration {
						if number == 1 {
							return term + c.late
						}
						return term
					}}
					if got := s.watchFor(t, 5*time.Hour); got != c.lists {
						t.Errorf("the informer holds list %s, want list %s", got, c.lists)
					}
				})
			})
		}
	}
}

func TestOnlyShortWatchesSlowTheListsDown(t *testing.T) {
	for lasts, want := range map[time.Duration]struct{ least, most int32 }{time.Minute: {58, 60}, 2 * time.Second: {58, 120}} {
		synctest.Test(t, func(t *testing.T) {
			s := &timedServer{streams: true, lasts: func(int32, time.Duration) time.Duration { return lasts }}
			s.watchFor(t, time.Hour)
			if got := s.lists.Load(); got < want.least || got > want.most {
				t.Errorf("watches of %s made %d lists in an hour, want %d to %d", lasts, got, want.least, want.most)
			}
		})
	}
}

package controller

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/model"
)

func TestAnUrgentKeyKeepsItsPlaceWhenItAsksToRunAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ran []string
		q := newQueue("", func(_ context.Context, key model.Key) (again time.Duration, _ error) {
			if key.Name == "d" && !slices.Contains(ran, "d") {
				again = 500 * time.Millisecond
			}
			ran = append(ran, key.Name)
			time.Sleep(time.Second)
			return again, nil
		}, queueOptions{workers: 1}, slog.New(slog.DiscardHandler))
		for _, name := range []string{"a", "b", "c", "d"} {
			q.add(model.Key{Name: name})
		}
		q.addUrgent(model.Key{Name: "d"})
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		q.run(ctx)
		if want := []string{"d", "a", "d", "b", "c"}; !slices.Equal(ran, want) {
			t.Errorf("it ran %v, want %v", ran, want)
		}
	})
}

func TestAKeyThatIsHeldRunsSoonAfterItsPaceDrops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runs, pace atomic.Int64
		pace.Store(int64(time.Hour))
		q := newQueue("", func(context.Context, model.Key) (time.Duration, error) { runs.Add(1); return 0, nil },
			queueOptions{workers: 1, interval: time.Second, pace: func(model.Key) time.Duration { return time.Duration(pace.Load()) }}, slog.New(slog.DiscardHandler))
		go q.run(t.Context())
		for range 2 {
			q.add(model.Key{})
			time.Sleep(5500 * time.Millisecond)
		}
		held := runs.Load()
		pace.Store(0)
		time.Sleep(time.Second)
		if held != 1 || runs.Load() != 2 {
			t.Errorf("it ran %d times while it was held and %d in all, want 1 and 2", held, runs.Load())
		}
	})
}

func TestAClusterStatusIsHeldBackOnlyIfItSaysNoMoreThanThatAChangeIsComing(t *testing.T) {
	old := v1alpha1.ClusterStatus{Agent: v1alpha1.AgentStatus{LastSeen: &metav1.Time{}}}
	for name, change := range map[string]func(*v1alpha1.ClusterStatus){
		"nothing else": func(s *v1alpha1.ClusterStatus) { s.Agent.LastSeen = new(metav1.Now()) },
		"offline":      func(s *v1alpha1.ClusterStatus) { s.Agent.Offline = true },
		"a new agent":  func(s *v1alpha1.ClusterStatus) { s.Agent.Version = "v2" },
		"a new spec":   func(s *v1alpha1.ClusterStatus) { s.ObservedGeneration++ },
		"a failure": func(s *v1alpha1.ClusterStatus) {
			s.Summary.NonReadyResources = append(s.Summary.NonReadyResources, v1alpha1.NonReadyResource{Reason: v1alpha1.ReasonRenderFailed})
		},
	} {
		next := old
		next.Summary.NonReadyResources = []v1alpha1.NonReadyResource{{Reason: v1alpha1.ReasonWaitAgent}}
		if change(&next); onlyAnnounces(old, next) != (name == "nothing else") {
			t.Errorf("with %s, held back is %t", name, onlyAnnounces(old, next))
		}
	}
}

package model_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/model"
)

// crowded returns a hub on which 200 clusters run web@1. One of them is prod.
func crowded(t *testing.T) *hub {
	h := newHub(t)
	h.setCluster("prod", "{env: prod}", false)
	for i := range 199 {
		h.setCluster(fmt.Sprint("c", i), "{}", false)
	}
	h.build("web", "1", everywhere)
	h.settle()
	h.urgent = nil
	return h
}

func TestOnlyProgressIsPacedAndOnlyWhileRecordsWait(t *testing.T) {
	h := crowded(t)
	wantPace := func(when string, want time.Duration) {
		t.Helper()
		bundle, repo := h.model.Pace(model.BundleStatus, key("web")), h.model.Pace(model.GitRepoStatus, key(repoName))
		if bundle != 5*want || repo != want {
			t.Errorf("%s, the Bundle may wait for %s and the GitRepo for %s, want %s and %s", when, bundle, repo, 5*want, want)
		}
	}
	h.build("web", "2", everywhere)
	wantPace("before the change is shown", 0)
	h.tendBundle("web")
	h.model.Source(v1alpha1.GitRepoKind, key(repoName))
	wantPace("with 200 records to write", 2*time.Second)

	h.now = h.now.Add(time.Second)
	for i := range 150 {
		h.writeRecords(fmt.Sprint("c", i))
	}
	wantPace("with 50 left", 500*time.Millisecond)
	h.failing["r@2"] = v1alpha1.EntryStatus{State: v1alpha1.StateErrApplied, Reason: v1alpha1.ReasonRenderFailed}
	h.answer()
	wantPace("after the first failure", 0)
	h.model.Source(v1alpha1.GitRepoKind, key(repoName))
	h.report(func(build *v1alpha1.SourceBuild) { build.FetchError = &v1alpha1.Problem{Message: "down"} })
	if pace := h.model.Pace(model.GitRepoStatus, key(repoName)); pace != 0 {
		t.Errorf("a failed fetch may wait for %s", pace)
	}
	h.deleteCluster("c150")
	h.settle()
	wantPace("at the end", 0)
}

func TestANarrowChangeGoesAheadOfAWideOne(t *testing.T) {
	h := crowded(t)
	h.build("web", "2", everywhere)
	h.build("logs", "1", everywhere)
	h.build("fix", "1", prodOnly)
	if !slices.Equal(h.urgent, []string{"prod"}) {
		t.Errorf("%v are urgent, want prod alone", h.urgent)
	}
	h.now = h.now.Add(80 * time.Millisecond)
	h.writeRecords("prod")
	h.writeRecords("c0")
	h.wantEntries("prod", "fix@1 logs@1 web@2")
	h.wantEntries("c0", "web@1")
}

func TestAClusterWhoseStatusWasHeldBackIsStaleOnceItsRecordsAreWritten(t *testing.T) {
	h := running(t)
	h.build("web", "2", everywhere)
	if !h.model.Cluster(key("prod")).Queued {
		t.Fatal("its records are not said to wait")
	}
	delete(h.stale, subjectKey{model.ClusterStatus, "prod"})
	h.now = h.now.Add(time.Second)
	h.writeRecords("prod")
	if !h.stale[subjectKey{model.ClusterStatus, "prod"}] || h.model.Cluster(key("prod")).Queued {
		t.Error("its status is still held back")
	}
}

// The queue spaces the attempts, unless the model asks for one.
func TestAWriteThatKeepsFailingDoesNotAskForItsOwnRetry(t *testing.T) {
	h := running(t)
	h.build("web", "2", everywhere)
	h.now = h.now.Add(time.Second)
	h.onWrite = func(cluster string, _ *v1alpha1.ClusterRecord) {
		h.model.SetWriteError(key(cluster), errors.New("etcd is full"))
	}
	for range 3 {
		delete(h.stale, subjectKey{model.Records, "prod"})
		h.now = h.now.Add(time.Second)
		h.writeRecords("prod")
	}
	if h.stale[subjectKey{model.Records, "prod"}] {
		t.Error("the third failure made the records stale again")
	}
}

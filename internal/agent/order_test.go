package agent_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/util/retry"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

func (s *site) entry(name string, content files, dependencies ...string) v1alpha1.Entry {
	s.Helper()
	entry := v1alpha1.Entry{Bundle: s.ns + "/" + name, Artifact: s.publishAs(trusted, "$NS", content)}
	for _, other := range dependencies {
		entry.DependsOn = append(entry.DependsOn, v1alpha1.EntryDependency{Bundle: s.ns + "/" + other})
	}
	return entry
}

func removalOf(entry v1alpha1.Entry) v1alpha1.Entry {
	entry.Remove = true
	return entry
}

func TestDependentsAreInstalledLastAndRemovedFirst(t *testing.T) {
	s := newSite(t).start()
	web := s.write(s.entry("web", raw("", configMap("web", "v: one"), job("drain", "helm.sh/hook: pre-delete")), "db"))
	if line := s.await(web, "WaitDependency", "waits for $NS/db to be Ready"); line.State != v1alpha1.StateWaitApplied {
		t.Errorf("waiting reads as %s", line.State)
	}
	s.deploy("db", raw("", deployment("db", "one")))
	eager := s.entry("eager", raw("", configMap("eager", "")), "db")
	eager.DependsOn[0].AcceptedStates = []v1alpha1.State{v1alpha1.StateNotReady}
	s.await(s.write(eager), "Ready")
	s.wantData("web", "absent")
	s.makeAvailable("db", 1)
	s.await(web, "Ready")

	// What is installed does not go back to waiting.
	db := s.deploy("db", raw("", deployment("db", "two")))
	s.await(db, "NotReady")
	s.start().patch("ConfigMap", "web", `{"data":{"v":"edited"}}`)
	s.await(web, "Modified")

	web, db = s.write(removalOf(web)), s.write(removalOf(db))
	s.await(db, "WaitDependency", "after $NS/web")
	s.wantRevisions("db", "1:superseded 2:deployed")
	s.endJob("drain", "Complete")
	s.await(web, "Removed")
	s.await(db, "Removed")
}

func TestARemovalThatWaitsForAHookDelaysNoOther(t *testing.T) {
	s := newSite(t)
	s.options.Concurrency = 1
	s.start().await(s.deploy("hooked", raw("", configMap("a", ""), job("drain", "helm.sh/hook: pre-delete"))), "Ready")
	s.await(s.deploy("plain", raw("", configMap("b", ""))), "Ready")
	hooked := s.remove("hooked")
	s.setStatus("batch/v1 Job", "drain", "{}") // It waits for the Job to be there.
	s.await(s.remove("plain"), "Removed")
	s.endJob("drain", "Complete")
	s.await(hooked, "Removed")
}

func TestRemovalsInACycleGoTogether(t *testing.T) {
	s := newSite(t).start()
	for _, name := range []string{"a", "b"} {
		s.await(s.deploy(name, raw("", configMap(name, ""))), "Ready")
	}
	a, b := s.write(removalOf(s.entry("a", raw("", configMap("a", "")), "b"))), s.write(removalOf(s.entry("b", raw("", configMap("b", "")), "a")))
	s.await(a, "Removed")
	s.await(b, "Removed")
}

func TestNothingBeginsAfterItsWindow(t *testing.T) {
	s := newSite(t).start()
	until := func(entry v1alpha1.Entry, left time.Duration) v1alpha1.Entry {
		entry.NotAfter = time.Now().Add(left).Unix()
		return s.write(entry)
	}
	one, two := s.entry("app", raw("", configMap("a", "v: one"))), s.entry("app", raw("", configMap("a", "v: two")))
	s.await(until(one, -time.Minute), "OffSchedule", "next window")
	s.wantRevisions("app", "")
	s.await(until(one, time.Hour), "Ready")
	s.await(until(one, -time.Minute), "Ready")
	s.await(until(two, -time.Minute), "OffSchedule")
	s.await(until(removalOf(one), -time.Minute), "OffSchedule")
	s.wantData("a", "[v:one]")

	// An upgrade that was killed after it had stored its revision is finished.
	s.stop()
	until(two, time.Hour)
	<-s.launch(3)
	s.wantRevisions("app", "1:deployed 2:pending-upgrade")
	late := until(two, -time.Minute)
	s.start().await(late, "Ready")
	s.wantData("a", "[v:two]")
}

func TestOlderEntryIsRefusedAcrossRestartsAndRemovals(t *testing.T) {
	s := newSite(t).start()
	restore := func(old v1alpha1.Entry) {
		s.editRecord(func(spec *v1alpha1.ClusterRecordSpec) {
			spec.Entries = append(slices.DeleteFunc(spec.Entries, func(e v1alpha1.Entry) bool { return e.Bundle == old.Bundle }), old)
		})
	}
	one := s.deploy("app", raw("", configMap("a", "v: one")))
	s.await(one, "Ready")
	removal := s.remove("app")
	s.await(removal, "Removed")
	restore(one)
	s.start().await(one, "HubRewound", "restore from backup", "no source", "raise its spec.forceSyncGeneration")
	twin := one
	twin.Stamp = removal.Stamp
	restore(twin)
	s.await(twin, "HubRewound")
	s.wantData("a", "absent")
	restore(removal)
	s.await(removal, "Removed")

	s.await(s.deploy("app", raw("", configMap("a", "v: two"))), "Ready")
	for _, old := range []v1alpha1.Entry{one, removal} {
		restore(old)
		s.await(old, "HubRewound")
		s.wantData("a", "[v:two]")
	}
	s.await(s.write(one), "Ready")
	s.wantData("a", "[v:one]")
}

func TestASecondEntryWithOneStampIsRefused(t *testing.T) {
	s := newSite(t).start()
	entry := s.deploy("app", raw("", configMap("a", "v: one")))
	s.await(entry, "Ready")
	// An artifact that no registry has would leave the running release standing for the entry.
	entry.Artifact = s.registry.Host + "/absent@sha256:" + strings.Repeat("0", 64)
	for _, restart := range []bool{false, true} {
		if restart {
			s.stop()
		}
		must.OK(t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			record := s.record()
			record.Status.Entries = nil
			return admin.Status().Update(t.Context(), record)
		}))
		s.editRecord(func(spec *v1alpha1.ClusterRecordSpec) { spec.Entries = []v1alpha1.Entry{entry} })
		if restart {
			s.start()
		}
		s.await(entry, "HubRewound")
	}
	s.wantData("a", "[v:one]")
	s.await(s.deploy("app", raw("", configMap("a", "v: two"))), "Ready")
}

func TestARemovalThatIsWithdrawnWhileItWaitsForItsTurnUninstallsNothing(t *testing.T) {
	s := newSite(t)
	s.options.Concurrency = 1
	s.await(s.start().deploy("first", raw("", configMap("a", ""))), "Ready")
	second := s.deploy("second", raw("", configMap("b", "")))
	s.await(second, "Ready")
	var held atomic.Bool
	holding, release := context.WithCancel(t.Context())
	defer release()
	s.refuses.Store(new(func(request *http.Request) bool {
		if request.Method == http.MethodDelete && strings.HasSuffix(request.URL.Path, "/configmaps/a") {
			held.Store(true)
			<-holding.Done()
		}
		return false
	}))
	first := s.remove("first")
	wait.For(t, "the first removal to take the only turn", func() error {
		if !held.Load() {
			return errors.New("it has deleted nothing")
		}
		return nil
	})
	s.remove("second")
	s.await(s.deploy("marker", raw("", configMap("c", ""))), "Ready")

	s.await(s.write(second), "Ready")
	release()
	s.await(first, "Removed")
	s.wantRevisions("second", "1:deployed")
}

package model_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
)

const canaryThenProd = `{onFailure: rollback, partitions: [
  {name: canary, clusterSelector: {matchLabels: {env: dev}}, soak: 1m, progressDeadline: 5m},
  {name: prod, clusterSelector: {matchLabels: {env: prod}}, approval: true}]}`

// commit gives the bundle web a new digest under a strategy.
func (h *hub) commit(digest, strategy string) {
	h.change("web", func(b *v1alpha1.Bundle) {
		b.Spec.Artifact.Digest, b.Spec.RolloutStrategy = digest, nil
		h.parse(strategy, &b.Spec.RolloutStrategy)
	})
}

func (h *hub) approve(partition, digest string) {
	approval := &v1alpha1.Approval{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: partition + "-" + digest},
		Spec:       v1alpha1.ApprovalSpec{Bundle: "web", Partition: partition, Digest: digest, Approver: "ops"},
	}
	h.set(approval.Name, func() { h.model.SetApproval(approval) })
}

func (h *hub) annotate(annotation, value string) {
	h.edit("web", func(b *v1alpha1.Bundle) { b.Annotations[annotation] = value })
}

// pass settles, lets time go by, and settles again.
func (h *hub) pass(d time.Duration) {
	h.settle()
	h.now = h.now.Add(d)
	h.settle()
}

func (h *hub) wantFleet(dev, prod string) {
	h.t.Helper()
	h.wantEntries("dev", dev)
	h.wantEntries("prod", prod)
}

func TestABadChangeIsRolledBackAndItsFixWaitsForApproval(t *testing.T) {
	h, random := running(t), rand.New(rand.NewPCG(1, 1))
	h.failing["r@2"] = v1alpha1.EntryStatus{State: v1alpha1.StateNotReady, Message: "ImagePullBackOff"}
	h.commit("2", canaryThenProd)
	h.pass(4 * time.Minute)
	h.wantFleet("web@2", "web@1")

	h.restart(random.Shuffle)
	h.pass(time.Minute)
	h.wantFleet("web@1", "web@1")
	h.wantRepo(v1alpha1.ReasonRolledBack, "0/2", "not running what the source says: 2 was rolled back at 2027-01-15T08:05:01Z, "+
		"since cluster fleet/dev of partition canary was not Ready within 5m0s: ImagePullBackOff; push a fix, or run: fleet rollout retry web -n fleet")

	h.restart(random.Shuffle)
	h.change("web", func(b *v1alpha1.Bundle) { b.Spec.ForceSyncGeneration++ })
	h.setCluster("new", "{env: dev}", false)
	h.settle()
	h.wantFleet("web@1", "web@1")
	h.wantEntries("new", "web@1")

	h.commit("3", canaryThenProd)
	h.approve("prod", "2")
	h.settle()
	h.wantRepo(v1alpha1.ReasonSoaking, "2/3", "partition canary must stay Ready until")
	h.pass(2 * time.Minute)
	h.wantFleet("web@3", "web@1")
	h.wantRepo(v1alpha1.ReasonWaitApproval, "2/3", "fleet rollout approve web -n fleet")

	h.approve("prod", "3")
	h.settle()
	h.wantRepo(v1alpha1.ReasonReady, "3/3", "")
	if status := h.bundles["web"].Status; status.Rollout.Stable != status.Rollout.Target || status.Partitions[1].ApprovedBy != "ops" {
		t.Errorf("the status is %+v", status)
	}
}

func TestARollbackReturnsEachClusterToWhatWasGoodThere(t *testing.T) {
	h := running(t)
	h.commit("2", canaryThenProd)
	h.settle()
	h.failing["r@3"] = v1alpha1.EntryStatus{State: v1alpha1.StateErrApplied, Message: "hook failed"}
	h.commit("3", canaryThenProd)
	h.settle()
	h.wantFleet("web@2", "web@1")

	delete(h.failing, "r@3")
	h.annotate(v1alpha1.RetryAnnotation, "3")
	h.settle()
	h.wantFleet("web@3", "web@1")
	if b := h.bundles["web"]; len(b.Status.Rollout.Rejected) > 0 || b.Annotations[v1alpha1.RetryAnnotation] != "" {
		t.Errorf("the retry has left %v and %v", b.Status.Rollout, b.Annotations)
	}
}

func TestAFailureWithoutRollbackStopsTheRolloutUntilItEnds(t *testing.T) {
	h := running(t)
	h.failing["r@2"] = v1alpha1.EntryStatus{State: v1alpha1.StateErrApplied, Message: "hook failed"}
	h.commit("2", `{onFailure: stop, partitions: [{name: canary, clusterName: dev}, {clusterName: prod}]}`)
	h.pass(10 * time.Minute)
	h.wantFleet("web@2", "web@1")
	h.wantRepo(v1alpha1.ReasonRolloutFailed, "0/2", "push a fix, or run: fleet rollout undo web -n fleet")
	delete(h.failing, "r@2")
	h.settle()
	h.wantFleet("web@2", "web@2")
}

func TestPartitionsThatLeaveClustersOutOrMatchNoneGetAWarning(t *testing.T) {
	for strategy, want := range map[string]string{
		`{partitions: [{clusterName: dev}]}`:                                    "such as fleet/prod, are in no partition",
		`{partitions: [{name: typo, clusterName: dve}, {clusterSelector: {}}]}`: "partition typo has no targeted cluster",
	} {
		h := running(t)
		h.commit("2", strategy)
		h.settle()
		h.wantFleet("web@2", "web@2")
		h.wantRepo(v1alpha1.ReasonReady, "2/2", want)
	}
}

func TestAClusterThatWasAwayNeverFindsARejectedDigest(t *testing.T) {
	h := running(t)
	h.away["dev"] = true
	h.commit("2", canaryThenProd)
	h.settle()
	h.wantFleet("web@2", "web@1")
	h.passAnHour()
	h.settle()
	h.wantFleet("web@1", "web@1")
}

func TestAnOfflineClustersRollbackWaitsForItsWindow(t *testing.T) {
	h := running(t)
	h.away["dev"] = true
	h.commit("2", canaryThenProd)
	h.settle()
	freeze := &v1alpha1.Schedule{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "freeze"}}
	h.parse(`{freezes: [{start: "2027-01-01T00:00:00Z", end: "2028-01-01T00:00:00Z"}], targets: {clusters: [{clusterName: dev}]}}`, &freeze.Spec)
	h.model.SetSchedule(freeze)
	h.passAnHour()
	h.settle()
	h.wantEntries("dev", "web@1")
	if notAfter := h.entry("dev", "web").NotAfter; notAfter == 0 || notAfter > h.now.Unix() {
		t.Errorf("the agent may act on the entry until %d, and it is %d", notAfter, h.now.Unix())
	}
}

func TestARelabelledClusterThatTheRolloutHasNotReachedGetsStable(t *testing.T) {
	h := running(t)
	h.setCluster("second", "{env: dev}", false)
	h.change("web", func(b *v1alpha1.Bundle) { b.Spec.Artifact.Facts = []v1alpha1.FactName{"ClusterLabels.env"} })
	h.settle()
	h.commit("2", canaryThenProd)
	h.settle()
	h.wantEntries("second", "web@2")
	h.setCluster("second", "{env: prod}", false)
	h.settle()
	h.wantEntries("second", "web@1")
}

func TestAnUndoHoldsUntilTheContentChanges(t *testing.T) {
	h := running(t)
	first := h.bundles["web"].Status.Rollout.Stable
	h.commit("2", canaryThenProd)
	h.approve("prod", "2")
	h.pass(2 * time.Minute)
	h.wantFleet("web@2", "web@2")

	h.annotate(v1alpha1.UndoAnnotation, v1alpha1.Undo{Revision: first, While: "2"}.String())
	h.settle()
	h.wantFleet("web@1", "web@1")
	h.wantRepo(v1alpha1.ReasonUndone, "2/2", "not running what the source says: it was undone to 1")

	h.commit("3", "null")
	h.settle()
	h.commit("2", "null")
	h.settle()
	h.wantFleet("web@2", "web@2")
}

func TestHistoryIsBoundedButKeepsWhatIsInUse(t *testing.T) {
	h := running(t)
	h.setCluster("prod", "{}", true)
	for i := range 15 {
		h.commit(fmt.Sprint(2+i), "null")
		h.settle()
	}
	numbers := map[int64]bool{}
	for _, revision := range h.revisions {
		numbers[revision.Revision] = true
	}
	if len(numbers) != 11 || !numbers[1] || !numbers[16] {
		t.Errorf("the revisions are %v", numbers)
	}
	h.deleteBundle("web")
	h.settle()
	if len(h.revisions) > 0 {
		t.Errorf("%d revisions outlive their Bundle", len(h.revisions))
	}
}

func TestAScheduleHoldsChangesUntilItsWindow(t *testing.T) {
	h := running(t)
	schedule := &v1alpha1.Schedule{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "tens"}}
	h.parse(`{schedule: "0 5/10 * * * ?", duration: 1m, targets: {clusters: [{clusterName: prod}]}}`, &schedule.Spec)
	h.set("tens", func() { h.model.SetSchedule(schedule) })
	h.commit("2", "null")
	h.settle()
	h.wantFleet("web@2", "web@1")
	h.wantRepo(v1alpha1.ReasonOffSchedule, "1/2", "opens at 2027-01-15T08:05:00Z")

	// The agent misses the window, and is given the entry again in the next.
	h.away["prod"] = true
	notAfter := func() string {
		return time.Unix(h.recordsOf("prod")[0].Spec.Entries[0].NotAfter, 0).UTC().Format("15:04")
	}
	h.pass(5 * time.Minute)
	h.pass(5 * time.Minute)
	h.wantEntries("prod", "web@2")
	first := notAfter()
	h.pass(5 * time.Minute)
	if first != "08:06" || notAfter() != "08:16" {
		t.Errorf("the entry was good until %s, and then %s", first, notAfter())
	}

	h.away["prod"] = false
	h.pass(5 * time.Minute)
	h.withdraw("web")
	h.settle()
	h.wantFleet("", "web@2")
	h.deleteBundle("web")
	h.settle()
	h.wantFleet("", "")
}

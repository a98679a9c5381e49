package model_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/protocol"
)

func notReady() v1alpha1.EntryStatus {
	return v1alpha1.EntryStatus{State: v1alpha1.StateNotReady, Message: "0 of 1 replicas"}
}

func TestARollbackGoesNoFurtherBackThanTheStableDigestThatAClusterRan(t *testing.T) {
	h := running(t)
	h.commit("2", canaryThenProd)
	h.approve("prod", "2")
	h.pass(2 * time.Minute)
	h.failing["r@2"] = notReady()
	h.settle()
	h.failing["r@3"] = v1alpha1.EntryStatus{State: v1alpha1.StateErrApplied, Message: "hook failed"}
	h.commit("3", canaryThenProd)
	h.settle()
	h.wantFleet("web@2", "web@2")
}

func TestTheDeadlineStandsStillWhileAClusterWaitsOrIsReady(t *testing.T) {
	for name, before := range map[string]v1alpha1.EntryStatus{
		"waiting": {State: v1alpha1.StateWaitApplied, Reason: v1alpha1.ReasonWaitArtifact},
		"Ready":   {},
	} {
		t.Run(name, func(t *testing.T) {
			h := running(t)
			// A second canary, outside its window, keeps the partition from ever being wholly Ready.
			h.setCluster("late", "{env: dev}", false)
			h.settle()
			schedule := &v1alpha1.Schedule{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "nights"}}
			h.parse(`{schedule: "0 0 22 * * ?", location: UTC, duration: 1m, targets: {clusters: [{clusterName: late}]}}`, &schedule.Spec)
			h.model.SetSchedule(schedule)
			h.failing["r@2"] = before
			h.commit("2", canaryThenProd)
			h.pass(10 * time.Minute)

			h.failing["r@2"] = notReady()
			h.settle()
			h.annotate("note", "any edit plans the Bundle anew")
			h.pass(4 * time.Minute)
			h.wantFleet("web@2", "web@1")

			// A good moment does not give it the whole deadline again.
			h.failing["r@2"] = before
			h.pass(time.Second)
			h.failing["r@2"] = notReady()
			h.pass(2 * time.Minute)
			h.wantFleet("web@1", "web@1")
		})
	}
}

func TestARestartCountsNoExcusedTimeTowardsTheDeadline(t *testing.T) {
	waiting := v1alpha1.EntryStatus{State: v1alpha1.StateWaitApplied, Reason: v1alpha1.ReasonOffSchedule}
	excuses := map[string]func(h *hub, on bool){
		"a closed window": func(h *hub, on bool) {
			if h.failing["r@2"] = notReady(); on {
				h.failing["r@2"] = waiting
			}
		},
		"a paused rollout": func(h *hub, on bool) { h.annotate(v1alpha1.RolloutPausedAnnotation, fmt.Sprint(on)) },
		"a paused cluster": func(h *hub, on bool) { h.setCluster("dev", "{env: dev}", on) },
	}
	for name, excuse := range excuses {
		for _, restart := range []string{"during", "after"} {
			t.Run(restart+" "+name, func(t *testing.T) {
				h, random := running(t), rand.New(rand.NewPCG(1, 1))
				h.failing["r@2"] = notReady()
				h.commit("2", canaryThenProd)
				h.pass(2 * time.Minute)
				excuse(h, true)
				h.pass(20 * time.Minute)
				if restart == "during" {
					h.restart(random.Shuffle)
				}
				excuse(h, false)
				h.settle()
				if restart == "after" {
					h.restart(random.Shuffle)
				}
				h.pass(2 * time.Minute)
				h.wantFleet("web@2", "web@1")

				// Restarts do not put the rollback off for ever. One while the clock stood still gives the whole deadline again.
				for range map[string]int{"during": 2, "after": 1}[restart] {
					h.restart(random.Shuffle)
					h.pass(2 * time.Minute)
				}
				h.wantFleet("web@1", "web@1")
			})
		}
	}
}

func TestAnUndoIsNoWayRoundAnApproval(t *testing.T) {
	h := running(t)
	revisions := map[string]string{"1": h.bundles["web"].Status.Rollout.Stable}
	for _, digest := range []string{"2", "3", "4"} {
		h.commit(digest, canaryThenProd)
		h.pass(2 * time.Minute)
		revisions[digest] = h.bundles["web"].Status.Rollout.Target
	}
	h.approve("prod", "4")
	h.settle()
	undo := func(digest string) {
		h.annotate(v1alpha1.UndoAnnotation, v1alpha1.Undo{Revision: revisions[digest], While: "4"}.String())
		h.restart(rand.New(rand.NewPCG(1, 1)).Shuffle)
		h.settle()
	}

	undo("2")
	h.wantFleet("web@2", "web@4")
	h.wantRepo(v1alpha1.ReasonUndone, "1/2", "partition prod waits for an approval")
	if undoneTo := h.bundles["web"].Status.Rollout.UndoneTo; undoneTo != "2" {
		t.Errorf("the status offers %q for approval", undoneTo)
	}
	h.approve("prod", "2")
	h.settle()
	h.wantFleet("web@2", "web@2")

	// The first digest had no approval, but was stable.
	undo("1")
	h.wantFleet("web@1", "web@1")
	undo("3")
	h.wantFleet("web@3", "web@1")
}

func TestAChangedPolicyTakesNoClusterBackToStable(t *testing.T) {
	h := running(t)
	const strategy = `{partitions: [{clusterName: dev, soak: 1m}, {clusterName: prod, soak: 1h}]}`
	h.commit("2", strategy)
	h.pass(2 * time.Minute)
	h.commit("3", strategy)
	h.settle()
	h.wantFleet("web@3", "web@2")

	policy := &v1alpha1.Policy{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "limits"}}
	h.parse(`{allowedServiceAccounts: [shop]}`, policy)
	h.model.SetPolicy(policy)
	h.settle()
	h.wantFleet("web@3", "web@2")
	if h.recordsOf("prod")[0].Spec.Entries[0].Restrictions == nil {
		t.Error("the entry of prod does not carry the policy")
	}
}

func TestABrokenClusterTakesNoChangeAheadOfAnEarlierPartitionsApproval(t *testing.T) {
	h := running(t)
	h.setCluster("rest", "{}", false)
	h.away["rest"] = true
	h.commit("1", `{maxUnavailable: 1, partitions: [{clusterName: dev}, {name: prod, clusterName: prod, approval: true}]}`)
	h.settle()
	h.change("web", func(b *v1alpha1.Bundle) { b.Spec.Artifact.Digest = "2" })
	h.pass(10 * time.Minute)
	h.wantEntries("rest", "web@1")
	h.approve("prod", "2")
	h.settle()
	h.wantEntries("rest", "web@2")
}

func TestAnApprovedRemovalThatWaitsCoversNoLaterMistake(t *testing.T) {
	h := newHub(t)
	for i := range 24 {
		h.setCluster(fmt.Sprint("c", i), fmt.Sprintf("{half: h%d}", i%2), false)
	}
	h.setGroup("all", "{}")
	h.build("web", "1", "{clusterGroup: all}")
	h.settle()
	h.setCluster("c0", "{half: h0}", true)
	h.setGroup("all", "{matchLabels: {half: h1}}")
	h.annotate(v1alpha1.ApproveRemovalAnnotation, "1")
	h.settle()
	h.wantEntries("c0", "web@1")
	h.wantEntries("c2", "")

	h.setGroup("all", "{matchLabels: {half: typo}}")
	h.settle()
	h.wantEntries("c1", "web@1")

	h.annotate(v1alpha1.ApproveRemovalAnnotation, "1")
	h.settle()
	h.wantEntries("c1", "")
}

func TestARestartDoesNotLetPruningRemoveWhatABundleSpeaksFor(t *testing.T) {
	h := running(t)
	h.commit("1", "{maxUnavailable: many}")
	h.clusters["dev"] = h.clusters["dev"].DeepCopy()
	h.clusters["dev"].Annotations = map[string]string{v1alpha1.PruneAnnotation: namespace + "/web"}
	h.restart(func(int, func(i, j int)) {})
	h.settle()
	h.wantFleet("web@1", "web@1")
}

func TestAnUndoBringsBackNoTargetThatWasDropped(t *testing.T) {
	h := running(t)
	target := func(digest, target string) {
		h.change("web", func(b *v1alpha1.Bundle) {
			b.Spec.Artifact.Digest, b.Spec.Targets, b.Spec.TargetRestrictions = digest, nil, nil
			h.parse("["+target+"]", &b.Spec.Targets)
		})
		h.settle()
	}
	target("1", everywhere)
	first := h.bundles["web"].Status.Rollout.Stable
	target("2", prodOnly)
	h.annotate(v1alpha1.UndoAnnotation, v1alpha1.Undo{Revision: first, While: "2"}.String())
	h.settle()
	h.wantFleet("", "web@1")
}

func TestAnAgentsReportIsCutToWhatAStatusCanHold(t *testing.T) {
	h := running(t)
	lease := h.leases["dev"].DeepCopy()
	lease.Annotations = map[string]string{
		protocol.AgentReportAnnotation: fmt.Sprintf(`{"image": "%02000d", "upgradeFailure": "%02000d"}`, 0, 0),
	}
	h.model.SetLease(lease)
	h.settle()
	agent := h.clusters["dev"].Status.Agent
	for _, field := range []string{agent.Image, agent.UpgradeFailure} {
		if field == "" || len(field) > v1alpha1.MaxMessageLength {
			t.Errorf("the status holds a field of %d bytes", len(field))
		}
	}
}

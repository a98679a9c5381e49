package model_test

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/controller/model"
)

const (
	everywhere = `{clusterSelector: {}}`
	prodOnly   = `{clusterSelector: {matchLabels: {env: prod}}}`
)

// running returns a hub whose clusters dev and prod run web@1.
func running(t *testing.T) *hub {
	h := newHub(t)
	h.setCluster("dev", "{env: dev}", false)
	h.setCluster("prod", "{env: prod}", false)
	h.build("web", "1", everywhere)
	h.settle()
	h.wantRepo(v1alpha1.ReasonReady, "2/2", "")
	return h
}

func (h *hub) wantEntries(cluster, want string) {
	h.t.Helper()
	if got := h.entries(cluster); got != want {
		h.t.Errorf("%s is told %q, want %q", cluster, got, want)
	}
}

func (h *hub) wantRepo(reason v1alpha1.Reason, ratio, message string) {
	h.t.Helper()
	status := h.repo.Status
	ready := conditions.Get(status.Conditions, v1alpha1.ConditionReady)
	if ready.Reason != reason || (ready.Status == "True") != (reason == v1alpha1.ReasonReady) ||
		status.Display.ReadyBundleDeployments != ratio || message != "" && strings.Count(ready.Message, message) != 1 {
		h.t.Errorf("the GitRepo has %s and %+v, want %s, %s and %q", status.Display.ReadyBundleDeployments, ready, ratio, reason, message)
	}
}

func TestFiftyChangedBundlesCostAClusterTwoWrites(t *testing.T) {
	h := newHub(t)
	h.setCluster("c", "{}", false)
	for _, digest := range []string{"1", "2"} {
		h.recordWrites = 0
		for i := range 50 {
			h.build(fmt.Sprint("b", i), digest, everywhere)
			h.now = h.now.Add(10 * time.Millisecond)
			h.writeRecords("c")
		}
		h.settle()
		if h.recordWrites != 2 {
			t.Errorf("digest %s took %d writes", digest, h.recordWrites)
		}
	}
	h.wantRepo(v1alpha1.ReasonReady, "50/50", "")
}

func TestEndlessChangesDoNotStarveACluster(t *testing.T) {
	h := running(t)
	for i := range 300 {
		h.build("web", fmt.Sprint(2+i), everywhere)
		h.now = h.now.Add(10 * time.Millisecond)
		h.writeRecords("dev")
	}
	if h.entries("dev") == "web@1" {
		t.Error("nothing was written in three seconds")
	}
}

func TestRelabellingTouchesOnlyThatClustersEntries(t *testing.T) {
	h := running(t)
	h.build("db", "1", prodOnly)
	h.change("web", func(b *v1alpha1.Bundle) { b.Spec.Artifact.Facts = []v1alpha1.FactName{"ClusterLabels.zone"} })
	h.settle()

	h.recordWrites = 0
	h.setCluster("dev", "{env: dev, unused: x}", false)
	h.settle()
	if h.recordWrites != 0 {
		t.Errorf("a label that nothing reads took %d writes", h.recordWrites)
	}
	h.setCluster("dev", "{env: prod, zone: a}", false)
	h.settle()
	h.wantEntries("dev", "db@1 web@1")
	spec := h.recordsOf("dev")[0].Spec
	if got := spec.Facts[spec.Entries[0].Facts].Labels; h.recordWrites != 1 || len(got) != 1 || got["zone"] != "a" {
		t.Errorf("%d writes sent the labels %v", h.recordWrites, got)
	}
}

func TestTheGitRepoSaysWhyItIsNotReady(t *testing.T) {
	for name, c := range map[string]struct {
		cause          func(*hub)
		reason         v1alpha1.Reason
		ratio, message string
	}{
		"no cluster matches": {
			func(h *hub) { h.build("db", "1", `{clusterSelector: {matchLabels: {env: prd}}}`) },
			v1alpha1.ReasonNoTargets, "2/2", "Bundle db: no cluster in fleet matches clusterSelector {env=prd}; compare",
		},
		"a mistyped selector": {
			func(h *hub) { h.build("web", "1", `{clusterName: typo}`) },
			v1alpha1.ReasonNoTargets, "0/2", "not uninstalled, since targets that match no cluster at all are likely a mistake",
		},
		"one of two targets matches none": {
			func(h *hub) { h.build("web", "1", everywhere+`, {clusterName: typo}`) },
			v1alpha1.ReasonReady, "2/2", "Ready, with 1 warning: Bundle web: no cluster in fleet matches clusterName typo",
		},
		"a missing group": {
			func(h *hub) { h.build("web", "1", `{clusterGroup: eu}`) },
			v1alpha1.ReasonClusterGroupMissing, "0/2", `the ClusterGroup "eu", which does not exist in fleet; create it`,
		},
		"an invalid selector": {
			func(h *hub) { h.build("web", "2", `{clusterSelector: {matchLabels: {"a b": c}}}`) },
			v1alpha1.ReasonInvalidTarget, "2/2", "target number 1: clusterSelector:",
		},
		"options that no agent would see": {
			func(h *hub) { h.change("web", func(b *v1alpha1.Bundle) { b.Spec.DefaultNamespace = "x" }) },
			v1alpha1.ReasonUnsupportedField, "2/2", "spec.defaultNamespace cannot be set beside spec.artifact",
		},
		"a failed fetch": {
			func(h *hub) {
				h.report(func(b *v1alpha1.SourceBuild) {
					b.FetchError = &v1alpha1.Problem{Reason: "Refused", Message: "no \x1b[2Jway"}
				})
			},
			"Refused", "2/2", `no \u001b[2Jway`,
		},
		"a build whose Bundles have not arrived": {
			func(h *hub) { h.report(func(b *v1alpha1.SourceBuild) { b.Revision, b.BundlesHash = "c2", "other" }) },
			v1alpha1.ReasonBuilding, "2/2", "waiting for the builder",
		},
		"an edited Bundle": {
			func(h *hub) { h.edit("web", func(b *v1alpha1.Bundle) { b.Spec.Paused, b.Generation = true, 99 }) },
			v1alpha1.ReasonBundleEdited, "2/2", "Bundle web: edited on the hub",
		},
		"an offline cluster": {
			func(h *hub) { h.away["prod"] = true; h.passAnHour() },
			v1alpha1.ReasonOffline, "1/2", "Offline(1) [Bundle web: cluster fleet/prod: the agent's heartbeat has stopped",
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := running(t)
			c.cause(h)
			h.settle()
			h.wantRepo(c.reason, c.ratio, c.message)
			h.wantEntries("prod", "web@1")
			if h.repo.Status.Commit != "c1" {
				t.Errorf("status.commit is %q", h.repo.Status.Commit)
			}
		})
	}
}

func TestEqualFailuresAreGroupedAndTheStatusStaysSmall(t *testing.T) {
	h := newHub(t)
	for i := range 40 {
		h.setCluster(fmt.Sprintf("c%02d", i), "{}", false)
	}
	for i := range 20 {
		digest := strconv.Itoa(i)
		h.failing["r@"+digest] = v1alpha1.EntryStatus{State: v1alpha1.StateErrApplied, Reason: "Broken", Message: "fault " + digest}
		h.build(fmt.Sprintf("b%02d", i), digest, everywhere)
	}
	h.settle()
	h.wantRepo("Broken", "0/800", "ErrApplied(800) [Bundle b00: cluster fleet/c00: fault 0 (the same for 40 deployments, on fleet/c00, fleet/c01, fleet/c02, ...)]")
	if examples := h.repo.Status.Summary.NonReadyResources; len(examples) != 10 || examples[0].Count != 40 {
		t.Errorf("got %+v", examples)
	}
	if !conditions.IsTrue(h.repo.Status.Conditions, v1alpha1.ConditionStalled) {
		t.Error("the GitRepo is not Stalled")
	}
}

func TestAnOfflineClusterBlocksNoDeletion(t *testing.T) {
	h := running(t)
	h.away["prod"] = true
	h.deleteBundle("web")
	h.settle()
	if h.bundles["web"] != nil {
		t.Error("the Bundle is still there")
	}
	h.wantEntries("dev", "")
	h.wantEntries("prod", "-web")
	h.wantRepo(v1alpha1.ReasonNoResources, "0/0", "nothing to deploy")

	h.away["prod"] = false
	h.settle()
	h.wantEntries("prod", "")
}

func TestABundleIsHeldWhileAGrantIsInFlight(t *testing.T) {
	h := running(t)
	h.build("db", "1", prodOnly)
	h.now = h.now.Add(time.Second)
	writes, _ := h.model.PlanRecords(key("prod"))
	h.deleteBundle("db")
	if h.model.Bundle(key("db")).Released {
		t.Fatal("the Bundle was let go, so its entry would run for ever")
	}
	h.model.Wrote(model.Key{Namespace: writes[0].Namespace, Name: writes[0].Name}, writes[0].ResourceVersion)
	h.control()
	if h.bundles["db"] == nil {
		t.Fatal("the Bundle was let go before the write was seen")
	}
	h.storeRecord(writes[0])
	h.settle()
	h.wantEntries("prod", "web@1")
}

func TestABundleThatVanishesRemovesNothing(t *testing.T) {
	h := running(t)
	h.forgetBundle("web")
	h.settle()
	h.wantEntries("prod", "web@1")
	if got := conditions.Get(h.clusters["prod"].Status.Conditions, v1alpha1.ConditionWarnings); !strings.Contains(got.Message, "release of fleet/web") {
		t.Errorf("the Cluster has %+v", got)
	}
}

func TestAWithdrawnBundleWaitsForAPausedCluster(t *testing.T) {
	h := running(t)
	h.setCluster("prod", "{}", true)
	h.withdraw("web")
	h.settle()
	h.wantEntries("dev", "")
	h.wantEntries("prod", "web@1")
	h.wantRepo(v1alpha1.ReasonPaused, "0/1", "the Cluster is paused")

	h.setCluster("prod", "{}", false)
	h.settle()
	h.wantEntries("prod", "")
	if h.bundles["web"] != nil {
		t.Error("the Bundle is still there")
	}
}

func TestARemovalWaitsForItsSourcesAdditions(t *testing.T) {
	h := running(t)
	h.away["prod"] = true
	h.build("api", "2", everywhere)
	h.build("moved", "1", everywhere)
	h.withdraw("web")
	h.settle()
	h.wantEntries("prod", "-web<moved<api api@2 moved@1")

	h.deleteBundle("api")
	h.settle()
	h.wantEntries("prod", "-api -web<moved moved@1")
}

func TestAMistypedSelectorCannotEmptyTheFleet(t *testing.T) {
	h := newHub(t)
	for i := range 12 {
		h.setCluster(fmt.Sprint("c", i), "{}", false)
	}
	h.build("web", "1", everywhere)
	h.settle()
	h.build("web", "1", `{clusterName: c0}`)
	h.settle()
	h.wantEntries("c1", "web@1")
	h.wantRepo(v1alpha1.ReasonRemovalHeld, "1/12", "annotate --overwrite bundle web fleet.cattle.io/approve-removal=2")

	h.edit("web", func(b *v1alpha1.Bundle) { b.Annotations[v1alpha1.ApproveRemovalAnnotation] = "1" })
	h.settle()
	h.wantEntries("c1", "web@1")

	h.edit("web", func(b *v1alpha1.Bundle) { b.Annotations[v1alpha1.ApproveRemovalAnnotation] = "2" })
	h.settle()
	h.wantEntries("c1", "")
	h.wantRepo(v1alpha1.ReasonReady, "1/1", "")
	if _, ok := h.bundles["web"].Annotations[v1alpha1.ApproveRemovalAnnotation]; ok {
		t.Error("the approval would cover the next mistake too")
	}
}

func TestHeartbeatsAloneWriteNothing(t *testing.T) {
	h := running(t)
	h.statusWrites = 0
	h.passAnHour()
	h.settle()
	if h.statusWrites != 0 {
		t.Errorf("%d statuses were written", h.statusWrites)
	}
}

func TestAFailedWriteReachesTheGitRepo(t *testing.T) {
	h := running(t)
	h.build("web", "2", everywhere)
	h.model.SetWriteError(key("prod"), errors.New("quota exceeded"))
	delete(h.stale, subjectKey{model.Records, "prod"})
	h.settle()
	h.wantRepo(v1alpha1.ReasonHubWriteFailed, "1/2", "cluster fleet/prod: quota exceeded")

	h.writeRecords("prod")
	h.settle()
	h.wantRepo(v1alpha1.ReasonReady, "2/2", "")
	if !conditions.IsTrue(h.clusters["prod"].Status.Conditions, v1alpha1.ConditionReady) {
		t.Errorf("the Cluster has %+v", h.clusters["prod"].Status.Conditions)
	}
}

func TestANamespaceCannotClaimAnotherClustersRecords(t *testing.T) {
	h := running(t)
	impostor := homeOf("prod")
	impostor.Name = "elsewhere"
	h.model.SetNamespace(impostor)
	h.build("web", "2", everywhere)
	h.settle()
	h.wantEntries("prod", "web@2")
	if len(h.records) != 2 {
		t.Errorf("there are %d records", len(h.records))
	}
}

func TestAllMatchesWithoutRestrictionsIsWarnedOf(t *testing.T) {
	h := newHub(t)
	h.setCluster("one", "{}", false)
	h.build("web", "1", everywhere)
	for _, restricted := range []bool{true, false} {
		h.edit("web", func(b *v1alpha1.Bundle) {
			all := v1alpha1.Criteria{ClusterSelector: &metav1.LabelSelector{}}
			b.Spec.TargetCustomizationMode, b.Spec.TargetRestrictions = v1alpha1.AllMatches, nil
			b.Spec.Targets = []v1alpha1.Customization{{Name: "a", Criteria: all}, {Name: "b", Criteria: all}}
			if restricted {
				b.Spec.TargetRestrictions = []v1alpha1.Target{{Name: "b", Criteria: all}}
			}
		})
		h.settle()
		warnings := conditions.Get(h.bundles["web"].Status.Conditions, v1alpha1.ConditionWarnings)
		if warned := strings.Contains(warnings.Message, "AllMatches has no effect"); warned == restricted {
			t.Errorf("with restrictions %t, the warnings are %+v", restricted, warnings)
		}
	}
}

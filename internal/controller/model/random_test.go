package model_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/controller/match"
	"github.com/fleet/fleet/internal/protocol"
)

// Whatever has happened, a model that is rebuilt from the hub in any order must agree with the one that followed the
// events: it writes no record and no status.
func TestRandomHistoriesSettleAndARestartWritesNothing(t *testing.T) {
	for seed := range uint64(150) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			random, h := rand.New(rand.NewPCG(seed, 0)), newHub(t)
			h.failing["r@0"] = v1alpha1.EntryStatus{State: v1alpha1.StateErrApplied, Reason: "Broken", Message: "it broke"}
			for range 3 {
				for range 20 {
					randomStep(h, random)
				}
				h.settle()
				checkTargetedClustersAreTold(h)

				h.recordWrites, h.statusWrites = 0, 0
				h.restart(random.Shuffle)
				h.settle()
				if h.recordWrites+h.statusWrites > 0 {
					t.Fatalf("the restart wrote %d records and %d statuses, the last being %s", h.recordWrites, h.statusWrites, h.lastWrite())
				}
			}
		})
	}
}

func randomStep(h *hub, random *rand.Rand) {
	oneOf := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	cluster, bundle := oneOf("c1", "c2", "c3", "c4"), oneOf("b1", "b2", "b3")
	changeable := h.bundles[bundle] != nil && h.bundles[bundle].DeletionTimestamp == nil
	switch step := random.IntN(20); {
	case step < 3:
		h.setCluster(cluster, oneOf("{}", "{env: dev}", "{env: prod}", "{env: prod, zone: a}"), random.IntN(5) == 0)
	case step < 7 && (changeable || h.bundles[bundle] == nil):
		h.build(bundle, oneOf("0", "1", "2"), oneOf(everywhere, prodOnly, "{clusterGroup: g}", "{clusterName: c1}", "{clusterGroupSelector: {}}"))
	case step == 7 && changeable:
		h.change(bundle, func(b *v1alpha1.Bundle) {
			b.Spec.Paused, b.Spec.Artifact.Facts = random.IntN(2) == 0, protocol.AllFacts()
		})
	case step == 8 && changeable:
		h.withdraw(bundle)
	case step == 9 && changeable:
		h.deleteBundle(bundle)
	case step == 10:
		h.setGroup("g", oneOf("{}", "null", "{matchLabels: {env: dev}}", `{matchLabels: {"a b": c}}`))
	case step == 11:
		h.deleteGroup("g")
	case step == 12 && h.clusters[cluster] != nil:
		h.away[cluster] = !h.away[cluster]
		h.passAnHour()
	case step == 13 && len(h.recordsOf(cluster)) > 0:
		h.deleteRecord(h.recordsOf(cluster)[0])
	case step == 14 && h.clusters[cluster] != nil:
		h.deleteCluster(cluster)
	case step == 15 && h.bundles[bundle] != nil:
		h.forgetBundle(bundle)
	case step == 16:
		h.answer()
	default:
		h.control()
	}
}

// checkTargetedClustersAreTold matches every bundle against every cluster the slow way.
func checkTargetedClustersAreTold(h *hub) {
	var groups []v1alpha1.ClusterGroup
	for _, group := range h.groups {
		groups = append(groups, *group)
	}
	for bundleName, bundle := range h.bundles {
		matcher, err := match.Compile(&bundle.Spec)
		if err != nil {
			h.t.Fatal(err)
		}
		for name, cluster := range h.clusters {
			if bundle.Spec.Paused || cluster.Spec.Paused {
				continue
			}
			targeted := !bundle.Spec.Withdrawn && matcher.Match(match.Cluster{Name: name, Labels: cluster.Labels, Groups: match.GroupsOf(cluster, groups)}).Deploy
			entries, reason := h.entries(name), conditions.Get(bundle.Status.Conditions, v1alpha1.ConditionReady).Reason
			held := reason == v1alpha1.ReasonNoTargets || reason == v1alpha1.ReasonClusterGroupMissing || reason == v1alpha1.ReasonInvalidTarget
			if targeted && !strings.Contains(entries, bundleName+"@"+bundle.Spec.Artifact.Digest) ||
				!targeted && !held && strings.Contains(entries, bundleName+"@") {
				h.t.Fatalf("%s is told %q, but is targeted by %s: %t", name, entries, bundleName, targeted)
			}
		}
	}
}

package model_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
)

func TestARewoundBundleWithNoSourceGoesOnOnceItIsForced(t *testing.T) {
	h := running(t)
	h.away["dev"] = true
	h.build("web", "1", prodOnly)
	h.settle()
	h.edit("web", func(b *v1alpha1.Bundle) { b.Labels, b.Annotations = nil, map[string]string{} })
	h.settle()
	stamps := map[string]int64{}
	for _, cluster := range []string{"dev", "prod"} {
		h.away[cluster], stamps[cluster] = true, h.entry(cluster, "web").Stamp
		record := h.recordsOf(cluster)[0].DeepCopy()
		line := &record.Status.Entries[0]
		line.Stamp, line.State, line.Reason = stamps[cluster], v1alpha1.StateWaitApplied, v1alpha1.ReasonHubRewound
		h.storeRecord(record)
	}
	wantRestamped := func(want bool) {
		t.Helper()
		h.settle()
		for cluster, stamp := range stamps {
			if entry := h.entry(cluster, "web"); entry.Stamp > stamp != want || entry.Remove != (cluster == "dev") {
				t.Errorf("%s has %+v, and had the stamp %d", cluster, entry, stamp)
			}
		}
	}
	wantRestamped(false)
	h.edit("web", func(b *v1alpha1.Bundle) { b.Spec.ForceSyncGeneration, b.Generation = 1, b.Generation+1 })
	wantRestamped(true)
}

// refuse has a cluster's agent answer HubRewound to its only entry, and then say no more.
func (h *hub) refuse(cluster string) {
	h.away[cluster] = true
	record := h.recordsOf(cluster)[0].DeepCopy()
	entry := record.Spec.Entries[0]
	record.Status.Entries = []v1alpha1.EntryStatus{{Bundle: entry.Bundle, Stamp: entry.Stamp, State: v1alpha1.StateWaitApplied, Reason: v1alpha1.ReasonHubRewound}}
	h.storeRecord(record)
}

func TestAChangeThatWasOutstandingInABackupIsNoNewsToAnAgentThatWentFurther(t *testing.T) {
	upgrade := func(h *hub) { h.build("web", "2", everywhere) }
	for name, test := range map[string]struct {
		bundle, want string
		outstanding  func(*hub)
	}{
		"an upgrade":                  {"web", "web@2", upgrade},
		"an upgrade, after a refusal": {"web", "web@2", func(h *hub) { upgrade(h); h.refuse("dev") }},
		"a removal":                   {"web", "-web", func(h *hub) { h.build("web", "1", prodOnly) }},
		"an install": {"api", "api@1 web@1", func(h *hub) {
			h.build("api", "1", everywhere)
			h.edit("api", func(b *v1alpha1.Bundle) { b.CreationTimestamp = metav1.NewTime(h.now) })
		}},
	} {
		t.Run(name, func(t *testing.T) {
			h := running(t)
			known := h.entry("dev", "web").Stamp
			test.outstanding(h)
			h.passAnHour()
			actedOn := h.now.Add(-time.Minute).UnixMicro()
			h.away["dev"] = true
			h.restart(func(int, func(i, j int)) {})
			h.settle()
			h.wantEntries("dev", test.want)
			if stamp := h.entry("dev", test.bundle).Stamp; stamp >= actedOn || test.bundle == "web" && stamp <= known {
				t.Fatalf("the stamp is %d, want one between %d and %d", stamp, known, actedOn)
			}

			h.refuse("dev")
			h.settle()
			h.report(func(build *v1alpha1.SourceBuild) { build.Reread = h.repo.Status.Reread })
			h.settle()
			if entry := h.recordsOf("dev")[0].Spec.Entries[0]; entry.Stamp <= actedOn {
				t.Errorf("with the source read again, the entry is still %+v", entry)
			}
		})
	}
}

func TestARemovalFromABackupLapsesOnceItsBundleIsGone(t *testing.T) {
	h := running(t)
	h.away["dev"] = true
	h.deleteBundle("web")
	h.settle()
	h.forgetBundle("web")
	h.settle()
	h.wantEntries("dev", "-web")
	h.refuse("dev")
	h.settle()
	h.wantEntries("dev", "")
}

package model_test

import (
	"testing"
	"time"

	"github.com/fleet/fleet/api/v1alpha1"
)

// differ has a cluster's agent answer its one entry with AdoptionDiffers, and returns that entry's stamp.
func (h *hub) differ(cluster string) int64 {
	h.away[cluster] = true
	record := h.recordsOf(cluster)[0].DeepCopy()
	line := &record.Status.Entries[0]
	line.State, line.Reason, line.Message = v1alpha1.StateModified, v1alpha1.ReasonAdoptionDiffers, "it differs"
	h.storeRecord(record)
	return line.Stamp
}

func TestAReleaseThatDiffersIsUpgradedOnlyAsPauseAndTheBudgetAllow(t *testing.T) {
	h := running(t)
	h.commit("1", "{maxUnavailable: 1}")
	h.change("web", func(b *v1alpha1.Bundle) { b.Spec.Paused = true })
	h.settle()
	stamps := map[string]int64{"dev": h.differ("dev"), "prod": h.differ("prod")}
	wantSent := func(want int) {
		t.Helper()
		h.pass(time.Second)
		sent := 0
		for cluster, stamp := range stamps {
			if h.entry(cluster, "web").Stamp != stamp {
				sent++
				delete(h.away, cluster)
			}
		}
		if sent != want {
			t.Fatalf("%d clusters were sent a new entry, want %d", sent, want)
		}
	}
	wantSent(0)
	h.change("web", func(b *v1alpha1.Bundle) { b.Spec.Paused = false })
	wantSent(1)
	wantSent(2)
	h.settle()
	h.wantRepo(v1alpha1.ReasonReady, "2/2", "")
}

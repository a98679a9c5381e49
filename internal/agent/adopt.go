package agent

import (
	"cmp"
	"context"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/agent/hub"
	"github.com/fleet/fleet/internal/agent/release"
)

// adoption says what an entry may do to a release of Rancher Fleet's. The first entry was granted as if the cluster
// ran nothing, so only one that the hub sends after hearing of a difference may upgrade it.
func (w *worker) adoption(entry hub.Entry) release.Adoption {
	if w.memory.Differed != 0 && entry.Stamp > w.memory.Differed {
		return release.AdoptOrUpgrade
	}
	return release.AdoptIfEqual
}

// noteDifference remembers an AdoptionDiffers before it is reported, and passes any setback on.
func (w *worker) noteDifference(ctx context.Context, entry hub.Entry, trouble *setback) *setback {
	if trouble.reason != v1alpha1.ReasonAdoptionDiffers {
		return trouble
	}
	next := w.memory
	next.Differed = entry.Stamp
	return cmp.Or(w.remember(ctx, next), trouble)
}

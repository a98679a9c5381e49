package rollup

import (
	"slices"
	"time"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/text"
)

// Group is what the controller knows about one ClusterGroup.
type Group struct {
	Object *v1alpha1.ClusterGroup
	// Invalid is why its selector cannot be used.
	Invalid error
	Members int
	// NotReady names the members that are not online with every bundle Ready.
	NotReady []string
	Tally    Tally
}

// Status returns the status that the ClusterGroup should have.
func (g *Group) Status(now time.Time) v1alpha1.ClusterGroupStatus {
	summary, notReady := g.Tally.summary(ofMany), slices.Sorted(slices.Values(g.NotReady))
	var v verdict
	v.addSummary(summary, "Bundle")
	switch {
	case g.Invalid != nil:
		v.stall(v1alpha1.Problem{Reason: v1alpha1.ReasonInvalidTarget, Message: g.Invalid.Error() + "; correct it"})
	case g.Members == 0:
		v.stall(v1alpha1.Problem{Reason: v1alpha1.ReasonNoTargets, Message: "spec.selector matches no Cluster in this namespace; check it against their labels"})
	case v.ready() && len(notReady) > 0:
		v.wait(v1alpha1.Problem{Reason: v1alpha1.ReasonOffline, Message: "no agent is online for " + text.Some(notReady) + "; see the status of each Cluster"})
	}
	return v1alpha1.ClusterGroupStatus{
		ObservedGeneration:   g.Object.Generation,
		Conditions:           conditions.Replace(g.Object.Status.Conditions, v.conditions(), g.Object.Generation, now),
		ClusterCount:         g.Members,
		NonReadyClusterCount: len(notReady),
		NonReadyClusters:     notReady[:min(len(notReady), maxExamples)],
		Summary:              summary,
		ResourceCounts:       g.Tally.objects,
		Display: v1alpha1.ClusterGroupDisplay{
			ReadyClusters: ratio(g.Members-len(notReady), g.Members),
			ReadyBundles:  ratio(summary.Ready, summary.DesiredReady),
			State:         v.state,
		},
	}
}

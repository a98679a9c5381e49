package dashboard

import (
	"maps"
	"slices"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/report/snapshot"
)

// stateUnknown is that of a cell which the user's rights do not show.
const stateUnknown v1alpha1.State = "Unknown"

// fromStatuses stands in for the deployments of a hub that could not be read in full. The model would take a record
// that it was not shown for one that does not exist, so it is believed only about who is targeted, and the states come
// from what the controller wrote on Bundles and Clusters.
func fromStatuses(hub *snapshot.Hub) []snapshot.Deployment {
	planned := map[snapshot.Key]bool{}
	for i := range hub.Deployments {
		planned[hub.Deployments[i].Bundle] = true
	}
	var all []snapshot.Deployment
	clusters := slices.SortedFunc(maps.Keys(hub.Clusters), snapshot.CompareKeys)
	for _, bundle := range slices.SortedFunc(maps.Keys(hub.Bundles), snapshot.CompareKeys) {
		b := hub.Bundles[bundle]
		for _, cluster := range clusters {
			modelled := hub.Deployment(bundle, cluster)
			d := snapshot.Deployment{Bundle: bundle, Cluster: cluster, Targeted: modelled != nil && modelled.Targeted}
			c := reported(b, hub.Clusters[cluster], d.Targeted)
			// The controller plans a bundle that the model cannot, such as one whose source is hidden.
			unplanned := !planned[bundle] && b.Status.Summary.DesiredReady > 0 && cluster.Namespace == bundle.Namespace
			if c.State != stateUnknown || modelled != nil || unplanned {
				d.State, d.Reason, d.Message = c.State, c.Reason, c.Message
				all = append(all, d)
			}
		}
	}
	return all
}

// reported returns what the statuses of a Bundle and a Cluster prove about the two together.
func reported(b *v1alpha1.Bundle, c *v1alpha1.Cluster, targeted bool) cause {
	unknown := cause{State: stateUnknown, Message: "your rights do not show this cluster's records; the statuses of the Bundle and the Cluster name only a few examples"}
	if b.Status.ObservedGeneration != b.Generation {
		return unknown
	}
	causes, name := b.Status.Summary.NonReadyResources, c.Namespace+"/"+c.Name
	for _, group := range causes {
		if slices.Contains(group.Clusters, name) {
			return cause{group.State, group.Reason, group.Message}
		}
	}
	if !targeted || conditions.Get(c.Status.Conditions, v1alpha1.ConditionReady).ObservedGeneration != c.Generation {
		return unknown
	}
	for _, group := range c.Status.Summary.NonReadyResources {
		// A Cluster names a bundle without its namespace, and one example for all that share a cause.
		everyBundle := group.Count == c.Status.Summary.DesiredReady
		if everyBundle || group.Name == b.Name && slices.ContainsFunc(causes, func(r v1alpha1.NonReadyResource) bool { return r.Reason == group.Reason }) {
			return cause{group.State, group.Reason, group.Message}
		}
	}
	if allReady(c.Status.Summary) || readyWhereOnline(b.Status.Summary) && c.Status.Agent.LastSeen != nil && !c.Status.Agent.Offline {
		return cause{State: v1alpha1.StateReady}
	}
	return unknown
}

func allReady(s v1alpha1.Summary) bool { return s.Ready > 0 && s.Ready == s.DesiredReady }

func readyWhereOnline(s v1alpha1.Summary) bool {
	return s.Ready > 0 && s.Ready+s.Offline == s.DesiredReady
}

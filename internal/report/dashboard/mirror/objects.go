package mirror

import (
	"time"
	"unique"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
)

// slim drops what no report reads, and shares the strings that every cluster's records repeat.
func slim(object client.Object) client.Object {
	object.SetManagedFields(nil)
	if record, ok := object.(*v1alpha1.ClusterRecord); ok {
		for i := range record.Spec.Entries {
			entry := &record.Spec.Entries[i]
			share(&entry.Bundle, &entry.Artifact, &entry.LastGood)
		}
		for i := range record.Status.Entries {
			line := &record.Status.Entries[i]
			share(&line.Bundle, &line.Message)
		}
	}
	return object
}

func share(texts ...*string) {
	for _, text := range texts {
		*text = unique.Make(*text).Value()
	}
}

// routineBeat is true for a Lease that was renewed in time. That changes no state, and a large hub has hundreds a second.
func routineBeat(old, next client.Object) bool {
	before, wasLease := old.(*coordinationv1.Lease)
	after, isLease := next.(*coordinationv1.Lease)
	if !wasLease || !isLease || before.Spec.RenewTime == nil || after.Spec.RenewTime == nil || before.Spec.LeaseDurationSeconds == nil {
		return false
	}
	return after.Spec.RenewTime.Sub(before.Spec.RenewTime.Time) < time.Duration(*before.Spec.LeaseDurationSeconds)*time.Second
}

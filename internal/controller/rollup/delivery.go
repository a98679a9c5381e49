package rollup

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
)

// noteDelivery records the first time that the builder's last change is Ready wherever an agent answers. A large fleet
// always has some cluster offline, whose return says nothing about the speed of a change.
func noteDelivery(status *v1alpha1.SourceStatus, now time.Time) {
	if status.Build == nil || status.Build.Change == nil {
		return
	}
	change, summary := status.Build.Change, status.Summary
	if last := status.LastDelivery; last != nil && last.FoundAt.Equal(&change.FoundAt) {
		return
	}
	// A cause in the build or in a Bundle would come before Offline.
	reason := conditions.Get(status.Conditions, v1alpha1.ConditionReady).Reason
	if (reason == v1alpha1.ReasonReady || reason == v1alpha1.ReasonOffline) && summary.Ready > 0 && summary.Ready+summary.Offline == summary.DesiredReady {
		status.LastDelivery = &v1alpha1.SourceDelivery{SourceChange: *change, ReadyAt: metav1.NewMicroTime(now.Truncate(time.Microsecond))}
	}
}

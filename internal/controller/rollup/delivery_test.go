package rollup

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
)

func TestAChangeIsDeliveredOnceWhenEveryOnlineClusterIsReady(t *testing.T) {
	found := time.Unix(1000, 0)
	status := &v1alpha1.SourceStatus{Build: &v1alpha1.SourceBuild{Change: &v1alpha1.SourceChange{Revision: "a", FoundAt: metav1.NewMicroTime(found)}}}
	for second, step := range []struct {
		reason  v1alpha1.Reason
		summary v1alpha1.Summary
		readyAt int
	}{
		{v1alpha1.ReasonBuilding, v1alpha1.Summary{DesiredReady: 3, Ready: 3}, 0},
		{v1alpha1.ReasonOffline, v1alpha1.Summary{DesiredReady: 3, Offline: 3}, 0},
		{v1alpha1.ReasonOffline, v1alpha1.Summary{DesiredReady: 3, Ready: 1, OutOfSync: 1, Offline: 1}, 0},
		{v1alpha1.ReasonRolledBack, v1alpha1.Summary{DesiredReady: 3, Ready: 3}, 0},
		{v1alpha1.ReasonOffline, v1alpha1.Summary{DesiredReady: 3, Ready: 2, Offline: 1}, 4},
		{v1alpha1.ReasonObjectsNotReady, v1alpha1.Summary{DesiredReady: 3, Ready: 2, NotReady: 1}, 4},
		{v1alpha1.ReasonReady, v1alpha1.Summary{DesiredReady: 3, Ready: 3}, 4},
	} {
		status.Conditions, status.Summary = []v1alpha1.Condition{{Type: v1alpha1.ConditionReady, Reason: step.reason}}, step.summary
		noteDelivery(status, found.Add(time.Duration(second)*time.Second))
		got := 0
		if status.LastDelivery != nil {
			got = int(status.LastDelivery.ReadyAt.Sub(found).Seconds())
		}
		if got != step.readyAt {
			t.Errorf("at second %d it was delivered at %d, want %d", second, got, step.readyAt)
		}
	}
}

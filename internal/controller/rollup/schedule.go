package rollup

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/controller/schedule"
)

const maxMatchingClusters = 100

// Schedule is what the controller knows about one Schedule.
type Schedule struct {
	Object   *v1alpha1.Schedule
	Invalid  error
	State    schedule.State
	Clusters []string
}

// Status returns the status that the Schedule should have.
func (s *Schedule) Status(now time.Time) v1alpha1.ScheduleStatus {
	var v verdict
	if s.Invalid != nil {
		v.stall(v1alpha1.Problem{Reason: v1alpha1.ReasonInvalidSchedule, Message: s.Invalid.Error() + "; its clusters do not change until it is corrected"})
	} else if len(s.Clusters) == 0 {
		v.warnings = []v1alpha1.Problem{{Reason: v1alpha1.ReasonNoTargets, Message: "spec.targets.clusters matches no Cluster in this namespace"}}
	}
	clusters := slices.Sorted(slices.Values(s.Clusters))
	status := v1alpha1.ScheduleStatus{
		Active:           s.State.Active(),
		MatchingClusters: clusters[:min(len(clusters), maxMatchingClusters)],
		Conditions:       conditions.Replace(s.Object.Status.Conditions, v.conditions(), s.Object.Generation, now),
	}
	next := s.State.NextStart
	if !s.State.Windowed {
		next = s.State.Thaws
	}
	if !next.IsZero() {
		status.NextStartTime = new(metav1.NewTime(next))
	}
	return status
}

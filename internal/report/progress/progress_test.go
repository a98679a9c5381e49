package progress_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/report/progress"
)

func TestAStatusFromBeforeAnUndoOrItsEndIsNoVerdict(t *testing.T) {
	undo := v1alpha1.Undo{Revision: "old", While: "b"}.String()
	finished := v1alpha1.BundleStatus{
		Rollout:    v1alpha1.RolloutStatus{Target: "new", Stable: "new"},
		Conditions: []v1alpha1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonReady}},
	}
	undone := v1alpha1.BundleStatus{
		Rollout:    v1alpha1.RolloutStatus{Target: "old", Stable: "old", UndoneTo: "a"},
		Conditions: []v1alpha1.Condition{{Type: v1alpha1.ConditionStalled, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonUndone}},
	}
	for name, c := range map[string]struct {
		annotation    string
		status        v1alpha1.BundleStatus
		done, stalled bool
	}{
		"finished":       {"", finished, true, false},
		"an undo asked":  {undo, finished, false, false},
		"undone":         {undo, undone, false, true},
		"a retry asked":  {"", undone, false, false},
		"an undo lapsed": {v1alpha1.Undo{Revision: "old", While: "c"}.String(), finished, true, false},
	} {
		bundle := &v1alpha1.Bundle{Spec: v1alpha1.BundleSpec{Artifact: &v1alpha1.Artifact{Digest: "b"}}, Status: c.status}
		bundle.Annotations = map[string]string{v1alpha1.UndoAnnotation: c.annotation}
		if report := progress.Of(bundle); report.Done != c.done || report.Stalled != c.stalled {
			t.Errorf("%s: got %+v", name, report)
		}
	}
}

func TestAFailureThatIsAboutToBeRolledBackAsksForNoPerson(t *testing.T) {
	for _, c := range []struct {
		reason   v1alpha1.Reason
		rejected string
		stalled  bool
	}{
		{v1alpha1.ReasonRolloutFailed, "a", true},
		{v1alpha1.ReasonRolloutFailed, "b", false},
		{v1alpha1.ReasonRolledBack, "b", true},
	} {
		bundle := &v1alpha1.Bundle{Spec: v1alpha1.BundleSpec{Artifact: &v1alpha1.Artifact{Digest: "b"}}}
		bundle.Status.Rollout.Rejected = []v1alpha1.Rejection{{Digest: c.rejected}}
		bundle.Status.Conditions = []v1alpha1.Condition{
			{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: c.reason},
			{Type: v1alpha1.ConditionStalled, Status: metav1.ConditionTrue, Reason: c.reason},
		}
		if report := progress.Of(bundle); report.Stalled != c.stalled || report.Done {
			t.Errorf("%s with %s rejected: got %+v", c.reason, c.rejected, report)
		}
	}
}

package steer

import (
	"strings"
	"testing"

	"github.com/fleet/fleet/api/v1alpha1"
)

func TestNothingIsApprovedUntilTheStatusShowsAnUndoOrItsEnd(t *testing.T) {
	undo := v1alpha1.Undo{Revision: "old", While: "b"}.String()
	for _, c := range []struct {
		annotation string
		status     v1alpha1.RolloutStatus
	}{
		{undo, v1alpha1.RolloutStatus{Target: "new"}},
		{"", v1alpha1.RolloutStatus{Target: "old", UndoneTo: "a"}},
	} {
		bundle := &v1alpha1.Bundle{Spec: v1alpha1.BundleSpec{Artifact: &v1alpha1.Artifact{Digest: "b"}}}
		bundle.Annotations, bundle.Status.Rollout = map[string]string{v1alpha1.UndoAnnotation: c.annotation}, c.status
		if _, err := (&Rollout{Bundle: bundle}).Approve(t.Context(), "prod", ""); err == nil || !strings.Contains(err.Error(), "has just changed") {
			t.Errorf("with the undo %q and %+v: got %v", c.annotation, c.status, err)
		}
	}
}

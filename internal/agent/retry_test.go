package agent

import (
	"testing"
	"time"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
)

func TestPullErrorsAreSortedAndRetriedSoon(t *testing.T) {
	for _, test := range []struct {
		err     error
		state   v1alpha1.State
		reason  v1alpha1.Reason
		longest time.Duration
	}{
		{oci.Missingf("no signature"), v1alpha1.StateWaitApplied, v1alpha1.ReasonWaitArtifact, 15 * time.Second},
		{oci.Untrustedf("another key"), v1alpha1.StateErrApplied, v1alpha1.ReasonUntrustedSigner, 15 * time.Second},
		{oci.Invalidf("tampered"), v1alpha1.StateErrApplied, v1alpha1.ReasonInvalidArtifact, time.Minute},
	} {
		trouble := setbackOf(test.err)
		if trouble.state() != test.state || trouble.reason != test.reason {
			t.Errorf("%v: got %s %s, want %s %s", test.err, trouble.state(), trouble.reason, test.state, test.reason)
		}
		var count attempts
		last := time.Duration(1)
		for range 100 {
			pause := count.failed(trouble)
			if pause < last || float64(pause)*(1+retryJitter) > float64(test.longest) {
				t.Fatalf("%v: a pause of %s follows one of %s, and the limit is %s", test.err, pause, last, test.longest)
			}
			last = pause
		}
	}
}

func TestAnAgentThatIsTooOldDoesNotTryAgain(t *testing.T) {
	trouble := setbackOf(oci.Invalidf("config: %w", bundle.ErrUnknownField))
	if pause := new(attempts).failed(trouble); pause != 0 || trouble.reason != v1alpha1.ReasonAgentTooOld {
		t.Errorf("got %s and a pause of %s", trouble.reason, pause)
	}
}

func TestThePaceOfRepairsDoublesToALimitAndIsForgotten(t *testing.T) {
	var p pace
	if p.left() > 0 || p.after().after().pause != 2*firstRepairPause {
		t.Errorf("the first repair waits %s, and the third %s", p.left(), p.after().after().pause)
	}
	for range 100 {
		p = p.after()
	}
	if p.pause != longestRepairPause {
		t.Errorf("the pause grows to %s", p.pause)
	}
	if p.last = p.last.Add(-time.Hour); p.after().pause != firstRepairPause {
		t.Errorf("an hour later the pause is %s", p.after().pause)
	}
}

package model

import (
	"fmt"
	"strconv"
	"time"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/plan"
)

const (
	// Clusters are relabelled one by one. A removal that could be one of too many waits until none has been for
	// relabelSettleTime, and those that went within relabelMemory of each other count together.
	relabelSettleTime = 3 * time.Second
	relabelMemory     = 10 * time.Minute
)

// removals guard a bundle against being taken off clusters by mistake.
type removals struct {
	// removalHold holds every removal. noMatchHold holds those that a change to the targets has caused.
	removalHold, noMatchHold plan.Hold
	// departed counts the clusters that have lately lost the bundle by a change of labels, the last at lastRelabel.
	departed    int
	lastRelabel time.Time
	// approvalTaken is true once an approval has released removals, and approvalLapsed if more have come up since.
	approvalTaken, approvalLapsed bool
}

// guardRemovals decides whether b may be taken off the clusters that it no longer targets.
func (m *Model) guardRemovals(b *bundle) {
	sinceRelabel := m.options.Now().Sub(b.lastRelabel)
	if b.leaving == 0 && sinceRelabel > relabelMemory {
		b.departed = 0
	}
	var hold, noMatch plan.Hold
	if b.intent() == plan.Wanted && b.leaving > 0 {
		limits, targets := m.options.RemovalLimits, m.reachOf(b)
		switch {
		case targets.missingGroup != nil:
			hold = plan.Hold{Reason: targets.missingGroup.Reason, Message: "not removed, since " + targets.missingGroup.Message}
		case b.removalApproved():
			b.departed, b.approvalTaken = 0, true
		case limits.Exceeded(b.leaving+b.departed, b.running+b.departed):
			hold = b.heldRemoval("a change of targets or labels would uninstall the bundle from many of its clusters")
		case b.running+b.departed > limits.Clusters && sinceRelabel < relabelSettleTime:
			hold = plan.Hold{Reason: v1alpha1.ReasonRemoving, Message: "about to be uninstalled, since the cluster's labels have changed"}
		case targets.matched == 0:
			noMatch = b.heldRemoval("not uninstalled, since targets that match no cluster at all are likely a mistake")
		}
	}
	if hold == b.removalHold && noMatch == b.noMatchHold {
		return
	}
	b.removalHold, b.noMatchHold = hold, noMatch
	for _, s := range b.slots {
		if !s.wanted {
			m.evaluate(s)
		}
	}
}

func (b *bundle) heldRemoval(cause string) plan.Hold {
	return plan.Hold{Reason: v1alpha1.ReasonRemovalHeld, Message: fmt.Sprintf(
		"%s; undo the change, or approve it: kubectl -n %s annotate --overwrite bundle %s %s=%d",
		cause, b.object.Namespace, b.object.Name, v1alpha1.ApproveRemovalAnnotation, b.object.Generation)}
}

func (b *bundle) removalApproved() bool {
	return b.object != nil && !b.approvalLapsed && b.object.Annotations[v1alpha1.ApproveRemovalAnnotation] == strconv.FormatInt(b.object.Generation, 10)
}

package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/plan"
)

// progress is how far the target has come in one partition.
type progress struct {
	// present counts the members that take part, and pending those of them that are not Ready on the target.
	present, pending int
	// lagging counts those that are unavailable or not on the target, as Rancher Fleet does.
	lagging int
	failed  bool
	// soakEnd is set while the partition is wholly Ready, but has not been for long enough.
	soakEnd time.Time
}

// assess counts the members of partition n, and keeps its clocks.
func (p *planner) assess(n int) {
	partition, progress, status := p.Stages.Partitions[n], &p.progress[n], &p.out.Partitions[n]
	*status = v1alpha1.PartitionStatus{
		Name: partition.Name, Count: len(partition.Members), MaxUnavailable: partition.Limit, Unavailable: p.downIn[n],
		ApprovedBy: p.Approvers[partition.Name],
	}
	for _, i := range partition.Members {
		member := p.Members[i]
		if member.Has == Target {
			status.Updated++
		}
		switch {
		case p.done(i):
			status.Ready++
			progress.present++
		case !member.Online && member.Has != Target:
			// It is planned when it returns.
		case member.Paused:
			progress.lagging++
		default:
			progress.present++
			progress.pending++
			progress.lagging++
		}
	}
	if n < len(p.Previous) && p.Previous[n].Name == partition.Name {
		status.ReadyAt, status.TroubledAt = p.Previous[n].ReadyAt, p.Previous[n].TroubledAt
	}
	if p.Mode == Rolling || p.Mode == Undoing {
		p.keepClocks(n)
	}
	if p.Mode == Rolling && p.Stages.Guarded {
		p.findFailure(n)
	}
}

// done is true if member i is Ready on the target's very entry.
func (p *planner) done(i int) bool {
	return p.Members[i].Has == Target && p.Members[i].Online && !p.down[i]
}

func (p *planner) keepClocks(n int) {
	progress, status := &p.progress[n], &p.out.Partitions[n]
	now := new(statusTime(p.Now))
	if progress.pending > 0 || progress.present == 0 {
		if status.ReadyAt != nil {
			status.ReadyAt, status.TroubledAt = nil, now
		}
		return
	}
	status.ReadyAt = cmp.Or(status.ReadyAt, now)
	if soak := p.Stages.Partitions[n].Soak; soak > 0 && p.Mode == Rolling && p.Now.Before(status.ReadyAt.Add(soak)) {
		progress.soakEnd = status.ReadyAt.Add(soak)
		p.wakeAt(progress.soakEnd)
	}
}

// statusTime rounds up to the whole seconds that a status holds, so that no soak or deadline is cut short.
func statusTime(t time.Time) metav1.Time {
	return metav1.NewTime(t.Add(time.Second - 1).Truncate(time.Second))
}

func (p *planner) findFailure(n int) {
	partition, status := p.Stages.Partitions[n], &p.out.Partitions[n]
	for _, i := range partition.Members {
		member := p.Members[i]
		if member.Has != Target || member.Paused || p.done(i) {
			continue
		}
		running := partition.Deadline > 0 && !member.Excused
		if since := statusTime(member.Since); running && (status.Slowest == nil || since.Time.Before(status.Slowest.Since.Time)) {
			status.Slowest = &v1alpha1.DeadlineClock{Cluster: member.Name, Since: since}
		}
		deadline := member.Since.Add(partition.Deadline)
		if status.TroubledAt != nil && status.TroubledAt.After(member.Since) {
			deadline = status.TroubledAt.Add(partition.Deadline)
		}
		switch {
		case member.Online && member.Health == Failed:
			p.fail(n, fmt.Sprintf("it failed on cluster %s of partition %s: %s", member.Name, partition.Name, member.Trouble))
		case !running:
		case p.Now.Before(deadline):
			p.wakeAt(deadline)
		default:
			p.fail(n, fmt.Sprintf("cluster %s of partition %s was not Ready within %s: %s", member.Name, partition.Name, partition.Deadline, member.Trouble))
		}
	}
}

func (p *planner) fail(n int, cause string) {
	p.progress[n].failed = true
	p.out.Failure = cmp.Or(p.out.Failure, cause)
}

func (p *planner) wakeAt(t time.Time) {
	if p.out.Wake.IsZero() || t.Before(p.out.Wake) {
		p.out.Wake = t
	}
}

// gate decides which partitions have started, and whether the rollout is complete.
func (p *planner) gate() {
	var barrier *plan.Hold
	switch {
	case p.Mode == Withheld:
		barrier = &p.Rejection
	case p.out.Failure != "":
		barrier = &plan.Hold{Reason: v1alpha1.ReasonRolloutFailed, Message: "the rollout has stopped, since " + p.out.Failure}
	}
	complete, ready, unapproved := true, 0, p.firstUnapproved()
	for n, partition := range p.Stages.Partitions {
		status := &p.out.Partitions[n]
		awaitsApproval := barrier == nil && n == unapproved
		if awaitsApproval {
			barrier = &plan.Hold{Reason: v1alpha1.ReasonWaitApproval, Message: fmt.Sprintf(
				"partition %s waits for an approval; give it with: fleet rollout approve %s", partition.Name, p.Bundle)}
		}
		p.closed[n] = barrier
		status.State = p.state(n, awaitsApproval)
		complete, ready = complete && status.State == v1alpha1.PartitionDone, ready+status.Ready
		if hold := p.holdsNext(n); barrier == nil && hold != nil {
			if p.out.UnavailablePartitions++; p.out.UnavailablePartitions > p.Stages.PartitionLimit {
				barrier = hold
			}
		}
	}
	p.out.Complete = complete && ready > 0 && (p.Mode == Rolling || p.Mode == Undoing)
}

// firstUnapproved returns the first partition that lacks the approval it needs, or -1. An approval guards all that
// follow too, so an empty partition needs its own unless they are empty as well: its clusters may only be mislabelled.
func (p *planner) firstUnapproved() int {
	if guarded := p.Mode == Rolling || p.Mode == Undoing && !p.Proven; !guarded {
		return -1
	}
	partitions := p.Stages.Partitions
	n := slices.IndexFunc(partitions, func(partition Partition) bool { return partition.Approval && p.Approvers[partition.Name] == "" })
	if n < 0 || !slices.ContainsFunc(partitions[n:], func(partition Partition) bool { return len(partition.Members) > 0 }) {
		return -1
	}
	return n
}

func (p *planner) state(n int, awaitsApproval bool) v1alpha1.PartitionState {
	progress := p.progress[n]
	switch {
	case progress.failed:
		return v1alpha1.PartitionFailed
	case awaitsApproval:
		return v1alpha1.PartitionWaitApproval
	case p.closed[n] != nil:
		return v1alpha1.PartitionWaiting
	case progress.pending > 0 || p.deserted(n):
		return v1alpha1.PartitionProgressing
	case !progress.soakEnd.IsZero():
		return v1alpha1.PartitionSoaking
	}
	return v1alpha1.PartitionDone
}

// deserted is true if partition n has clusters, but none that could try the target.
func (p *planner) deserted(n int) bool {
	progress := p.progress[n]
	return p.Mode != Finished && len(p.Stages.Partitions[n].Members) > 0 && progress.present == 0 && (p.Stages.Guarded || progress.lagging == 0)
}

// holdsNext returns why partition n, once started, keeps later ones from starting, or nil.
func (p *planner) holdsNext(n int) *plan.Hold {
	partition, progress := p.Stages.Partitions[n], p.progress[n]
	switch {
	case p.Mode == Finished:
		return nil
	case p.deserted(n):
		return &plan.Hold{Reason: v1alpha1.ReasonWaitRollout, Message: fmt.Sprintf(
			"every cluster of partition %s is offline or paused, so none can try the change first; bring one back, or change the partition", partition.Name)}
	case p.Stages.Guarded && progress.pending > 0, !p.Stages.Guarded && progress.lagging > partition.Limit:
		return &plan.Hold{Reason: v1alpha1.ReasonWaitRollout, Message: fmt.Sprintf("waiting for partition %s to become Ready", partition.Name)}
	case !progress.soakEnd.IsZero():
		return &plan.Hold{Reason: v1alpha1.ReasonSoaking, Message: fmt.Sprintf(
			"partition %s must stay Ready until %s", partition.Name, progress.soakEnd.UTC().Format(time.RFC3339))}
	}
	return nil
}

package rollout

import (
	"time"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/plan"
)

// Holding says what a cluster's entry is.
type Holding uint8

// Holdings.
const (
	// Nothing means that it has none.
	Nothing Holding = iota
	// Target is exactly the entry that the target revision gives the cluster.
	Target
	// Earlier is exactly what some earlier revision gives it.
	Earlier
	// Outdated is what no revision gives it any more, as after a change of its labels.
	Outdated
	// Rejected names a digest that was rolled back.
	Rejected
)

// Health is the agent's word on the entry that its cluster holds. No word is Progressing.
type Health uint8

// Healths.
const (
	Progressing Health = iota
	Ready
	Failed
	// Blocked is waiting for a mirror, a window or a dependency. It holds a rollout, and is no failure.
	Blocked
)

// Member is one targeted cluster.
type Member struct {
	Name   string
	Online bool
	// Paused is true if the cluster itself is paused, which takes it out of a guarded rollout.
	Paused bool
	// Held is true if it cannot be sent anything now, and HeldFromTarget if it cannot be sent the target.
	Held, HeldFromTarget bool
	Has                  Holding
	// InFlight is true while an entry is being written for it.
	InFlight bool
	Health   Health
	// Trouble is the message that goes with Health.
	Trouble string
	// Excused is true while its deadline stands still. Since is when its entry was granted, plus all such time.
	Excused bool
	Since   time.Time
}

// Mode is the phase that a Bundle is in.
type Mode uint8

// Modes.
const (
	// Rolling takes the target through the partitions in order.
	Rolling Mode = iota
	// Undoing does the same for an earlier revision, with no soak or deadline.
	Undoing
	// Finished means that the target has been through them all. Any cluster may take it.
	Finished
	// Withheld means that the target was rejected. No cluster may take it.
	Withheld
)

// Input is all that a plan depends on.
type Input struct {
	Stages  Stages
	Members []Member
	Mode    Mode
	// HasStable is true if some revision has finished rolling out.
	HasStable bool
	// Proven is true if the target's digest has done so. An undo to it then needs no approval.
	Proven bool
	// Approvers says, by partition, who approved the target.
	Approvers map[string]string
	// Previous is [Output.Partitions] of the last plan for the same target. It carries the clocks.
	Previous []v1alpha1.PartitionStatus
	// Bundle is the Bundle's name with its -n flag, for the commands in messages.
	Bundle string
	// Rejection is what clusters are told to wait for in the mode Withheld.
	Rejection plan.Hold
	Now       time.Time
}

// Step is what a cluster is to be sent.
type Step uint8

// Steps.
const (
	Stay Step = iota
	TakeTarget
	TakeStable
	TakeLastGood
)

// Move is the plan for one cluster.
type Move struct {
	Step Step
	// Why says why the cluster does not get the target. It is nil if Step is TakeTarget.
	Why *plan.Hold
}

// Output is a plan. It holds only for as long as no member gets worse.
type Output struct {
	// Moves has one item for each member.
	Moves      []Move
	Partitions []v1alpha1.PartitionStatus
	// Failure names the partition that has failed, its cluster, and the cause.
	Failure string
	// Complete is true when the target has finished rolling out.
	Complete bool
	// OutOfTurn is true if broken members take the target ahead of their partition, since they use up the budget.
	OutOfTurn bool
	// Unavailable counts members, and UnavailablePartitions the partitions that have started and are not done.
	Unavailable, UnavailablePartitions int
	// Wake is when the plan may change with no event. It is zero if it cannot.
	Wake time.Time
}

package rollout

import (
	"cmp"
	"fmt"
	"time"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/plan"
)

// defaultPatience is how long a cluster in a partition with no deadline may be unavailable before it counts as broken.
const defaultPatience = 5 * time.Minute

// Plan decides what each member is to be sent now.
func Plan(in Input) Output {
	p := newPlanner(in)
	for n := range in.Stages.Partitions {
		p.assess(n)
	}
	p.gate()
	// Going back comes first: it has the first claim on the budget.
	for i, member := range in.Members {
		if member.Has == Rejected && !p.mayTakeTarget(i) {
			p.moveBack(i)
		}
	}
	for n, partition := range in.Stages.Partitions {
		// Clusters that get the bundle for the first time are unavailable at once, so they are counted first.
		for _, first := range []bool{true, false} {
			for _, i := range partition.Members {
				if p.home[i] == n && (in.Members[i].Has == Nothing) == first {
					p.move(i)
				}
			}
		}
	}
	p.unblockFix()
	return p.out
}

type planner struct {
	Input
	out Output
	// home is each member's first partition, which is the one that lets it in, and within lists all that it is in.
	home   []int
	within [][]int
	// closed says, for each partition that has not started, why not. tooMany says why one that has lets no more in.
	closed, tooMany []*plan.Hold
	progress        []progress
	// down marks the members that are unavailable or are being made so. downIn counts them by partition.
	down      []bool
	downIn    []int
	downTotal int
	// firstEntries counts the clusters that are being sent their first entry.
	firstEntries int
	// starved is true if a cluster that is due was kept back by the bundle's own limit.
	starved bool

	overBudget, notYet *plan.Hold
}

func newPlanner(in Input) *planner {
	members, partitions := len(in.Members), len(in.Stages.Partitions)
	p := &planner{
		Input: in,
		out:   Output{Moves: make([]Move, members), Partitions: make([]v1alpha1.PartitionStatus, partitions)},
		home:  make([]int, members), within: make([][]int, members), down: make([]bool, members),
		closed: make([]*plan.Hold, partitions), tooMany: make([]*plan.Hold, partitions),
		progress: make([]progress, partitions), downIn: make([]int, partitions),
		overBudget: budgetHold("the bundle", in.Stages.Limit),
		notYet:     &plan.Hold{Reason: v1alpha1.ReasonWaitRollout, Message: "waiting for its turn in the rollout"},
	}
	for n, partition := range in.Stages.Partitions {
		p.tooMany[n] = budgetHold("partition "+partition.Name, partition.Limit)
		for _, i := range partition.Members {
			p.within[i] = append(p.within[i], n)
			p.home[i] = p.within[i][0]
		}
	}
	for i, member := range in.Members {
		if p.unavailable(member) {
			p.takeDown(i)
		}
		if member.InFlight && member.Has == Nothing {
			p.firstEntries++
		}
	}
	p.out.Unavailable = p.downTotal
	return p
}

func budgetHold(of string, limit int) *plan.Hold {
	if limit == 0 {
		return &plan.Hold{Reason: v1alpha1.ReasonWaitRollout, Message: fmt.Sprintf(
			"maxUnavailable is 0 for %s, which lets no healthy cluster be updated; set it to 1 or more", of)}
	}
	return &plan.Hold{Reason: v1alpha1.ReasonWaitRollout, Message: fmt.Sprintf(
		"waiting for other clusters to become Ready, since maxUnavailable is %d for %s", limit, of)}
}

// unavailable is true from a cluster's grant until it is Ready. One that went offline before its grant is not.
func (p *planner) unavailable(member Member) bool {
	switch {
	case member.InFlight:
		return true
	case !member.Online:
		return member.Has == Target && p.Mode != Finished
	}
	return member.Has != Nothing && member.Health != Ready
}

func (p *planner) takeDown(i int) {
	if !p.down[i] {
		p.down[i] = true
		p.downTotal++
		for _, n := range p.within[i] {
			p.downIn[n]++
		}
	}
}

// admit claims the budget for sending member i an entry. It returns nil, or why there is none.
func (p *planner) admit(i int) *plan.Hold {
	member, n := p.Members[i], p.home[i]
	switch {
	case p.down[i]:
	case member.Has == Nothing && p.firstEntries >= p.Stages.MaxNew:
		return p.notYet
	case member.Has == Nothing:
		p.firstEntries++
	case p.downIn[n] >= p.Stages.Partitions[n].Limit:
		return p.tooMany[n]
	case p.downTotal >= p.Stages.Limit:
		p.starved = p.starved || p.closed[n] == nil
		return p.overBudget
	}
	p.takeDown(i)
	return nil
}

// mayTakeTarget reports whether only the budget could keep the target from member i.
func (p *planner) mayTakeTarget(i int) bool {
	member := p.Members[i]
	return p.closed[p.home[i]] == nil && member.Online && !member.Held && !member.HeldFromTarget
}

func (p *planner) move(i int) {
	member, move := p.Members[i], &p.out.Moves[i]
	switch {
	case move.Why != nil:
	case member.Has == Target:
		move.Step = TakeTarget
	case p.mayTakeTarget(i):
		if move.Why = p.admit(i); move.Why == nil {
			move.Step = TakeTarget
		}
	default:
		move.Why = p.whyNot(i)
		needsEntry := member.Has == Nothing || member.Has == Outdated
		if needsEntry && p.closed[p.home[i]] != nil && p.HasStable && member.Online && !member.Held && p.admit(i) == nil {
			move.Step = TakeStable
		}
	}
}

// moveBack takes a rejected digest from a member. One that is offline must never come back to it, so it needs no budget.
func (p *planner) moveBack(i int) {
	member, move := p.Members[i], &p.out.Moves[i]
	move.Why = p.whyNot(i)
	if !member.Online || !member.Held && p.admit(i) == nil {
		move.Step = TakeLastGood
	}
}

func (p *planner) whyNot(i int) *plan.Hold {
	if hold := p.closed[p.home[i]]; hold != nil {
		return hold
	}
	return p.notYet
}

// unblockFix ends a deadlock: broken clusters in partitions that have not started use up the budget that those before
// them need. The target may be their fix, and they have nothing to lose, so they take it, unless it needs an approval.
// At any other time they wait for their partition, or one sick cluster would get every untried change first.
func (p *planner) unblockFix() {
	if !p.starved || p.out.Failure != "" {
		return
	}
	stuck := 0
	for i, member := range p.Members {
		// One that has the target, or is about to, frees its share of the budget or fails the rollout.
		if p.down[i] && p.closed[p.home[i]] == nil && !member.Paused && p.out.Moves[i].Step != Stay {
			return
		}
		if p.stuck(i) {
			stuck++
		}
	}
	if stuck < p.Stages.Limit {
		return
	}
	unapproved, awaitsApproval := p.firstUnapproved(), false
	for i, member := range p.Members {
		switch {
		case !p.stuck(i) || !member.Online || member.Has == Rejected || member.Held || member.HeldFromTarget:
		case unapproved < 0 || p.home[i] < unapproved:
			p.out.Moves[i], p.out.OutOfTurn = Move{Step: TakeTarget}, true
		default:
			awaitsApproval = true
		}
	}
	if awaitsApproval {
		p.overBudget.Message += fmt.Sprintf("; if this change is their fix, let them take it first with: fleet rollout approve %s --partition %s",
			p.Bundle, p.Stages.Partitions[unapproved].Name)
	}
}

// stuck is true if member i is unavailable, and cannot be expected to recover: it has failed, or has had its time.
func (p *planner) stuck(i int) bool {
	member := p.Members[i]
	if member.InFlight = false; !p.unavailable(member) {
		return false
	}
	end := member.Since.Add(cmp.Or(p.Stages.Partitions[p.home[i]].Deadline, defaultPatience))
	if member.Health != Failed && p.Now.Before(end) {
		p.wakeAt(end)
		return false
	}
	return true
}

package rollup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/text"
)

// maxCauses bounds how many causes a condition's message spells out.
const maxCauses = 4

// verdict collects why an object is not Ready, most important first, and what is odd about it all the same.
type verdict struct {
	causes, warnings []v1alpha1.Problem
	// unlisted counts causes and warnings that were cut from a list before they came here.
	unlistedCauses, unlistedWarnings int
	stalled                          bool
	state                            string
}

// stall adds a cause that needs a person.
func (v *verdict) stall(problem v1alpha1.Problem) {
	v.stalled = true
	v.wait(problem)
}

// wait adds a cause that may pass unaided.
func (v *verdict) wait(problem v1alpha1.Problem) {
	v.causes = append(v.causes, problem)
	v.state = cmp.Or(v.state, string(problem.Reason))
}

// add adds a Bundle's own problem.
func (v *verdict) add(problem v1alpha1.Problem) {
	if problem.Reason == v1alpha1.ReasonBuilding || problem.Reason == v1alpha1.ReasonRemoving {
		v.wait(problem)
	} else {
		v.stall(problem)
	}
}

// addSummary adds one example for each state that summary holds, in the form of Rancher Fleet's messages.
func (v *verdict) addSummary(summary v1alpha1.Summary, exampleKind string) {
	for _, state := range worstFirst() {
		count := *counter(&summary, state)
		if count == 0 {
			continue
		}
		v.state = cmp.Or(v.state, string(state))
		v.stalled = v.stalled || state == v1alpha1.StateErrApplied
		cause := v1alpha1.Problem{Reason: v1alpha1.Reason(state), Message: fmt.Sprintf("%s(%d)", state, count)}
		inState := func(r v1alpha1.NonReadyResource) bool { return r.State == state }
		if i := slices.IndexFunc(summary.NonReadyResources, inState); i >= 0 {
			example := summary.NonReadyResources[i]
			cause.Reason = cmp.Or(example.Reason, cause.Reason)
			if !v.says(example) {
				cause.Message += fmt.Sprintf(" [%s %s: %s%s]", exampleKind, example.Name, example.Message, likewise(example))
			}
			v.stalled = v.stalled || needsPerson(example.Reason)
		}
		v.causes = append(v.causes, cause)
	}
}

// says reports whether a cause that is listed already has said what example would.
func (v *verdict) says(example v1alpha1.NonReadyResource) bool {
	repeated := slices.Contains([]v1alpha1.Reason{
		v1alpha1.ReasonRolledBack, v1alpha1.ReasonRolloutFailed, v1alpha1.ReasonDependencyCycle,
		v1alpha1.ReasonClusterGroupMissing, v1alpha1.ReasonInvalidTarget,
	}, example.Reason)
	return repeated && slices.ContainsFunc(v.causes, func(cause v1alpha1.Problem) bool { return cause.Reason == example.Reason })
}

// likewise says how many deployments share the cause of example, and names a few of their clusters.
func likewise(example v1alpha1.NonReadyResource) string {
	if len(example.Clusters) < 2 {
		return ""
	}
	more := ""
	if len(example.Clusters) == len(few{}) && example.Count > len(example.Clusters) {
		more = ", ..."
	}
	return fmt.Sprintf(" (the same for %d deployments, on %s%s)", example.Count, strings.Join(example.Clusters, ", "), more)
}

func needsPerson(reason v1alpha1.Reason) bool {
	return slices.Contains([]v1alpha1.Reason{
		v1alpha1.ReasonRemovalHeld, v1alpha1.ReasonDependencyMissing, v1alpha1.ReasonDependencyCycle, v1alpha1.ReasonInvalidSchedule,
	}, reason)
}

func (v *verdict) ready() bool { return len(v.causes) == 0 }

// conditions returns Ready, and beside it those of Reconciling, Stalled and Warnings that are true.
func (v *verdict) conditions() []v1alpha1.Condition {
	var list []v1alpha1.Condition
	if v.ready() {
		message := ""
		if len(v.warnings) > 0 {
			// The Ready message is the one that kubectl get shows.
			message = fmt.Sprintf("Ready, with %s: %s",
				text.Count(len(v.warnings)+v.unlistedWarnings, "warning"), join(v.warnings[:1], 0))
		}
		list = append(list, conditions.New(v1alpha1.ConditionReady, true, v1alpha1.ReasonReady, message))
	} else {
		reason, message := v.causes[0].Reason, join(v.causes, v.unlistedCauses)
		progress := v1alpha1.ConditionReconciling
		if v.stalled {
			progress = v1alpha1.ConditionStalled
		}
		list = append(list,
			conditions.New(v1alpha1.ConditionReady, false, reason, message),
			conditions.New(progress, true, reason, message))
	}
	if len(v.warnings) > 0 {
		list = append(list, conditions.New(v1alpha1.ConditionWarnings, true, v.warnings[0].Reason, join(v.warnings, v.unlistedWarnings)))
	}
	return list
}

func join(problems []v1alpha1.Problem, unlisted int) string {
	shown := min(len(problems), maxCauses)
	messages := make([]string, shown, shown+1)
	for i := range shown {
		messages[i] = text.Line(problems[i].Message, 2*v1alpha1.MaxMessageLength)
	}
	if more := len(problems) - shown + unlisted; more > 0 {
		messages = append(messages, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(messages, "; ")
}

func ratio(ready, all int) string { return fmt.Sprintf("%d/%d", ready, all) }

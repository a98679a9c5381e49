package rollup

import (
	"cmp"
	"time"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/controller/plan"
	"github.com/fleet/fleet/internal/text"
)

// Deployment is one bundle on one cluster.
type Deployment struct {
	// Bundle is a name, and Cluster is NAMESPACE/NAME.
	Bundle, Cluster string
	plan.Outcome
	// Entry and Line are nil if there is none.
	Entry *v1alpha1.Entry
	Line  *v1alpha1.EntryStatus
	// Expected is how many objects the builder found, for when no agent has counted them.
	Expected int
}

// installed is true if the state is the agent's word on the wanted version's objects.
func (d Deployment) installed() bool {
	return d.State == v1alpha1.StateReady || d.State == v1alpha1.StateNotReady || d.State == v1alpha1.StateModified
}

// observed returns the status line if its objects explain the state, or nil.
func (d Deployment) observed() *v1alpha1.EntryStatus {
	if d.installed() {
		return d.Line
	}
	return nil
}

// AddObjects returns counts with the deployment's objects added.
func (d Deployment) AddObjects(counts v1alpha1.ResourceCounts) v1alpha1.ResourceCounts {
	line := d.observed()
	if line == nil {
		objects := d.Expected
		if d.Line != nil {
			objects = cmp.Or(d.Line.Objects, objects)
		}
		if counts.DesiredReady += objects; d.State == v1alpha1.StateOffline {
			counts.Unknown += objects
		} else {
			counts.WaitApplied += objects
		}
		return counts
	}
	ready := line.Objects - line.MoreTroubled
	for _, object := range line.Troubled {
		ready--
		switch object.State {
		case v1alpha1.ObjectMissing:
			counts.Missing++
		case v1alpha1.ObjectModified:
			counts.Modified++
		default:
			counts.NotReady++
		}
	}
	counts.DesiredReady += line.Objects
	counts.Unknown += line.MoreTroubled
	counts.Ready += max(ready, 0)
	return counts
}

func sum(a, b v1alpha1.ResourceCounts) v1alpha1.ResourceCounts {
	return v1alpha1.ResourceCounts{
		DesiredReady: a.DesiredReady + b.DesiredReady, Ready: a.Ready + b.Ready, NotReady: a.NotReady + b.NotReady,
		WaitApplied: a.WaitApplied + b.WaitApplied, Modified: a.Modified + b.Modified, Missing: a.Missing + b.Missing,
		Unknown: a.Unknown + b.Unknown,
	}
}

// troublesOf returns the first troubled objects of line, which may be nil, in Rancher Fleet's forms.
func troublesOf(line *v1alpha1.EntryStatus, limit int) v1alpha1.Troubles {
	var troubles v1alpha1.Troubles
	if line == nil {
		return troubles
	}
	for _, object := range line.Troubled[:min(len(line.Troubled), limit)] {
		ref, message := cleanRef(object.ObjectRef), text.Line(object.Message, v1alpha1.MaxObjectMessage)
		modified := v1alpha1.ModifiedStatus{ObjectRef: ref}
		switch object.State {
		case v1alpha1.ObjectMissing:
			modified.Missing = true
		case v1alpha1.ObjectModified:
			modified.Patch = message
		default:
			summary := v1alpha1.ObjectSummary{State: string(v1alpha1.ObjectNotReady), Message: []string{message}}
			troubles.NonReadyStatus = append(troubles.NonReadyStatus, v1alpha1.NonReadyStatus{ObjectRef: ref, Summary: summary})
			continue
		}
		troubles.ModifiedStatus = append(troubles.ModifiedStatus, modified)
	}
	return troubles
}

// cleanRef cuts what an agent has said to size.
func cleanRef(ref v1alpha1.ObjectRef) v1alpha1.ObjectRef {
	const maxName = 320
	for _, field := range []*string{&ref.APIVersion, &ref.Kind, &ref.Namespace, &ref.Name} {
		*field = text.Line(*field, maxName)
	}
	return ref
}

// ViewStatus returns the status that the deployment's BundleDeployment should have.
func (d Deployment) ViewStatus(old v1alpha1.BundleDeploymentStatus, now time.Time) v1alpha1.BundleDeploymentStatus {
	reason, message := cmp.Or(d.Reason, v1alpha1.Reason(d.State)), text.Line(d.Message, v1alpha1.MaxMessageLength)
	deployed := conditions.New(v1alpha1.ConditionDeployed, false, reason, message)
	if d.installed() {
		deployed = conditions.New(v1alpha1.ConditionDeployed, true, v1alpha1.ReasonSucceeded, "")
	}
	list := []v1alpha1.Condition{conditions.New(v1alpha1.ConditionReady, d.State == v1alpha1.StateReady, reason, message), deployed}
	status := v1alpha1.BundleDeploymentStatus{
		Conditions:     conditions.Replace(old.Conditions, list, 0, now),
		Ready:          d.State == v1alpha1.StateReady || d.State == v1alpha1.StateModified,
		Troubles:       troublesOf(d.observed(), v1alpha1.MaxTroubledObjects),
		ResourceCounts: d.AddObjects(v1alpha1.ResourceCounts{}),
		Display:        v1alpha1.BundleDeploymentDisplay{Deployed: string(deployed.Status), Monitored: "False", State: d.State},
	}
	status.NonModified = d.installed() && d.State != v1alpha1.StateModified && len(status.ModifiedStatus) == 0
	status.IncompleteState = d.observed() != nil && d.Line.MoreTroubled > 0
	if d.Entry != nil {
		status.Artifact = d.Entry.Artifact
	}
	if d.Line != nil && d.State != v1alpha1.StateOffline {
		status.Display.Monitored = "True"
	}
	return status
}

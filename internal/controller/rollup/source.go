package rollup

import (
	"fmt"
	"slices"
	"time"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/protocol"
)

// Source is what the controller knows about one source and its Bundles.
type Source struct {
	Object v1alpha1.Source
	// Bundles are in the order of their names.
	Bundles                        []Bundle
	DesiredClusters, ReadyClusters int
	PerCluster                     map[string]v1alpha1.ResourceCounts
	// Reread is set while the builder is asked to read the source afresh.
	Reread string
}

// Values of a GitRepo's status.gitJobStatus.
const (
	jobCurrent    = "Current"
	jobInProgress = "InProgress"
	jobFailed     = "Failed"
)

// CaughtUp reports whether the Bundles are those that the build of the current spec wrote. Until then, their states
// say nothing about its revision.
func (s *Source) CaughtUp() bool {
	build := s.Object.SharedStatus().Build
	return build != nil && build.ObservedGeneration == s.Object.GetGeneration() && build.BundlesHash == s.bundlesHash()
}

// Updated returns a copy of the source with the status that it should have.
func (s *Source) Updated(now time.Time) v1alpha1.Source {
	next, _ := s.Object.DeepCopyObject().(v1alpha1.Source)
	status, generation := next.SharedStatus(), next.GetGeneration()
	var v verdict
	var own []v1alpha1.Condition
	if status.Build != nil && status.Build.ObservedGeneration == generation {
		v.addBuild(status.Build)
		own = buildConditions(status.Build, next.SourceKind())
	}
	job, caughtUp := jobCurrent, s.CaughtUp()
	switch {
	case v.stalled:
		job = jobFailed
	case next.GetDeletionTimestamp() != nil:
		v.wait(v1alpha1.Problem{Reason: v1alpha1.ReasonRemoving, Message: "being deleted; waiting for the builder to delete its Bundles"})
	case !caughtUp || status.Build.Revision == "":
		if job = jobInProgress; next.SourceKind() == v1alpha1.GitRepoKind {
			v.state = "GitUpdating"
		}
		v.wait(v1alpha1.Problem{Reason: v1alpha1.ReasonBuilding, Message: "waiting for the builder; if this lasts, check that fleet-builder is running"})
	}
	setBuilt(next, job, caughtUp)

	var tally Tally
	for i := range s.Bundles {
		tally.Merge(&s.Bundles[i].Tally)
	}
	summary := tally.summary(ofMany)
	s.addBundles(&v, summary)
	list := append(v.conditions(), own...)
	*status = v1alpha1.SourceStatus{
		ObservedGeneration:       generation,
		Conditions:               conditions.Replace(status.Conditions, list, generation, now),
		Summary:                  summary,
		ResourceCounts:           tally.objects,
		PerClusterResourceCounts: s.PerCluster,
		Resources:                resourcesOf(s.Bundles),
		Reread:                   s.Reread,
		DesiredReadyClusters:     s.DesiredClusters,
		ReadyClusters:            s.ReadyClusters,
		Display: v1alpha1.SourceDisplay{
			ReadyBundleDeployments: ratio(summary.Ready, summary.DesiredReady),
			State:                  v.state, Message: list[0].Message, Error: v.stalled,
		},
		Build: status.Build, LastDelivery: status.LastDelivery,
	}
	noteDelivery(status, now)
	return next
}

// setBuilt sets the fields in which each kind of source names what its conditions describe.
func setBuilt(source v1alpha1.Source, job string, caughtUp bool) {
	var revision *string
	switch typed := source.(type) {
	case *v1alpha1.GitRepo:
		revision, typed.Status.GitJobStatus = &typed.Status.Commit, job
	case *v1alpha1.OCIRepo:
		revision = &typed.Status.Revision
	case *v1alpha1.HelmOp:
		revision = &typed.Status.Version
	}
	if caughtUp {
		*revision = source.SharedStatus().Build.Revision
	}
}

func (v *verdict) addBuild(build *v1alpha1.SourceBuild) {
	for _, problem := range []*v1alpha1.Problem{build.Rejected, build.FetchError} {
		if problem != nil {
			// The errors and warnings are of an earlier build, and may no longer hold.
			v.stall(*problem)
			return
		}
	}
	for _, problem := range build.Errors {
		v.stall(problem)
	}
	v.unlistedCauses = max(0, build.ErrorCount-len(build.Errors))
	v.warnings = slices.Clone(build.Warnings)
	v.unlistedWarnings = max(0, build.WarningCount-len(build.Warnings))
}

func buildConditions(build *v1alpha1.SourceBuild, kind v1alpha1.SourceKind) []v1alpha1.Condition {
	unless := func(conditionType string, problem *v1alpha1.Problem) v1alpha1.Condition {
		if problem == nil {
			return conditions.New(conditionType, true, v1alpha1.ReasonSucceeded, "")
		}
		return conditions.New(conditionType, false, problem.Reason, join([]v1alpha1.Problem{*problem}, 0))
	}
	list := []v1alpha1.Condition{unless(v1alpha1.ConditionAccepted, build.Rejected)}
	polled := v1alpha1.ConditionPolled
	if kind == v1alpha1.GitRepoKind {
		polled = v1alpha1.ConditionGitPolling
	}
	if build.Rejected == nil {
		list = append(list, unless(polled, build.FetchError))
	}
	return list
}

func (s *Source) bundlesHash() string {
	built := map[string]string{}
	for _, b := range s.Bundles {
		if !b.Object.Spec.Withdrawn {
			built[b.Object.Name] = b.Object.Annotations[v1alpha1.BuiltSpecAnnotation]
		}
	}
	return protocol.HashBuiltBundles(built)
}

// addBundles adds the causes that lie in the source's Bundles, and in their deployments, which summary sums up.
func (s *Source) addBundles(v *verdict, summary v1alpha1.Summary) {
	var problems, warnings, edits byBundle
	for _, b := range s.Bundles {
		// A bundle that is meant for none of these clusters is no fault, as long as some other one is.
		if b.Problem != nil && (!b.Excluded || summary.DesiredReady == 0) {
			problems.add(b.Object.Name, *b.Problem)
		}
		for _, warning := range b.Warnings {
			warnings.add(b.Object.Name, warning)
		}
		if b.Edited {
			edits.add(b.Object.Name, v1alpha1.Problem{
				Reason:  v1alpha1.ReasonBundleEdited,
				Message: "edited on the hub, and no longer what the source says; undo the edit, or raise spec.forceSyncGeneration to build it again",
			})
		}
	}
	for _, problem := range problems.list() {
		v.add(problem)
	}
	v.addSummary(summary, "Bundle")
	for _, edit := range edits.list() {
		v.stall(edit)
	}
	v.warnings = append(warnings.list(), v.warnings...)
	if v.ready() && summary.DesiredReady == 0 {
		v.stall(v1alpha1.Problem{Reason: v1alpha1.ReasonNoResources, Message: "there is nothing to deploy; check spec.paths"})
	}
}

// byBundle groups equal problems of several Bundles, which share their source's targets and so its mistakes.
type byBundle struct {
	order   []v1alpha1.Problem
	bundles map[v1alpha1.Problem][]string
}

func (g *byBundle) add(bundle string, problem v1alpha1.Problem) {
	if g.bundles == nil {
		g.bundles = map[v1alpha1.Problem][]string{}
	}
	if g.bundles[problem] == nil {
		g.order = append(g.order, problem)
	}
	g.bundles[problem] = append(g.bundles[problem], bundle)
}

func (g *byBundle) list() []v1alpha1.Problem {
	list := slices.Clone(g.order)
	for i, problem := range g.order {
		bundles := g.bundles[problem]
		subject := "Bundle " + bundles[0]
		if len(bundles) > 1 {
			subject += fmt.Sprintf(" and %d more", len(bundles)-1)
		}
		list[i].Message = subject + ": " + problem.Message
	}
	return list
}

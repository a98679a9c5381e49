package builder

import (
	"cmp"
	"slices"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/build"
	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/text"
)

const maxMessageBytes = 1000

// newProblem is the one door by which text reaches a status.
func newProblem(reason v1alpha1.Reason, path, message string) v1alpha1.Problem {
	return v1alpha1.Problem{Reason: reason, Path: text.Line(path, maxMessageBytes), Message: text.Line(network.Redact(message), maxMessageBytes)}
}

// problemOf describes an error by its own reason, or else by fallback.
func problemOf(err error, fallback v1alpha1.Reason) v1alpha1.Problem {
	return newProblem(cmp.Or(reasonOf(err), fallback), "", err.Error())
}

// reasonOf also looks behind a registry's error, which hides the refusal of a host.
func reasonOf(err error) v1alpha1.Reason {
	return cmp.Or(network.ReasonOf(err), network.ReasonOf(registry.Cause(err)))
}

// problems collects what a build has to report.
type problems struct {
	errors, warnings []v1alpha1.Problem
	// passing is true if some error may go away with no change to the source.
	passing bool
}

func (p *problems) addFindings(path string, findings []bundle.Finding) {
	for _, finding := range findings {
		problem := newProblem(cmp.Or(reasonOf(finding), finding.Reason), path, finding.Error())
		if build.IsError(finding) {
			p.errors, p.passing = append(p.errors, problem), p.passing || mayPass(finding)
		} else {
			p.warnings = append(p.warnings, problem)
		}
	}
}

func (p *problems) addPassing(problem v1alpha1.Problem) {
	p.errors, p.passing = append(p.errors, problem), true
}

// mayPass reports whether a finding's cause can lie outside the source.
func mayPass(finding bundle.Finding) bool {
	return finding.Reason == bundle.ReasonRemoteInput || finding.Reason == v1alpha1.ReasonPublishFailed
}

// fill puts the problems in a report, in place of those it had.
func (p *problems) fill(report *v1alpha1.SourceBuild) {
	report.Errors, report.ErrorCount = firstProblems(p.errors), len(p.errors)
	report.Warnings, report.WarningCount = firstProblems(p.warnings), len(p.warnings)
}

func firstProblems(list []v1alpha1.Problem) []v1alpha1.Problem {
	return slices.Clone(list[:min(len(list), v1alpha1.MaxBuildProblems)])
}

// waitsForArtifact reports whether some agent cannot find an artifact or its signature.
func waitsForArtifact(conditions []v1alpha1.Condition, summary v1alpha1.Summary) bool {
	return slices.ContainsFunc(conditions, func(c v1alpha1.Condition) bool { return c.Reason == v1alpha1.ReasonWaitArtifact }) ||
		slices.ContainsFunc(summary.NonReadyResources, func(r v1alpha1.NonReadyResource) bool { return r.Reason == v1alpha1.ReasonWaitArtifact })
}

// Package problems turns errors and findings into what a status may show: bounded, on one line, and without credentials.
package problems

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

// New is the one door by which text reaches a status.
func New(reason v1alpha1.Reason, path, message string) v1alpha1.Problem {
	return v1alpha1.Problem{Reason: reason, Path: text.Line(path, maxMessageBytes), Message: text.Line(network.Redact(message), maxMessageBytes)}
}

// Of describes an error by its own reason, or else by fallback.
func Of(err error, fallback v1alpha1.Reason) v1alpha1.Problem {
	return New(cmp.Or(reasonOf(err), fallback), "", err.Error())
}

// reasonOf also looks behind a registry's error, which hides the refusal of a host.
func reasonOf(err error) v1alpha1.Reason {
	return cmp.Or(network.ReasonOf(err), network.ReasonOf(registry.Cause(err)))
}

// List collects what a build has to report.
type List struct {
	Errors, Warnings []v1alpha1.Problem
	// Passing is true if some error may go away with no change to the source.
	Passing bool
}

// AddFindings adds those of the bundle at path.
func (l *List) AddFindings(path string, findings []bundle.Finding) {
	for _, finding := range findings {
		problem := New(cmp.Or(reasonOf(finding), finding.Reason), path, finding.Error())
		if build.IsError(finding) {
			l.Errors, l.Passing = append(l.Errors, problem), l.Passing || MayPass(finding)
		} else {
			l.Warnings = append(l.Warnings, problem)
		}
	}
}

// AddPassing adds an error that may go away by itself.
func (l *List) AddPassing(problem v1alpha1.Problem) {
	l.Errors, l.Passing = append(l.Errors, problem), true
}

// MayPass reports whether a finding's cause can lie outside the source.
func MayPass(finding bundle.Finding) bool {
	return finding.Reason == bundle.ReasonRemoteInput || finding.Reason == v1alpha1.ReasonPublishFailed
}

// Fill puts the problems in a report, in place of those it had.
func (l *List) Fill(report *v1alpha1.SourceBuild) {
	report.Errors, report.ErrorCount = First(l.Errors), len(l.Errors)
	report.Warnings, report.WarningCount = First(l.Warnings), len(l.Warnings)
}

// First returns as many problems as a report holds.
func First(list []v1alpha1.Problem) []v1alpha1.Problem {
	return slices.Clone(list[:min(len(list), v1alpha1.MaxBuildProblems)])
}

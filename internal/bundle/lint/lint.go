// Package lint judges a repository before it ships. It adds the checks that span bundles to what building each one
// found, decides which findings fail a check, and prints them for people and for CI.
package lint

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
)

// Request is an offline build of a repository.
type Request struct {
	Repo fs.FS
	// SourceName is the name of the GitRepo, by which dependsOn finds bundles. If it is empty, it is inferred.
	SourceName string
	Locations  []bundle.Location
	// Findings are all those of the scan, of reading and of the trial renders.
	Findings []bundle.Finding
	Limits   bundle.Limits
}

// Level says whether a problem fails the check.
type Level string

// Levels.
const (
	LevelError   Level = "error"
	LevelWarning Level = "warning"
)

// Problem is one finding, as a check reports it.
type Problem struct {
	Level  Level           `json:"severity"`
	Reason v1alpha1.Reason `json:"reason"`
	// File is relative to the repository. Line is 0 for a whole file or directory.
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
	// StopsBuild is false for a mistake that the builder tolerates.
	StopsBuild bool `json:"stopsBuild"`
}

// Report is the result of a check.
type Report struct {
	Bundles  int `json:"bundles"`
	Errors   int `json:"errors"`
	Warnings int `json:"warnings"`
	// Problems are sorted by file and line.
	Problems []Problem `json:"findings"`
}

// Check completes a build's findings. A mistake that the builder tolerates is an error here; advice is a warning.
func Check(request Request) Report {
	findings := slices.Concat(request.Findings, dependencyCycles(request))
	report := Report{Bundles: len(request.Locations), Problems: []Problem{}}
	for _, finding := range bundle.SortFindings(findings) {
		if errors.Is(finding, bundle.ErrOffline) {
			finding.Severity = bundle.SeverityNote
			finding.Message += ", so the bundle was not rendered; check it with fleet test"
		}
		problem := Problem{
			Level: LevelError, Reason: finding.Reason, File: finding.File, Line: finding.Line, Message: finding.Message,
			StopsBuild: finding.Severity == bundle.SeverityError,
		}
		if finding.Severity == bundle.SeverityNote {
			problem.Level = LevelWarning
			report.Warnings++
		} else {
			report.Errors++
		}
		report.Problems = append(report.Problems, problem)
	}
	return report
}

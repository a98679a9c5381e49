package bundle

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle/yamldoc"
)

// Severity says what a finding stops.
type Severity string

// Severities. A builder reports both warnings and notes as warnings.
const (
	// SeverityError stops the bundle from being built.
	SeverityError Severity = "error"
	// SeverityWarning is a mistake that Rancher Fleet tolerates. The bundle is built, but fleet lint fails.
	SeverityWarning Severity = "warning"
	// SeverityNote is worth knowing, and stops nothing.
	SeverityNote Severity = "note"
)

// Reasons of findings, besides those in the API.
const (
	ReasonInvalidYAML      v1alpha1.Reason = "InvalidYAML"
	ReasonInvalidField     v1alpha1.Reason = "InvalidField"
	ReasonUnknownField     v1alpha1.Reason = "UnknownField"
	ReasonIgnoredField     v1alpha1.Reason = "IgnoredField"
	ReasonInvalidTemplate  v1alpha1.Reason = "InvalidTemplate"
	ReasonMissingFile      v1alpha1.Reason = "MissingFile"
	ReasonOutsideRepo      v1alpha1.Reason = "OutsideRepository"
	ReasonLimitExceeded    v1alpha1.Reason = "LimitExceeded"
	ReasonDuplicateName    v1alpha1.Reason = "DuplicateName"
	ReasonLFSPointer       v1alpha1.Reason = "LFSPointer"
	ReasonCredentialInURL  v1alpha1.Reason = "CredentialInURL"
	ReasonNeverMatches     v1alpha1.Reason = "NeverMatches"
	ReasonNotDeployed      v1alpha1.Reason = "NotDeployed"
	ReasonDiffersFromFleet v1alpha1.Reason = "DiffersFromRancherFleet"
	// ReasonRemoteInput is a Fetcher's failure. Unlike the others, it may pass when tried again.
	ReasonRemoteInput v1alpha1.Reason = "RemoteInputFailed"
)

// Finding is a mistake in a repository, or something to know about it. As an error it is used by value:
// errors.AsType[Finding](err).
type Finding struct { //nolint:errname // Most findings are not errors.
	Severity Severity        `json:"severity"`
	Reason   v1alpha1.Reason `json:"reason"`
	// File is relative to the repository. It may be a directory, or empty.
	File string `json:"file,omitempty"`
	// Line counts from 1, and is 0 if the finding is about the whole file.
	Line int `json:"line,omitempty"`
	// Message gives the cause and the next step.
	Message string `json:"message"`
	// Err is the error behind the finding, if there is one.
	Err error `json:"-"`
}

// Error returns FILE:LINE: MESSAGE.
func (f Finding) Error() string {
	switch {
	case f.File == "":
		return f.Message
	case f.Line == 0:
		return f.File + ": " + f.Message
	}
	return fmt.Sprintf("%s:%d: %s", f.File, f.Line, f.Message)
}

// Unwrap returns Err.
func (f Finding) Unwrap() error { return f.Err }

// AsFinding returns the finding in err. Any other error becomes an error finding about file, with the line and reason
// of a YAML or limit error.
func AsFinding(err error, file string) Finding {
	if finding, ok := errors.AsType[Finding](err); ok {
		return finding
	}
	finding := Finding{Severity: SeverityError, Reason: v1alpha1.ReasonInvalidBundle, File: file, Message: err.Error(), Err: err}
	if fault, ok := errors.AsType[*yamldoc.Error](err); ok {
		finding.Reason, finding.Line, finding.Message = ReasonInvalidYAML, fault.Line, fault.Message
		if fault.Limit {
			finding.Reason = ReasonLimitExceeded
		}
	}
	if errors.Is(err, ErrLimit) {
		finding.Reason = ReasonLimitExceeded
	}
	return finding
}

// place is where something was written.
type place struct {
	file string
	line int
}

func (p place) finding(severity Severity, reason v1alpha1.Reason, format string, args ...any) Finding {
	err := fmt.Errorf(format, args...)
	return Finding{Severity: severity, Reason: reason, File: p.file, Line: p.line, Message: err.Error(), Err: errors.Unwrap(err)}
}

func (p place) errorf(reason v1alpha1.Reason, format string, args ...any) Finding {
	return p.finding(SeverityError, reason, format, args...)
}

func (p place) warnf(reason v1alpha1.Reason, format string, args ...any) Finding {
	return p.finding(SeverityWarning, reason, format, args...)
}

func (p place) notef(reason v1alpha1.Reason, format string, args ...any) Finding {
	return p.finding(SeverityNote, reason, format, args...)
}

// findings collects what reading meets.
type findings []Finding

func (f *findings) add(finding Finding) { *f = append(*f, finding) }

func (f findings) failed() bool {
	return slices.ContainsFunc(f, func(finding Finding) bool { return finding.Severity == SeverityError })
}

func (f findings) sorted() []Finding { return SortFindings(f) }

// split returns the warnings and notes, and the errors as one.
func (f findings) split() ([]Finding, error) {
	var others []Finding
	var faults []error
	for _, finding := range f.sorted() {
		if finding.Severity == SeverityError {
			faults = append(faults, finding)
		} else {
			others = append(others, finding)
		}
	}
	if len(faults) == 1 {
		return others, faults[0]
	}
	return others, errors.Join(faults...)
}

// SortFindings sorts a list in place by file and line, and returns it without repetitions.
func SortFindings(list []Finding) []Finding {
	order := func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Message, b.Message), cmp.Compare(a.Severity, b.Severity))
	}
	slices.SortFunc(list, order)
	return slices.CompactFunc(list, func(a, b Finding) bool { return order(a, b) == 0 })
}

// AsFindings is [AsFinding] for each of the errors that err joins.
func AsFindings(err error, file string) []Finding {
	if err == nil {
		return nil
	}
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return []Finding{AsFinding(err, file)}
	}
	var list []Finding
	for _, part := range joined.Unwrap() {
		list = append(list, AsFindings(part, file)...)
	}
	return list
}

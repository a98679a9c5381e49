package render

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/text"
)

// Reasons of the renderer's findings, besides those of package bundle.
const (
	ReasonInvalidChart         v1alpha1.Reason = "InvalidChart"
	ReasonInvalidValues        v1alpha1.Reason = "InvalidValues"
	ReasonInvalidKustomization v1alpha1.Reason = "InvalidKustomization"
	ReasonInvalidOverlay       v1alpha1.Reason = "InvalidOverlay"
	ReasonInvalidObject        v1alpha1.Reason = "InvalidObject"
	ReasonObjectDropped        v1alpha1.Reason = "ObjectDropped"
	ReasonDuplicateObject      v1alpha1.Reason = "DuplicateObject"
	ReasonClusterScoped        v1alpha1.Reason = "ClusterScopedObject"
)

const maxMessageBytes = 2000

// place is where something was written. The line is 0 if it is unknown.
type place struct {
	File string
	Line int
}

func (p place) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

func (p place) finding(severity bundle.Severity, reason v1alpha1.Reason, format string, args ...any) bundle.Finding {
	return bundle.Finding{Severity: severity, Reason: reason, File: p.File, Line: p.Line, Message: fmt.Sprintf(format, args...)}
}

func (p place) errorf(reason v1alpha1.Reason, format string, args ...any) bundle.Finding {
	return p.finding(bundle.SeverityError, reason, format, args...)
}

func (p place) warnf(reason v1alpha1.Reason, format string, args ...any) bundle.Finding {
	return p.finding(bundle.SeverityWarning, reason, format, args...)
}

func (p place) notef(reason v1alpha1.Reason, format string, args ...any) bundle.Finding {
	return p.finding(bundle.SeverityNote, reason, format, args...)
}

var (
	inRemoteChart = regexp.MustCompile(`(?:^|/)\.chart/[^/]+(?:/(.*))?$`)
	inArchive     = regexp.MustCompile(`^(.*?\.tgz)/(.*)$`)
)

// present makes a finding fit to show: one bounded line, with no secret, about a file that the repository has.
func (j *job) present(finding bundle.Finding, private secrets) bundle.Finding {
	if parts := inRemoteChart.FindStringSubmatch(finding.File); parts != nil {
		inner := place{File: cmp.Or(parts[1], bundle.ChartFile), Line: finding.Line}
		finding.File, finding.Line, finding.Message = j.Dir, 0, fmt.Sprintf("the remote chart's %s: %s", inner, finding.Message)
		if finding.Severity == bundle.SeverityWarning {
			// Nobody here can correct it.
			finding.Severity = bundle.SeverityNote
		}
	} else if parts := inArchive.FindStringSubmatch(finding.File); parts != nil {
		inner := place{File: parts[2], Line: finding.Line}
		finding.File, finding.Line, finding.Message = parts[1], 0, fmt.Sprintf("%s: %s", inner, finding.Message)
	}
	if finding.File == "." {
		finding.File = ""
	}
	finding.Message = text.Line(private.hide(finding.Message), maxMessageBytes)
	return finding
}

// secrets are strings that came from the cluster. Templates and schemas quote values in their errors.
type secrets map[string]bool

// Shorter strings are words such as "true" or "prod", and hiding those would garble every message.
const minSecretLength = 6

func newSecrets(documents []map[string]any) secrets {
	found := secrets{}
	for _, document := range documents {
		found.addAll(document)
	}
	return found
}

func (s secrets) addAll(value any) {
	switch value := value.(type) {
	case map[string]any:
		for _, item := range value {
			s.addAll(item)
		}
	case []any:
		for _, item := range value {
			s.addAll(item)
		}
	case string:
		// Line by line, since a message may quote a text with its line ends escaped.
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= minSecretLength {
				quoted := fmt.Sprintf("%q", line)
				s[line], s[quoted[1:len(quoted)-1]] = true, true
			}
		}
	}
}

// addSecret adds the data of a Secret, or of a list of them.
func (s secrets) addSecret(object map[string]any) {
	items, _ := object["items"].([]any)
	for _, item := range items {
		secret, _ := item.(map[string]any)
		s.addSecret(secret)
	}
	data, _ := object["data"].(map[string]any)
	s.addAll(data)
	for _, value := range data {
		encoded, _ := value.(string)
		if plain, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			s.addAll(string(plain))
		}
	}
}

func (s secrets) hide(message string) string {
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	for _, secret := range slices.SortedFunc(maps.Keys(s), longestFirst) {
		message = strings.ReplaceAll(message, secret, "[hidden]")
	}
	return message
}

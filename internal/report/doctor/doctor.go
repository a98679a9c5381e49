// Package doctor checks an installation from the outside: its CRDs, programs, keys, registries, URL and agents. It
// changes nothing.
package doctor

import (
	"context"
	"fmt"
	"io"
	"io/fs"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/text"
)

// Options say what to check. All but Limits are required.
type Options struct {
	Hub client.Reader
	// Namespace is where the controller and the builder run.
	Namespace, RegistrationNamespace string
	// Version is that of the caller, and CRDs holds the definitions of that version, a .yaml file each.
	Version string
	CRDs    fs.FS
	// Repository opens a repository that a Bundle names.
	Repository func(oci.Repository) (*registry.Repository, error)
	// Limits bound the artifacts that are read.
	Limits bundle.Limits
}

// Result is how a check came out.
type Result string

// The results.
const (
	OK Result = "ok"
	// Warning is something to look at, or something that could not be checked from here.
	Warning Result = "warning"
	Failed  Result = "failed"
)

// Finding is one result of a check. Its message names the object, the cause and the next step.
type Finding struct {
	Check   string `json:"check"`
	Result  Result `json:"result"`
	Message string `json:"message"`
}

// Report holds at least one finding for each check that ran.
type Report struct {
	Findings []Finding `json:"findings"`
}

// examination is one run.
type examination struct {
	Options
	report Report
	check  string
}

// Examine runs every check, or only the first if the hub lacks a CRD or cannot be reached.
func Examine(ctx context.Context, options Options) *Report {
	e := &examination{Options: options}
	if e.run(ctx, "CRDs", e.checkCRDs); e.report.Err() != nil {
		return &e.report
	}
	e.run(ctx, "programs", e.checkPrograms)
	e.run(ctx, "versions", e.checkVersions)
	e.run(ctx, "keys", e.checkKeys)
	e.run(ctx, "registry", e.checkRegistries)
	e.run(ctx, "hub URL", e.checkHubURL)
	e.run(ctx, "agents", e.checkAgents)
	return &e.report
}

func (e *examination) run(ctx context.Context, name string, check func(context.Context) error) {
	e.check = name
	if err := check(ctx); err != nil {
		e.say(Failed, "%v", err)
	}
}

func (e *examination) say(result Result, format string, args ...any) {
	e.report.Findings = append(e.report.Findings, Finding{Check: e.check, Result: result, Message: fmt.Sprintf(format, args...)})
}

// Err is not nil if a check has failed.
func (r *Report) Err() error {
	failed := 0
	for _, finding := range r.Findings {
		if finding.Result == Failed {
			failed++
		}
	}
	if failed == 0 {
		return nil
	}
	return fmt.Errorf("the installation has %s", text.Count(failed, "fault"))
}

// WriteText writes a line for each finding.
func (r *Report) WriteText(w io.Writer) error {
	rows := [][]string{{"CHECK", "RESULT", "MESSAGE"}}
	for _, finding := range r.Findings {
		rows = append(rows, []string{finding.Check, string(finding.Result), finding.Message})
	}
	_, err := io.WriteString(w, text.Table(rows))
	return err
}

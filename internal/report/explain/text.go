package explain

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/controller/match"
	"github.com/fleet/fleet/internal/text"
)

// WriteText writes the explanation for a person, with the verdict first.
func (e *Explanation) WriteText(w io.Writer) error {
	_, err := io.WriteString(w, text.Table(e.Facts())+"\n"+text.Table(e.Verdicts()))
	return err
}

// Facts returns a label and a value for each thing that is known.
func (e *Explanation) Facts() [][]string {
	var rows [][]string
	add := func(label, value string) {
		if value != "" {
			rows = append(rows, []string{label, value})
		}
	}
	add("Bundle:", e.Bundle)
	add("Cluster:", e.Cluster)
	add("State:", cmp.Or(string(e.State), "not deployed"))
	add("Stage:", string(e.Stage))
	if !e.Since.IsZero() {
		add("Since:", e.Since.Format(time.RFC3339))
	}
	add("Reason:", string(e.Reason))
	add("What to do:", e.Message)
	for _, object := range e.Troubled {
		add("Object:", strings.TrimSuffix(fmt.Sprintf("%s %s is %s: %s", object.Kind, strings.TrimPrefix(object.Namespace+"/"+object.Name, "/"), object.State, object.Message), ": "))
	}
	if s := e.Source; s != nil {
		add("Source:", fmt.Sprintf("%s %s, at %s", s.Kind, s.Name, cmp.Or(s.Revision, "no revision yet")))
		add("Path:", s.Path)
		if s.Problem != nil {
			add("Not built:", fmt.Sprintf("%s: %s", s.Problem.Reason, s.Problem.Message))
		}
	}
	e.Latest.describe("Artifact:", add)
	e.Sent.describe("The cluster has:", add)
	return rows
}

// Verdicts returns the name, the criteria and the verdict of each check.
func (e *Explanation) Verdicts() [][]string {
	checks := make([][]string, len(e.Checks))
	for i, check := range e.Checks {
		checks[i] = []string{strings.TrimSpace(string(check.Role) + " " + check.Name), check.Criteria, e.verdictOn(check)}
	}
	return checks
}

func (v *Version) describe(label string, add func(label, value string)) {
	if v != nil {
		add(label, v.Artifact)
		add("Commit:", v.Commit)
		add("Signed by:", strings.Join(v.Signers, ", "))
		add("Signer unknown:", v.SignerError)
	}
}

func (e *Explanation) verdictOn(check match.Check) string {
	switch {
	case len(check.Misses) > 0:
		return "does not match: " + strings.Join(check.Misses, "; ")
	case check.Role != match.RoleCustomization || !e.Targeted:
		return "matches"
	case slices.Contains(e.Chosen, check.Name):
		return "matches, and applies"
	}
	return "matches, but only the first match applies"
}

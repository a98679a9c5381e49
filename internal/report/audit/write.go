package audit

import (
	"cmp"
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/text"
)

const (
	shortCommit = 12
	maxCell     = 4096
)

// WriteTable writes the rows for a person, and then each problem once.
func (r *Report) WriteTable(w io.Writer) error {
	table := [][]string{{"CLUSTER", "BUNDLE", "USE", "DIGEST", "VERIFIED", "SIGNERS", "SOURCE", "COMMIT"}}
	var problems strings.Builder
	told := map[string]bool{}
	for _, row := range r.Rows {
		use, short, verified := string(row.Use), "", "yes"
		if row.Offline {
			use += " (offline)"
		}
		if ref, err := oci.ParseDigestRef(row.Artifact); err == nil {
			short = oci.Short(ref.Digest)
		}
		if !row.Verified {
			verified = "NO"
			if line := text.Line(cmp.Or(row.Artifact, row.Bundle)+": "+row.Problem, maxCell); !told[line] {
				told[line] = true
				problems.WriteString("\n" + line + "\n")
			}
		}
		cells := []string{row.Cluster, row.Bundle, use, short, verified, strings.Join(row.Signers, ", "), row.Source, row.Commit[:min(len(row.Commit), shortCommit)]}
		for i, cell := range cells {
			cells[i] = cmp.Or(cell, "-")
		}
		table = append(table, cells)
	}
	_, err := io.WriteString(w, text.Table(table)+problems.String())
	return err
}

// WriteCSV writes the rows for a spreadsheet, under the names that they have in JSON.
func (r *Report) WriteCSV(w io.Writer) error {
	lines := [][]string{{"cluster", "bundle", "use", "offline", "artifact", "verified", "signers", "source", "commit", "path", "problem"}}
	for _, row := range r.Rows {
		cells := []string{
			row.Cluster, row.Bundle, string(row.Use), strconv.FormatBool(row.Offline), row.Artifact, strconv.FormatBool(row.Verified),
			strings.Join(row.Signers, ", "), row.Source, row.Commit, row.Path, row.Problem,
		}
		for i, cell := range cells {
			cells[i] = inert(text.Line(cell, maxCell))
		}
		lines = append(lines, cells)
	}
	return csv.NewWriter(w).WriteAll(lines)
}

// inert puts an apostrophe wherever a spreadsheet would begin a formula: at the start, and after a semicolon, at
// which some locales split a line.
func inert(cell string) string {
	parts := strings.Split(cell, ";")
	for i, part := range parts {
		start := strings.TrimLeftFunc(part, func(r rune) bool { return unicode.IsSpace(r) || r == '"' })
		if strings.IndexAny(start, "=+-@＝＋－＠") == 0 {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}

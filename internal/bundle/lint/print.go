package lint

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/fleet/fleet/internal/text"
)

// maxLine bounds what one problem prints.
const maxLine = 2000

// Summary returns one line with the counts.
func (r Report) Summary() string {
	return fmt.Sprintf("%s and %s in %s", text.Count(r.Errors, "error"), text.Count(r.Warnings, "warning"), text.Count(r.Bundles, "bundle"))
}

// WriteText prints FILE:LINE: LEVEL: MESSAGE for each problem. Files are relative to workDir, a directory of the
// repository.
func (r Report) WriteText(w io.Writer, workDir string) error {
	var out strings.Builder
	for _, problem := range r.Problems {
		place := ""
		if problem.File != "" {
			file, err := filepath.Rel(workDir, problem.File)
			if err != nil {
				file = problem.File
			}
			if place = file + ": "; problem.Line > 0 {
				place = fmt.Sprintf("%s:%d: ", file, problem.Line)
			}
		}
		fmt.Fprintln(&out, text.Line(fmt.Sprintf("%s%s: %s", place, problem.Level, problem.Message), maxLine))
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// WriteGitHub prints the workflow commands by which GitHub Actions annotates a pull request.
func (r Report) WriteGitHub(w io.Writer) error {
	message := strings.NewReplacer("%", "%25", "\n", "%0A")
	property := strings.NewReplacer("%", "%25", "\n", "%0A", ":", "%3A", ",", "%2C")
	var out strings.Builder
	for _, problem := range r.Problems {
		fmt.Fprintf(&out, "::%s ", problem.Level)
		if problem.File != "" {
			fmt.Fprintf(&out, "file=%s,", property.Replace(text.Printable(problem.File)))
		}
		if problem.Line > 0 {
			fmt.Fprintf(&out, "line=%d,", problem.Line)
		}
		fmt.Fprintf(&out, "title=%s::%s\n", property.Replace(string(problem.Reason)), message.Replace(text.Line(problem.Message, maxLine)))
	}
	_, err := io.WriteString(w, out.String())
	return err
}

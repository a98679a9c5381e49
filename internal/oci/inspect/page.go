package inspect

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/fleet/fleet/internal/text"
)

const maxCell = 2000

// page writes aligned text. Everything on it comes from a registry, so none of it may act on a terminal or start a line.
type page struct{ out *tabwriter.Writer }

func newPage(w io.Writer) page { return page{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

// row writes cells. Spaces at the start of the first indent it.
func (p page) row(cells ...string) {
	indent := cells[0][:len(cells[0])-len(strings.TrimLeft(cells[0], " "))]
	clean := make([]string, len(cells))
	for i, cell := range cells {
		clean[i] = text.Line(cell, maxCell)
	}
	fmt.Fprintln(p.out, indent+strings.Join(clean, "\t"))
}

func (p page) heading(title string) { fmt.Fprintf(p.out, "\n%s:\n", title) }

func (p page) block(lines string) {
	for line := range strings.Lines(text.Printable(lines)) {
		fmt.Fprint(p.out, "  ", line)
	}
}

func (p page) flush() error { return p.out.Flush() }

// String returns the claim on one line.
func (c Claim) String() string {
	line := c.Type
	if c.Signer != "" {
		line += " by " + c.Signer
	}
	return line + strings.TrimPrefix(c.says(), c.Type) + " (" + strings.Join(c.Forms, ", ") + ")"
}

func (c Claim) says() string {
	switch p := c.Provenance; {
	case c.Type == typeSignature && c.Scope == "":
		return c.Type + ", for every namespace"
	case c.Type == typeSignature:
		return c.Type + ", for the namespace " + c.Scope
	case p == nil:
		return c.Type
	default:
		line := c.Type + ": from " + cmp.Or(p.Source, "an unnamed source")
		if p.Commit != "" {
			line += ", commit " + p.Commit
		}
		if p.Path != "" {
			line += ", path " + p.Path
		}
		return line + ", built by Fleet " + p.Builder
	}
}

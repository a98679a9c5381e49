package inspect

import (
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

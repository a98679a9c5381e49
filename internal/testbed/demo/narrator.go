package demo

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/fleet/fleet/internal/text"
)

const (
	indent     = "   "
	quoteWidth = 96
)

// narrator lays out the demo's text.
type narrator struct {
	out     io.Writer
	scenes  int
	started time.Time
}

func (n *narrator) scene(title string) {
	n.scenes++
	n.started = time.Now()
	fmt.Fprintf(n.out, "\n%d. %s\n", n.scenes, title)
}

// elapsed is how long the current scene has taken.
func (n *narrator) elapsed() string { return fmt.Sprintf("%.1f s", time.Since(n.started).Seconds()) }

func (n *narrator) say(format string, args ...any) {
	fmt.Fprintln(n.out, indent+text.Printable(fmt.Sprintf(format, args...)))
}

func (n *narrator) table(rows [][]string) {
	columns := tabwriter.NewWriter(n.out, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = text.Printable(row[i])
		}
		fmt.Fprintln(columns, indent+"  "+strings.Join(row, "\t"))
	}
	_ = columns.Flush()
}

func (n *narrator) listing(file, content string) {
	n.say("%s now reads:", file)
	n.lines(content)
}

func (n *narrator) lines(content string) {
	for line := range strings.Lines(content) {
		n.say("  | %s", strings.TrimSuffix(line, "\n"))
	}
}

// quote prints a message from Fleet, wrapped.
func (n *narrator) quote(message string) {
	line := ""
	for word := range strings.FieldsSeq(message) {
		if line != "" && len(line)+len(word) >= quoteWidth {
			n.say("  |%s", line)
			line = ""
		}
		line += " " + word
	}
	n.say("  |%s", line)
}

func (n *narrator) close(farewell string) { fmt.Fprintf(n.out, "\n%s\n", farewell) }

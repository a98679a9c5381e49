package diff

import (
	"fmt"
	"io"
	"strings"

	"github.com/fleet/fleet/internal/text"
)

const maxLine = 4096

// The terminal's styles.
const (
	bold    = "1"
	boldRed = "1;31"
	red     = "31"
	green   = "32"
	yellow  = "33"
	cyan    = "36"
)

// style is how one format marks up a report. Each function takes one printable line, or for block several.
type style struct {
	// quote wraps what users wrote.
	quote, alarm, heading, block func(string) string
	bullet                       string
}

// WriteText writes the report for a terminal.
func (r *Report) WriteText(w io.Writer, colour bool) error {
	paint := func(code, s string) string {
		if !colour || code == "" {
			return s
		}
		return "\x1b[" + code + "m" + s + "\x1b[0m"
	}
	codes := map[byte]string{'+': green, '-': red, '@': cyan, '!': yellow, '#': bold}
	return r.write(w, style{
		quote:   func(s string) string { return s },
		alarm:   func(s string) string { return paint(boldRed, s) },
		heading: func(s string) string { return paint(bold, s) },
		block: func(lines string) string {
			var painted strings.Builder
			for line := range strings.Lines(lines) {
				painted.WriteString("  " + paint(codes[line[0]], strings.TrimSuffix(line, "\n")) + "\n")
			}
			return painted.String()
		},
	})
}

// WriteMarkdown writes the report for a pull request. All that users wrote is inside code, where it has no effect.
func (r *Report) WriteMarkdown(w io.Writer) error {
	return r.write(w, style{
		bullet: "- ",
		quote: func(s string) string {
			if fence := fenceFor(s, 1); len(fence) > 1 || s == "" {
				return fence + " " + s + " " + fence
			}
			return "`" + s + "`"
		},
		alarm:   func(s string) string { return "**" + s + "**" },
		heading: func(s string) string { return "### " + s + "\n" },
		block: func(lines string) string {
			fence := fenceFor(lines, 3)
			return fence + "diff\n" + lines + fence + "\n"
		},
	})
}

// fenceFor returns more backticks than s has in a row.
func fenceFor(s string, least int) string {
	run := 0
	for i := range len(s) {
		if run++; s[i] != '`' {
			run = 0
		}
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}

func (s style) name(written string) string { return s.quote(text.Line(written, maxLine)) }

func (r *Report) write(w io.Writer, s style) error {
	var out strings.Builder
	if len(r.Bundles) == 0 {
		fmt.Fprintf(&out, "No change on %s, compared with %s\n", text.Count(r.Totals.Clusters, "cluster"), s.name(r.From))
		r.writeUnknown(&out, s)
	} else {
		r.writeTotals(&out, s)
	}
	for _, b := range r.Bundles {
		for _, group := range b.Groups {
			who := group.Label
			if who == "" || len(group.Clusters) == 1 {
				who = text.Some(group.Clusters)
			}
			title := fmt.Sprintf("%s: %s, %s", s.name(b.Name), text.Count(len(group.Clusters), "cluster"), s.name(who))
			out.WriteString("\n" + s.heading(title) + "\n" + s.block(group.lines()))
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func (r *Report) writeTotals(out *strings.Builder, s style) {
	t := r.Totals
	loss := func(n int, what string) string {
		if n == 0 {
			return "0 " + what
		}
		return s.alarm(fmt.Sprintf("%d %s", n, what))
	}
	out.WriteString(s.heading(fmt.Sprintf("%d of %s touched, compared with %s", t.ClustersTouched, text.Count(t.Clusters, "cluster"), s.name(r.From))) + "\n")
	fmt.Fprintf(out, "%sObjects: %d added, %d changed, %s\n", s.bullet, t.ObjectsAdded, t.ObjectsChanged, loss(t.ObjectsDeleted, "deleted"))
	fmt.Fprintf(out, "%sReleases: %d added, %s\n", s.bullet, t.ReleasesAdded, loss(t.ReleasesRemoved, "removed"))
	r.writeUnknown(out, s)
	for _, b := range r.Bundles {
		var stages []string
		for _, p := range b.Partitions {
			details := fmt.Sprintf("%d of %d", p.ClustersTouched, p.Clusters)
			if p.Approval {
				details += ", after approval"
			}
			if p.Soak != "" {
				details += ", soak " + p.Soak
			}
			stages = append(stages, s.name(p.Name)+" ("+details+")")
		}
		if len(stages) > 0 {
			fmt.Fprintf(out, "%sOrder of %s: %s\n", s.bullet, s.name(b.Name), strings.Join(stages, ", then "))
		}
	}
}

func (r *Report) writeUnknown(out *strings.Builder, s style) {
	if r.Totals.Incomplete {
		fmt.Fprintf(out, "%s%s: some of the earlier state is unknown, so more may be deleted\n", s.bullet, s.alarm("These totals are incomplete"))
	}
	for _, cause := range r.Unknown {
		fmt.Fprintf(out, "%sIn the earlier state: %s\n", s.bullet, s.name(cause))
	}
}

// lines returns the group's change as printable lines, whose first character says what each is.
func (g Group) lines() string {
	var out strings.Builder
	line := func(sign, s string) { out.WriteString(sign + " " + text.Line(s, maxLine) + "\n") }
	line("#", fmt.Sprintf("release %s: %s", g.Release, g.Action))
	if g.Replaces != "" {
		line("!", "the release "+g.Replaces+" is uninstalled")
	}
	if len(g.Paused) > 0 {
		line("!", "paused, so this waits on "+text.Some(g.Paused))
	}
	for _, note := range g.Notes {
		line("!", note)
	}
	if g.Options != "" {
		line("#", "options: changed")
		out.WriteString(g.Options)
	}
	for _, object := range g.Objects {
		name := object.String()
		if object.Role != "" {
			name += " (" + object.Role + ")"
		}
		line("#", name+": "+object.Action.explained())
		out.WriteString(object.Diff)
	}
	return out.String()
}

func (a Action) explained() string {
	switch a {
	case Deleted:
		return "DELETED"
	case Kept:
		return "leaves the bundle, and is not deleted"
	case Moved:
		return "taken over by another bundle"
	default:
		return string(a)
	}
}

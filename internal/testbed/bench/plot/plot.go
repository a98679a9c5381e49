// Package plot draws a hub's cost against its size, as an SVG.
package plot

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/testbed/bench"
)

// The geometry of a panel, in pixels.
const (
	panelWidth, panelHeight  = 400, 340
	left, right, top, bottom = 60, 370, 40, 260
)

type line struct{ process, label, colour, dashes string }

func lines() []line {
	return []line{{"apiserver", "kube-apiserver", "#0072b2", "none"}, {"controller", "controller", "#d55e00", "6 3"}, {"etcd", "etcd", "#009e73", "2 3"}}
}

// SVG draws the CPU time and the peak memory that new bundles cost, from the results of million. Both axes are
// logarithmic, so a cost that grows with the work is a straight line.
func SVG(results []bench.Result) (string, error) {
	points := choose(results)
	if len(points) < 2 {
		return "", errors.New("a plot needs two sizes; give it a result of million")
	}
	var out strings.Builder
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12" role="img">`+"\n", 2*panelWidth, panelHeight)
	fmt.Fprintf(&out, "<title>What new bundles cost a hub, by the number of deployments</title>\n"+`<rect width="100%%" height="100%%" fill="#fff"/>`+"\n")
	panel(&out, 0, "CPU seconds", points, func(m bench.Measurement) map[string]float64 { return m.CPUSeconds })
	panel(&out, panelWidth, "Peak memory, MiB", points, func(m bench.Measurement) map[string]float64 { return m.PeakMiB })
	for i, l := range lines() {
		fmt.Fprintf(&out, `<path d="M%d 322h26" stroke="%s" stroke-width="2" stroke-dasharray="%s"/><text x="%d" y="326">%s</text>`+"\n", left+130*i, l.colour, l.dashes, left+130*i+32, l.label)
	}
	fmt.Fprintf(&out, `<text x="%d" y="326" text-anchor="end" fill="#555">%d cores of %s</text>`+"\n</svg>\n", panelWidth+right, results[0].Cores, html.EscapeString(results[0].Processor))
	return out.String(), nil
}

func deployments(m bench.Measurement) float64 { return float64(m.Clusters * m.Bundles) }

// choose returns one measurement for each size, in their order.
func choose(results []bench.Result) []bench.Measurement {
	var points []bench.Measurement
	for _, result := range results {
		for _, m := range append([]bench.Measurement{result.Measurement}, result.Also...) {
			if result.Scenario == "million" && m.Work == bench.NewBundles && deployments(m) > 0 {
				points = append(points, m)
			}
		}
	}
	slices.SortStableFunc(points, func(a, b bench.Measurement) int { return cmp.Compare(deployments(a), deployments(b)) })
	return slices.CompactFunc(points, func(a, b bench.Measurement) bool { return deployments(a) == deployments(b) })
}

// axis spans whole powers of ten.
type axis struct {
	first, last int
	from, to    float64
}

// smallest stands for a value of zero, which a logarithmic axis lacks.
const smallest = 0.01

func newAxis(values []float64, from, to float64) axis {
	first := int(math.Floor(math.Log10(max(slices.Min(values), smallest))))
	return axis{first, max(int(math.Ceil(math.Log10(max(slices.Max(values), smallest)))), first+1), from, to}
}

func (a axis) at(value float64) float64 {
	return a.from + (a.to-a.from)*(math.Log10(max(value, smallest))-float64(a.first))/float64(a.last-a.first)
}

func panel(out *strings.Builder, offset int, title string, points []bench.Measurement, costs func(bench.Measurement) map[string]float64) {
	var sizes, values []float64
	for _, m := range points {
		sizes = append(sizes, deployments(m))
		for _, l := range lines() {
			values = append(values, costs(m)[l.process])
		}
	}
	x, y := newAxis(sizes, left, right), newAxis(values, bottom, top)
	fmt.Fprintf(out, `<g transform="translate(%d)"><text x="%d" y="24" font-weight="bold">%s</text>`+"\n", offset, left, title)
	for power := x.first; power <= x.last; power++ {
		at := x.at(math.Pow10(power))
		fmt.Fprintf(out, `<path d="M%.1f %dV%d" stroke="#ddd"/><text x="%.1f" y="%d" text-anchor="middle">%s</text>`+"\n", at, top, bottom, at, bottom+18, tick(power))
	}
	for power := y.first; power <= y.last; power++ {
		at := y.at(math.Pow10(power))
		fmt.Fprintf(out, `<path d="M%d %.1fH%d" stroke="#ddd"/><text x="%d" y="%.1f" text-anchor="end">%s</text>`+"\n", left, at, right, left-8, at+4, tick(power))
	}
	for _, l := range lines() {
		var corners []string
		for _, m := range points {
			cx, cy := x.at(deployments(m)), y.at(costs(m)[l.process])
			corners = append(corners, fmt.Sprintf("%.1f,%.1f", cx, cy))
			fmt.Fprintf(out, `<circle cx="%.1f" cy="%.1f" r="3" fill="%s"/>`+"\n", cx, cy, l.colour)
		}
		fmt.Fprintf(out, `<polyline points="%s" fill="none" stroke="%s" stroke-width="2" stroke-dasharray="%s"/>`+"\n", strings.Join(corners, " "), l.colour, l.dashes)
	}
	fmt.Fprintf(out, `<text x="%d" y="%d" text-anchor="middle">deployments</text></g>`+"\n", (left+right)/2, bottom+38)
}

func tick(power int) string {
	if power < 3 {
		return strconv.FormatFloat(math.Pow10(power), 'f', -1, 64)
	}
	return tick(power-3) + ",000"
}

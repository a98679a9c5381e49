package plot_test

import (
	"encoding/xml"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/testbed/bench"
	"github.com/fleet/fleet/internal/testbed/bench/meter"
	"github.com/fleet/fleet/internal/testbed/bench/plot"
)

func measured(work string, clusters int, cost float64) bench.Measurement {
	costs := map[string]float64{"apiserver": cost, "controller": cost, "etcd": cost}
	return bench.Measurement{Work: work, Size: bench.Size{Clusters: clusters, Bundles: 100}, Usage: meter.Usage{CPUSeconds: costs, PeakMiB: costs}}
}

func TestSavedResultsAreDrawnOnLogarithmicAxes(t *testing.T) {
	dir := t.TempDir()
	for _, result := range []bench.Result{
		{Scenario: "million", Measurement: measured(bench.NewBundles, 10000, 100), Also: []bench.Measurement{measured(bench.NewBundles, 1000, 10), measured("other", 5, 5)}},
		{Scenario: "million", Measurement: measured(bench.NewBundles, 100, 1), Processor: "<&>"},
		{Scenario: "fanout", Measurement: measured(bench.NewBundles, 2000, 7), Processor: "<&>"},
	} {
		if err := result.Save(dir); err != nil {
			t.Fatal(err)
		}
	}
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	results, err := bench.Load(files)
	if err != nil {
		t.Fatal(err)
	}
	svg, err := plot.SVG(results)
	if err == nil {
		err = xml.Unmarshal([]byte(svg), new(struct{}))
	}
	if err != nil {
		t.Fatal(err)
	}
	if strings.Count(svg, `points="60.0,260.0 215.0,150.0 370.0,40.0"`) != 6 || !strings.Contains(svg, ">1,000,000<") {
		t.Errorf("a cost that grows with the work is not the diagonal of:\n%s", svg)
	}
	if _, err := plot.SVG(results[:1]); err == nil {
		t.Error("it drew a plot with no result of million")
	}
}

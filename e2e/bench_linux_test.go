package e2e_test

import (
	"io"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/testbed/bench"
	"github.com/fleet/fleet/internal/testbed/must"
)

// This asserts counts alone. Times are for `make bench`.
func TestTheBenchmarkMeasuresATinyFanout(t *testing.T) {
	t.Parallel()
	programs, err := buildPrograms()
	must.OK(t, err)
	const clusters, bundles = 3, 2
	options := bench.Options{
		Dir: t.TempDir(), Programs: programs, Size: bench.Size{Clusters: clusters, Bundles: bundles}, Progress: io.Discard,
		Rest: time.Second, Samples: 1, ForeignObjects: 1, FloorClusters: 1,
	}
	var result *bench.Result
	must.OK(t, bench.Run(t.Context(), []string{"fanout"}, options, func(r *bench.Result) error { result = r; return nil }))

	ours, viewed, floor := result.WritesByKind, result.Also[0], result.Floor.WritesByKind
	if floor["PUT clusterrecords"] != clusters || floor["PUT clusterrecords/status"] != clusters {
		t.Errorf("the floor wrote %v, want each record and its status once", floor)
	}
	if ours["PUT clusterrecords"] < clusters || ours["PUT clusterrecords/status"] < clusters || ours["PUT bundledeployments/status"] > 0 {
		t.Errorf("with no views, Fleet wrote %v", ours)
	}
	if result.Views || !viewed.Views {
		t.Errorf("views are said to be %t and then %t", result.Views, viewed.Views)
	}
	if result.Ratio <= 0 || result.PeakMiB["controller"] <= 0 || result.CPUSeconds["apiserver"] <= 0 || result.WrittenBytes <= 0 || result.RegistryRequests == 0 {
		t.Errorf("a figure is missing from:\n%s", result.Text())
	}
	// So few deployments cannot share their writes.
	if result.WritesPerDeployment < 1 || result.Met {
		t.Errorf("the target for writes is said to be met:\n%s", result.Text())
	}
}

func TestTheBenchmarkMeasuresIdleOnTheFleetOfMillion(t *testing.T) {
	t.Parallel()
	programs, err := buildPrograms()
	must.OK(t, err)
	options := bench.Options{
		Dir: t.TempDir(), Programs: programs, Size: bench.Size{Clusters: 3, Bundles: 2}, Progress: io.Discard,
		Rest: time.Second, Samples: 1, ForeignObjects: 1, FloorClusters: 2,
	}
	results := map[string]*bench.Result{}
	must.OK(t, bench.Run(t.Context(), []string{"million", "idle"}, options, func(r *bench.Result) error { results[r.Scenario] = r; return nil }))

	if million := results["million"]; million.WritesByKind["POST clusterrecords"] != 3 || million.Floor.WritesByKind["POST clusterrecords"] != 2 {
		t.Errorf("want a record for each cluster, and two from the floor:\n%s", million.Text())
	}
	idle := results["idle"]
	if atRest, restart := idle.Targets[0], idle.Targets[1]; !atRest.Met || !restart.Met || idle.Ratio <= 0 {
		t.Errorf("want no write but to Leases, and a ratio:\n%s", idle.Text())
	}
}

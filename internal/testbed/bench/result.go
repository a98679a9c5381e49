package bench

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/testbed/bench/meter"
	"github.com/fleet/fleet/internal/text"
)

// What a result's agents were.
const (
	simulatedAgents = "simulated: the agent's own code for the hub, with no pull and no Helm"
	realAgents      = "real"
)

// Measurement is what one piece of work cost.
type Measurement struct {
	Work string `json:"work"`
	Size
	// Views is whether the controller wrote BundleDeployments.
	Views bool `json:"views"`
	meter.Usage
	// WritesPerDeployment counts every write to the hub, heartbeats too.
	WritesPerDeployment float64 `json:"writesPerDeployment,omitempty"`
	// RegistryBytes are those that the registry sent, with their headers. It asks for no token.
	RegistryRequests int   `json:"registryRequests,omitempty"`
	RegistryBytes    int64 `json:"registryBytes,omitempty"`
	// SampleSeconds are the times of which the wall time is the median, if it is one.
	SampleSeconds []float64 `json:"sampleSeconds,omitempty"`
}

// HubCPUSeconds is the time of the processes whose work grows with the number of deployments.
func (m *Measurement) HubCPUSeconds() float64 {
	return m.CPUSeconds[controllerProcess] + m.CPUSeconds[apiServerProcess] + m.CPUSeconds[etcdProcess]
}

// Result is the outcome of a scenario. Its own measurement is that of the scenario's main work.
type Result struct {
	Scenario  string `json:"scenario"`
	Agents    string `json:"agents,omitempty"`
	Cores     int    `json:"cores"`
	Processor string `json:"processor"`
	Measurement
	// Ratio is our wall time over that of the floor or the peer, of which there is one.
	Ratio float64      `json:"ratio"`
	Floor *Measurement `json:"floor,omitempty"`
	Peer  *Measurement `json:"peer,omitempty"`
	// FloorScale, if set, is what the floor's wall time was multiplied by for Ratio, since it did only part of the work.
	FloorScale float64 `json:"floorScale,omitempty"`
	// Also holds the scenario's other measurements.
	Also    []Measurement `json:"also,omitempty"`
	Targets []Target      `json:"targets"`
	// Met is whether all targets were, at the size that was run.
	Met bool `json:"met"`
}

// Target is a figure, and the bound that it should keep.
type Target struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	// Bound is "under", "at most" or "at least".
	Bound string  `json:"bound"`
	Limit float64 `json:"limit"`
	Met   bool    `json:"met"`
}

func under(name string, value, limit float64) Target {
	return Target{name, meter.Round(value), "under", limit, value < limit}
}

func atMost(name string, value, limit float64) Target {
	return Target{name, meter.Round(value), "at most", limit, value <= limit}
}

func atLeast(name string, value, limit float64) Target {
	return Target{name, meter.Round(value), "at least", limit, value >= limit}
}

func againstFloor(ours, floor Measurement) *Result {
	return &Result{Agents: simulatedAgents, Measurement: ours, Floor: &floor, Ratio: meter.Round(ours.WallSeconds / floor.WallSeconds)}
}

func againstPeer(agents string, ours, peer Measurement) *Result {
	return &Result{Agents: agents, Measurement: ours, Peer: &peer, Ratio: meter.Round(ours.WallSeconds / peer.WallSeconds)}
}

// Text returns the result for a person to read.
func (r *Result) Text() string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s, on %s of %s\n", r.Scenario, text.Count(r.Cores, "core"), r.Processor)
	if r.Agents != "" {
		fmt.Fprintf(&out, "agents: %s\n", r.Agents)
	}
	out.WriteString(r.describe(""))
	for _, other := range r.Also {
		out.WriteString(other.describe(""))
	}
	if r.Floor != nil {
		out.WriteString(r.Floor.describe("floor: "))
	}
	if r.Peer != nil {
		out.WriteString(r.Peer.describe("peer: "))
	}
	rows := [][]string{{"TARGET", "MEASURED", "SHOULD BE", "MET"}}
	for _, t := range r.Targets {
		rows = append(rows, []string{t.Name, number(t.Value), t.Bound + " " + number(t.Limit), map[bool]string{true: "yes", false: "NO"}[t.Met]})
	}
	fmt.Fprintf(&out, "\nratio: %s\n%s\n", number(r.Ratio), text.Table(rows))
	return out.String()
}

func (m *Measurement) describe(role string) string {
	return fmt.Sprintf("\n%s%s (%s, %s, views %s)\n", role, m.Work, text.Count(m.Clusters, "cluster"), text.Count(m.Bundles, "bundle"), onOrOff(m.Views)) +
		fmt.Sprintf("  wall      %s s; the rest is counted over %s s\n", number(m.WallSeconds), number(m.SettledSeconds)) +
		fmt.Sprintf("  CPU s     %s; others on the machine %s\n", listed(m.CPUSeconds), number(m.OtherCPUSeconds)) +
		fmt.Sprintf("  peak MiB  %s\n", listed(m.PeakMiB)) +
		fmt.Sprintf("  writes    %d on the hub (%s), %d in clusters\n", m.Writes, listed(m.WritesByKind), m.ClusterWrites) +
		fmt.Sprintf("  registry  %s\n", text.Count(m.RegistryRequests, "request")) +
		fmt.Sprintf("  stored    %.1f MB\n", float64(m.StoredBytes)/1e6)
}

func onOrOff(on bool) string { return map[bool]string{true: "on", false: "off"}[on] }

func listed[V int | float64](values map[string]V) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		parts = append(parts, name+" "+number(float64(values[name])))
	}
	return strings.Join(parts, ", ")
}

func number(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

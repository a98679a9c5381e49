// Package bench measures Fleet's real programs against a real API server, etcd and registry. Each scenario also
// measures its floor or its peer, and judges the figures by the project's targets. docs/performance.md has the method.
package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/testbed/bench/meter"
	"github.com/fleet/fleet/internal/testbed/process"
)

// The defaults of [Options].
const (
	// DefaultRest spans two of the collections that Go forces on a quiet process, unless that skips them.
	DefaultRest           = 4 * time.Minute
	DefaultSamples        = 21
	DefaultForeignObjects = 20000
	DefaultFloorClusters  = 2000
)

const idleScenario = "idle"

// Size is how much work a scenario does.
type Size struct {
	Clusters int `json:"clusters"`
	Bundles  int `json:"bundles"`
}

func (s Size) deployments() int { return s.Clusters * s.Bundles }

// Options configure a run.
type Options struct {
	// Dir gets the servers' state and logs. By default it is a temporary one, whose logs stay after a failure.
	Dir string
	// Programs is the directory that holds Fleet's programs.
	Programs string
	// Size overrides each scenario's own, where it is not zero.
	Size Size
	// Rest is how long idle watches the fleet. After the restart it watches for a quarter of that.
	Rest time.Duration
	// Samples is how many changes latency times on a quiet hub.
	Samples int
	// ForeignObjects is how many objects that are not Fleet's agent puts in the cluster.
	ForeignObjects int
	// FloorClusters is how many clusters' records the floor of million writes. Its time is scaled to all.
	FloorClusters int
	// Profiles, if set, gets a directory of CPU and heap profiles for each measurement.
	Profiles string
	// Progress gets a line for each stage.
	Progress io.Writer
}

// Scenario is one benchmark.
type Scenario struct {
	Name string
	Work string
	// Size is the one that the targets are set for. A part that is zero cannot be chosen.
	Size Size

	run func(*runner, context.Context, Size) (*Result, error)
}

// Scenarios lists them all.
func Scenarios() []Scenario {
	return []Scenario{
		{"fanout", "change every bundle on every cluster, until all are Ready", Size{2000, 50}, (*runner).fanout},
		{"million", "send new bundles to registered clusters, until all are Ready", Size{10000, 100}, (*runner).million},
		{idleScenario, "that fleet at rest, and a restart of the controller", Size{10000, 100}, (*runner).idle},
		{"latency", "from a git push to the object in a real cluster, alone and during a fanout", Size{2000, 50}, (*runner).latency},
		{"agent", "install releases with one real agent", Size{0, 100}, (*runner).agent},
		{"push", "publish and sign bundles with fleet bundle push", Size{0, 100}, (*runner).push},
		{"registry", "edit the values of a bundle with a 5 MB chart, on real agents", Size{3, 0}, (*runner).registry},
	}
}

// Run runs the named scenarios in turn, each on servers of its own, and hands each result to report. Only idle shares:
// straight after million, it is measured on that fleet.
func Run(ctx context.Context, names []string, options Options, report func(*Result) error) error {
	scenarios, err := options.choose(names)
	if err != nil {
		return err
	}
	r := &runner{Options: options, began: time.Now()}
	if r.Dir != "" {
		return r.runAll(ctx, scenarios, report)
	}
	if r.Dir, err = os.MkdirTemp("", "fleet-bench-"); err != nil {
		return err
	}
	if err := r.runAll(ctx, scenarios, report); err != nil {
		_ = os.RemoveAll(filepath.Join(r.Dir, "state"))
		return fmt.Errorf("%w; the logs are in %s", err, r.Dir)
	}
	return os.RemoveAll(r.Dir)
}

func (r *runner) runAll(ctx context.Context, scenarios []Scenario, report func(*Result) error) error {
	ctx, r.abort = context.WithCancelCause(ctx)
	defer r.abort(nil)
	defer r.cleanups.Run()
	for i, scenario := range scenarios {
		r.cleanups.Run()
		if r.scenario, r.next = scenario.Name, ""; i+1 < len(scenarios) {
			r.next = scenarios[i+1].Name
		}
		size := Size{cmp.Or(r.Size.Clusters, scenario.Size.Clusters), cmp.Or(r.Size.Bundles, scenario.Size.Bundles)}
		result, err := scenario.run(r, ctx, size)
		if err := cmp.Or(context.Cause(ctx), err); err != nil {
			return fmt.Errorf("%s: %w", scenario.Name, err)
		}
		result.Scenario, result.Cores, result.Processor = scenario.Name, runtime.NumCPU(), meter.Processor()
		result.Met = !slices.ContainsFunc(result.Targets, func(t Target) bool { return !t.Met })
		if err := report(result); err != nil {
			return err
		}
	}
	return nil
}

func (o Options) choose(names []string) ([]Scenario, error) {
	switch {
	case o.Size.Clusters < 0 || o.Size.Bundles < 0:
		return nil, errors.New("--clusters and --bundles must be positive")
	case o.Rest <= 0 || o.Samples <= 0 || o.ForeignObjects <= 0 || o.FloorClusters <= 0:
		return nil, errors.New("--rest, --samples, --foreign-objects and --floor-clusters must be positive")
	}
	var known []string
	for _, scenario := range Scenarios() {
		known = append(known, scenario.Name)
	}
	var chosen []Scenario
	for _, name := range names {
		i := slices.Index(known, name)
		if i < 0 {
			return nil, fmt.Errorf("there is no scenario %q; choose from %s", name, strings.Join(known, ", "))
		}
		scenario := Scenarios()[i]
		switch {
		case scenario.Size.Clusters == 0 && o.Size.Clusters != 0:
			return nil, fmt.Errorf("--clusters does not apply to %s; leave it out", name)
		case scenario.Size.Bundles == 0 && o.Size.Bundles != 0:
			return nil, fmt.Errorf("--bundles does not apply to %s; leave it out", name)
		}
		chosen = append(chosen, scenario)
	}
	return chosen, nil
}

// runner holds what the running scenario has started.
type runner struct {
	Options
	began time.Time
	// scenario names the one that runs, and next the one that follows.
	scenario, next string
	cleanups       process.Cleanups
	// abort ends the run, when a process has died.
	abort context.CancelCauseFunc
	// rested is what became of the idle that follows million.
	rested *outcome
}

type outcome struct {
	result *Result
	err    error
}

func (r *runner) sayf(format string, args ...any) {
	fmt.Fprintf(r.Progress, "%6s %s: %s\n", time.Since(r.began).Round(time.Second), r.scenario, fmt.Sprintf(format, args...))
}

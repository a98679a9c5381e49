// Command fleet-bench measures Fleet against its targets.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleet/fleet/internal/daemon"
	"github.com/fleet/fleet/internal/testbed/bench"
	"github.com/fleet/fleet/internal/testbed/bench/plot"
	"github.com/fleet/fleet/internal/testbed/sandbox"
	"github.com/fleet/fleet/internal/text"
)

func main() {
	sandbox.SilenceClients()
	os.Exit(daemon.Run(newCommand()))
}

type settings struct {
	bench           bench.Options
	output, results string
	timeout         time.Duration
}

func newCommand() *cobra.Command {
	var s settings
	cmd := &cobra.Command{
		Use:   "fleet-bench SCENARIO... [--clusters N] [--bundles N] [-o json]",
		Short: "Measure Fleet's programs against a floor or a peer",
		Long: "Runs the programs that lie beside it against a real API server, etcd and registry on loopback. It needs Linux.\n" +
			"A missed target is part of the result, and no error.\n\n" + scenarioTable(),
		Example:               "  fleet-bench fanout --clusters 200\n  fleet-bench million idle -o json\n  fleet-bench agent --bundles 1000 --profiles /tmp/profiles",
		Args:                  atLeastOne("a scenario"),
		RunE:                  s.run,
		CompletionOptions:     cobra.CompletionOptions{DisableDefaultCmd: true},
		DisableFlagsInUseLine: true,
	}
	flags := cmd.Flags()
	flags.IntVar(&s.bench.Size.Clusters, "clusters", 0, "`number` of clusters, in place of the scenario's own")
	flags.IntVar(&s.bench.Size.Bundles, "bundles", 0, "`number` of bundles, in place of the scenario's own")
	flags.DurationVar(&s.bench.Rest, "rest", bench.DefaultRest, "how long idle watches the fleet; after the restart it watches for a quarter of that")
	flags.IntVar(&s.bench.Samples, "samples", bench.DefaultSamples, "how many changes latency times on a quiet hub")
	flags.IntVar(&s.bench.ForeignObjects, "foreign-objects", bench.DefaultForeignObjects, "how many objects that are not Fleet's agent puts in the cluster")
	flags.IntVar(&s.bench.FloorClusters, "floor-clusters", bench.DefaultFloorClusters, "how many clusters' records the floor of million writes; its time is scaled to all")
	flags.StringVar(&s.bench.Profiles, "profiles", "", "`directory` in which to save CPU and heap profiles of each measurement, which slows it")
	flags.StringVar(&s.bench.Dir, "dir", "", "`directory` for state and logs; the default is a temporary one, which stays only after a failure")
	flags.StringVar(&s.results, "results", "", "`directory` in which to save each result as JSON too")
	flags.StringVarP(&s.output, "output", "o", "text", "output `format`: text, json")
	flags.DurationVar(&s.timeout, "timeout", 3*time.Hour, "give up after this long")
	cmd.AddCommand(&cobra.Command{
		Use:     "plot RESULT...",
		Short:   "Draw cost against size, as an SVG, from the JSON results of million",
		Example: "  fleet-bench plot .sandbox/results/*.json > docs/performance.svg",
		Args:    atLeastOne("a JSON result of million"),
		RunE:    drawPlot,
	})
	return cmd
}

func atLeastOne(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return fmt.Errorf("name %s; see %s --help", what, cmd.CommandPath())
		}
		return nil
	}
}

func scenarioTable() string {
	rows := [][]string{{"SCENARIO", "CLUSTERS", "BUNDLES", "WORK"}}
	for _, scenario := range bench.Scenarios() {
		rows = append(rows, []string{scenario.Name, choice(scenario.Size.Clusters), choice(scenario.Size.Bundles), scenario.Work})
	}
	return text.Table(rows)
}

func choice(usual int) string {
	if usual == 0 {
		return "-"
	}
	return fmt.Sprint(usual)
}

func (s *settings) run(cmd *cobra.Command, names []string) error {
	if s.output != "text" && s.output != "json" {
		return fmt.Errorf("--output is %q: use text or json", s.output)
	}
	// Zero stands for the scenario's own size, which may take the machine for an hour.
	for _, name := range []string{"clusters", "bundles"} {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "0" {
			return fmt.Errorf("--%s must be positive", name)
		}
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	s.bench.Programs, s.bench.Progress = filepath.Dir(self), cmd.ErrOrStderr()
	ctx, cancel := context.WithTimeoutCause(cmd.Context(), s.timeout, errors.New("--timeout has passed"))
	defer cancel()
	err = bench.Run(ctx, names, s.bench, func(result *bench.Result) error { return s.report(cmd.OutOrStdout(), result) })
	if err != nil && cmd.Context().Err() != nil {
		return errors.New("interrupted")
	}
	return err
}

func (s *settings) report(out io.Writer, result *bench.Result) error {
	if s.results != "" {
		if err := result.Save(s.results); err != nil {
			return fmt.Errorf("--results: %w", err)
		}
	}
	if s.output == "text" {
		_, err := io.WriteString(out, result.Text())
		return err
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

func drawPlot(cmd *cobra.Command, files []string) error {
	results, err := bench.Load(files)
	if err != nil {
		return err
	}
	svg, err := plot.SVG(results)
	if err == nil {
		_, err = io.WriteString(cmd.OutOrStdout(), svg)
	}
	return err
}

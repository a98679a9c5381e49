package chaos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/internal/testbed/chaos/referee"
	"github.com/fleet/fleet/internal/testbed/wait"
)

const (
	soakSamples = 240
	mebibyte    = 1 << 20
	// soakCacheBytes is filled in the first quarter. An agent's index of its cache grows until the cache is full, which
	// with the usual size takes thousands of commits.
	soakCacheBytes = 2 * mebibyte
)

// gauge is a figure that must stay flat.
type gauge struct {
	name, metric string
	// unit divides the metric. slack, in that unit, is how far its floor may rise.
	unit, slack float64
}

func gauges() []gauge {
	return []gauge{
		{"resident MiB", "process_resident_memory_bytes", mebibyte, 6},
		// It follows the live heap, without the garbage that awaits the next collection.
		{"heap goal MiB", "go_memstats_next_gc_bytes", mebibyte, 1.5},
		{"goroutines", "go_goroutines", 1, 15},
		// The builder's rise and fall by about 30, over some dozens of commits. A quarter must be longer than that.
		{"open files", "process_open_fds", 1, 12},
	}
}

// series is the samples of one gauge of one program, evenly spaced.
type series struct {
	program string
	gauge
	samples []float64
}

// Soak lets commits flow at a mean pace, with the referee and without faults. It fails if a program restarts, or if its
// memory, goroutines or open files do not stay flat.
func Soak(ctx context.Context, options Options, lasts, pace time.Duration) error {
	options.agentArgs = []string{"--cache-bytes", fmt.Sprint(soakCacheBytes)}
	return withRig(ctx, options, func(ctx context.Context, r *rig) (string, error) {
		var all []*series
		for _, p := range r.programs() {
			for _, g := range gauges() {
				all = append(all, &series{program: p.Name, gauge: g})
			}
		}
		soaking, soakCtx := errgroup.WithContext(ctx)
		lastCall := make(chan struct{})
		soaking.Go(func() error { return r.author.flow(soakCtx, pace, lastCall) })
		soaking.Go(func() error {
			defer close(lastCall)
			return r.sample(soakCtx, all, lasts)
		})
		if err := soaking.Wait(); err != nil {
			return "", err
		}
		err := errors.Join(r.reportFlatness(all), r.settle(ctx))
		return fmt.Sprintf("flat for %s, with %s", lasts, r.summary()), err
	})
}

func (r *rig) sample(ctx context.Context, all []*series, lasts time.Duration) error {
	began, pids := time.Now(), map[string]int{}
	for _, p := range r.programs() {
		pids[p.Name] = p.PID()
	}
	for n := 1; n <= soakSamples; n++ {
		if err := wait.Pause(ctx, time.Until(began.Add(lasts*time.Duration(n)/soakSamples))); err != nil {
			return err
		}
		for i, p := range r.programs() {
			if p.PID() != pids[p.Name] {
				return fmt.Errorf("%s has exited", p.Name)
			}
			own := all[i*len(gauges()):][:len(gauges())]
			if err := scrape(ctx, p.Args[slices.Index(p.Args, "--metrics-addr")+1], own); err != nil {
				return fmt.Errorf("read the metrics of %s: %w", p.Name, err)
			}
			line := p.Name
			for _, s := range own {
				line += fmt.Sprintf(", %.1f %s", s.samples[n-1], s.name)
			}
			r.journal.note("%s", line)
		}
		if n%(soakSamples/12) == 0 {
			r.say("%s of %s: %s", time.Since(began).Round(time.Second), lasts, r.summary())
		}
	}
	return nil
}

func scrape(ctx context.Context, addr string, into []*series) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+"/metrics", nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	if err != nil {
		return err
	}
	for _, s := range into {
		found := families[s.metric].GetMetric()
		if len(found) != 1 {
			return fmt.Errorf("they have %d samples of %s", len(found), s.metric)
		}
		s.samples = append(s.samples, found[0].GetGauge().GetValue()/s.unit)
	}
	return nil
}

func (r *rig) reportFlatness(all []*series) (err error) {
	table := tabwriter.NewWriter(r.options.Progress, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "PROGRAM\tGAUGE\tMEDIAN\tPEAK\tFLOOR, 2ND QUARTER\tFLOOR, LAST QUARTER\tLIMIT\tFLAT")
	for _, s := range all {
		early, late, flat := referee.Flat(s.samples, s.slack)
		sorted := slices.Sorted(slices.Values(s.samples))
		fmt.Fprintf(table, "%s\t%s\t%.1f\t%.1f\t%.1f\t%.1f\t%.1f\t%t\n",
			s.program, s.name, sorted[len(sorted)/2], sorted[len(sorted)-1], early, late, early+s.slack, flat)
		if !flat {
			err = errors.Join(err, fmt.Errorf("%s grew from %.1f to %.1f %s", s.program, early, late, s.name))
		}
	}
	return errors.Join(err, table.Flush())
}

package bench

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/internal/testbed/bench/meter"
	"github.com/fleet/fleet/internal/testbed/sandbox"
)

// phase is a piece of work to measure.
type phase struct {
	// name is short, and names its profiles. work says what it does.
	name, work string
	size       Size
	run        func(context.Context, *meter.Meter) error
	// settle, if set, waits for the writes that follow the work. They count in all but the wall time.
	settle func(context.Context) error
	// settled, if set, says whether they have all come. What it costs to find out does not count.
	settled func(context.Context) (bool, error)
	// starts names a process that is stopped, and that run starts.
	starts string

	subjects meter.Subjects
	profiled map[string]meter.Profiled
}

func (r *runner) measure(ctx context.Context, p phase) (result Measurement, err error) {
	r.sayf("measuring: %s", p.work)
	if r.Profiles != "" {
		var stop func() error
		if stop, err = meter.Profile(ctx, filepath.Join(r.Profiles, r.scenario+"-"+p.name), p.profiled); err != nil {
			return result, err
		}
		defer func() { err = errors.Join(err, stop()) }()
	}
	m, err := meter.Start(ctx, p.subjects)
	if err != nil {
		return result, err
	}
	defer m.Stop()
	if err := p.run(ctx, m); err != nil {
		return result, fmt.Errorf("%s: %w", p.work, err)
	}
	m.Done()
	result = Measurement{Work: p.work, Size: p.size}
	for done := false; !done && err == nil; {
		result.Usage, done, err = p.read(ctx, m)
	}
	if p.size.deployments() > 0 {
		result.WritesPerDeployment = meter.Round(float64(result.Writes) / float64(p.size.deployments()))
	}
	// A later failure leaves no result, so the main figures are told now.
	r.sayf("that took %s s; CPU s: %s; peak MiB: %s; %d writes, %d of them not to Leases",
		number(result.WallSeconds), listed(result.CPUSeconds), listed(result.PeakMiB), result.Writes, result.WritesByKind.BesideLeases())
	return result, err
}

func (p phase) read(ctx context.Context, m *meter.Meter) (usage meter.Usage, final bool, err error) {
	if p.settle != nil {
		if err := p.settle(ctx); err != nil {
			return usage, false, err
		}
	}
	if usage, err = m.Read(ctx); err != nil || p.settled == nil {
		return usage, true, err
	}
	final, err = p.settled(ctx)
	return usage, final, err
}

// await watches one object until done says so, or fails. A watch adds no delay, and costs the server next to nothing.
func await[T client.Object](ctx context.Context, c *sandbox.Cluster, list client.ObjectList, key client.ObjectKey, done func(T) (bool, error)) error {
	watcher, err := client.NewWithWatch(c.Config(), client.Options{Scheme: c.Client.Scheme(), Mapper: c.Client.RESTMapper()})
	if err != nil {
		return err
	}
	// A server may end a watch at any time. The next begins with the object as it is then.
	for ctx.Err() == nil {
		events, err := watcher.Watch(ctx, list, client.InNamespace(key.Namespace), client.MatchingFields{"metadata.name": key.Name})
		if err != nil {
			return fmt.Errorf("watch %s: %w", key, err)
		}
		if finished, err := follow(events, done); finished || err != nil {
			return err
		}
	}
	return fmt.Errorf("wait for %s: %w", key, context.Cause(ctx))
}

func follow[T client.Object](events watch.Interface, done func(T) (bool, error)) (bool, error) {
	defer events.Stop()
	for event := range events.ResultChan() {
		if object, ok := event.Object.(T); ok {
			if finished, err := done(object); finished || err != nil {
				return finished, err
			}
		}
	}
	return false, nil
}

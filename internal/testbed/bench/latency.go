package bench

import (
	"context"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/internal/testbed/bench/meter"
	"github.com/fleet/fleet/internal/testbed/sandbox"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// sampleGap lets the writes that follow one change end before the next.
const sampleGap = 500 * time.Millisecond

// stopwatch times changes to one release in a real cluster.
type stopwatch struct {
	cluster   *sandbox.Cluster
	namespace string
	change    func(ctx context.Context, m *meter.Meter, revision int) error
	revision  int
}

func (r *runner) latency(ctx context.Context, size Size) (*Result, error) {
	g, err := r.startRig(ctx, 1)
	if err != nil {
		return nil, err
	}
	ours, helm, err := g.stopwatches(ctx)
	if err != nil {
		return nil, err
	}
	enough := func(taken int) bool { return taken >= r.Samples }
	peer, err := g.measureSamples(ctx, phase{name: "peer", work: "from helm upgrade to the changed object, median"}, helm, enough)
	if err != nil {
		return nil, err
	}
	const work = "from git push to the changed object, median"
	quiet, err := g.measureSamples(ctx, phase{name: "quiet", work: work}, ours, enough)
	if err != nil {
		return nil, err
	}
	loaded, err := g.measureUnderFanout(ctx, size, work+", during a fanout of other bundles", ours)
	if err != nil {
		return nil, err
	}
	result := againstPeer("one real; those of the fanout are "+simulatedAgents, quiet, peer)
	result.Also = []Measurement{loaded}
	result.Targets = []Target{under("median, seconds", quiet.WallSeconds, 1), under("median during a fanout, seconds", loaded.WallSeconds, 2)}
	return result, nil
}

// stopwatches installs one chart twice, with Fleet and with Helm.
func (g *rig) stopwatches(ctx context.Context) (ours, peer *stopwatch, err error) {
	cluster := g.box.Downstream[0]
	src, err := g.newSource(ctx, cluster.ID.Namespace, "probe")
	if err != nil {
		return nil, nil, err
	}
	sh, err := g.newShell(apps(1, 0), "KUBECONFIG="+cluster.Kubeconfig)
	if err != nil {
		return nil, nil, err
	}
	if err := sh.helm(ctx, nil, "install", appName(0), appName(0), "--create-namespace"); err != nil {
		return nil, nil, err
	}
	if err := src.push(ctx, apps(1, 0)); err != nil {
		return nil, nil, err
	}
	ours = &stopwatch{cluster: cluster, namespace: releaseNamespace, change: func(ctx context.Context, _ *meter.Meter, revision int) error {
		return src.push(ctx, apps(1, revision))
	}}
	peer = &stopwatch{cluster: cluster, namespace: peerNamespace, change: func(ctx context.Context, m *meter.Meter, revision int) error {
		return sh.helm(ctx, m, "upgrade", appName(0), appName(0), "--set", "revision="+strconv.Itoa(revision))
	}}
	return ours, peer, src.awaitReady(ctx, 1)
}

// measureUnderFanout takes samples from the fanout's push until all its deployments are Ready.
func (g *rig) measureUnderFanout(ctx context.Context, size Size, work string, ours *stopwatch) (loaded Measurement, err error) {
	f, err := g.register(ctx, size)
	if err != nil {
		return loaded, err
	}
	if _, err := f.measureChange(ctx, "deploy", NewBundles); err != nil {
		return loaded, err
	}
	group, ctx := errgroup.WithContext(ctx)
	fanning, finish := context.WithCancel(ctx)
	group.Go(func() error { defer finish(); return f.change(ctx) })
	group.Go(func() (err error) {
		loaded, err = g.measureSamples(ctx, phase{name: "fanout", work: work}, ours, func(taken int) bool { return taken > 0 && fanning.Err() != nil })
		return err
	})
	err = group.Wait()
	loaded.Size = size
	return loaded, err
}

// measureSamples returns a measurement whose wall time is the median of its samples.
func (g *rig) measureSamples(ctx context.Context, p phase, watch *stopwatch, enough func(taken int) bool) (Measurement, error) {
	var samples []float64
	p.run = func(ctx context.Context, m *meter.Meter) error {
		for !enough(len(samples)) {
			took, err := watch.sample(ctx, m)
			if err != nil {
				return err
			}
			samples = append(samples, meter.Round(took.Seconds()))
			if err := wait.Pause(ctx, sampleGap); err != nil {
				return err
			}
		}
		return nil
	}
	result, err := g.measure(ctx, p)
	if err == nil {
		result.Size, result.SampleSeconds, result.WallSeconds = Size{1, 1}, samples, medianOverTime(samples)
	}
	return result, err
}

// medianOverTime weighs each sample by the time until the next. Samples are taken in turn, so a plain median would count
// the quiet moments many times and a stall once.
func medianOverTime(samples []float64) float64 {
	sorted, left := slices.Sorted(slices.Values(samples)), 0.0
	for _, took := range sorted {
		left += (took + sampleGap.Seconds()) / 2
	}
	for _, took := range sorted {
		if left -= took + sampleGap.Seconds(); left < 0 {
			return took
		}
	}
	return 0
}

func (w *stopwatch) sample(ctx context.Context, m *meter.Meter) (took time.Duration, err error) {
	w.revision++
	began := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return w.change(ctx, m, w.revision) })
	group.Go(func() error {
		defer func() { took = time.Since(began) }()
		return awaitRevision(ctx, w.cluster, client.ObjectKey{Namespace: w.namespace, Name: appName(0) + "-0"}, w.revision)
	})
	err = group.Wait()
	return took, err
}

func awaitRevision(ctx context.Context, cluster *sandbox.Cluster, key client.ObjectKey, revision int) error {
	return await(ctx, cluster, &corev1.ConfigMapList{}, key, func(object *corev1.ConfigMap) (bool, error) {
		return object.Data["revision"] == strconv.Itoa(revision), nil
	})
}

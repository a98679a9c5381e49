package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/internal/testbed/bench/meter"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/sandbox"
)

const heavy = "heavy"

// heavyChart has 5 MB that do not compress. They are in a subchart, since Helm could not store them in its release
// otherwise, and so could not be the peer.
func heavyChart() gitserver.Files {
	files := gitserver.Files{
		heavy + "/Chart.yaml": chartYAML(heavy), heavy + "/templates/config.yaml": configMaps,
		heavy + "/charts/ballast/Chart.yaml": chartYAML("ballast"),
	}
	for i := range 5 {
		noise := make([]byte, 1e6)
		_, _ = rand.Read(noise) // It never fails.
		files[fmt.Sprintf("%s/charts/ballast/noise-%d", heavy, i)] = string(noise)
	}
	return files
}

func heavyBundle(chart string, revision int) gitserver.Files {
	return gitserver.Files{"fleet.yaml": fmt.Sprintf("defaultNamespace: %s\nhelm: {chart: %q, version: 1.0.0, values: {revision: %d}}\n", releaseNamespace, chart, revision)}
}

func (r *runner) registry(ctx context.Context, size Size) (*Result, error) {
	g, err := r.startRig(ctx, size.Clusters)
	if err != nil {
		return nil, err
	}
	chart := "oci://" + g.box.Registry.Host + "/charts/" + heavy
	peer, err := g.measureHelmEdit(ctx, chart)
	if err != nil {
		return nil, err
	}
	if err := g.holdEdit(ctx, chart); err != nil {
		return nil, err
	}
	// The clusters take the edit one at a time, which tells their requests apart.
	var edits []Measurement
	for _, cluster := range g.box.Downstream {
		edit, err := g.measure(ctx, phase{
			name: cluster.ID.Name, work: "a values edit, from the grant to the changed object", size: Size{1, 1}, settle: g.awaitQuiet,
			run: func(ctx context.Context, _ *meter.Meter) error {
				if err := g.pause(ctx, cluster, false); err != nil {
					return err
				}
				return awaitRevision(ctx, cluster, client.ObjectKey{Namespace: releaseNamespace, Name: heavy + "-0"}, 2)
			},
		})
		if err != nil {
			return nil, err
		}
		edits = append(edits, edit)
	}
	mostRequests := slices.MaxFunc(edits, func(a, b Measurement) int { return cmp.Compare(a.RegistryRequests, b.RegistryRequests) })
	mostBytes := slices.MaxFunc(edits, func(a, b Measurement) int { return cmp.Compare(a.RegistryBytes, b.RegistryBytes) })
	result := againstPeer(realAgents, edits[0], peer)
	result.Also = edits[1:]
	result.Targets = []Target{
		atMost("most requests of one agent", float64(mostRequests.RegistryRequests), 6),
		under("most KB that one agent fetched", float64(mostBytes.RegistryBytes)/1000, 20),
	}
	return result, nil
}

// measureHelmEdit publishes the chart, installs it with Helm, and measures a change to its values.
func (g *rig) measureHelmEdit(ctx context.Context, chart string) (Measurement, error) {
	cluster := g.box.Downstream[0]
	sh, err := g.newShell(heavyChart(), "KUBECONFIG="+cluster.Kubeconfig)
	if err != nil {
		return Measurement{}, err
	}
	release := func(revision string) []string {
		return []string{"upgrade", "--install", "--create-namespace", heavy, chart, "--version", "1.0.0", "--plain-http", "--set", "revision=" + revision}
	}
	for _, args := range [][]string{{"package", heavy}, {"push", heavy + "-1.0.0.tgz", "oci://" + g.box.Registry.Host + "/charts", "--plain-http"}, release("1")} {
		if err := sh.helm(ctx, nil, args...); err != nil {
			return Measurement{}, err
		}
	}
	return g.measure(ctx, phase{name: "peer", work: "helm upgrade with new values", size: Size{1, 1}, run: func(ctx context.Context, m *meter.Meter) error {
		return sh.helm(ctx, m, release("2")...)
	}})
}

// holdEdit deploys the chart to every cluster, pauses them, and has an edit to its values built.
func (g *rig) holdEdit(ctx context.Context, chart string) error {
	src, err := g.newSource(ctx, sandbox.DownstreamNamespace, heavy)
	if err != nil {
		return err
	}
	if err := src.push(ctx, heavyBundle(chart, 1)); err != nil {
		return err
	}
	if err := src.awaitReady(ctx, len(g.box.Downstream)); err != nil {
		return err
	}
	for _, cluster := range g.box.Downstream {
		if err := g.pause(ctx, cluster, true); err != nil {
			return err
		}
	}
	if err := src.push(ctx, heavyBundle(chart, 2)); err != nil {
		return err
	}
	if err := src.awaitBuilt(ctx); err != nil {
		return err
	}
	return g.awaitQuiet(ctx)
}

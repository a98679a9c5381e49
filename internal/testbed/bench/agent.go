package bench

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/internal/concurrently"
	"github.com/fleet/fleet/internal/testbed/bench/meter"
	"github.com/fleet/fleet/internal/testbed/sandbox"
)

// site is one real cluster with many releases.
type site struct {
	*rig
	cluster  *sandbox.Cluster
	source   *source
	size     Size
	revision int
}

func (r *runner) agent(ctx context.Context, size Size) (*Result, error) {
	g, err := r.startRig(ctx, 1)
	if err != nil {
		return nil, err
	}
	s := &site{rig: g, cluster: g.box.Downstream[0], size: Size{1, size.Bundles}}
	if s.source, err = g.newSource(ctx, s.cluster.ID.Namespace, "apps"); err != nil {
		return nil, err
	}
	// Helm goes first, and so has the emptier cluster.
	peer, err := s.measureHelm(ctx)
	if err != nil {
		return nil, err
	}
	installed, err := s.measureRelease(ctx, "install", "install built bundles, from the grant until all are Ready")
	if err != nil {
		return nil, err
	}
	const upgrade = "upgrade them all with a restarted agent"
	alone, err := s.measureRelease(ctx, "upgrade", upgrade)
	if err != nil {
		return nil, err
	}
	crowding, err := g.measure(ctx, phase{name: "crowd", work: fmt.Sprintf("others create %d objects", r.ForeignObjects), run: s.crowd})
	if err != nil {
		return nil, err
	}
	crowded, err := s.measureRelease(ctx, "crowded", upgrade+", among those objects")
	if err != nil {
		return nil, err
	}
	memoryLimit := 100.0
	if size.Bundles > 100 {
		memoryLimit = 200
	}
	result := againstPeer(realAgents, installed, peer)
	result.Also = []Measurement{alone, crowding, crowded}
	result.Targets = []Target{
		atLeast("times as fast as helm install", peer.WallSeconds/installed.WallSeconds, 3),
		under("agent's peak with its workers, MiB", max(installed.PeakMiB[agentProcess], alone.PeakMiB[agentProcess]), memoryLimit),
		atMost("its peak among others' objects, over that without", max(crowding.PeakMiB[agentProcess], crowded.PeakMiB[agentProcess])/alone.PeakMiB[agentProcess], 1.1),
	}
	return result, nil
}

func (s *site) measureHelm(ctx context.Context) (Measurement, error) {
	sh, err := s.newShell(apps(s.size.Bundles+1, 0), "KUBECONFIG="+s.cluster.Kubeconfig)
	if err != nil {
		return Measurement{}, err
	}
	// One more chart makes the namespace, and fills Helm's discovery cache.
	if err := sh.helm(ctx, nil, "install", "warm", appName(s.size.Bundles), "--create-namespace"); err != nil {
		return Measurement{}, err
	}
	return s.measure(ctx, phase{name: "peer", work: "a loop of helm install", size: s.size, run: func(ctx context.Context, m *meter.Meter) error {
		for i := range s.size.Bundles {
			if err := sh.helm(ctx, m, "install", appName(i), appName(i)); err != nil {
				return err
			}
		}
		return nil
	}})
}

// measureRelease builds the next revision while the cluster is paused, as Helm's charts are there before its loop.
// The pull and the verification are part of what it measures. An upgrade has a new agent, whose peak is its own.
func (s *site) measureRelease(ctx context.Context, name, work string) (Measurement, error) {
	s.revision++
	if err := s.pause(ctx, s.cluster, true); err != nil {
		return Measurement{}, err
	}
	if err := s.source.push(ctx, apps(s.size.Bundles, s.revision)); err != nil {
		return Measurement{}, err
	}
	if err := s.source.awaitBuilt(ctx); err != nil {
		return Measurement{}, err
	}
	if err := s.awaitQuiet(ctx); err != nil {
		return Measurement{}, err
	}
	p := phase{name: name, work: work, size: s.size, settle: s.awaitQuiet}
	if s.revision > 1 {
		s.cluster.Agent.Stop()
		p.starts = agentProcess
	}
	p.run = func(ctx context.Context, _ *meter.Meter) error {
		if err := s.pause(ctx, s.cluster, false); err != nil {
			return err
		}
		if p.starts != "" {
			if err := s.cluster.Agent.Start(ctx); err != nil {
				return err
			}
		}
		return s.source.awaitReady(ctx, s.size.Bundles)
	}
	return s.measure(ctx, p)
}

// crowd fills the releases' own namespace with objects of the two kinds that the agent watches there.
func (s *site) crowd(ctx context.Context, _ *meter.Meter) error {
	data := map[string]string{"content": strings.Repeat("x", 1024)}
	return concurrently.Each(ctx, floorWriters, make([]struct{}, s.ForeignObjects), func(ctx context.Context, i int, _ struct{}) error {
		meta := metav1.ObjectMeta{Namespace: releaseNamespace, Name: fmt.Sprint("foreign-", i)}
		if i%2 == 0 {
			return s.cluster.Client.Create(ctx, &corev1.ConfigMap{ObjectMeta: meta, Data: data})
		}
		return s.cluster.Client.Create(ctx, &corev1.Secret{ObjectMeta: meta, StringData: data})
	})
}

package model_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/protocol"
)

// referee holds the rules of a simulation, and what it has seen.
type referee struct {
	limit    int
	approval bool

	rejected, approved map[string]bool
	// unready is when each ring was last known not to be wholly Ready on the spec's digest. A blip that the controller
	// had no time to store before it was restarted does not count, so stored is what its status has confirmed.
	unready, stored [rings]time.Time

	grants int
	// foul is the first promise that was broken.
	foul string
}

func (s *simulation) expect(holds bool, format string, args ...any) {
	if holds || s.foul != "" {
		return
	}
	s.foul = fmt.Sprintf(format, args...)
	target, rolling := s.target()
	s.foul += fmt.Sprintf("\ntarget %s, rolling %t, rejected %v", target, rolling, sortedKeys(s.rejected))
	for _, name := range sortedKeys(s.clusters) {
		s.foul += fmt.Sprintf("\n%s: ring %d, digest %s, ready %t, offline %t, in flight %t",
			name, s.ring(name), s.digest(name), s.ready(name), s.offline[name], s.inFlight[name] != nil)
	}
}

func (s *simulation) ring(cluster string) int {
	return int(s.clusters[cluster].Labels["ring"][0] - '0')
}

// digest returns what a cluster's record holds, if anything.
func (s *simulation) digest(cluster string) string {
	if records := s.recordsOf(cluster); len(records) > 0 {
		return strings.TrimPrefix(records[0].Spec.Entries[0].Artifact, "r@")
	}
	return ""
}

func (s *simulation) ready(cluster string) bool {
	records := s.recordsOf(cluster)
	if len(records) == 0 || len(records[0].Status.Entries) == 0 || s.offline[cluster] || s.inFlight[cluster] != nil {
		return false
	}
	line := records[0].Status.Entries[0]
	return line.Stamp == records[0].Spec.Entries[0].Stamp && line.State == v1alpha1.StateReady
}

// target returns the spec's digest, and whether it has yet to finish rolling out.
func (s *simulation) target() (digest string, rolling bool) {
	b := s.bundles["web"]
	return b.Spec.Artifact.Digest, b.Status.Rollout.Stable != protocol.RevisionName("web", new(protocol.Revision(&b.Spec)))
}

// ringIsReady is true if the ring is empty, or has the target Ready on all that count and on at least one.
func (s *simulation) ringIsReady(ring int) bool {
	target, _ := s.target()
	members, ready := 0, 0
	for name := range s.clusters {
		switch {
		case s.ring(name) != ring:
			continue
		case s.digest(name) == target && s.ready(name):
			ready++
		case s.digest(name) == target || !s.offline[name]:
			return false
		}
		members++
	}
	return members == 0 || ready > 0
}

func (s *simulation) watchRings() {
	status := s.bundles["web"].Status
	for ring := range rings {
		if !s.ringIsReady(ring) {
			s.unready[ring] = s.now
			if len(status.Partitions) > ring && status.Partitions[ring].ReadyAt == nil {
				s.stored[ring] = s.now
			}
		}
	}
}

func (s *simulation) forgetUnstored() {
	if status := s.bundles["web"].Status; len(status.Partitions) == rings {
		for ring := range rings {
			if readyAt := status.Partitions[ring].ReadyAt; readyAt != nil && readyAt.Time.Before(s.stored[ring]) {
				s.stored[ring] = time.Time{}
			}
		}
	}
	s.unready = s.stored
}

func (s *simulation) unavailable() int {
	target, rolling := s.target()
	count := 0
	for name := range s.clusters {
		cutOff := s.offline[name] && s.digest(name) == target && rolling && !s.rejected[target]
		if s.inFlight[name] != nil || cutOff || !s.offline[name] && s.digest(name) != "" && !s.ready(name) {
			count++
		}
	}
	return count
}

// judge checks a write as it is planned.
func (s *simulation) judge(cluster string, record *v1alpha1.ClusterRecord) {
	s.grants++
	digest := strings.TrimPrefix(record.Spec.Entries[0].Artifact, "r@")
	s.expect(!s.rejected[digest], "%s: %s is sent %s", amnesia, cluster, digest)

	target, rolling := s.target()
	if s.ready(cluster) && s.commits > 0 {
		s.expect(s.unavailable() < s.limit, "%s: %s is one more than %d", budgetTooLarge, cluster, s.limit)
	}

	// A rollback may return to a digest that was good on the cluster, whatever has become of it since.
	if digest != target || !rolling || s.commits == 0 || s.rejected[s.digest(cluster)] && record.Spec.Entries[0].LastGood == digest {
		return
	}
	own := s.ring(cluster)
	s.expect(!s.offline[cluster], "%s: %s is offline", soakSkipped, cluster)
	s.expect(own < rings-1 || !s.approval || s.approved[digest], "%s: %s has no approval", soakSkipped, cluster)
	// A broken cluster goes out of turn only if no healthy one could go instead.
	fix := s.digest(cluster) != "" && !s.ready(cluster) && s.unavailable() >= s.limit
	for ring := 0; ring < own && !fix; ring++ {
		empty := true
		for name := range s.clusters {
			empty = empty && s.ring(name) != ring
		}
		soaked := empty || s.now.Sub(s.unready[ring]) >= soak
		s.expect(s.ringIsReady(ring) && soaked, "%s: %s is sent %s before ring %d is done", soakSkipped, cluster, digest, ring)
	}
}

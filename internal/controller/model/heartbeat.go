package model

import (
	"encoding/json"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/plan"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/text"
)

const (
	// maxLeaseDuration bounds how long an agent can have itself taken for online.
	maxLeaseDuration = time.Hour
	maxOrphans       = 20
)

// beat is the latest state of an agent's Lease.
type beat struct {
	// renewed is by the agent's clock, and deadline by ours, so that the two need not agree.
	renewed, deadline time.Time
	// witnessed is false while the Lease is as it was found at start, when it may have been long expired.
	witnessed bool
	// annotation is the agent's report as it was written.
	annotation string
	expired    bool
}

// SetLease tells the model of an agent's heartbeat.
func (m *Model) SetLease(lease *coordinationv1.Lease) {
	if lease.Spec.RenewTime == nil || lease.Spec.LeaseDurationSeconds == nil {
		m.DeleteLease(Key{Namespace: lease.Namespace, Name: lease.Name})
		return
	}
	m.lock()
	defer m.unlock()
	h := m.home(lease.Namespace)
	if h.beat == nil || !h.beat.renewed.Equal(lease.Spec.RenewTime.Time) {
		duration := min(time.Duration(*lease.Spec.LeaseDurationSeconds)*time.Second, maxLeaseDuration)
		next := &beat{renewed: lease.Spec.RenewTime.Time, deadline: m.options.Now().Add(duration), witnessed: h.beat != nil}
		if h.beat != nil {
			next.annotation = h.beat.annotation
		}
		h.beat = next
	}
	annotation := lease.Annotations[protocol.AgentReportAnnotation]
	reportChanged := annotation != h.beat.annotation
	h.beat.annotation = annotation
	if c := m.resident(lease.Namespace); c != nil {
		m.updatePresence(c)
		if reportChanged {
			m.markCluster(c)
		}
	}
}

// DeleteLease tells the model that an agent's Lease is gone.
func (m *Model) DeleteLease(key Key) {
	m.lock()
	defer m.unlock()
	m.home(key.Namespace).beat = nil
	if c := m.resident(key.Namespace); c != nil {
		m.updatePresence(c)
	}
	m.forgetHomeIfEmpty(key.Namespace)
}

// expireLeases takes the clusters whose heartbeat is overdue for offline.
func (m *Model) expireLeases(now time.Time) {
	for name, h := range m.homes {
		if h.beat == nil || h.beat.expired || now.Before(h.beat.deadline) {
			continue
		}
		h.beat.expired = true
		if c := m.resident(name); c != nil {
			m.updatePresence(c)
		}
	}
}

func (m *Model) updatePresence(c *cluster) {
	var latest *beat
	if h := m.homeOf(c); h != nil {
		latest = h.beat
	}
	if next := presence(latest, c.object.Status.Agent); next != c.presence {
		c.presence = next
		m.evaluateCluster(c)
	}
}

// presence judges an agent by its Lease, and by what its Cluster's status remembers of it.
func presence(latest *beat, stored v1alpha1.AgentStatus) plan.Presence {
	switch {
	case latest == nil && stored.LastSeen == nil:
		return plan.NeverSeen
	case latest == nil || latest.expired:
		return plan.Offline
	case !latest.witnessed && stored.Offline && stored.LastSeen != nil && stored.LastSeen.Unix() == latest.renewed.Unix():
		// This is the very beat that an earlier leader gave up on.
		return plan.Offline
	}
	return plan.Online
}

func (b *beat) time() *metav1.Time { return new(metav1.NewTime(b.renewed.Truncate(time.Second))) }

// report returns what the agent says of itself, cut to size, or nil if that is unreadable.
func (b *beat) report() *v1alpha1.AgentReport {
	var report v1alpha1.AgentReport
	if json.Unmarshal([]byte(b.annotation), &report) != nil {
		return nil
	}
	const maxName = 320
	for _, field := range []*string{&report.Namespace, &report.Version, &report.KubernetesVersion} {
		*field = text.Line(*field, maxName)
	}
	for _, field := range []*string{&report.Image, &report.UpgradeFailure} {
		*field = text.Line(*field, v1alpha1.MaxMessageLength)
	}
	report.Orphans = report.Orphans[:min(len(report.Orphans), maxOrphans)]
	for i, orphan := range report.Orphans {
		report.Orphans[i] = text.Line(orphan, maxName)
	}
	return &report
}

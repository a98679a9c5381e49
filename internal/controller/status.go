package controller

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/controller/model"
	"github.com/fleet/fleet/internal/optimistic"
	"github.com/fleet/fleet/internal/text"
)

// maxEventNote is the API server's limit.
const maxEventNote = 1024

func (c *controller) sourceWriter(kind v1alpha1.SourceKind) task {
	return func(ctx context.Context, key model.Key) (time.Duration, error) {
		source := c.model.Source(kind, key)
		if source == nil {
			return 0, nil
		}
		old, next := source.Object, source.Updated(time.Now())
		if err := c.patchStatus(ctx, old, next); err != nil {
			return 0, err
		}
		c.noteSource(old.SharedStatus(), next)
		c.deliveries.observe(old.SharedStatus(), next)
		return 0, nil
	}
}

// noteSource records an event if a source has become Ready, or has stalled for a new reason.
func (c *controller) noteSource(old *v1alpha1.SourceStatus, source v1alpha1.Source) {
	status := source.SharedStatus()
	before, after := conditions.Get(old.Conditions, v1alpha1.ConditionReady), conditions.Get(status.Conditions, v1alpha1.ConditionReady)
	switch {
	case before.Reason == after.Reason:
	case after.Reason == v1alpha1.ReasonReady:
		c.note(source, corev1.EventTypeNormal, after.Reason, status.Build.Revision+" is Ready on "+text.Count(status.ReadyClusters, "cluster"))
	case conditions.IsTrue(status.Conditions, v1alpha1.ConditionStalled):
		c.note(source, corev1.EventTypeWarning, after.Reason, after.Message)
	case after.Reason == v1alpha1.ReasonWaitApproval:
		c.note(source, corev1.EventTypeNormal, after.Reason, after.Message)
	}
}

func (c *controller) writeCluster(ctx context.Context, key model.Key) (time.Duration, error) {
	cluster := c.model.Cluster(key)
	if cluster == nil {
		return 0, nil
	}
	old, next := cluster.Object, cluster.Object.DeepCopy()
	if cluster.PruneSpent {
		delete(next.Annotations, v1alpha1.PruneAnnotation)
		return 0, c.hub.Patch(ctx, next, optimistic.MergeFrom(old))
	}
	next.Status = cluster.Status(time.Now())
	if cluster.Queued && onlyAnnounces(old.Status, next.Status) {
		return 0, nil
	}
	if err := c.patchStatus(ctx, old, next); err != nil {
		return 0, err
	}
	switch was, is := old.Status.Agent.Offline, next.Status.Agent.Offline; {
	case is && !was:
		c.note(next, corev1.EventTypeWarning, v1alpha1.ReasonOffline, "the agent's heartbeat has stopped")
	case was && !is:
		c.note(next, corev1.EventTypeNormal, "Online", "the agent's heartbeat is back")
	}
	return 0, nil
}

// onlyAnnounces reports whether all that next adds is that a change is on its way. On a hub with thousands of records
// to write, saying so on each Cluster first would hold the change up. The Bundle and its source do say so.
func onlyAnnounces(old, next v1alpha1.ClusterStatus) bool {
	next.Agent.LastSeen = old.Agent.LastSeen
	return old.ObservedGeneration == next.ObservedGeneration && equality.Semantic.DeepEqual(old.Agent, next.Agent) &&
		len(old.Summary.NonReadyResources) == 0 && old.Agent.LastSeen != nil &&
		!slices.ContainsFunc(next.Summary.NonReadyResources, func(r v1alpha1.NonReadyResource) bool { return r.Reason != v1alpha1.ReasonWaitAgent })
}

func (c *controller) writeGroup(ctx context.Context, key model.Key) (time.Duration, error) {
	group := c.model.Group(key)
	if group == nil {
		return 0, nil
	}
	next := group.Object.DeepCopy()
	next.Status = group.Status(time.Now())
	return 0, c.patchStatus(ctx, group.Object, next)
}

func (c *controller) writeSchedule(ctx context.Context, key model.Key) (time.Duration, error) {
	schedule := c.model.Schedule(key)
	if schedule == nil {
		return 0, nil
	}
	next := schedule.Object.DeepCopy()
	next.Status = schedule.Status(time.Now())
	return 0, c.patchStatus(ctx, schedule.Object, next)
}

// patchStatus stores the status of next, unless it is that of old.
func (c *controller) patchStatus(ctx context.Context, old, next client.Object) error {
	if equality.Semantic.DeepEqual(old, next) {
		return nil
	}
	// The client decodes the answer into the object that it is given, parts of which may be the cache's.
	own, _ := next.DeepCopyObject().(client.Object)
	return c.hub.Status().Patch(ctx, own, optimistic.MergeFrom(old))
}

func (c *controller) note(object client.Object, eventType string, reason v1alpha1.Reason, message string) {
	c.events.Eventf(object, nil, eventType, string(reason), "Deploy", "%s", text.Line(message, maxEventNote))
}

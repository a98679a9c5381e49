package controller

import (
	"cmp"
	"context"
	"maps"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/internal/controller/model"
)

// writeViews brings a cluster's BundleDeployments up to date, unless records are waiting to be written.
func (c *controller) writeViews(ctx context.Context, cluster model.Key) (time.Duration, error) {
	if c.queues[model.Records].backlog() > 0 {
		return time.Second, nil
	}
	var failure error
	for _, change := range c.model.PlanViews(cluster) {
		failure = cmp.Or(failure, c.writeView(ctx, change))
	}
	return 0, failure
}

func (c *controller) writeView(ctx context.Context, change model.ViewChange) error {
	if change.New == nil {
		return client.IgnoreNotFound(c.hub.Delete(ctx, change.Old.DeepCopy(), client.Preconditions{UID: &change.Old.UID}))
	}
	// Neither a create nor an update stores the status, and both answer with the old one.
	view, status := change.New, change.New.Status.DeepCopy()
	var err error
	if change.Old == nil {
		err = c.hub.Create(ctx, view)
	} else if !maps.Equal(change.Old.Labels, view.Labels) {
		err = c.hub.Update(ctx, view)
	}
	if err != nil {
		return err
	}
	view.Status = *status
	return c.hub.Status().Update(ctx, view)
}

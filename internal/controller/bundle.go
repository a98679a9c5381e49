package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/model"
	"github.com/fleet/fleet/internal/optimistic"
)

func (c *controller) replan(_ context.Context, key model.Key) (time.Duration, error) {
	c.model.Replan(key)
	return 0, nil
}

// tendBundle keeps a Bundle's history, and makes the one write to the Bundle that is next. Its event brings another run.
func (c *controller) tendBundle(ctx context.Context, key model.Key) (time.Duration, error) {
	state := c.model.Bundle(key)
	if state == nil {
		return 0, nil
	}
	historyErr := c.keepHistory(ctx, state)
	old, next := state.Object, state.Object.DeepCopy()
	deleting := old.DeletionTimestamp != nil
	switch {
	case deleting && state.Released && historyErr == nil && controllerutil.RemoveFinalizer(next, v1alpha1.BundleFinalizer):
	case !deleting && controllerutil.AddFinalizer(next, v1alpha1.BundleFinalizer):
	case !deleting && old.Spec.Withdrawn && state.Gone:
		return 0, c.hub.Delete(ctx, next, client.Preconditions{ResourceVersion: &old.ResourceVersion})
	case len(state.SpentAnnotations) > 0:
		for _, annotation := range state.SpentAnnotations {
			delete(next.Annotations, annotation)
		}
	default:
		if next.Status = state.Status(time.Now()); equality.Semantic.DeepEqual(old.Status, next.Status) {
			return 0, historyErr
		}
		return 0, errors.Join(historyErr, c.hub.Status().Patch(ctx, next.DeepCopy(), optimistic.MergeFrom(old)))
	}
	return 0, errors.Join(historyErr, c.hub.Patch(ctx, next, optimistic.MergeFrom(old)))
}

// keepHistory stores the Bundle's revision, and deletes the revisions and approvals that are of no more use.
func (c *controller) keepHistory(ctx context.Context, state *model.BundleState) error {
	var err error
	switch revision := state.Revision; {
	case revision == nil:
	case revision.ResourceVersion == "":
		err = client.IgnoreAlreadyExists(c.hub.Create(ctx, revision))
	default:
		err = c.hub.Update(ctx, revision)
	}
	for _, revision := range state.ObsoleteRevisions {
		err = errors.Join(err, client.IgnoreNotFound(c.hub.Delete(ctx, revision.DeepCopy())))
	}
	for _, approval := range state.ObsoleteApprovals {
		err = errors.Join(err, client.IgnoreNotFound(c.hub.Delete(ctx, approval.DeepCopy())))
	}
	if err != nil {
		return fmt.Errorf("keep the Bundle's revisions: %w", err)
	}
	return nil
}

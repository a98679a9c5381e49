package snapshot

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/model"
	"github.com/fleet/fleet/internal/names"
)

// Follower takes one snapshot after another, and plans again only what has changed between them. The zero value is ready.
//
// Each snapshot is what [Read] would give. The model remembers how things came to be, which a new one cannot know, so
// wherever that would show, it is told to forget an object before it is told of it again.
type Follower struct {
	model *model.Model
	// known holds what the model was told, for each of [kinds].
	known []objects
}

// Read is [Read]. It lists everything, so the reader should be one that has the hub in memory.
func (f *Follower) Read(ctx context.Context, reader client.Reader) (*Hub, error) {
	nothing := make([]objects, len(kinds()))
	if f.known == nil {
		f.known = nothing
	}
	listed, err := listAll(ctx, reader, f.known)
	if err != nil {
		return nil, err
	}
	if f.model == nil || f.needsNewModel(listed) {
		options := model.Options{Now: time.Now, Stale: func(model.Subject, model.Key) {}}
		options.RemovalLimits.Clusters = math.MaxInt // The limits are the controller's flags: see [Hub.correct].
		f.model, f.known = model.New(options), nothing
	}
	for i, kind := range kinds() {
		for key := range f.known[i].byKey {
			if listed[i].byKey[key] == nil {
				kind.remove(f.model, key)
			}
		}
		for _, object := range listed[i].inOrder {
			f.tell(kind, f.known[i].byKey[client.ObjectKeyFromObject(object)], object, listed[leaseKind])
		}
	}
	f.known = listed
	return newHub(listed, f.model.Deployments()), nil
}

func (f *Follower) needsNewModel(listed []objects) bool {
	for i, kind := range kinds() {
		if kind.remove != nil {
			continue
		}
		same := maps.EqualFunc(f.known[i].byKey, listed[i].byKey, func(old, next client.Object) bool {
			// A group's status plays no part. A Schedule's changes with its window, of which the model knows only when it is made.
			_, group := next.(*v1alpha1.ClusterGroup)
			return old == next || group && !redefined(old, next)
		})
		if !same {
			return true
		}
	}
	return false
}

// tell brings the model up to date on one object. old is nil if that is new.
func (f *Follower) tell(kind kind, old, next client.Object, leases objects) {
	forget := false
	switch next := next.(type) {
	case *v1alpha1.Bundle:
		before, known := old.(*v1alpha1.Bundle)
		forget = known && (redefined(before, next) || rollingOut(before) || rollingOut(next))
	case *v1alpha1.Cluster:
		forget = old != nil && redefined(old, next)
		if !next.Status.Agent.Offline {
			break
		}
		// A beat that the model has seen arrive would count as live, even the one that the controller gave up on.
		key := Key{Namespace: names.ClusterNamespace(next.Namespace, next.Name), Name: v1alpha1.AgentName}
		if lease, exists := leases.byKey[key].(*coordinationv1.Lease); exists && (old != next || f.known[leaseKind].byKey[key] != lease) {
			f.model.DeleteLease(key)
			f.model.SetLease(lease)
		}
	}
	if forget {
		kind.remove(f.model, client.ObjectKeyFromObject(next))
	}
	if forget || old != next {
		kind.set(f.model, next)
	}
}

// rollingOut is true while a Bundle's soaks and deadlines run. They count from what its status says.
func rollingOut(b *v1alpha1.Bundle) bool {
	status := b.Status.Rollout
	return b.Spec.RolloutStrategy != nil && (status.Stable == "" || status.Stable != status.Target)
}

// redefined is true if two versions of an object differ in more than their status.
func redefined(old, next client.Object) bool {
	return old.GetUID() != next.GetUID() || old.GetGeneration() != next.GetGeneration() || !slices.Equal(old.GetFinalizers(), next.GetFinalizers()) ||
		!maps.Equal(old.GetLabels(), next.GetLabels()) || !maps.Equal(old.GetAnnotations(), next.GetAnnotations())
}

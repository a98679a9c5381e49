// Package snapshot reads a hub, and works out the state of every deployment with the controller's own model. What it
// gives is thus complete, where a status is bounded.
package snapshot

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/controller/model"
)

// Key names an object on the hub.
type Key = client.ObjectKey

// Deployment is one bundle on one cluster.
type Deployment = model.Deployment

// SourceKey names a source.
type SourceKey struct {
	Kind v1alpha1.SourceKind
	Key
}

// Hub is a hub at about one moment. It must not be changed, and is then safe for concurrent use.
type Hub struct {
	Sources  map[SourceKey]v1alpha1.Source
	Bundles  map[Key]*v1alpha1.Bundle
	Clusters map[Key]*v1alpha1.Cluster
	Groups   []v1alpha1.ClusterGroup
	Mappings []v1alpha1.BundleNamespaceMapping
	// NamespaceLabels holds the labels of each namespace.
	NamespaceLabels map[string]map[string]string
	// Deployments are in the order of their bundles, and then of their clusters.
	Deployments []Deployment
}

// Read takes a snapshot. It lists in all namespaces, since records, mappings and dependencies cross them.
func Read(ctx context.Context, reader client.Reader) (*Hub, error) {
	return new(Follower).Read(ctx, reader)
}

func newHub(listed []objects, deployments []Deployment) *Hub {
	h := &Hub{
		Sources: map[SourceKey]v1alpha1.Source{}, Bundles: map[Key]*v1alpha1.Bundle{}, Clusters: map[Key]*v1alpha1.Cluster{},
		NamespaceLabels: map[string]map[string]string{}, Deployments: deployments,
	}
	for _, kind := range listed {
		for _, object := range kind.inOrder {
			switch object := object.(type) {
			case v1alpha1.Source:
				h.Sources[SourceKey{object.SourceKind(), client.ObjectKeyFromObject(object)}] = object
			case *v1alpha1.Bundle:
				h.Bundles[client.ObjectKeyFromObject(object)] = object
			case *v1alpha1.Cluster:
				h.Clusters[client.ObjectKeyFromObject(object)] = object
			case *v1alpha1.ClusterGroup:
				h.Groups = append(h.Groups, *object)
			case *v1alpha1.BundleNamespaceMapping:
				h.Mappings = append(h.Mappings, *object)
			case *corev1.Namespace:
				h.NamespaceLabels[object.Name] = object.Labels
			}
		}
	}
	for i := range h.Deployments {
		h.correct(&h.Deployments[i])
	}
	return h
}

// correct takes the controller's word on the two things that only it knows: a removal that it holds, and a write
// that failed.
func (h *Hub) correct(d *Deployment) {
	switch {
	case d.Reason == v1alpha1.ReasonRemoving && d.Entry != nil && !d.Entry.Remove && h.Bundles[d.Bundle] != nil:
		for _, cause := range h.Bundles[d.Bundle].Status.Summary.NonReadyResources {
			if cause.Reason == v1alpha1.ReasonRemovalHeld {
				d.State, d.Reason, d.Message = cause.State, cause.Reason, cause.Message
			}
		}
	case d.Reason == v1alpha1.ReasonWaitAgent && !d.Current:
		if ready := conditions.Get(h.Clusters[d.Cluster].Status.Conditions, v1alpha1.ConditionReady); ready.Reason == v1alpha1.ReasonHubWriteFailed {
			d.State, d.Reason, d.Message = v1alpha1.StatePending, ready.Reason, ready.Message
		}
	}
}

// CompareKeys orders by namespace, and then by name.
func CompareKeys(a, b Key) int { return model.CompareKeys(a, b) }

func compare(a, b Deployment) int {
	return cmp.Or(CompareKeys(a.Bundle, b.Bundle), CompareKeys(a.Cluster, b.Cluster))
}

// Deployment returns that of a bundle on a cluster, or nil if the two have nothing to do with each other.
func (h *Hub) Deployment(bundle, cluster Key) *Deployment {
	if i, found := slices.BinarySearchFunc(h.Deployments, Deployment{Bundle: bundle, Cluster: cluster}, compare); found {
		return &h.Deployments[i]
	}
	return nil
}

// SourceOf returns the source of a Bundle, or nil.
func (h *Hub) SourceOf(b *v1alpha1.Bundle) v1alpha1.Source {
	kind, name := b.Source()
	return h.Sources[SourceKey{kind, Key{Namespace: b.Namespace, Name: name}}]
}

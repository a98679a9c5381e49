package delivery

import (
	"context"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/fleet/fleet/api/v1alpha1"
)

func storageNeed(namespace string) string { return "storage/" + namespace }

func objectNeed(kind, namespace, name string) string {
	return strings.ToLower(kind) + "/" + namespace + "/" + name
}

func exportNeed(kind string) func(client.Object) string {
	return func(object client.Object) string { return objectNeed(kind, object.GetNamespace(), object.GetName()) }
}

func namespaceOf(entry v1alpha1.Entry) string {
	namespace, _, _ := strings.Cut(entry.Bundle, "/")
	return namespace
}

// needsOf names the objects that the deliveries for a record or a Cluster are made from.
func needsOf(object client.Object) (needs []string) {
	switch object := object.(type) {
	case *v1alpha1.ClusterRecord:
		for _, entry := range object.Spec.Entries {
			needs = append(needs, storageNeed(namespaceOf(entry)))
			for _, resource := range entry.DownstreamResources {
				needs = append(needs, objectNeed(resource.Kind, namespaceOf(entry), resource.Name))
			}
		}
	case *v1alpha1.Cluster:
		for _, mirror := range object.Spec.Mirrors {
			needs = append(needs, objectNeed("Secret", object.Namespace, mirror.SecretName))
		}
	}
	return needs
}

// needing maps an object to the clusters whose deliveries are made from it.
func (r *reconciler) needing(needOf func(client.Object) string) handler.MapFunc {
	return func(ctx context.Context, object client.Object) (requests []reconcile.Request) {
		var records v1alpha1.ClusterRecordList
		var clusters v1alpha1.ClusterList
		for _, list := range []client.ObjectList{&records, &clusters} {
			if err := r.hub.List(ctx, list, client.MatchingFields{byNeed: needOf(object)}, client.UnsafeDisableDeepCopy); err != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "cannot find the clusters that need an object", "object", needOf(object))
			}
		}
		for i := range records.Items {
			requests = append(requests, homeOf(ctx, &records.Items[i])...)
		}
		for i := range clusters.Items {
			requests = append(requests, homeOf(ctx, &clusters.Items[i])...)
		}
		return requests
	}
}

func homeName(object client.Object) string {
	if cluster, ok := object.(*v1alpha1.Cluster); ok {
		return cluster.Status.Namespace
	}
	return object.GetNamespace()
}

func hasHome(object client.Object) bool { return homeName(object) != "" }

func homeOf(_ context.Context, object client.Object) []reconcile.Request {
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: homeName(object)}}}
}

// mirrorsMayHaveChanged passes over the many changes to a Cluster's status.
func mirrorsMayHaveChanged() predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(change event.UpdateEvent) bool {
		old, now := change.ObjectOld, change.ObjectNew
		return old.GetUID() != now.GetUID() || old.GetGeneration() != now.GetGeneration() || homeName(old) != homeName(now)
	}}
}

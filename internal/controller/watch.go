package controller

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/model"
)

// feedModel subscribes the model to the hub, and returns once it has been told of every object, or ctx ends.
func (c *controller) feedModel(ctx context.Context) error {
	m := c.model
	// The order does not change the result. This one matches each bundle and cluster only once.
	subscriptions := []subscription{
		watch(&corev1.Namespace{}, m.SetNamespace, m.DeleteNamespace),
		watch(&coordinationv1.Lease{}, m.SetLease, m.DeleteLease),
		watch(&v1alpha1.ClusterRecord{}, c.setRecord, c.deleteRecord),
		watch(&v1alpha1.BundleDeployment{}, m.SetView, m.DeleteView),
		watch(&v1alpha1.Schedule{}, m.SetSchedule, m.DeleteSchedule),
		watch(&v1alpha1.ClusterGroup{}, m.SetGroup, m.DeleteGroup),
		watch(&v1alpha1.Cluster{}, m.SetCluster, m.DeleteCluster),
		watch(&v1alpha1.BundleNamespaceMapping{}, m.SetMapping, m.DeleteMapping),
		watch(&v1alpha1.Policy{}, m.SetPolicy, m.DeletePolicy),
		watch(&v1alpha1.GitRepoRestriction{}, m.SetRestriction, m.DeleteRestriction),
		watch(&appsv1.ControllerRevision{}, m.SetRevision, m.DeleteRevision),
		watch(&v1alpha1.Approval{}, m.SetApproval, m.DeleteApproval),
	}
	for _, kind := range v1alpha1.SourceKinds() {
		subscriptions = append(subscriptions, watch(kind.New(), m.SetSource, func(key model.Key) { m.DeleteSource(kind, key) }))
	}
	for _, subscribe := range append(subscriptions, watch(&v1alpha1.Bundle{}, m.SetBundle, m.DeleteBundle)) {
		if err := subscribe(ctx, c.informers); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

type subscription func(context.Context, cache.Informers) error

func watch[T client.Object](kind T, set func(T), remove func(model.Key)) subscription {
	onChange := func(object any) {
		if typed, ok := object.(T); ok {
			set(typed)
		}
	}
	handler := toolscache.ResourceEventHandlerFuncs{
		AddFunc:    onChange,
		UpdateFunc: func(_, object any) { onChange(object) },
		DeleteFunc: func(object any) {
			if name, err := toolscache.DeletionHandlingObjectToName(object); err == nil {
				remove(name.AsNamespacedName())
			}
		},
	}
	return func(ctx context.Context, informers cache.Informers) error {
		informer, err := informers.GetInformer(ctx, kind)
		if err != nil {
			return fmt.Errorf("watch %T; is the fleet-crd chart installed? %w", kind, err)
		}
		registration, err := informer.AddEventHandler(handler)
		if err != nil {
			return fmt.Errorf("watch %T: %w", kind, err)
		}
		if !toolscache.WaitForCacheSync(ctx.Done(), registration.HasSynced) {
			return ctx.Err()
		}
		return nil
	}
}

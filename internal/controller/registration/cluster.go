package registration

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/defaultaccount"
	"github.com/fleet/fleet/internal/names"
)

// clusterReconciler gives each Cluster its namespace, and takes that and the agent's credential away with the Cluster.
type clusterReconciler struct {
	hub
	report func(types.NamespacedName, error)
}

func (r *clusterReconciler) addTo(mgr manager.Manager) error {
	toOwner := func(_ context.Context, namespace client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: ownerOf(namespace)}}
	}
	return builder.ControllerManagedBy(mgr).Named("cluster-namespace").
		For(&v1alpha1.Cluster{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&corev1.Namespace{}, handler.EnqueueRequestsFromMapFunc(toOwner)).
		WithOptions(controller.Options{MaxConcurrentReconciles: 4}).
		Complete(r)
}

func (r *clusterReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	cluster := &v1alpha1.Cluster{}
	if err := r.Get(ctx, request.NamespacedName, cluster); err != nil {
		return finish(0, client.IgnoreNotFound(err))
	}
	if cluster.DeletionTimestamp != nil {
		return finish(0, r.retire(ctx, cluster))
	}
	if controllerutil.AddFinalizer(cluster, v1alpha1.ClusterFinalizer) {
		if err := r.Update(ctx, cluster); err != nil {
			return finish(0, err)
		}
	}
	if err := r.provide(ctx, cluster); err != nil {
		r.report(request.NamespacedName, err)
		// A namespace that is in the way is not one that we watch.
		return reconcile.Result{RequeueAfter: 5 * time.Second}, nil
	}
	return reconcile.Result{}, nil
}

// provide creates the cluster's namespace, unless it exists.
func (r *clusterReconciler) provide(ctx context.Context, cluster *v1alpha1.Cluster) error {
	name := homeName(cluster)
	namespace := &corev1.Namespace{}
	err := r.Get(ctx, client.ObjectKey{Name: name}, namespace)
	if apierrors.IsNotFound(err) {
		namespace.ObjectMeta = managedMeta("", name)
		namespace.Annotations = map[string]string{v1alpha1.ClusterAnnotation: cluster.Name, v1alpha1.ClusterNamespaceAnnotation: cluster.Namespace}
		if err = r.Create(ctx, namespace); apierrors.IsAlreadyExists(err) {
			namespace = &corev1.Namespace{}
			err = r.live.Get(ctx, client.ObjectKey{Name: name}, namespace)
		} else if err == nil {
			err = defaultaccount.Lock(ctx, r, name)
		}
	}
	switch {
	case err != nil:
		return fmt.Errorf("create the cluster's namespace %s: %w", name, err)
	case namespace.DeletionTimestamp != nil:
		return fmt.Errorf("the cluster's namespace %s is being deleted; if that lasts, see what holds it with kubectl describe namespace", name)
	case !isHome(namespace, cluster):
		return fmt.Errorf("the namespace %s exists but was not made for this cluster; delete it, or give the Cluster another name", name)
	}
	return nil
}

// retire revokes the agent's credential, deletes the namespace, and lets the Cluster go. Releases keep running.
func (r *clusterReconciler) retire(ctx context.Context, cluster *v1alpha1.Cluster) error {
	if !controllerutil.RemoveFinalizer(cluster, v1alpha1.ClusterFinalizer) {
		return nil
	}
	if err := r.dropImportToken(ctx, cluster); err != nil {
		return err
	}
	namespace := &corev1.Namespace{}
	err := r.live.Get(ctx, client.ObjectKey{Name: homeName(cluster)}, namespace)
	if err == nil && isHome(namespace, cluster) {
		// A namespace takes its time to go, and the credential must not last that long.
		account := newServiceAccount(namespace.Name, v1alpha1.AgentName)
		err = r.remove(ctx, newBinding(namespace.Name, v1alpha1.AgentName, agentRole, account), account, agentLease(namespace.Name), namespace)
	}
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	return r.Update(ctx, cluster)
}

func homeName(cluster *v1alpha1.Cluster) string {
	return names.ClusterNamespace(cluster.Namespace, cluster.Name)
}

func ownerOf(namespace client.Object) types.NamespacedName {
	annotations := namespace.GetAnnotations()
	return types.NamespacedName{Namespace: annotations[v1alpha1.ClusterNamespaceAnnotation], Name: annotations[v1alpha1.ClusterAnnotation]}
}

func isHome(namespace *corev1.Namespace, cluster *v1alpha1.Cluster) bool {
	return namespace.Labels[v1alpha1.ManagedLabel] == "true" && ownerOf(namespace) == client.ObjectKeyFromObject(cluster)
}

func agentLease(namespace string) *coordinationv1.Lease {
	return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: v1alpha1.AgentName}}
}

package registration

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/incumbent"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/text"
)

const (
	// requestLife is how long a registration and its answer wait for their agent, which can always ask again.
	requestLife = time.Hour
	// refusalLife is short, so that the registration of an agent that is gone is not admitted later.
	refusalLife = 2 * time.Minute
	// credentialLife is asked for an agent's first token. The agent renews it.
	credentialLife = 365 * 24 * time.Hour
	// clientIDIndex finds Clusters and ClusterRegistrations.
	clientIDIndex = "spec.clientID"
)

// requestReconciler answers ClusterRegistrations, and deletes them once they have served.
type requestReconciler struct {
	hub
	// namespace is where answers are left.
	namespace    string
	ignoreLabels bool
}

// refusal is an answer for the agent's operator, as opposed to a failure of the hub.
type refusal string

func (r refusal) Error() string { return string(r) }

func (r *requestReconciler) addTo(mgr manager.Manager) error {
	index := func(object client.Object) []string {
		switch typed := object.(type) {
		case *v1alpha1.Cluster:
			return []string{clientIDOf(typed)}
		case *v1alpha1.ClusterRegistration:
			return []string{typed.Spec.ClientID}
		}
		return nil
	}
	for _, kind := range []client.Object{&v1alpha1.Cluster{}, &v1alpha1.ClusterRegistration{}} {
		if err := mgr.GetFieldIndexer().IndexField(context.Background(), kind, clientIDIndex, index); err != nil {
			return fmt.Errorf("watch %T; is the fleet-crd chart installed? %w", kind, err)
		}
	}
	return builder.ControllerManagedBy(mgr).
		For(&v1alpha1.ClusterRegistration{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1alpha1.Cluster{}, handler.EnqueueRequestsFromMapFunc(r.requestsFor)).
		Watches(&corev1.Namespace{}, handler.EnqueueRequestsFromMapFunc(r.requestsAt)).
		Watches(&coordinationv1.Lease{}, handler.EnqueueRequestsFromMapFunc(r.requestsAt), builder.WithPredicates(holderChanged())).
		WithOptions(controller.Options{MaxConcurrentReconciles: 8}).
		Complete(r)
}

// holderChanged passes over the heartbeats that only renew a Lease.
func holderChanged() predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(change event.UpdateEvent) bool {
		old, _ := change.ObjectOld.(*coordinationv1.Lease)
		next, _ := change.ObjectNew.(*coordinationv1.Lease)
		return old.UID != next.UID || !ptr.Equal(old.Spec.HolderIdentity, next.Spec.HolderIdentity)
	}}
}

// requestsFor returns the registrations that bind to a Cluster.
func (r *requestReconciler) requestsFor(ctx context.Context, object client.Object) []reconcile.Request {
	cluster, ok := object.(*v1alpha1.Cluster)
	var list v1alpha1.ClusterRegistrationList
	if !ok || r.List(ctx, &list, client.InNamespace(cluster.Namespace), client.MatchingFields{clientIDIndex: clientIDOf(cluster)}) != nil {
		return nil
	}
	requests := make([]reconcile.Request, len(list.Items))
	for i := range list.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&list.Items[i])
	}
	return requests
}

// requestsAt is requestsFor, given the cluster's namespace or an object in it.
func (r *requestReconciler) requestsAt(ctx context.Context, object client.Object) []reconcile.Request {
	name := object.GetNamespace()
	if name == "" {
		name = object.GetName()
	}
	if cluster, found := r.clusterAt(ctx, name); found {
		return r.requestsFor(ctx, cluster)
	}
	return nil
}

func (r *requestReconciler) Reconcile(ctx context.Context, key reconcile.Request) (reconcile.Result, error) {
	request := &v1alpha1.ClusterRegistration{}
	if err := r.Get(ctx, key.NamespacedName, request); err != nil {
		return finish(0, client.IgnoreNotFound(err))
	}
	left := time.Until(request.CreationTimestamp.Add(requestLife))
	if request.Status.Refusal != "" {
		left = time.Until(request.CreationTimestamp.Add(refusalLife))
	}
	switch {
	case request.DeletionTimestamp != nil:
		return finish(0, r.withdraw(ctx, request))
	case incumbent.Granted(request):
		return finish(0, nil)
	case left <= 0:
		return finish(0, r.remove(ctx, request))
	case request.Status.Granted && r.served(ctx, request):
		return finish(0, r.conclude(ctx, request))
	case request.Status.Granted:
		return finish(left, nil)
	}
	return finish(min(left, refusalLife), r.answer(ctx, request))
}

// served reports whether the agent has used its credential. The agent that it replaces may still beat for a moment.
func (r *requestReconciler) served(ctx context.Context, request *v1alpha1.ClusterRegistration) bool {
	cluster := &v1alpha1.Cluster{}
	if err := r.Get(ctx, client.ObjectKey{Namespace: request.Namespace, Name: request.Status.ClusterName}, cluster); err != nil {
		return apierrors.IsNotFound(err)
	}
	lease := agentLease(homeName(cluster))
	return r.Get(ctx, client.ObjectKeyFromObject(lease), lease) == nil && lease.Spec.HolderIdentity != nil && *lease.Spec.HolderIdentity == request.Name
}

// conclude deletes a registration that has served, and the token that the hub made for it alone.
func (r *requestReconciler) conclude(ctx context.Context, request *v1alpha1.ClusterRegistration) error {
	cluster := &v1alpha1.Cluster{}
	err := r.Get(ctx, client.ObjectKey{Namespace: request.Namespace, Name: request.Status.ClusterName}, cluster)
	if err == nil && cluster.Annotations[claimAnnotation] == claimOf(request) {
		// Whoever saw the registration must not be able to make it again.
		cluster.Annotations[claimAnnotation] = spentClaim
		if err := r.Update(ctx, cluster); err != nil {
			return err
		}
		if err := r.dropImportToken(ctx, cluster); err != nil {
			return err
		}
	}
	return r.remove(ctx, request)
}

// answer leaves the agent a credential or a refusal, unless it has to wait for the Cluster's namespace.
func (r *requestReconciler) answer(ctx context.Context, request *v1alpha1.ClusterRegistration) error {
	if controllerutil.AddFinalizer(request, v1alpha1.RegistrationFinalizer) {
		if err := r.Update(ctx, request); err != nil {
			return err
		}
	}
	cluster, err := r.findOrCreateCluster(ctx, request)
	if err == nil && !r.hasHome(ctx, cluster) {
		return nil
	}
	secret, failure := r.answerSecret(request), err
	old, err := r.findSecret(ctx, secret.Namespace, secret.Name)
	if err != nil {
		return err
	}
	if old != nil && len(old.Data[protocol.GrantTokenKey]) > 0 {
		secret.Data, failure = old.Data, nil
	} else if failure == nil {
		secret.Data, failure = r.grant(ctx, cluster, request)
	}
	if refused, ok := errors.AsType[refusal](failure); ok {
		secret.Data = map[string][]byte{protocol.GrantRefusalKey: []byte(text.Line(string(refused), v1alpha1.MaxMessageLength))}
	} else if failure != nil {
		return failure
	}
	if err := r.putSecret(ctx, old, secret); err != nil {
		return err
	}
	status := v1alpha1.ClusterRegistrationStatus{
		ClusterName: string(secret.Data[protocol.GrantClusterNameKey]),
		Granted:     len(secret.Data[protocol.GrantTokenKey]) > 0,
		Refusal:     string(secret.Data[protocol.GrantRefusalKey]),
	}
	if status == request.Status {
		return nil
	}
	request.Status = status
	return r.Status().Update(ctx, request)
}

func (r *requestReconciler) answerSecret(request *v1alpha1.ClusterRegistration) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: managedMeta(r.namespace, protocol.GrantSecretName(&request.Spec, request.Namespace))}
}

// withdraw deletes the answer, and lets the registration go.
func (r *requestReconciler) withdraw(ctx context.Context, request *v1alpha1.ClusterRegistration) error {
	if !controllerutil.RemoveFinalizer(request, v1alpha1.RegistrationFinalizer) {
		return nil
	}
	if err := r.remove(ctx, r.answerSecret(request)); err != nil {
		return err
	}
	return r.Update(ctx, request)
}

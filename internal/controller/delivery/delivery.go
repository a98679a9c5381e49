// Package delivery keeps, in each cluster's namespace on the hub, the Secrets that its agent needs: the way into
// registries and mirrors, and copies of the objects that its entries name. It passes on only what is marked for that,
// and writes only what differs.
package delivery

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/protocol"
)

const (
	workers = 8
	// byNeed indexes records and Clusters by the objects that their deliveries are made from.
	byNeed = "delivery-need"
)

// reconciler serves one cluster at a time. A request's name is the cluster's namespace on the hub.
type reconciler struct {
	// hub reads from the manager's cache.
	hub client.Client
	// No other Secret is ever listed, and of the delivered ones only a hash is kept.
	exportable, storage, delivered cache.Cache
}

// Add makes mgr keep the deliveries while it leads.
func Add(mgr manager.Manager, builtIn BuiltIn) error {
	r := &reconciler{hub: mgr.GetClient()}
	var errs [6]error
	r.exportable, errs[0] = addCache(mgr, cache.Options{DefaultLabelSelector: marked(v1alpha1.ExportableLabel)})
	r.storage, errs[1] = addCache(mgr, cache.Options{DefaultFieldSelector: fields.OneTermEqualSelector("type", string(v1alpha1.OCIStorageSecretType))})
	r.delivered, errs[2] = addCache(mgr, cache.Options{DefaultLabelSelector: marked(protocol.DeliveryLabel), DefaultTransform: keepHash})
	errs[3] = mgr.GetFieldIndexer().IndexField(context.Background(), &v1alpha1.ClusterRecord{}, byNeed, needsOf)
	errs[4] = mgr.GetFieldIndexer().IndexField(context.Background(), &v1alpha1.Cluster{}, byNeed, needsOf)
	if errs[1] == nil {
		errs[5] = addIssuer(mgr, builtIn, r.storage)
	}
	if err := errors.Join(errs[:]...); err != nil {
		return fmt.Errorf("add the deliveries to agents: %w", err)
	}
	from := func(c cache.Cache, kind client.Object, served handler.MapFunc) source.Source {
		return source.Kind(c, kind, handler.EnqueueRequestsFromMapFunc(served))
	}
	home := handler.EnqueueRequestsFromMapFunc(homeOf)
	return builder.ControllerManagedBy(mgr).Named("delivery").
		For(&corev1.Namespace{}).
		Watches(&v1alpha1.ClusterRecord{}, home, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1alpha1.Cluster{}, home, builder.WithPredicates(predicate.NewPredicateFuncs(hasHome), mirrorsMayHaveChanged())).
		WatchesRawSource(from(r.delivered, &corev1.Secret{}, homeOf)).
		WatchesRawSource(from(r.exportable, &corev1.Secret{}, r.needing(exportNeed("Secret")))).
		WatchesRawSource(from(r.exportable, &corev1.ConfigMap{}, r.needing(exportNeed("ConfigMap")))).
		WatchesRawSource(from(r.storage, &corev1.Secret{}, r.needing(func(secret client.Object) string { return storageNeed(secret.GetNamespace()) }))).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers, SkipNameValidation: new(true)}).
		Complete(r)
}

func marked(label string) labels.Selector { return labels.SelectorFromSet(labels.Set{label: "true"}) }

func addCache(mgr manager.Manager, options cache.Options) (cache.Cache, error) {
	options.Scheme, options.Mapper, options.HTTPClient = mgr.GetScheme(), mgr.GetRESTMapper(), mgr.GetHTTPClient()
	if options.DefaultTransform == nil {
		options.DefaultTransform = cache.TransformStripManagedFields()
	}
	narrow, err := cache.New(mgr.GetConfig(), options)
	if err != nil {
		return nil, err
	}
	return narrow, mgr.Add(narrow)
}

// Reconcile makes a cluster's deliveries what its records and its Cluster ask for.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var home corev1.Namespace
	if err := r.hub.Get(ctx, request.NamespacedName, &home); err != nil || home.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	wanted, err := r.wanted(ctx, &home)
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, r.write(ctx, home.Name, wanted)
}

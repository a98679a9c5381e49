package delivery

import (
	"bytes"
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/protocol"
)

// BuiltIn describes the built-in registry. The zero value is a hub without one.
type BuiltIn struct {
	// Address is HOST[:PORT], as agents reach it.
	Address string
	// Namespace holds its Secret.
	Namespace string
}

// issuer gives each namespace that has Bundles its credential for the built-in registry, as a Secret that is then
// delivered like any other. A request's name is the namespace.
type issuer struct {
	BuiltIn
	hub           client.Client
	root, storage cache.Cache
}

func addIssuer(mgr manager.Manager, registry BuiltIn, storage cache.Cache) (err error) {
	if registry.Address == "" {
		return nil
	}
	i := &issuer{BuiltIn: registry, hub: mgr.GetClient(), storage: storage}
	i.root, err = addCache(mgr, cache.Options{
		DefaultNamespaces:    map[string]cache.Config{registry.Namespace: {}},
		DefaultFieldSelector: fields.OneTermEqualSelector("metadata.name", protocol.BuiltInRegistrySecret),
	})
	if err != nil {
		return err
	}
	itsNamespace := handler.EnqueueRequestsFromMapFunc(homeOf)
	noUpdates := predicate.Funcs{UpdateFunc: func(event.UpdateEvent) bool { return false }}
	return builder.ControllerManagedBy(mgr).Named("registry-credentials").
		Watches(&v1alpha1.Bundle{}, itsNamespace, builder.WithPredicates(noUpdates)).
		WatchesRawSource(source.Kind[client.Object](storage, &corev1.Secret{}, itsNamespace)).
		WatchesRawSource(source.Kind[client.Object](i.root, &corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(i.everyNamespace))).
		Complete(i)
}

func (i *issuer) everyNamespace(ctx context.Context, _ client.Object) (requests []reconcile.Request) {
	var bundles v1alpha1.BundleList
	if i.hub.List(ctx, &bundles, client.UnsafeDisableDeepCopy) == nil {
		for n := range bundles.Items {
			requests = append(requests, homeOf(ctx, &bundles.Items[n])...)
		}
	}
	return requests
}

// Reconcile leaves the last credential in place while the registry's Secret is missing or empty.
func (i *issuer) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var root, present corev1.Secret
	var bundles v1alpha1.BundleList
	err := i.root.Get(ctx, client.ObjectKey{Namespace: i.Namespace, Name: protocol.BuiltInRegistrySecret}, &root)
	if err == nil {
		err = i.hub.List(ctx, &bundles, client.InNamespace(request.Name), client.Limit(1), client.UnsafeDisableDeepCopy)
	}
	if err != nil || len(root.Data[protocol.RegistryPullKey]) == 0 || len(bundles.Items) == 0 {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	wanted := i.credential(&root, request.Name)
	switch err = i.storage.Get(ctx, client.ObjectKeyFromObject(wanted), &present); {
	case apierrors.IsNotFound(err):
		if err = i.hub.Create(ctx, wanted); apierrors.IsAlreadyExists(err) {
			err = i.hub.Update(ctx, wanted) // The cache is behind. A Secret of another type refuses this.
		}
	case err == nil && !maps.EqualFunc(present.Data, wanted.Data, bytes.Equal):
		err = i.hub.Update(ctx, wanted)
	}
	if err = ignoreLeaving(err); err != nil {
		return reconcile.Result{}, fmt.Errorf("write the Secret %s, whose name is reserved: %w", client.ObjectKeyFromObject(wanted), err)
	}
	return reconcile.Result{}, nil
}

func (i *issuer) credential(root *corev1.Secret, namespace string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: protocol.BuiltInPullSecret, Labels: map[string]string{v1alpha1.ManagedLabel: "true"}},
		Type:       v1alpha1.OCIStorageSecretType,
		Data: map[string][]byte{
			"reference":     []byte(i.Address + "/" + namespace),
			"cacerts":       root.Data[protocol.RegistryTrustKey],
			"agentUsername": []byte(namespace),
			"agentPassword": []byte(protocol.PullPassword(root.Data[protocol.RegistryPullKey], namespace)),
		},
	}
}

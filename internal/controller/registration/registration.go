// Package registration lets clusters join and leave a hub. It gives each Cluster a namespace, turns registration
// tokens into Secrets, and answers an agent's registration with a credential for that namespace alone. It installs
// the agent where a Cluster has a kubeconfig, and gives running agents their orders: pace, CA and upgrades.
package registration

import (
	"context"
	"errors"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
)

// The ClusterRoles that the chart holds, and that the controller may bind.
const (
	agentRole   = "fleet-cluster-agent"
	requestRole = "fleet-registration-request"
	grantRole   = "fleet-registration-grant"
)

// Add makes mgr run the reconcilers. It tells report why a Cluster's namespace cannot be made.
func Add(mgr manager.Manager, options Options, report func(cluster types.NamespacedName, err error)) error {
	if err := options.check(); err != nil {
		return err
	}
	h := hub{Client: mgr.GetClient(), live: mgr.GetAPIReader()}
	ca, err := newAuthority(h, options)
	if err != nil {
		return err
	}
	return errors.Join(
		mgr.Add(ca),
		(&clusterReconciler{hub: h, report: report}).addTo(mgr),
		(&tokenReconciler{hub: h, options: options, ca: ca}).addTo(mgr),
		(&requestReconciler{hub: h, namespace: options.Namespace, ignoreLabels: options.IgnoreAgentLabels}).addTo(mgr),
		(&importReconciler{hub: h, options: options}).addTo(mgr),
		addLocal(mgr, h, options),
		(&ordersReconciler{hub: h, options: options, ca: ca}).addTo(mgr),
	)
}

// hub reads from the cache, but for Secrets, service accounts and role bindings. live never does.
type hub struct {
	client.Client
	live client.Reader
}

func managedMeta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{v1alpha1.ManagedLabel: "true"}}
}

func newServiceAccount(namespace, name string) *corev1.ServiceAccount {
	return &corev1.ServiceAccount{ObjectMeta: managedMeta(namespace, name), AutomountServiceAccountToken: new(false)}
}

// newBinding gives account the ClusterRole role within namespace.
func newBinding(namespace, name, role string, account *corev1.ServiceAccount) *rbacv1.RoleBinding {
	return &rbacv1.RoleBinding{
		ObjectMeta: managedMeta(namespace, name),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}},
	}
}

// create makes those of objects that do not exist.
func (h hub) create(ctx context.Context, objects ...client.Object) error {
	for _, object := range objects {
		if err := client.IgnoreAlreadyExists(h.Create(ctx, object)); err != nil {
			return fmt.Errorf("create %s: %w", h.describe(object), err)
		}
	}
	return nil
}

// remove deletes those of objects that exist.
func (h hub) remove(ctx context.Context, objects ...client.Object) error {
	for _, object := range objects {
		if err := client.IgnoreNotFound(h.Delete(ctx, object)); err != nil {
			return fmt.Errorf("delete %s: %w", h.describe(object), err)
		}
	}
	return nil
}

func (h hub) describe(object client.Object) string {
	kind, _ := h.GroupVersionKindFor(object)
	if object.GetNamespace() == "" {
		return "the " + kind.Kind + " " + object.GetName()
	}
	return "the " + kind.Kind + " " + client.ObjectKeyFromObject(object).String()
}

// findSecret returns a Secret, or nil if there is none.
func (h hub) findSecret(ctx context.Context, namespace, name string) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	if err := h.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, secret); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return secret, nil
}

// putSecret stores next in place of old, which may be nil, unless they are the same.
func (h hub) putSecret(ctx context.Context, old, next *corev1.Secret) error {
	var err error
	switch {
	case old == nil:
		err = h.Create(ctx, next)
	case !equality.Semantic.DeepEqual(old.Data, next.Data):
		next.ResourceVersion = old.ResourceVersion
		err = h.Update(ctx, next)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", h.describe(next), err)
	}
	return nil
}

// issue returns a token of account. The API server may grant a shorter life than is asked for.
func (h hub) issue(ctx context.Context, account *corev1.ServiceAccount, life time.Duration) (token string, expires time.Time, err error) {
	const shortest = 10 * time.Minute
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(max(life, shortest).Seconds()))}}
	if err := h.SubResource("token").Create(ctx, account, request); err != nil {
		return "", time.Time{}, fmt.Errorf("get a token for %s: %w", h.describe(account), err)
	}
	return request.Status.Token, request.Status.ExpirationTimestamp.Time, nil
}

// clusterAt returns the Cluster whose namespace on the hub is home.
func (h hub) clusterAt(ctx context.Context, home string) (*v1alpha1.Cluster, bool) {
	namespace, cluster := &corev1.Namespace{}, &v1alpha1.Cluster{}
	found := h.Get(ctx, client.ObjectKey{Name: home}, namespace) == nil && h.Get(ctx, ownerOf(namespace), cluster) == nil
	return cluster, found
}

// retryPause spaces the attempts at a failure that a condition shows. It is as long as the failure has lasted, so it
// doubles, up to two minutes.
func retryPause(list []v1alpha1.Condition, conditionType string) time.Duration {
	since, _ := time.Parse(time.RFC3339, conditions.Get(list, conditionType).LastTransitionTime)
	return min(max(time.Since(since), time.Second), 2*time.Minute)
}

// finish turns a step's outcome into a result. Losing a race to a newer version is no error, only cause to look again.
func finish(again time.Duration, err error) (reconcile.Result, error) {
	switch {
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err):
		return reconcile.Result{RequeueAfter: 200 * time.Millisecond}, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: again}, nil
}

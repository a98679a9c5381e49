package registration

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/protocol"
)

const (
	tokenFinalizer = "fleet.cattle.io/registration-token-finalizer"
	// renewAnnotation on a token's Secret says when its bearer token is replaced.
	renewAnnotation = "fleet.cattle.io/renew-after"
	// tokenLife is asked for whatever the TTL: the token dies with its service account.
	tokenLife = 10 * 365 * 24 * time.Hour
	// tokenCheckInterval is how soon a Secret that someone deleted is made again.
	tokenCheckInterval = 10 * time.Minute
)

var errNoTTL = errors.New("this hub allows no token that never expires; delete it, and create one with spec.ttl")

// tokenReconciler keeps a Secret with a working bearer token for each ClusterRegistrationToken, until it expires.
type tokenReconciler struct {
	hub
	options Options
	ca      *authority
}

func (r *tokenReconciler) addTo(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).
		For(&v1alpha1.ClusterRegistrationToken{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesRawSource(source.Channel(r.ca.changed, handler.TypedEnqueueRequestsFromMapFunc(r.all))).
		WithOptions(controller.Options{MaxConcurrentReconciles: 4}).
		Complete(r)
}

func (r *tokenReconciler) all(ctx context.Context, _ struct{}) (requests []reconcile.Request) {
	var list v1alpha1.ClusterRegistrationTokenList
	if r.List(ctx, &list) == nil {
		for i := range list.Items {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&list.Items[i])})
		}
	}
	return requests
}

func (r *tokenReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	token := &v1alpha1.ClusterRegistrationToken{}
	if err := r.Get(ctx, request.NamespacedName, token); err != nil {
		return finish(0, client.IgnoreNotFound(err))
	}
	if token.DeletionTimestamp != nil {
		return finish(0, r.revoke(ctx, token))
	}
	expires, again := expiry(token), tokenCheckInterval
	if expires != nil {
		if again = min(again, time.Until(expires.Time)); again <= 0 {
			return finish(0, r.remove(ctx, token))
		}
	}
	if controllerutil.AddFinalizer(token, tokenFinalizer) {
		if err := r.Update(ctx, token); err != nil {
			return finish(0, err)
		}
	}
	renew, failure := r.provide(ctx, token)
	if apierrors.IsConflict(failure) {
		return finish(0, failure)
	}
	err := r.setStatus(ctx, token, expires, failure)
	if failure != nil {
		return finish(min(again, retryPause(token.Status.Conditions, v1alpha1.ConditionReady)), err)
	}
	return finish(min(again, max(time.Until(renew), time.Second)), err)
}

func expiry(token *v1alpha1.ClusterRegistrationToken) *metav1.Time {
	if token.Spec.TTL == nil || token.Spec.TTL.Duration == 0 {
		return nil
	}
	return new(metav1.NewTime(token.CreationTimestamp.Add(token.Spec.TTL.Duration).Truncate(time.Second)))
}

// identity returns the service account behind a token, and the two bindings that are all that it may do. Their names
// hold the token's UID, so a new token of the same name does not revive an old one.
func (r *tokenReconciler) identity(token *v1alpha1.ClusterRegistrationToken) (account *corev1.ServiceAccount, request, grant *rbacv1.RoleBinding) {
	name := "fleet-registration-" + string(token.UID)
	account = newServiceAccount(token.Namespace, name)
	return account, newBinding(token.Namespace, name, requestRole, account), newBinding(r.options.Namespace, name+"-grant", grantRole, account)
}

// provide brings the token's Secret up to date, and returns when its bearer token is to be replaced.
func (r *tokenReconciler) provide(ctx context.Context, token *v1alpha1.ClusterRegistrationToken) (time.Time, error) {
	if r.options.RequireTTL && expiry(token) == nil {
		account, request, grant := r.identity(token)
		return time.Time{}, cmp.Or(r.remove(ctx, request, grant, account), errNoTTL)
	}
	old, err := r.findSecret(ctx, token.Namespace, token.Name)
	if err != nil {
		return time.Time{}, err
	}
	if old != nil && !ownedByToken(old, token.Name) {
		return time.Time{}, fmt.Errorf("the Secret %s/%s exists and is not this token's; give the token another name", token.Namespace, token.Name)
	}
	bearer, renew := storedBearer(old, token)
	if bearer == "" || time.Now().After(renew) {
		account, request, grant := r.identity(token)
		if err := r.create(ctx, account, request, grant); err != nil {
			return time.Time{}, err
		}
		var expires time.Time
		if bearer, expires, err = r.issue(ctx, account, tokenLife); err != nil {
			return time.Time{}, err
		}
		renew = time.Now().Add(time.Until(expires) / 2)
	}

	values, err := yaml.Marshal(protocol.TokenValues{
		APIServerURL: r.options.APIServerURL, APIServerCA: r.ca.current(), AgentTLSMode: r.options.AgentTLSMode,
		Token: bearer, TokenName: token.Name,
		ClusterNamespace: token.Namespace, SystemRegistrationNamespace: r.options.Namespace,
	})
	if err != nil {
		return time.Time{}, errors.New("the token's values cannot be written as YAML")
	}
	next := &corev1.Secret{ObjectMeta: managedMeta(token.Namespace, token.Name), Data: map[string][]byte{protocol.TokenValuesKey: values}}
	next.Annotations = map[string]string{renewAnnotation: renew.UTC().Format(time.RFC3339)}
	next.OwnerReferences = []metav1.OwnerReference{{APIVersion: v1alpha1.APIVersion, Kind: tokenKind, Name: token.Name, UID: token.UID}}
	if old != nil {
		next.Type = old.Type
	}
	return renew, r.putSecret(ctx, old, next)
}

const tokenKind = "ClusterRegistrationToken"

// ownedByToken reports whether secret was made for a token called name, if perhaps for an earlier one.
func ownedByToken(secret *corev1.Secret, name string) bool {
	owners := secret.OwnerReferences
	return len(owners) == 1 && owners[0].Kind == tokenKind && owners[0].Name == name
}

// storedBearer returns the bearer token in secret, if that is this token's, and when it is to be replaced.
func storedBearer(secret *corev1.Secret, token *v1alpha1.ClusterRegistrationToken) (string, time.Time) {
	if secret == nil || secret.OwnerReferences[0].UID != token.UID {
		return "", time.Time{}
	}
	var values protocol.TokenValues
	renew, err := time.Parse(time.RFC3339, secret.Annotations[renewAnnotation])
	if err != nil || yaml.Unmarshal(secret.Data[protocol.TokenValuesKey], &values) != nil {
		return "", time.Time{}
	}
	return values.Token, renew
}

func (r *tokenReconciler) setStatus(ctx context.Context, token *v1alpha1.ClusterRegistrationToken, expires *metav1.Time, failure error) error {
	status := v1alpha1.ClusterRegistrationTokenStatus{SecretName: token.Name, Expires: expires}
	ready := conditions.New(v1alpha1.ConditionReady, true, v1alpha1.ReasonReady, "")
	switch problem := r.options.urlProblem(r.options.APIServerURL); {
	case errors.Is(failure, errNoTTL):
		status.SecretName = ""
		ready = conditions.New(v1alpha1.ConditionReady, false, v1alpha1.ReasonInvalidSpec, failure.Error())
	case failure != nil:
		status.SecretName = ""
		ready = conditions.New(v1alpha1.ConditionReady, false, v1alpha1.ReasonHubWriteFailed, failure.Error())
	case problem != nil:
		ready = conditions.New(v1alpha1.ConditionReady, false, problem.Reason, problem.Message+", or the agent's chart apiServerURL")
	}
	status.Conditions = conditions.Replace(token.Status.Conditions, []v1alpha1.Condition{ready}, token.Generation, time.Now())
	if equality.Semantic.DeepEqual(token.Status, status) {
		return nil
	}
	token.Status = status
	return r.Status().Update(ctx, token)
}

// revoke ends the token's use at once, and lets the object go. Clusters that it registered are not affected.
func (r *tokenReconciler) revoke(ctx context.Context, token *v1alpha1.ClusterRegistrationToken) error {
	if !controllerutil.RemoveFinalizer(token, tokenFinalizer) {
		return nil
	}
	account, request, grant := r.identity(token)
	objects := []client.Object{request, grant, account}
	secret, err := r.findSecret(ctx, token.Namespace, token.Name)
	if err != nil {
		return err
	}
	if secret != nil && ownedByToken(secret, token.Name) {
		objects = append(objects, secret)
	}
	if err := r.remove(ctx, objects...); err != nil {
		return err
	}
	return r.Update(ctx, token)
}

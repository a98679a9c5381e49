package registration

import (
	"context"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
)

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

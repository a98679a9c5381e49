package install

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/kubeconfig"
)

// The label on a Deployment that a hub wrote.
const (
	installedByLabel = "app.kubernetes.io/managed-by"
	installer        = "fleet-controller"
)

// Error is a cause that belongs on the Cluster.
type Error struct{ v1alpha1.Problem }

func (e *Error) Error() string { return e.Message }

// Errorf returns an [*Error].
func Errorf(reason v1alpha1.Reason, format string, args ...any) error {
	return &Error{v1alpha1.Problem{Reason: reason, Message: fmt.Sprintf(format, args...)}}
}

// Target is a cluster to install in. Every error of its methods is an [*Error].
type Target struct{ client client.Client }

// Connect returns the cluster that the kubeconfig in secret leads to. It makes no request.
func Connect(secret *corev1.Secret) (*Target, error) {
	target := &Target{}
	config, err := kubeconfig.FromSecret(secret)
	if err == nil {
		target.client, err = client.New(config, client.Options{Mapper: mapper()})
	}
	if err != nil {
		return nil, Errorf(v1alpha1.ReasonKubeconfigInvalid, "the Secret %s/%s: %v", secret.Namespace, secret.Name, err)
	}
	return target, nil
}

// mapper knows the agent's kinds, which saves discovery.
func mapper() meta.RESTMapper {
	kinds := meta.NewDefaultRESTMapper(nil)
	kinds.Add(corev1.SchemeGroupVersion.WithKind("Namespace"), meta.RESTScopeRoot)
	kinds.Add(corev1.SchemeGroupVersion.WithKind("ServiceAccount"), meta.RESTScopeNamespace)
	kinds.Add(corev1.SchemeGroupVersion.WithKind("Secret"), meta.RESTScopeNamespace)
	kinds.Add(rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"), meta.RESTScopeRoot)
	kinds.Add(schedulingv1.SchemeGroupVersion.WithKind("PriorityClass"), meta.RESTScopeRoot)
	kinds.Add(policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget"), meta.RESTScopeNamespace)
	kinds.Add(networkingv1.SchemeGroupVersion.WithKind("NetworkPolicy"), meta.RESTScopeNamespace)
	kinds.Add(appsv1.SchemeGroupVersion.WithKind("Deployment"), meta.RESTScopeNamespace)
	return kinds
}

// Check refuses to replace a strict agent, and without consent any that no hub installed. command gives that consent.
func (t *Target) Check(ctx context.Context, namespace string, consent bool, command string) error {
	present := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	switch err := t.client.Get(ctx, client.ObjectKeyFromObject(present), present); {
	case err != nil:
		return t.failure("read", present, client.IgnoreNotFound(err))
	case slices.ContainsFunc(present.Spec.Template.Spec.Containers, isStrict):
		return Errorf(v1alpha1.ReasonAgentExists, "the cluster's agent in %s is strict, and takes nothing of the kind from a hub; remove spec.kubeConfigSecret", namespace)
	case present.Labels[installedByLabel] != installer && !consent:
		return Errorf(v1alpha1.ReasonAgentExists, "the cluster has an agent in %s that this hub did not install; to replace it, run: %s", namespace, command)
	}
	return nil
}

func isStrict(container corev1.Container) bool {
	return slices.Contains(container.Args, "--strict") || slices.Contains(container.Args, "--strict=true")
}

// Install writes the agent's objects in place of any that are there, and deletes those that it no longer has.
func (t *Target) Install(ctx context.Context, agent Agent) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: agent.Namespace}}
	for _, object := range append([]client.Object{namespace}, agent.Objects()...) {
		if err := t.put(ctx, object); err != nil {
			return t.failure("write", object, err)
		}
	}
	var spare []client.Object
	if agent.scheduling().PriorityClass == nil {
		spare = append(spare, agent.priorityClass())
	}
	if agent.scheduling().PodDisruptionBudget == nil {
		spare = append(spare, &policyv1.PodDisruptionBudget{ObjectMeta: agent.meta(name)})
	}
	return t.remove(ctx, spare)
}

// Uninstall deletes the objects of the agent in namespace.
func (t *Target) Uninstall(ctx context.Context, namespace string) error {
	agent := Agent{Namespace: namespace}
	agent.Settings.AgentSchedulingCustomization = &v1alpha1.AgentScheduling{
		PriorityClass: &v1alpha1.AgentPriorityClass{}, PodDisruptionBudget: &v1alpha1.AgentDisruptionBudget{},
	}
	return t.remove(ctx, agent.Objects())
}

func (t *Target) remove(ctx context.Context, objects []client.Object) error {
	for _, object := range objects {
		if err := client.IgnoreNotFound(t.client.Delete(ctx, object)); err != nil {
			return t.failure("delete", object, err)
		}
	}
	return nil
}

// put replaces and does not merge, so that nothing stays of another agent's pod.
func (t *Target) put(ctx context.Context, object client.Object) error {
	err := t.client.Create(ctx, object)
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	switch object.(type) {
	case *corev1.Namespace, *corev1.ServiceAccount, *networkingv1.NetworkPolicy: // An operator may have tightened the last.
		return nil
	case *schedulingv1.PriorityClass, *policyv1.PodDisruptionBudget:
		// The one cannot change, and the other not without its version. Neither is missed for a moment.
		if err := t.client.Delete(ctx, object); err != nil {
			return err
		}
		return t.client.Create(ctx, object)
	}
	return t.client.Update(ctx, object)
}

func (t *Target) failure(verb string, object client.Object, err error) error {
	if err == nil {
		return nil
	}
	next := "check that the hub can reach the kubeconfig's server, and trusts its certificate"
	switch {
	case apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err):
		next = "give the kubeconfig a valid credential that is cluster-admin there"
	case apierrors.IsInvalid(err):
		next = "correct the agent's settings in the Cluster's spec"
	}
	kind, _ := t.client.GroupVersionKindFor(object)
	return Errorf(v1alpha1.ReasonImportFailed, "%s the %s %s in the cluster: %v; %s",
		verb, kind.Kind, strings.TrimPrefix(client.ObjectKeyFromObject(object).String(), "/"), err, next)
}

package release

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle/render"
)

// podSecurityPrefix starts the labels that decide what a namespace's pods may do. As in Rancher Fleet, namespaceLabels
// cannot set them.
const podSecurityPrefix = "pod-security.kubernetes.io/"

// prepareNamespace makes the release's namespace if it is missing, and adds the labels and annotations that it lacks.
// This precedes the objects, so that admission sees the labels. objects are those of the release.
func (d *deployment) prepareNamespace(ctx context.Context, objects []render.Object) error {
	labels := maps.Clone(d.Resolved.NamespaceLabels)
	maps.DeleteFunc(labels, func(key, _ string) bool { return strings.HasPrefix(key, podSecurityPrefix) })
	wanted := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: d.key.Namespace, Labels: labels, Annotations: d.Resolved.NamespaceAnnotations,
	}}
	live, err := d.agent.core.Namespaces().Get(ctx, wanted.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		if err = d.createNamespace(ctx, wanted.DeepCopy(), objects); !apierrors.IsAlreadyExists(err) {
			return err
		}
		live, err = d.agent.core.Namespaces().Get(ctx, wanted.Name, metav1.GetOptions{})
	}
	if err != nil || includes(live.Labels, wanted.Labels) && includes(live.Annotations, wanted.Annotations) {
		return err
	}
	if wanted.Name == d.marks.agentNamespace {
		return failf(v1alpha1.ReasonProtectedObject,
			"the Namespace %s is reserved for the agent; drop namespaceLabels and namespaceAnnotations, or use another namespace", wanted.Name)
	}
	patch, err := json.Marshal(map[string]metav1.ObjectMeta{"metadata": wanted.ObjectMeta})
	if err == nil {
		_, err = d.deployer.core.Namespaces().Patch(ctx, wanted.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	if err != nil {
		return fmt.Errorf("add namespaceLabels and namespaceAnnotations: %w", err)
	}
	return nil
}

func (d *deployment) createNamespace(ctx context.Context, namespace *corev1.Namespace, objects []render.Object) error {
	inBundle := slices.ContainsFunc(objects, func(object render.Object) bool {
		return object.GetAPIVersion() == "v1" && object.GetKind() == "Namespace" && object.GetName() == namespace.Name
	})
	if create := d.Resolved.CreateNamespace; create != nil && !*create {
		failure := failf(v1alpha1.ReasonReleaseFailed,
			"the Namespace %s does not exist, and createNamespace is false; create it in the cluster", namespace.Name)
		failure.Permanent, failure.Namespace = true, namespace.Name
		return failure
	}
	// Helm gives the namespaces that it creates this label, and selectors rely on it.
	namespace.Labels = with(map[string]string{"name": namespace.Name}, namespace.Labels)
	namespace.Annotations = with(namespace.Annotations, map[string]string{installedByAnnotation: d.Owner.String()})
	if inBundle {
		markAsOwned(namespace, d.key)
	}
	_, err := d.deployer.core.Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
	return err
}

func isNamespace(info *resource.Info) bool {
	return idOf(info).kind == schema.GroupKind{Kind: "Namespace"}
}

// madeNamespace tells whether an object is a Namespace that the agent made for some release of this Bundle's namespace.
// A bundle that declares it may have it, or the outcome would hang on which was installed first.
func (d *deployment) madeNamespace(info *resource.Info, live metav1.Object) bool {
	return isNamespace(info) && strings.HasPrefix(live.GetAnnotations()[installedByAnnotation], d.Owner.Namespace+"/")
}

// namespaceInUse tells whether a namespace holds a Helm release, other than one that is leaving.
func (c *Cluster) namespaceInUse(ctx context.Context, name string, leaving Key) (bool, error) {
	selector := "owner=helm,status notin (superseded,uninstalled)"
	if leaving.Namespace == name {
		selector += ",name!=" + leaving.Name
	}
	found, err := c.secrets.Namespace(name).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return false, fmt.Errorf("list the releases in the Namespace %s: %w", name, err)
	}
	if len(found.Items) > 0 {
		c.options.Log.Info("kept a Namespace that a release is still in", "namespace", name, "release", found.Items[0].Labels["name"])
	}
	return len(found.Items) > 0, nil
}

// deleteNamespace deletes a removed release's namespace, unless the cluster or Fleet needs it or another Helm release
// is still in it.
func (r *removal) deleteNamespace(ctx context.Context) error {
	name := r.Key.Namespace
	if permanentNamespace(name, r.agent.cluster.options.AgentNamespace) {
		return nil
	}
	inUse, err := r.agent.cluster.namespaceInUse(ctx, name, r.Key)
	if err != nil || inUse {
		return err
	}
	err = r.deployer.core.Namespaces().Delete(ctx, name, metav1.DeleteOptions{})
	// A conflict means that the deletion is under way.
	if err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return fmt.Errorf("delete the Namespace %s: %w", name, err)
}

func permanentNamespace(name, agentNamespace string) bool {
	switch name {
	case agentNamespace, metav1.NamespaceDefault, "fleet-default", v1alpha1.LocalNamespace, v1alpha1.SystemNamespace, v1alpha1.RegistrationNamespace:
		return true
	}
	return strings.HasPrefix(name, "kube-")
}

func includes(have, want map[string]string) bool {
	for key, value := range want {
		if got, found := have[key]; !found || got != value {
			return false
		}
	}
	return true
}

// with returns a new map that has the pairs of base, and over them those of more.
func with(base, more map[string]string) map[string]string {
	merged := make(map[string]string, len(base)+len(more))
	maps.Copy(merged, base)
	maps.Copy(merged, more)
	return merged
}

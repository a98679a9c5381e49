// Package migrate moves a hub from Rancher Fleet. [Check] says what a move would change, and [Mover] makes it, a cluster
// at a time. Each step follows from what the hub holds, so a run that was cut short is simply run again.
package migrate

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/listing"
	"github.com/fleet/fleet/internal/names"
)

// What Rancher Fleet has and we do not.
const (
	bundleValuesType     corev1.SecretType = "fleet.cattle.io/bundle-values/v1alpha1"
	deploymentValuesType corev1.SecretType = "fleet.cattle.io/bundle-deployment/v1alpha1"
	// baseValuesKey holds a Bundle's own values. Each target's are under its name.
	baseValuesKey       = "values.yaml"
	deploymentValuesKey = "values"

	deploymentFinalizer = "fleet.cattle.io/bundle-deployment-finalizer"
	scheduleFinalizer   = "fleet.cattle.io/schedule-finalizer"
	contentFinalizer    = "fleet.cattle.io/content-finalizer"
)

// deployment is a BundleDeployment that Rancher Fleet wrote.
type deployment struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		// DeploymentID starts with the name of a Content, and a colon.
		DeploymentID string           `json:"deploymentID"`
		Options      v1alpha1.Options `json:"options"`
		ValuesHash   string           `json:"valuesHash"`
	} `json:"spec"`
	Status struct {
		// Release is NAMESPACE/NAME:REVISION.
		Release   string               `json:"release"`
		Resources []v1alpha1.ObjectRef `json:"resources"`
	} `json:"status"`
}

func (d *deployment) bundle() client.ObjectKey {
	return client.ObjectKey{Namespace: d.Labels[v1alpha1.BundleNamespaceLabel], Name: d.Labels[v1alpha1.BundleNameLabel]}
}

// release returns NAMESPACE/NAME, or nothing if the agent has reported none.
func (d *deployment) release() string {
	key, _, _ := strings.Cut(d.Status.Release, ":")
	return key
}

// deploysAgent tells whether d is the one by which Rancher Fleet upgrades the cluster's agent.
func (d *deployment) deploysAgent(cluster *v1alpha1.Cluster) bool {
	return d.Name == names.Concat(v1alpha1.AgentName, cluster.Name)
}

// deploymentsIn lists Rancher Fleet's BundleDeployments in a namespace, or in all.
func deploymentsIn(ctx context.Context, hub client.Reader, namespace string) ([]*deployment, error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(v1alpha1.GroupVersion().WithKind("BundleDeploymentList"))
	var found []*deployment
	var unreadable error
	err := listing.Each(ctx, hub, list, func(item *unstructured.Unstructured) {
		if item.GetLabels()[v1alpha1.ViewLabel] != "" {
			return
		}
		d := &deployment{}
		data, err := item.MarshalJSON()
		if err == nil {
			err = json.Unmarshal(data, d)
		}
		if err != nil {
			unreadable = fmt.Errorf("read the BundleDeployment %s: %w", client.ObjectKeyFromObject(item), err)
		}
		d.ManagedFields = nil
		found = append(found, d)
	}, client.InNamespace(namespace))
	if err != nil {
		return nil, fmt.Errorf("list the BundleDeployments: %w; check that this cluster is the hub", err)
	}
	return found, unreadable
}

// all lists the objects of a kind.
func all[T client.Object](ctx context.Context, hub client.Reader, empty client.ObjectList, options ...client.ListOption) ([]T, error) {
	var items []T
	if err := listing.Each(ctx, hub, empty, func(item T) { items = append(items, item) }, options...); err != nil {
		return nil, fmt.Errorf("read the hub: %w; check that this cluster is the hub, and that you administer it", err)
	}
	return items, nil
}

// home is the namespace of a cluster's records.
func home(cluster *v1alpha1.Cluster) string {
	return names.ClusterNamespace(cluster.Namespace, cluster.Name)
}

// formerHome is the namespace of the BundleDeployments that Rancher Fleet wrote for a cluster, while it still runs the hub.
func formerHome(cluster *v1alpha1.Cluster) string {
	if cluster.Status.Namespace != "" {
		return cluster.Status.Namespace
	}
	return home(cluster)
}

// withValues returns a copy of a Bundle's spec that holds the values which Rancher Fleet keeps in a Secret.
func withValues(ctx context.Context, hub client.Reader, b *v1alpha1.Bundle) (*v1alpha1.BundleSpec, error) {
	spec := b.Spec.DeepCopy()
	if spec.ValuesHash == "" {
		return spec, nil
	}
	secret := &corev1.Secret{}
	if err := hub.Get(ctx, client.ObjectKeyFromObject(b), secret); err != nil {
		return nil, fmt.Errorf("read the Secret with its values: %w", err)
	}
	if secret.Type != bundleValuesType {
		return nil, fmt.Errorf("the Secret %s does not have the type %s", secret.Name, bundleValuesType)
	}
	spec.ValuesHash = ""
	for key, values := range secret.Data {
		if len(values) > 0 && !json.Valid(values) {
			return nil, fmt.Errorf("the key %q of the Secret %s is not JSON", key, secret.Name)
		}
	}
	setValues(&spec.Options, secret.Data[baseValuesKey])
	// The copies of the restrictions that follow may share a customization's name.
	for i := range spec.Customizations() {
		name := spec.Targets[i].Name
		if !slices.ContainsFunc(spec.Targets[:i], func(c v1alpha1.Customization) bool { return c.Name == name }) {
			setValues(&spec.Targets[i].Options, secret.Data[name])
		} else if len(secret.Data[name]) > 0 {
			return nil, fmt.Errorf("two targets are named %q, so the Secret %s does not say whose values it holds", name, secret.Name)
		}
	}
	return spec, nil
}

func setValues(options *v1alpha1.Options, values []byte) {
	if len(values) == 0 {
		return
	}
	if options.Helm == nil {
		options.Helm = &v1alpha1.HelmOptions{}
	}
	options.Helm.Values = &runtime.RawExtension{Raw: values}
}

// gitRepoOf returns the GitRepo that builds a Bundle, or nil. One from Rancher Fleet's fleet apply has none.
func gitRepoOf(ctx context.Context, hub client.Reader, b *v1alpha1.Bundle) (*v1alpha1.GitRepo, error) {
	name, repo := b.Labels[v1alpha1.RepoNameLabel], &v1alpha1.GitRepo{}
	if name == "" {
		return nil, nil
	}
	if err := hub.Get(ctx, client.ObjectKey{Namespace: b.Namespace, Name: name}, repo); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return repo, nil
}

package preview

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/controller/match"
	"github.com/fleet/fleet/internal/names"
)

// Fleet is what a hub knows about the clusters of one namespace.
type Fleet struct {
	Clusters []v1alpha1.Cluster
	Groups   []v1alpha1.ClusterGroup
}

// ReadFleet lists the clusters and groups of a namespace, sorted by name.
func ReadFleet(ctx context.Context, hub client.Reader, namespace string) (Fleet, error) {
	var clusters v1alpha1.ClusterList
	var groups v1alpha1.ClusterGroupList
	if err := hub.List(ctx, &clusters, client.InNamespace(namespace)); err != nil {
		return Fleet{}, fmt.Errorf("list the Clusters in %s: %w", namespace, err)
	}
	if err := hub.List(ctx, &groups, client.InNamespace(namespace)); err != nil {
		return Fleet{}, fmt.Errorf("list the ClusterGroups in %s: %w", namespace, err)
	}
	// A typed list leaves its items without a type.
	for i := range clusters.Items {
		clusters.Items[i].TypeMeta, clusters.Items[i].ManagedFields = typeMeta("Cluster"), nil
	}
	for i := range groups.Items {
		groups.Items[i].TypeMeta, groups.Items[i].ManagedFields = typeMeta("ClusterGroup"), nil
	}
	slices.SortFunc(clusters.Items, func(a, b v1alpha1.Cluster) int { return strings.Compare(a.Name, b.Name) })
	return Fleet{Clusters: clusters.Items, Groups: groups.Items}, nil
}

// Plan is what the clusters that a Bundle targets would get.
type Plan struct {
	Content     Content
	Deployments []BundleDeployment
	// Failures has an error for each cluster whose values could not be templated. Such a cluster stops no other.
	Failures []error
}

// Target plans a Bundle object, given its content as [bundle.FromSpec] read it.
func (f Fleet) Target(ctx context.Context, object *v1alpha1.Bundle, content *bundle.Bundle, limits bundle.Limits) (*Plan, error) {
	matcher, err := match.Compile(&object.Spec)
	if err != nil {
		return nil, err
	}
	// The options must be those of the files as the Content holds them, remote inputs included.
	inline, err := content.InlineSpec()
	if err != nil {
		return nil, err
	}
	if content, _, err = bundle.FromSpec(ctx, &inline, bundle.ReadOptions{Limits: limits}); err != nil {
		return nil, err
	}
	plan := &Plan{}
	if plan.Content, err = newContent(inline.Resources); err != nil {
		return nil, err
	}
	for _, cluster := range f.Clusters {
		choice := choose(matcher, Cluster{Cluster: cluster, Groups: match.GroupsOf(&cluster, f.Groups)})
		if !choice.Deploy {
			continue
		}
		deployment := newDeployment(object, &cluster)
		resolved, err := choice.Resolve(content, object.Spec.Settings())
		if err == nil {
			deployment.Spec, err = newDeploymentSpec(plan.Content.Name, resolved)
		}
		if err != nil {
			plan.Failures = append(plan.Failures, fmt.Errorf("bundle %s on cluster %s: %w", object.Name, cluster.Name, err))
			continue
		}
		plan.Deployments = append(plan.Deployments, deployment)
	}
	return plan, nil
}

func newDeployment(object *v1alpha1.Bundle, cluster *v1alpha1.Cluster) BundleDeployment {
	return BundleDeployment{
		TypeMeta: typeMeta("BundleDeployment"),
		ObjectMeta: metav1.ObjectMeta{
			Name:      object.Name,
			Namespace: cmp.Or(cluster.Status.Namespace, names.ClusterNamespace(cluster.Namespace, cluster.Name)),
			Labels: map[string]string{
				bundleNameLabel:       object.Name,
				bundleNamespaceLabel:  object.Namespace,
				v1alpha1.ClusterLabel: cluster.Name,
				clusterNamespaceLabel: cluster.Namespace,
			},
		},
	}
}

// Package status lists the sources, bundles, clusters and deployments of a hub, with the state of each, and follows them.
package status

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/report/snapshot"
)

// Report is the state of what a [Query] asks for.
type Report struct {
	Sources     []Source     `json:"sources"`
	Bundles     []Bundle     `json:"bundles"`
	Clusters    []Cluster    `json:"clusters"`
	Deployments []Deployment `json:"deployments,omitzero"`
}

// Health is what sources, bundles and clusters have in common.
type Health struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// State is Ready, or the worst state of the object's deployments, or the reason for which it has none.
	State   string          `json:"state"`
	Reason  v1alpha1.Reason `json:"reason,omitempty"`
	Message string          `json:"message,omitempty"`
	// Ready and Desired count deployments, each being one bundle on one cluster.
	Ready   int `json:"ready"`
	Desired int `json:"desired"`
}

// Source is a GitRepo, an OCIRepo or a HelmOp.
type Source struct {
	Kind v1alpha1.SourceKind `json:"kind"`
	Health
	// Revision is a commit, a set or a chart's version.
	Revision string `json:"revision,omitempty"`
}

// Bundle is a Bundle.
type Bundle struct {
	Health
	// Artifact is REPOSITORY@DIGEST, and Commit is the commit that introduced it.
	Artifact string `json:"artifact,omitempty"`
	Commit   string `json:"commit,omitempty"`
}

// Cluster is a Cluster.
type Cluster struct {
	Health
	Labels            map[string]string `json:"labels,omitempty"`
	AgentVersion      string            `json:"agentVersion,omitempty"`
	KubernetesVersion string            `json:"kubernetesVersion,omitempty"`
	Nodes             int32             `json:"nodes"`
	ReadyNodes        int32             `json:"readyNodes"`
	// OfflineSince is the last heartbeat of an offline cluster.
	OfflineSince *metav1.Time `json:"offlineSince,omitempty"`
}

// Deployment is one bundle on one cluster. Both are NAMESPACE/NAME.
type Deployment struct {
	Bundle  string          `json:"bundle"`
	Cluster string          `json:"cluster"`
	State   v1alpha1.State  `json:"state"`
	Reason  v1alpha1.Reason `json:"reason,omitempty"`
	Message string          `json:"message,omitempty"`
	// Artifact and Customizations are what the cluster was last sent.
	Artifact       string                    `json:"artifact,omitempty"`
	Customizations []string                  `json:"customizations,omitempty"`
	Troubled       []v1alpha1.TroubledObject `json:"troubled,omitempty"`
}

// Of reports on every source, bundle and cluster of a snapshot, in no order.
func Of(hub *snapshot.Hub) *Report {
	return &Report{
		Sources:  each(slices.Collect(maps.Values(hub.Sources)), sourceRow),
		Bundles:  each(slices.Collect(maps.Values(hub.Bundles)), bundleRow),
		Clusters: each(slices.Collect(maps.Values(hub.Clusters)), clusterRow),
	}
}

// Key names the object.
func (h Health) Key() snapshot.Key { return snapshot.Key{Namespace: h.Namespace, Name: h.Name} }

func sourceRow(source v1alpha1.Source) Source {
	status := source.SharedStatus()
	return Source{Kind: source.SourceKind(), Health: healthOf(source, status.Conditions, status.Summary, status.Display.State), Revision: snapshot.Revision(source)}
}

func bundleRow(b *v1alpha1.Bundle) Bundle {
	row := Bundle{Health: healthOf(b, b.Status.Conditions, b.Status.Summary, b.Status.Display.State), Commit: b.Labels[v1alpha1.CommitLabel]}
	if b.Spec.Artifact != nil {
		row.Artifact = b.Spec.Artifact.Reference()
	}
	return row
}

func clusterRow(c *v1alpha1.Cluster) Cluster {
	agent := c.Status.Agent
	row := Cluster{
		Health: healthOf(c, c.Status.Conditions, c.Status.Summary, c.Status.Display.State), Labels: c.Labels,
		AgentVersion: agent.Version, KubernetesVersion: agent.KubernetesVersion, Nodes: agent.Nodes, ReadyNodes: agent.ReadyNodes,
	}
	if agent.Offline {
		row.OfflineSince = agent.LastSeen
	}
	return row
}

// DeploymentOf describes a deployment of a snapshot.
func DeploymentOf(d snapshot.Deployment) Deployment {
	row := Deployment{Bundle: d.Bundle.String(), Cluster: d.Cluster.String(), State: d.State, Reason: d.Reason, Message: d.Message}
	if d.Entry != nil {
		row.Artifact, row.Customizations = d.Entry.Artifact, d.Entry.Customizations
	}
	if d.Line != nil && d.State != v1alpha1.StateOffline {
		row.Troubled = d.Line.Troubled
	}
	return row
}

func healthOf(object metav1.Object, list []v1alpha1.Condition, summary v1alpha1.Summary, state string) Health {
	ready := conditions.Get(list, v1alpha1.ConditionReady)
	health := Health{
		Namespace: object.GetNamespace(), Name: object.GetName(), State: state, Reason: ready.Reason, Message: ready.Message,
		Ready: summary.Ready, Desired: summary.DesiredReady,
	}
	switch {
	case ready.ObservedGeneration != object.GetGeneration():
		health.State, health.Reason = "Unknown", ""
		health.Message = "the controller has not seen the latest change; if this lasts, check that fleet-controller is running"
	case ready.Status == metav1.ConditionTrue:
		health.State, health.Reason = string(v1alpha1.StateReady), ""
	}
	return health
}

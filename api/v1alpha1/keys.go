package v1alpha1

import corev1 "k8s.io/api/core/v1"

// Labels.
const (
	// RepoNameLabel on a Bundle names the GitRepo that it was built for.
	RepoNameLabel = "fleet.cattle.io/repo-name"
	// HelmOpNameLabel and OCIRepoNameLabel do the same for the other kinds of source.
	HelmOpNameLabel  = "fleet.cattle.io/fleet-helm-name"
	OCIRepoNameLabel = "fleet.cattle.io/oci-repo-name"
	// BundleNameLabel and BundleNamespaceLabel name the Bundle of a BundleDeployment or a ControllerRevision.
	BundleNameLabel      = "fleet.cattle.io/bundle-name"
	BundleNamespaceLabel = "fleet.cattle.io/bundle-namespace"
	// ClusterNamespaceLabel, with ClusterLabel, names the Cluster of a BundleDeployment.
	ClusterNamespaceLabel = "fleet.cattle.io/cluster-namespace"
	// ViewLabel tells our BundleDeployments from those that Rancher Fleet wrote.
	ViewLabel = "fleet.cattle.io/view"
	// CommitLabel on a Bundle names the commit that introduced its digest.
	CommitLabel = "fleet.cattle.io/commit"
	// ManagedLabel marks the hub objects that the controller made.
	ManagedLabel = "fleet.cattle.io/managed"
	// ClusterLabel on a self-registered Cluster holds its name.
	ClusterLabel = "fleet.cattle.io/cluster"
	// DisplayNameLabel on a Cluster is a second name that a target's clusterName matches.
	DisplayNameLabel = "management.cattle.io/cluster-display-name"
	// ShardLabel on a source or an inline Bundle names the builder that is to build it.
	ShardLabel = "fleet.cattle.io/shard-ref"
	// ExportableLabel set to "true" on a Secret or ConfigMap lets the hub copy it to clusters.
	ExportableLabel = "fleet.cattle.io/exportable"
)

// Annotations.
const (
	// ClusterAnnotation and ClusterNamespaceAnnotation on a cluster's namespace name its Cluster.
	ClusterAnnotation          = "fleet.cattle.io/cluster"
	ClusterNamespaceAnnotation = "fleet.cattle.io/cluster-namespace"
	// PollNowAnnotation on a source, with any value, has its newest revision read. The builder then removes it.
	PollNowAnnotation = "fleet.cattle.io/poll-now"
	// PathAnnotation on a Bundle holds its path in the source.
	PathAnnotation = "fleet.cattle.io/path"
	// BuiltSpecAnnotation on a Bundle holds a hash of its spec as the builder wrote it, which exposes later edits.
	BuiltSpecAnnotation = "fleet.cattle.io/built-spec"
	// ApproveRemovalAnnotation on a Bundle releases a held removal. Its value is the code that the Bundle's
	// RemovalHeld message gives.
	ApproveRemovalAnnotation = "fleet.cattle.io/approve-removal"
	// RolloutPausedAnnotation set to "true" on a Bundle pauses it, without an edit of the spec that the builder owns.
	RolloutPausedAnnotation = "fleet.cattle.io/rollout-paused"
	// UndoAnnotation on a Bundle holds an [Undo].
	UndoAnnotation = "fleet.cattle.io/undo"
	// RetryAnnotation on a Bundle names a rejected digest that may roll out again. The controller then removes it.
	RetryAnnotation = "fleet.cattle.io/retry"
	// PruneAnnotation on a Cluster lists orphans to uninstall, as NAMESPACE/NAME with commas between. The controller
	// writes their removals, and then removes it.
	PruneAnnotation = "fleet.cattle.io/prune"
	// AllowRegistrationAnnotation set to "true" on a Cluster lets one more agent register as it.
	AllowRegistrationAnnotation = "fleet.cattle.io/allow-registration"
)

// Keys that steer how the hub manages a Cluster's agent.
const (
	// ClusterManagementLabel on a Cluster, with any value, stops the hub from installing or upgrading its agent.
	ClusterManagementLabel = "fleet.cattle.io/cluster-management"
	// NonManagedAgentLabel on a Cluster, with any value, stops the hub from upgrading its agent.
	NonManagedAgentLabel = "fleet.cattle.io/non-managed-agent"
	// SharedWithAnnotation on a kubeconfig's Secret lists the other namespaces whose Clusters may use it, with
	// commas between.
	SharedWithAnnotation = "fleet.cattle.io/shared-with"
)

// ReservedKeys lists the labels and annotations by which Fleet finds or steers a Bundle. No fleet.yaml can set them.
func ReservedKeys() []string {
	return []string{
		RepoNameLabel, HelmOpNameLabel, OCIRepoNameLabel, CommitLabel, PathAnnotation, BuiltSpecAnnotation,
		ApproveRemovalAnnotation, RolloutPausedAnnotation, UndoAnnotation, RetryAnnotation,
	}
}

// Finalizers. They have Rancher Fleet's names, so that objects it stored can be deleted.
const (
	GitRepoFinalizer = "fleet.cattle.io/gitrepo-finalizer"
	OCIRepoFinalizer = "fleet.cattle.io/ocirepo-finalizer"
	HelmOpFinalizer  = "fleet.cattle.io/helmop-finalizer"
	BundleFinalizer  = "fleet.cattle.io/bundle-finalizer"
	ClusterFinalizer = "fleet.cattle.io/cluster-finalizer"
)

// RegistrationFinalizer holds a ClusterRegistration until its answer is deleted. An agent sets it, to save a write.
const RegistrationFinalizer = "fleet.cattle.io/registration-finalizer"

// Default namespaces.
const (
	// SystemNamespace is where the programs run.
	SystemNamespace = "cattle-fleet-system"
	// RegistrationNamespace is where the hub leaves credentials and public keys for agents to collect.
	RegistrationNamespace = "cattle-fleet-clusters-system"
	// LocalNamespace holds the Cluster "local", which is the hub itself.
	LocalNamespace = "fleet-local"
)

// AgentName names the ServiceAccount and the heartbeat Lease in each cluster's namespace on the hub.
const AgentName = "fleet-agent"

// The Secrets that name a namespace's own registry.
const (
	// OCIStorageSecretType is the type of a Secret that says how a namespace's sources and agents reach a registry.
	OCIStorageSecretType corev1.SecretType = "fleet.cattle.io/bundle-oci-storage/v1alpha1"
	// DefaultOCIStorageSecret is the one that a GitRepo publishes with, if it exists and the GitRepo names none.
	DefaultOCIStorageSecret = "ocistorage"
)

package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Cluster stands for one cluster that runs an agent. Targets match its name and labels.
//
// +kubebuilder:object:root=true
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Bundles-Ready",type=string,JSONPath=`.status.display.readyBundles`
// +kubebuilder:printcolumn:name="Last-Seen",type=string,JSONPath=`.status.agent.lastSeen`
// +kubebuilder:printcolumn:name="Agent",type=string,JSONPath=`.status.agent.version`,priority=1
// +kubebuilder:printcolumn:name="Strict",type=boolean,JSONPath=`.status.agent.strict`,priority=1
// +kubebuilder:printcolumn:name="Kubernetes",type=string,JSONPath=`.status.agent.kubernetesVersion`,priority=1
// +kubebuilder:printcolumn:name="Ready-Nodes",type=integer,JSONPath=`.status.agent.readyNodes`,priority=1
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.agent.nodes`,priority=1
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Cluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec identifies the cluster and holds its own values.
	Spec ClusterSpec `json:"spec,omitempty"`
	// Status describes its agent and its bundles.
	Status ClusterStatus `json:"status,omitempty,omitzero"`
}

// ClusterSpec identifies a cluster and holds its own values.
//
// +kubebuilder:validation:XValidation:rule="!has(self.mirrorsOnly) || !self.mirrorsOnly || has(self.mirrors) && size(self.mirrors) > 0",message="mirrorsOnly is set and there are no mirrors, so nothing could be pulled; give a mirror"
type ClusterSpec struct {
	// Paused keeps the cluster on what it has.
	Paused bool `json:"paused,omitempty"`
	// ClientID binds the Cluster to the agent that registers with the same ID.
	ClientID string `json:"clientID,omitempty"`
	// TemplateValues are what templates read as .ClusterValues.
	// +nullable
	// +kubebuilder:pruning:PreserveUnknownFields
	TemplateValues *runtime.RawExtension `json:"templateValues,omitempty"`
	// Mirrors are where the agent looks for artifacts, in order, after those of its own chart and before the registry
	// that an entry names. A strict agent ignores them.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	Mirrors []RegistryMirror `json:"mirrors,omitempty"`
	// MirrorsOnly keeps the agent from the registry that an entry names.
	MirrorsOnly bool `json:"mirrorsOnly,omitempty"`
	// KubeConfigSecret names a Secret whose key "value" is a kubeconfig, with which the hub installs the agent. Its
	// keys "apiServerURL" and "apiServerCA", if present, replace the hub's address for this agent.
	KubeConfigSecret string `json:"kubeConfigSecret,omitempty"`
	// KubeConfigSecretNamespace is that Secret's namespace, if it is not the Cluster's. The Secret must then list the
	// Cluster's namespace in its annotation fleet.cattle.io/shared-with.
	KubeConfigSecretNamespace string `json:"kubeConfigSecretNamespace,omitempty"`
	// RedeployAgentGeneration has the hub install the agent again whenever it changes.
	RedeployAgentGeneration int64 `json:"redeployAgentGeneration,omitempty"`
	// PrivateRepoURL replaces the registry in the name of the agent's image, when the hub installs or upgrades it.
	// +kubebuilder:validation:MaxLength=253
	PrivateRepoURL string `json:"privateRepoURL,omitempty"`
	AgentSettings  `json:",inline"`
}

// AgentSettings shape an agent that the hub installs. They need kubeConfigSecret.
type AgentSettings struct {
	// AgentNamespace is where the agent runs. The default is cattle-fleet-system.
	AgentNamespace string `json:"agentNamespace,omitempty"`
	// AgentEnvVars are added to the agent's environment.
	// +nullable
	AgentEnvVars []corev1.EnvVar `json:"agentEnvVars,omitempty"`
	// AgentTolerations are added to those of the agent's pod.
	// +nullable
	AgentTolerations []corev1.Toleration `json:"agentTolerations,omitempty"`
	// AgentAffinity is the pod's affinity.
	// +nullable
	AgentAffinity *corev1.Affinity `json:"agentAffinity,omitempty"`
	// AgentResources replace the agent's default requests.
	// +nullable
	AgentResources *corev1.ResourceRequirements `json:"agentResources,omitempty"`
	// AgentPullSecrets name Secrets, in the agent's namespace, with which to pull its image.
	// +nullable
	AgentPullSecrets []corev1.LocalObjectReference `json:"agentPullSecrets,omitempty"`
	// HostNetwork runs the agent in its node's network, so that it can deploy the cluster's network plugin.
	// +nullable
	HostNetwork *bool `json:"hostNetwork,omitempty"`
	// AgentSchedulingCustomization protects the agent's pod from preemption and eviction.
	// +nullable
	AgentSchedulingCustomization *AgentScheduling `json:"agentSchedulingCustomization,omitempty"`
}

// AgentScheduling protects an agent's pod from preemption and eviction.
type AgentScheduling struct {
	// PriorityClass is created for the agent.
	PriorityClass *AgentPriorityClass `json:"priorityClass,omitempty"`
	// PodDisruptionBudget is created for the agent.
	PodDisruptionBudget *AgentDisruptionBudget `json:"podDisruptionBudget,omitempty"`
}

// AgentPriorityClass describes the PriorityClass of an agent.
type AgentPriorityClass struct {
	// Value is the priority.
	Value int32 `json:"value,omitempty"`
	// PreemptionPolicy is PreemptLowerPriority, the default, or Never.
	// +nullable
	PreemptionPolicy *corev1.PreemptionPolicy `json:"preemptionPolicy,omitempty"`
}

// AgentDisruptionBudget describes the PodDisruptionBudget of an agent. Give one of the two, as a number or a percentage.
type AgentDisruptionBudget struct {
	// MinAvailable is how many of the agent's pods must stay.
	MinAvailable string `json:"minAvailable,omitempty"`
	// MaxUnavailable is how many may go.
	MaxUnavailable string `json:"maxUnavailable,omitempty"`
}

// RegistryMirror is another place to find the repositories under a prefix.
type RegistryMirror struct {
	// From is the prefix that is mirrored, as HOST or HOST/PREFIX.
	// +kubebuilder:validation:MinLength=1
	From string `json:"from"`
	// To is what replaces it.
	// +kubebuilder:validation:MinLength=1
	To string `json:"to"`
	// CA holds PEM certificates to trust beside the system's.
	CA string `json:"ca,omitempty"`
	// PlainHTTP reaches the mirror without TLS.
	PlainHTTP bool `json:"plainHTTP,omitempty"`
	// SecretName names a Secret in the Cluster's namespace with the keys username and password. It needs the label
	// fleet.cattle.io/exportable=true.
	SecretName string `json:"secretName,omitempty"`
}

// ClusterStatus describes a cluster's agent and its bundles.
type ClusterStatus struct {
	// ObservedGeneration is the metadata.generation that the status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions are Ready, Reconciling, Stalled, Warnings and Imported.
	// +listType=map
	// +listMapKey=type
	Conditions []Condition `json:"conditions,omitempty"`
	// Namespace is the cluster's own namespace on the hub, which holds its records.
	Namespace string `json:"namespace,omitempty"`
	// Summary counts the cluster's bundles by state.
	Summary Summary `json:"summary,omitempty"`
	// DesiredReadyGitRepos counts the GitRepos that have a bundle for the cluster.
	// +optional
	DesiredReadyGitRepos int `json:"desiredReadyGitRepos"`
	// ReadyGitRepos counts those whose bundles are all Ready on it.
	// +optional
	ReadyGitRepos int `json:"readyGitRepos"`
	// DesiredReadyHelmOps counts the HelmOps that have a bundle for the cluster.
	// +optional
	DesiredReadyHelmOps int `json:"desiredReadyHelmOps"`
	// ReadyHelmOps counts those that are Ready on it.
	// +optional
	ReadyHelmOps int `json:"readyHelmOps"`
	// ResourceCounts counts the objects of its bundles by state.
	ResourceCounts ResourceCounts `json:"resourceCounts,omitempty,omitzero"`
	// Scheduled is true if a Schedule says when the cluster may change.
	Scheduled bool `json:"scheduled,omitempty"`
	// ActiveSchedule is true while one of its windows is open.
	ActiveSchedule bool `json:"activeSchedule,omitempty"`
	// Agent describes the agent.
	Agent AgentStatus `json:"agent,omitempty"`
	// Display holds short texts for tables.
	Display ClusterDisplay `json:"display,omitempty"`
}

// AgentStatus describes a cluster's agent.
type AgentStatus struct {
	// LastSeen is the agent's latest heartbeat when the status was written. A heartbeat alone causes no write, so
	// while the cluster is not Offline there have been later ones.
	// +nullable
	LastSeen *metav1.Time `json:"lastSeen,omitempty"`
	// Offline is true once the heartbeat has stopped.
	Offline     bool `json:"offline,omitempty"`
	AgentReport `json:",inline"`
}

// AgentReport is what an agent says about itself with each heartbeat.
type AgentReport struct {
	// Namespace is where the agent runs in its cluster.
	Namespace string `json:"namespace,omitempty"`
	// Version is the agent's version.
	Version string `json:"version,omitempty"`
	// KubernetesVersion is the version of the cluster's API server.
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
	// Nodes counts the cluster's nodes.
	Nodes int32 `json:"nodes,omitempty"`
	// ReadyNodes counts those that are Ready.
	ReadyNodes int32 `json:"readyNodes,omitempty"`
	// Image is the image in the agent's Deployment. It is empty if the agent takes no upgrade from the hub.
	// +kubebuilder:validation:MaxLength=1024
	Image string `json:"image,omitempty"`
	// Upgrading is true while that Deployment has not finished rolling out.
	Upgrading bool `json:"upgrading,omitempty"`
	// UpgradeFailure says why the new agent does not start. The old one runs meanwhile.
	// +kubebuilder:validation:MaxLength=1024
	UpgradeFailure string `json:"upgradeFailure,omitempty"`
	// ShortCredential is true while the agent has no credential that would outlast months offline.
	ShortCredential bool `json:"shortCredential,omitempty"`
	// InsecureSkipTLSVerify is true if the agent does not check the hub's certificate.
	InsecureSkipTLSVerify bool `json:"insecureSkipTLSVerify,omitempty"`
	// VerificationDisabled is true if the agent installs artifacts without checking their signatures.
	VerificationDisabled bool `json:"verificationDisabled,omitempty"`
	// OwnTrustRules is true if the agent has trust rules of its own, and so follows no rotation of the hub's key.
	OwnTrustRules bool `json:"ownTrustRules,omitempty"`
	// Strict is true if the agent takes no image or registry setting from the hub, and installs nothing while the
	// builder's key alone could meet its trust rules.
	Strict bool `json:"strict,omitempty"`
	// Orphans names up to 20 Bundles, as NAMESPACE/NAME, whose releases run in the cluster although no entry asks
	// for them.
	Orphans []string `json:"orphans,omitempty"`
}

// ClusterDisplay holds short texts for tables.
type ClusterDisplay struct {
	// ReadyBundles is READY/DESIRED.
	ReadyBundles string `json:"readyBundles,omitempty"`
	// State is WaitCheckIn, Offline or the worst state of any bundle, and empty when all are Ready.
	State string `json:"state,omitempty"`
}

// ClusterList is a list of Clusters.
//
// +kubebuilder:object:root=true
type ClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Cluster `json:"items"`
}

package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// State is how far one bundle has come on one cluster.
type State string

// States. All but Offline and Removed are Rancher Fleet's.
const (
	// StateReady means that the wanted version is installed and healthy.
	StateReady State = "Ready"
	// StateNotReady means that the wanted version is installed, but some object is not healthy.
	StateNotReady State = "NotReady"
	// StatePending means that the cluster is targeted but has no entry yet.
	StatePending State = "Pending"
	// StateOutOfSync means that the cluster is kept on an older entry.
	StateOutOfSync State = "OutOfSync"
	// StateModified means that live objects differ from the release.
	StateModified State = "Modified"
	// StateWaitApplied means that the agent has not installed the entry yet.
	StateWaitApplied State = "WaitApplied"
	// StateErrApplied means that the agent could not install the entry.
	StateErrApplied State = "ErrApplied"
	// StateOffline means that the agent's heartbeat has stopped, so nothing is known.
	StateOffline State = "Offline"
	// StateRemoved is the agent's answer to an entry marked remove.
	StateRemoved State = "Removed"
)

// ObjectState is the state of one object of a release.
type ObjectState string

// States of an object.
const (
	ObjectReady       ObjectState = "Ready"
	ObjectNotReady    ObjectState = "NotReady"
	ObjectWaitApplied ObjectState = "WaitApplied"
	ObjectMissing     ObjectState = "Missing"
	ObjectModified    ObjectState = "Modified"
	ObjectUnknown     ObjectState = "Unknown"
)

// Condition types.
const (
	// ConditionReady is true when all that the object asks for runs and is healthy.
	ConditionReady = "Ready"
	// ConditionReconciling is true while Ready is false for a cause that passes unaided.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is true while Ready is false for a cause that needs a person.
	ConditionStalled = "Stalled"
	// ConditionAccepted is true when a source's spec can be acted on.
	ConditionAccepted = "Accepted"
	// ConditionGitPolling is true when the last poll of a repository worked.
	ConditionGitPolling = "GitPolling"
	// ConditionPolled is the same for an OCIRepo or a HelmOp.
	ConditionPolled = "Polled"
	// ConditionImported is false on a Cluster whose agent cannot be installed or registered, and says why.
	ConditionImported = "Imported"
	// ConditionViews is false on a Bundle that has no BundleDeployments, since the hub has too many.
	ConditionViews = "Views"
	// ConditionDeployed is true on a BundleDeployment whose release is installed, healthy or not.
	ConditionDeployed = "Deployed"
	// ConditionWarnings is true when something is likely a mistake, but stops nothing.
	ConditionWarnings = "Warnings"
)

// Condition is a standard condition that also accepts those Rancher Fleet stored, which lack a reason.
type Condition struct {
	// Type names the aspect that the condition describes.
	Type string `json:"type"`
	// Status is True, False or Unknown.
	Status metav1.ConditionStatus `json:"status"`
	// Reason is the cause in one word, for programs.
	Reason Reason `json:"reason,omitempty"`
	// Message names the object, the cause and the next step.
	Message string `json:"message,omitempty"`
	// ObservedGeneration is the metadata.generation that the condition was worked out for.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// LastTransitionTime is when Status last changed, in RFC 3339.
	LastTransitionTime string `json:"lastTransitionTime,omitempty"`
	// LastUpdateTime is when the condition last changed, in RFC 3339.
	LastUpdateTime string `json:"lastUpdateTime,omitempty"`
}

// Problem is a cause of trouble, or a warning.
type Problem struct {
	// Reason is the cause in one word, for programs.
	Reason Reason `json:"reason"`
	// Message names the file or object, the cause and the next step.
	Message string `json:"message"`
	// Path is the bundle's path in its source, if the problem is one bundle's.
	Path string `json:"path,omitempty"`
}

// Summary counts deployments, each being one bundle on one cluster, by state.
type Summary struct {
	// DesiredReady counts all deployments.
	// +optional
	DesiredReady int `json:"desiredReady"`
	// Ready counts those that run the wanted version and are healthy.
	// +optional
	Ready int `json:"ready"`
	// NotReady counts those that are installed but not healthy.
	NotReady int `json:"notReady,omitempty"`
	// WaitApplied counts those that an agent has yet to install.
	WaitApplied int `json:"waitApplied,omitempty"`
	// ErrApplied counts those that an agent could not install.
	ErrApplied int `json:"errApplied,omitempty"`
	// OutOfSync counts those that are kept on an older version.
	OutOfSync int `json:"outOfSync,omitempty"`
	// Modified counts those whose live objects differ from the release.
	Modified int `json:"modified,omitempty"`
	// Pending counts those that have not been given to their cluster yet.
	Pending int `json:"pending,omitempty"`
	// Offline counts those on clusters whose heartbeat has stopped.
	Offline int `json:"offline,omitempty"`
	// NonReadyResources holds up to ten causes, worst first, each with one example.
	NonReadyResources []NonReadyResource `json:"nonReadyResources,omitempty"`
}

// NonReadyResource is a group of deployments that are not Ready for the same cause.
type NonReadyResource struct {
	// Name is one example: a cluster as NAMESPACE/NAME on a Bundle, and a bundle elsewhere.
	Name string `json:"name,omitempty"`
	// State is the state of the group.
	State State `json:"bundleState,omitempty"`
	// Reason is the cause in one word, for programs.
	Reason Reason `json:"reason,omitempty"`
	// Message is the cause and the next step for the example.
	Message string `json:"message,omitempty"`
	// Count is how many deployments are in the group.
	Count int `json:"count,omitempty"`
	// Clusters names up to three clusters of the group.
	Clusters []string `json:"clusters,omitempty"`
	Troubles `json:",inline"`
}

// Troubles lists troubled objects in the two forms that Rancher Fleet has.
type Troubles struct {
	// NonReadyStatus lists objects that are not healthy.
	NonReadyStatus []NonReadyStatus `json:"nonReadyStatus,omitempty"`
	// ModifiedStatus lists objects that are not as their release has them.
	ModifiedStatus []ModifiedStatus `json:"modifiedStatus,omitempty"`
}

// NonReadyStatus is an object that is not healthy.
type NonReadyStatus struct {
	ObjectRef `json:",inline"`
	// Summary is its trouble.
	Summary ObjectSummary `json:"summary,omitempty"`
}

// ObjectSummary is an object's trouble.
type ObjectSummary struct {
	// State is NotReady.
	State string `json:"state,omitempty"`
	// Message says why.
	Message []string `json:"message,omitempty"`
}

// ModifiedStatus is an object that is not as its release has it.
type ModifiedStatus struct {
	ObjectRef `json:",inline"`
	// Missing is true if the object does not exist.
	Missing bool `json:"missing,omitempty"`
	// Delete is never set. It is there for scripts that were written for Rancher Fleet.
	Delete bool `json:"delete,omitempty"`
	// Patch names the fields that differ.
	Patch string `json:"patch,omitempty"`
}

// ResourceCounts counts objects, over all deployments, by state.
type ResourceCounts struct {
	// DesiredReady counts all objects.
	// +optional
	DesiredReady int `json:"desiredReady"`
	// Ready counts those that are healthy and unmodified.
	// +optional
	Ready int `json:"ready"`
	// NotReady counts those that are not healthy.
	// +optional
	NotReady int `json:"notReady"`
	// WaitApplied counts those whose wanted version is not installed.
	// +optional
	WaitApplied int `json:"waitApplied"`
	// Modified counts those that differ from their release.
	// +optional
	Modified int `json:"modified"`
	// Missing counts those that do not exist.
	// +optional
	Missing int `json:"missing"`
	// Orphaned is always 0. It is there for scripts that were written for Rancher Fleet.
	// +optional
	Orphaned int `json:"orphaned"`
	// Unknown counts those on offline clusters, and troubled ones that an agent had no room to name.
	// +optional
	Unknown int `json:"unknown"`
}

// ObjectRef names a Kubernetes object in a bundle.
type ObjectRef struct {
	// APIVersion is the object's group and version.
	APIVersion string `json:"apiVersion,omitempty"`
	// Kind is the object's kind.
	Kind string `json:"kind,omitempty"`
	// Namespace is empty for a cluster-scoped object.
	Namespace string `json:"namespace,omitempty"`
	// Name is the object's name.
	Name string `json:"name,omitempty"`
}

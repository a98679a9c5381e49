package v1alpha1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// MaxRecordEntries is how many entries one record holds. A cluster with more bundles has more records.
const MaxRecordEntries = 32

// ClusterRecord lists what one cluster should run, and how that is going. It lives in the cluster's own namespace on
// the hub. The controller writes the spec, and the cluster's agent the status.
//
// +kubebuilder:object:root=true
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.metadata.annotations.fleet\.cattle\.io/cluster`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterRecord struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what the cluster should run.
	Spec ClusterRecordSpec `json:"spec,omitempty"`
	// Status is the agent's answer.
	Status ClusterRecordStatus `json:"status,omitempty,omitzero"`
}

// ClusterRecordSpec is what a cluster should run.
type ClusterRecordSpec struct {
	// Entries holds one entry for each bundle.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Entries []Entry `json:"entries,omitempty"`
	// Facts holds the cluster facts that entries refer to.
	// +mapType=atomic
	Facts map[string]Facts `json:"facts,omitempty"`
}

// Entry tells a cluster to run one bundle, or to remove it.
type Entry struct {
	// Bundle is the Bundle as NAMESPACE/NAME.
	Bundle string `json:"bundle"`
	// Artifact is the content as REPOSITORY@DIGEST.
	Artifact string `json:"artifact,omitempty"`
	// Customizations names the artifact's customizations that apply to this cluster, in order.
	Customizations []string `json:"customizations,omitempty"`
	// Stamp names this version of the entry. It grows with every change.
	Stamp    int64 `json:"stamp"`
	Settings `json:",inline"`
	// Facts is a key of the record's facts.
	Facts string `json:"facts,omitempty"`
	// Restrictions are those of the Bundle's namespace. The agent checks the resolved options against them.
	Restrictions *Restrictions `json:"restrictions,omitempty"`
	// DependsOn lists the bundles that must be in an accepted state on this cluster before this entry is applied.
	// Where both are removed, this one goes first.
	DependsOn []EntryDependency `json:"dependsOn,omitempty"`
	// DownstreamResources names the objects of the Bundle's namespace that are copied to the cluster for this entry.
	DownstreamResources []DownstreamResource `json:"downstreamResources,omitempty"`
	// NotAfter is the end of the window in which the entry was granted, in Unix seconds. After it, the agent begins
	// no install, upgrade or uninstall for the entry.
	NotAfter int64 `json:"notAfter,omitempty"`
	// LastGood is the digest that was last Ready on this cluster, which a rollback returns to. Agents ignore it.
	LastGood string `json:"lastGood,omitempty"`
	// Remove tells the agent to uninstall the bundle. A missing entry never does.
	Remove bool `json:"remove,omitempty"`
	// After, on a removal, names bundles of the same source that are to be installed first, so that they can take
	// over its objects.
	After []string `json:"after,omitempty"`
}

// EntryDependency is a bundle that an entry waits for.
type EntryDependency struct {
	// Bundle is the Bundle as NAMESPACE/NAME.
	Bundle string `json:"bundle"`
	// AcceptedStates lists the states in which the dependency counts as met. The default is Ready.
	AcceptedStates []State `json:"acceptedStates,omitempty"`
}

// Settings are what a source imposes on all its bundles, over their own options.
type Settings struct {
	// ServiceAccount is the account, in the agent's namespace, that bundles are deployed as.
	ServiceAccount string `json:"serviceAccount,omitempty"`
	// TargetNamespace is the namespace of every release and object. A cluster-scoped object is then an error.
	TargetNamespace string `json:"targetNamespace,omitempty"`
	// KeepResources leaves the objects in place when a bundle is removed.
	KeepResources bool `json:"keepResources,omitempty"`
	// DeleteNamespace deletes a release's namespace, in the target cluster, when its bundle is removed.
	DeleteNamespace bool `json:"deleteNamespace,omitempty"`
	// CorrectDrift undoes changes that others make to the objects.
	// +nullable
	CorrectDrift *CorrectDrift `json:"correctDrift,omitempty"`
	// ForceSyncGeneration builds and deploys everything again whenever it changes.
	ForceSyncGeneration int64 `json:"forceSyncGeneration,omitempty"`
}

// ClusterRecordStatus is an agent's answer to a record.
type ClusterRecordStatus struct {
	// Entries holds one line for each entry that the agent has looked at.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Entries []EntryStatus `json:"entries,omitempty"`
}

// MaxMessageLength bounds the message of a status line, in bytes.
const MaxMessageLength = 1024

// EntryStatus is an agent's answer to one entry. It counts only for the entry with an equal stamp.
type EntryStatus struct {
	// Bundle is the Bundle as NAMESPACE/NAME.
	// +kubebuilder:validation:MaxLength=317
	Bundle string `json:"bundle"`
	// Stamp is that of the entry which the line answers.
	Stamp int64 `json:"stamp"`
	// State is Ready, NotReady, Modified, WaitApplied, ErrApplied or Removed.
	// +kubebuilder:validation:MaxLength=32
	State State `json:"state"`
	// Reason is the cause of any state but Ready and Removed, in one word.
	// +kubebuilder:validation:MaxLength=64
	Reason Reason `json:"reason,omitempty"`
	// Message names the object, the cause and the next step.
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message,omitempty"`
	// Objects counts the objects of the installed release.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000
	Objects int `json:"objects,omitempty"`
	// Troubled names the first ten of them that are not healthy, or not as the release has them.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10
	Troubled []TroubledObject `json:"troubled,omitempty"`
	// MoreTroubled counts the rest of those.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000
	MoreTroubled int `json:"moreTroubled,omitempty"`
}

// Equal reports whether two status lines say the same.
func (s EntryStatus) Equal(other EntryStatus) bool {
	return s.Bundle == other.Bundle && s.Stamp == other.Stamp && s.State == other.State &&
		s.Reason == other.Reason && s.Message == other.Message &&
		s.Objects == other.Objects && s.MoreTroubled == other.MoreTroubled && slices.Equal(s.Troubled, other.Troubled)
}

// Bounds on the troubled objects of a status line: their number, and the bytes of each one's message.
const (
	MaxTroubledObjects = 10
	MaxObjectMessage   = 512
)

// TroubledObject is an object that is not healthy, or not as its release has it.
type TroubledObject struct {
	ObjectRef `json:",inline"`
	// State is NotReady, Missing, Modified or Orphaned.
	// +kubebuilder:validation:MaxLength=32
	State ObjectState `json:"state"`
	// Message is the object's trouble, or the fields that differ. It never holds a Secret's values.
	// +kubebuilder:validation:MaxLength=512
	Message string `json:"message,omitempty"`
}

// ClusterRecordList is a list of ClusterRecords.
//
// +kubebuilder:object:root=true
type ClusterRecordList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterRecord `json:"items"`
}

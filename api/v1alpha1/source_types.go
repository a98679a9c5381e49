package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// SourceStatus is the status that all kinds of source share.
type SourceStatus struct {
	// ObservedGeneration is the metadata.generation that the conditions describe.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions are Ready, Reconciling, Stalled, Accepted and Warnings, and GitPolling on a GitRepo or Polled on the others.
	// +listType=map
	// +listMapKey=type
	Conditions []Condition `json:"conditions,omitempty"`
	// Summary counts the deployments of the source's bundles by state.
	Summary Summary `json:"summary,omitempty,omitzero"`
	// ResourceCounts counts the objects of all deployments by state.
	ResourceCounts ResourceCounts `json:"resourceCounts,omitempty,omitzero"`
	// PerClusterResourceCounts holds the same for each cluster, by NAMESPACE/NAME, if there are at most 100.
	PerClusterResourceCounts map[string]ResourceCounts `json:"perClusterResourceCounts,omitempty"`
	// Resources lists up to 200 objects that the bundles render to, troubled ones first.
	Resources []SourceResource `json:"resources,omitempty"`
	// Reread asks the builder to read the source afresh, after the hub was found to be restored from a backup. The
	// builder answers with the same value in its report.
	Reread string `json:"reread,omitempty"`
	// DesiredReadyClusters counts the clusters that should run some bundle of the source.
	// +optional
	DesiredReadyClusters int `json:"desiredReadyClusters"`
	// ReadyClusters counts those on which all its bundles are Ready.
	// +optional
	ReadyClusters int `json:"readyClusters"`
	// Display holds short texts for tables.
	Display SourceDisplay `json:"display,omitempty,omitzero"`
	// Build is the builder's report.
	Build *SourceBuild `json:"build,omitempty"`
	// LastDelivery is the last change that became Ready on every cluster that was online.
	LastDelivery *SourceDelivery `json:"lastDelivery,omitempty"`
}

// SourceChange is a revision that changes some bundle.
type SourceChange struct {
	// Revision is a commit, the digest of a set, or a chart's version.
	Revision string `json:"revision"`
	// FoundAt is when the builder first saw it.
	FoundAt metav1.MicroTime `json:"foundAt"`
}

// SourceDelivery is a change that has arrived.
type SourceDelivery struct {
	SourceChange `json:",inline"`
	// ReadyAt is when the controller first saw it Ready on every cluster that was online.
	ReadyAt metav1.MicroTime `json:"readyAt"`
}

// SourceResource is one object of a source, over all its clusters.
type SourceResource struct {
	ObjectRef `json:",inline"`
	// ID is NAMESPACE/NAME, or NAME.
	ID string `json:"id,omitempty"`
	// Type is the kind in lower case, after its group and a dot.
	Type string `json:"type,omitempty"`
	// State is the object's worst state on any cluster.
	State ObjectState `json:"state,omitempty"`
	// Message is its trouble on one of them.
	Message string `json:"message,omitempty"`
	// PerClusterState names up to three clusters for each state but Ready.
	PerClusterState PerClusterState `json:"perClusterState,omitempty,omitzero"`
}

// PerClusterState names clusters, as NAMESPACE/NAME, by the state of one object on them.
type PerClusterState struct {
	// NotReady names clusters where the object is not healthy.
	NotReady []string `json:"notReady,omitempty"`
	// WaitApplied names clusters where its wanted version is not installed.
	WaitApplied []string `json:"waitApplied,omitempty"`
	// Modified names clusters where it differs from its release.
	Modified []string `json:"modified,omitempty"`
	// Missing names clusters where it does not exist.
	Missing []string `json:"missing,omitempty"`
	// Orphaned is always empty. It is there for scripts that were written for Rancher Fleet.
	Orphaned []string `json:"orphaned,omitempty"`
	// Unknown names clusters that are offline.
	Unknown []string `json:"unknown,omitempty"`
}

// SourceDisplay holds short texts for tables.
type SourceDisplay struct {
	// ReadyBundleDeployments is READY/DESIRED.
	ReadyBundleDeployments string `json:"readyBundleDeployments,omitempty"`
	// State is the worst state of any deployment, and empty when all are Ready.
	State string `json:"state,omitempty"`
	// Message is the message of the Ready condition.
	Message string `json:"message,omitempty"`
	// Error is true when the source needs a person.
	Error bool `json:"error,omitempty"`
}

// MaxBuildProblems bounds each list of problems in a build report.
const MaxBuildProblems = 20

// SourceBuild is the builder's report on a source. It is written after the Bundles that it describes.
type SourceBuild struct {
	// ObservedGeneration is the metadata.generation of the source that the report is about.
	ObservedGeneration int64 `json:"observedGeneration"`
	// Rejected is why the spec cannot be acted on. The fields from Revision on then describe an earlier build.
	Rejected *Problem `json:"rejected,omitempty"`
	// FetchError is why the last poll failed. The fields from Revision on then describe an earlier build.
	FetchError *Problem `json:"fetchError,omitempty"`
	// Reread is the value of status.reread that the builder saw before it began its last successful read.
	Reread string `json:"reread,omitempty"`
	// Revision is what was last built: a commit, the digest of a set, or a chart's version.
	Revision string `json:"revision,omitempty"`
	// Change is the last revision that changed a bundle, or failed to build.
	Change *SourceChange `json:"change,omitempty"`
	// BuiltGeneration is the metadata.generation of the source that Revision was built for.
	BuiltGeneration int64 `json:"builtGeneration,omitempty"`
	// Defaults names the fields that the namespace's Policies filled in for that build, with their values.
	Defaults string `json:"defaults,omitempty"`
	// Set is the published set of the source's bundles, as REPOSITORY@DIGEST.
	Set string `json:"set,omitempty"`
	// BundlesHash identifies the Bundles that the build left on the hub.
	BundlesHash string `json:"bundlesHash,omitempty"`
	// Errors holds the first causes that kept a bundle from being published. Such a bundle keeps its last good digest.
	Errors []Problem `json:"errors,omitempty"`
	// ErrorCount counts all of them.
	ErrorCount int `json:"errorCount,omitempty"`
	// Warnings holds the first likely mistakes that did not stop the build.
	Warnings []Problem `json:"warnings,omitempty"`
	// WarningCount counts all of them.
	WarningCount int `json:"warningCount,omitempty"`
}

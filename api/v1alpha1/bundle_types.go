package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Bundle points at a signed artifact and says which clusters run it. The builder writes one for each bundle of a
// source; people may write their own.
//
// +kubebuilder:object:root=true
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="BundleDeployments-Ready",type=string,JSONPath=`.status.display.readyClusters`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Bundle struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what to deploy, and where.
	Spec BundleSpec `json:"spec,omitempty"`
	// Status is how far that has come.
	Status BundleStatus `json:"status,omitempty,omitzero"`
}

// BundleSpec is what to deploy, and where.
//
// Content is either an artifact alone, or inline: resources, or a remote chart, that the builder packs into one. With
// an artifact alone, options come from the artifact, and of those here only downstreamResources and the ones in
// [Settings] count.
type BundleSpec struct {
	// Artifact is the signed content.
	Artifact *Artifact `json:"artifact,omitempty"`
	// Resources are files given inline, which the builder packs and signs.
	Resources []Resource `json:"resources,omitempty"`
	Options   `json:",inline"`
	// Targets holds the customizations, followed by a copy of TargetRestrictions. Without restrictions, each entry is
	// both a target and its customization, and the first that matches a cluster applies.
	Targets []Customization `json:"targets,omitempty"`
	// TargetRestrictions are the clusters that get the bundle. Customizations never add to them.
	TargetRestrictions []Target `json:"targetRestrictions,omitempty"`
	// SourceTargets, if set, bound the clusters that get the bundle: each must match one of these as well. The builder
	// sets them where overrideTargets has replaced the source's targets.
	SourceTargets []Target `json:"sourceTargets,omitempty"`
	// TargetCustomizationMode is FirstMatch, the default, or AllMatches. Without TargetRestrictions it is always FirstMatch.
	TargetCustomizationMode CustomizationMode `json:"targetCustomizationMode,omitempty"`
	// Paused keeps every cluster on what it has.
	Paused bool `json:"paused,omitempty"`
	// Withdrawn says that the source no longer holds the bundle. It is removed from each cluster that is not paused,
	// and then deleted.
	Withdrawn bool `json:"withdrawn,omitempty"`
	// DependsOn lists bundles that must be deployed on a cluster first.
	DependsOn []Dependency `json:"dependsOn,omitempty"`
	// RolloutStrategy bounds how fast a change spreads.
	// +nullable
	RolloutStrategy *RolloutStrategy `json:"rolloutStrategy,omitempty"`
	// ValuesHash is set by Rancher Fleet, which then keeps the Helm values in a Secret. Such a Bundle is not deployed
	// until its source is built again, or fleet migrate has moved the values here.
	ValuesHash string `json:"valuesHash,omitempty"`
	// ContentsID is set by Rancher Fleet, which then keeps the files in a registry. Such a Bundle is not deployed
	// until its source is built again.
	ContentsID string `json:"contentsId,omitempty"`
}

// MaxArtifactObjects bounds the objects that an [Artifact] lists.
const MaxArtifactObjects = 100

// Artifact locates a bundle's content in a registry.
type Artifact struct {
	// Repository is HOST/PATH, with no tag.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	Repository string `json:"repository"`
	// Digest is the digest of the artifact's manifest.
	// +kubebuilder:validation:Pattern=`^sha256:[0-9a-f]{64}$`
	Digest string `json:"digest"`
	// Facts lists the cluster facts that the artifact's templates read. Clusters are sent no others.
	Facts []FactName `json:"facts,omitempty"`
	// Objects lists the first 100 objects that the bundle renders to, for any customization.
	// +kubebuilder:validation:MaxItems=100
	Objects []ObjectRef `json:"objects,omitempty"`
	// ObjectCount counts all of them.
	ObjectCount int `json:"objectCount,omitempty"`
	// PackedFrom is set by the builder on a Bundle with inline content, to the hash of the content that it packed.
	PackedFrom string `json:"packedFrom,omitempty"`
}

// Resource is one file of a bundle.
type Resource struct {
	// Name is the file's path. The default is manifests/file000.yaml and so on, by position.
	Name string `json:"name,omitempty"`
	// Content is the file, encoded as Encoding says.
	Content string `json:"content,omitempty"`
	// Encoding is empty for plain text, base64, or base64+gz.
	Encoding string `json:"encoding,omitempty"`
}

// BundleStatus is how far a Bundle has come.
type BundleStatus struct {
	// ObservedGeneration is the metadata.generation that the status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions are Ready, Reconciling, Stalled, Warnings and Views.
	// +listType=map
	// +listMapKey=type
	Conditions []Condition `json:"conditions,omitempty"`
	// Summary counts the targeted clusters by state.
	Summary Summary `json:"summary,omitempty"`
	// Display holds short texts for tables.
	Display BundleDisplay `json:"display,omitempty"`
	// Rollout says which versions are on their way, and which were rolled back.
	Rollout RolloutStatus `json:"rollout,omitempty,omitzero"`
	// Partitions describes the first 100 stages of the rollout, if spec.rolloutStrategy can hold a change back.
	Partitions []PartitionStatus `json:"partitions,omitempty"`
	// Unavailable counts the clusters that are updating or unhealthy.
	Unavailable int `json:"unavailable,omitempty"`
	// MaxUnavailable is how many may be.
	MaxUnavailable int `json:"maxUnavailable,omitempty"`
	// UnavailablePartitions counts the partitions that have started and hold the next one back.
	UnavailablePartitions int `json:"unavailablePartitions,omitempty"`
	// MaxUnavailablePartitions is how many may do so before the rollout waits.
	MaxUnavailablePartitions int `json:"maxUnavailablePartitions,omitempty"`
	// Build is the builder's report on inline content.
	Build *InlineBuild `json:"build,omitempty"`
}

// BundleDisplay holds short texts for tables.
type BundleDisplay struct {
	// ReadyClusters is READY/DESIRED.
	ReadyClusters string `json:"readyClusters,omitempty"`
	// State is the worst state of any cluster, and empty when all are Ready.
	State string `json:"state,omitempty"`
}

// InlineBuild is the builder's report on a Bundle's inline content.
type InlineBuild struct {
	// ContentHash is the hash of the content that the report is about.
	ContentHash string `json:"contentHash"`
	// Error is why that content was not published.
	Error *Problem `json:"error,omitempty"`
	// Warnings are likely mistakes that did not stop the build.
	Warnings []Problem `json:"warnings,omitempty"`
}

// BundleList is a list of Bundles.
//
// +kubebuilder:object:root=true
type BundleList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Bundle `json:"items"`
}

package v1alpha1

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
)

// FactName names a fact that a template reads: one of the five below, or one key of a map as ClusterLabels.KEY.
type FactName string

// The facts, named as templates name them.
const (
	FactClusterName        FactName = "ClusterName"
	FactClusterNamespace   FactName = "ClusterNamespace"
	FactClusterLabels      FactName = "ClusterLabels"
	FactClusterAnnotations FactName = "ClusterAnnotations"
	FactClusterValues      FactName = "ClusterValues"
)

// Key returns the name of one key of the map that n names.
func (n FactName) Key(key string) FactName { return n + "." + FactName(key) }

// Split is the reverse of [FactName.Key]. The key is empty if n names a whole fact.
func (n FactName) Split() (fact FactName, key string) {
	root, key, _ := strings.Cut(string(n), ".")
	return FactName(root), key
}

// Facts are what a bundle's templates may know about a cluster.
type Facts struct {
	// Name is the Cluster's name.
	Name string `json:"name,omitempty"`
	// Namespace is the Cluster's namespace.
	Namespace string `json:"namespace,omitempty"`
	// Labels are the Cluster's labels.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations are the Cluster's annotations.
	Annotations map[string]string `json:"annotations,omitempty"`
	// Values are the Cluster's templateValues.
	// +kubebuilder:pruning:PreserveUnknownFields
	Values *runtime.RawExtension `json:"values,omitempty"`
}

package match

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleet/fleet/api/v1alpha1"
)

// Namespaces are the namespaces, beside its own, whose clusters a Bundle may target.
type Namespaces []labels.Selector

// MappedNamespaces returns those that the mappings of a Bundle's namespace give a Bundle with these labels. A mapping
// with a missing or invalid selector gives none.
func MappedNamespaces(mappings []v1alpha1.BundleNamespaceMapping, bundleLabels map[string]string) Namespaces {
	var mapped Namespaces
	for _, mapping := range mappings {
		bundles, bundleErr := metav1.LabelSelectorAsSelector(mapping.BundleSelector)
		namespaces, namespaceErr := metav1.LabelSelectorAsSelector(mapping.NamespaceSelector)
		if bundleErr == nil && namespaceErr == nil && mapping.NamespaceSelector != nil && bundles.Matches(labels.Set(bundleLabels)) {
			mapped = append(mapped, namespaces)
		}
	}
	return mapped
}

// Include reports whether a namespace with these labels is one of n.
func (n Namespaces) Include(namespaceLabels map[string]string) bool {
	for _, selector := range n {
		if selector.Matches(labels.Set(namespaceLabels)) {
			return true
		}
	}
	return false
}

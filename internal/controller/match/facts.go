package match

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleet/fleet/api/v1alpha1"
)

// Facts returns those of cluster's facts that used names. Labels and annotations that tools keep for themselves are
// never facts.
func Facts(cluster *v1alpha1.Cluster, used []v1alpha1.FactName) v1alpha1.Facts {
	var facts v1alpha1.Facts
	if slices.Contains(used, v1alpha1.FactClusterName) {
		facts.Name = cluster.Name
	}
	if slices.Contains(used, v1alpha1.FactClusterNamespace) {
		facts.Namespace = cluster.Namespace
	}
	facts.Labels = pick(cluster.Labels, v1alpha1.FactClusterLabels, used)
	maps.DeleteFunc(facts.Labels, func(key, _ string) bool { return !visibleLabel(key) })
	facts.Annotations = pick(cluster.Annotations, v1alpha1.FactClusterAnnotations, used)
	maps.DeleteFunc(facts.Annotations, func(key, _ string) bool { return !visible(key) })
	facts.Values = pickValues(cluster.Spec.TemplateValues, used)
	if len(facts.Labels) == 0 {
		facts.Labels = nil
	}
	if len(facts.Annotations) == 0 {
		facts.Annotations = nil
	}
	return facts
}

// pick returns a copy of the keys of all, which is the map called fact, that used names.
func pick[V any](all map[string]V, fact v1alpha1.FactName, used []v1alpha1.FactName) map[string]V {
	if slices.Contains(used, fact) {
		return maps.Clone(all)
	}
	var picked map[string]V
	for _, name := range used {
		root, key := name.Split()
		if value, ok := all[key]; ok && root == fact {
			if picked == nil {
				picked = map[string]V{}
			}
			picked[key] = value
		}
	}
	return picked
}

func pickValues(values *runtime.RawExtension, used []v1alpha1.FactName) *runtime.RawExtension {
	readsValues := func(name v1alpha1.FactName) bool {
		root, _ := name.Split()
		return root == v1alpha1.FactClusterValues
	}
	var all map[string]json.RawMessage
	if values == nil || !slices.ContainsFunc(used, readsValues) || json.Unmarshal(values.Raw, &all) != nil {
		return nil
	}
	picked := pick(all, v1alpha1.FactClusterValues, used)
	raw, err := json.Marshal(picked)
	if len(picked) == 0 || err != nil {
		return nil
	}
	return &runtime.RawExtension{Raw: raw}
}

func visible(key string) bool {
	return !strings.HasPrefix(key, "kubectl.kubernetes.io/") && !strings.Contains(key, "cattle.io/")
}

func visibleLabel(key string) bool {
	return visible(key) || strings.HasPrefix(key, "fleet.cattle.io/") || strings.HasPrefix(key, "management.cattle.io/")
}

package release

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle/render"
)

// protected tells whether an object is the agent's own: its namespace, or its state, trust rules, workload or release
// in that namespace.
func protected(kind schema.GroupKind, namespace, name, agentNamespace string) bool {
	if kind == (schema.GroupKind{Kind: "Namespace"}) {
		return name == agentNamespace
	}
	name = strings.TrimPrefix(name, "sh.helm.release.v1.")
	suffix, named := strings.CutPrefix(name, v1alpha1.AgentName)
	return namespace == agentNamespace && named && (suffix == "" || suffix[0] == '-' || suffix[0] == '.')
}

// guard refuses a render that would write one of the agent's own objects.
func guard(result *render.Result, key Key, agentNamespace string) error {
	for _, object := range slices.Concat(result.CRDs, result.Hooks, result.Objects) {
		namespace := cmp.Or(object.GetNamespace(), key.Namespace)
		if protected(object.GroupVersionKind().GroupKind(), namespace, object.GetName(), agentNamespace) {
			return failf(v1alpha1.ReasonProtectedObject, "%s: %s %s is reserved for the agent in %s; rename it, or take it out of the bundle",
				object.File, object.GetKind(), object.GetName(), agentNamespace)
		}
	}
	return nil
}

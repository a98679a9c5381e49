package render

import (
	"cmp"
	"context"
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/fleet/fleet/internal/names"
)

// The marks on every object and hook.
const (
	SetIDAnnotation = "objectset.rio.cattle.io/id"
	SetHashLabel    = "objectset.rio.cattle.io/hash"
)

const resourcePolicyAnnotation = "helm.sh/resource-policy"

// SetID returns the ID that marks a bundle's objects. The scope is the Cluster's agentNamespace, and may be empty.
func SetID(bundleName, scope string) string {
	if scope == "" {
		return names.Concat("default", bundleName)
	}
	return names.Concat("default", bundleName, scope)
}

// SetHash returns the value of [SetHashLabel] for a set's ID.
func SetHash(setID string) string {
	sum := sha1.Sum([]byte(setID))
	return hex.EncodeToString(sum[:])
}

// finish takes the steps that all styles share: it forces the namespace, marks and sorts the objects, and sets the
// hooks apart.
func finish(ctx context.Context, result *Result, request Request) error {
	result.Values = request.values()
	if request.Resolved.Namespace != "" {
		if err := forceNamespace(ctx, result, request); err != nil {
			return err
		}
	}
	all, setID := result.Objects, request.setID()
	sortForInstall(all)
	result.Objects = nil
	for _, object := range all {
		object.SetLabels(with(object.GetLabels(), SetHashLabel, SetHash(setID)))
		object.SetAnnotations(with(object.GetAnnotations(), SetIDAnnotation, setID))
		if isCRD(object) && !isTrue(request.Resolved.DeleteCRDResources) {
			object.SetAnnotations(with(object.GetAnnotations(), resourcePolicyAnnotation, "keep"))
		}
		if object.isHook() {
			result.Hooks = append(result.Hooks, object)
		} else {
			result.Objects = append(result.Objects, object)
		}
	}
	return nil
}

func with(entries map[string]string, key, value string) map[string]string {
	all := make(map[string]string, len(entries)+1)
	maps.Copy(all, entries)
	all[key] = value
	return all
}

func isCRD(object Object) bool {
	return object.GroupVersionKind().GroupKind() == schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
}

// sortForInstall puts kinds in Helm's order, and those that it does not know after them by name.
func sortForInstall(objects []Object) {
	rank := make(map[string]int, len(releaseutil.InstallOrder))
	for i, kind := range releaseutil.InstallOrder {
		rank[kind] = i - len(releaseutil.InstallOrder)
	}
	slices.SortStableFunc(objects, func(a, b Object) int {
		return cmp.Or(cmp.Compare(rank[a.GetKind()], rank[b.GetKind()]), strings.Compare(a.GetKind(), b.GetKind()))
	})
}

// dropUnknownHooks leaves out the hooks that Helm would skip, and says so.
func (r *rendering) dropUnknownHooks(objects []Object) []Object {
	known := []release.HookEvent{
		release.HookPreInstall, release.HookPostInstall, release.HookPreUpgrade, release.HookPostUpgrade,
		release.HookPreRollback, release.HookPostRollback, release.HookPreDelete, release.HookPostDelete,
		release.HookTest, "test-success",
	}
	return slices.DeleteFunc(objects, func(object Object) bool {
		if !object.isHook() {
			return false
		}
		for event := range strings.SplitSeq(object.GetAnnotations()[release.HookAnnotation], ",") {
			if event = strings.TrimSpace(event); !slices.Contains(known, release.HookEvent(strings.ToLower(event))) {
				r.warn(object.place().warnf(ReasonObjectDropped,
					"%s is not deployed, since Helm has no hook %q; correct or remove its %s annotation", object.describe(), event, release.HookAnnotation))
				return true
			}
		}
		return false
	})
}

func forceNamespace(ctx context.Context, result *Result, request Request) error {
	known := newScopes(result)
	for _, object := range result.Objects {
		namespaced, err := known.namespaced(ctx, object.GroupVersionKind(), request.Cluster)
		if err != nil {
			return fmt.Errorf("find the scope of %s: %w", object.describe(), err)
		}
		if !namespaced {
			return object.place().errorf(ReasonClusterScoped,
				"invalid cluster scoped object [name=%s kind=%s apiVersion=%s] found: namespace or targetNamespace confines the bundle to %s; use defaultNamespace instead",
				object.GetName(), object.GetKind(), object.GetAPIVersion(), request.Resolved.Namespace)
		}
		object.SetNamespace(request.Resolved.Namespace)
	}
	return nil
}

// scopes tells of each kind whether its objects live in a namespace.
type scopes map[schema.GroupKind]bool

// newScopes starts with the kinds that a result defines, which no cluster need know yet.
func newScopes(result *Result) scopes {
	known := scopes{}
	for _, object := range slices.Concat(result.CRDs, result.Objects, result.Hooks) {
		if isCRD(object) {
			field := func(path ...string) string {
				value, _, _ := unstructured.NestedString(object.Object, path...)
				return value
			}
			known[schema.GroupKind{Group: field("spec", "group"), Kind: field("spec", "names", "kind")}] = field("spec", "scope") != "Cluster"
		}
	}
	return known
}

func (s scopes) namespaced(ctx context.Context, kind schema.GroupVersionKind, cluster Cluster) (bool, error) {
	if _, known := s[kind.GroupKind()]; known || cluster == nil {
		return s.offline(kind), nil
	}
	namespaced, err := cluster.Namespaced(ctx, kind)
	if err == nil {
		s[kind.GroupKind()] = namespaced
	}
	return namespaced, err
}

// offline takes a kind that is neither known nor built in to be namespaced.
func (s scopes) offline(kind schema.GroupVersionKind) bool {
	if namespaced, known := s[kind.GroupKind()]; known {
		return namespaced
	}
	return !openapi.IsCertainlyClusterScoped(kyaml.TypeMeta{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind})
}

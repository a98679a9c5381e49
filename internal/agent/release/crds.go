package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/utils/ptr"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle/render"
)

const (
	// installedByAnnotation on an object from a chart's crds/ names the Bundle that made it, and alone upgrades it.
	// On a Namespace, it names the Bundle that it was made for.
	installedByAnnotation = "fleet.cattle.io/installed-by"
	establishTimeout      = time.Minute
)

// definitions maps each kind that the CustomResourceDefinitions among objects serve to its definition.
func definitions(objects []render.Object) map[schema.GroupVersionKind]*unstructured.Unstructured {
	defined := map[schema.GroupVersionKind]*unstructured.Unstructured{}
	for i := range objects {
		object := &objects[i].Unstructured
		if object.GroupVersionKind().GroupKind() != (schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}) {
			continue
		}
		group, _, _ := unstructured.NestedString(object.Object, "spec", "group")
		kind, _, _ := unstructured.NestedString(object.Object, "spec", "names", "kind")
		field, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "versions")
		versions, _ := field.([]any)
		for _, item := range versions {
			version, _ := item.(map[string]any)
			if name, ok := version["name"].(string); ok && version["served"] == true {
				defined[schema.GroupVersionKind{Group: group, Version: name, Kind: kind}] = object
			}
		}
	}
	return defined
}

// applyChartCRDs creates the objects of a chart's crds/, and upgrades those that this Bundle created. Like Helm, it
// leaves others' alone, and never deletes one. It tells whether the cluster gained a kind.
func (d *deployment) applyChartCRDs(ctx context.Context, crds []render.Object) (gained bool, err error) {
	var awaited []schema.GroupVersionKind
	for i, crd := range crds {
		object := crd.DeepCopy()
		object.SetAnnotations(with(object.GetAnnotations(), map[string]string{installedByAnnotation: d.Owner.String()}))
		kinds, err := d.unserved(definitions(crds[i : i+1]))
		if err != nil {
			return false, err
		}
		written, err := d.put(object, func(live metav1.Object) bool {
			return !ptr.Deref(d.Resolved.Helm.DisableCRDUpgrade, false) && live.GetAnnotations()[installedByAnnotation] == d.Owner.String()
		})
		if err != nil {
			return false, fmt.Errorf("%s: %w", crd.File, err)
		}
		if written {
			awaited = append(awaited, kinds...)
		}
	}
	return len(awaited) > 0, d.awaitKinds(ctx, awaited)
}

// applyNeededCRDs makes the release's own CustomResourceDefinitions ahead of it where it has objects of their kinds,
// since Helm must know every kind before it writes anything. The release then adopts them.
func (d *deployment) applyNeededCRDs(ctx context.Context, result *render.Result) error {
	defined := definitions(result.Objects)
	kinds, err := d.unserved(defined)
	if err != nil {
		return err
	}
	users := slices.Concat(result.Objects, result.Hooks)
	kinds = slices.DeleteFunc(kinds, func(kind schema.GroupVersionKind) bool {
		return !slices.ContainsFunc(users, func(object render.Object) bool { return object.GroupVersionKind() == kind })
	})
	for _, kind := range kinds {
		object := defined[kind].DeepCopy()
		markAsOwned(object, d.key)
		if _, err := d.put(object, func(metav1.Object) bool { return true }); err != nil {
			return err
		}
	}
	return d.awaitKinds(ctx, kinds)
}

func (d *deployment) unserved(defined map[schema.GroupVersionKind]*unstructured.Unstructured) ([]schema.GroupVersionKind, error) {
	var kinds []schema.GroupVersionKind
	for kind := range defined {
		if _, err := d.deployer.mapping(kind); meta.IsNoMatchError(err) {
			kinds = append(kinds, kind)
		} else if err != nil {
			return nil, err
		}
	}
	return kinds, nil
}

// put creates an object, or merges it into the live one if mayChange allows that.
func (d *deployment) put(object *unstructured.Unstructured, mayChange func(live metav1.Object) bool) (written bool, err error) {
	info, err := d.deployer.locate(object, d.key.Namespace)
	if meta.IsNoMatchError(err) {
		return false, unknownKind(object.GroupVersionKind(), object.GetName())
	}
	if err != nil {
		return false, err
	}
	live, err := readLive(info)
	if err != nil || live != nil && !mayChange(live) {
		return false, err
	}
	helper := resource.NewHelper(info.Client, info.Mapping)
	if live == nil {
		_, err = helper.Create(info.Namespace, true, object)
		return err == nil, err
	}
	patch, err := object.MarshalJSON()
	if err == nil {
		_, err = helper.Patch(info.Namespace, info.Name, types.MergePatchType, patch, nil)
	}
	return err == nil, err
}

// awaitKinds waits until discovery lists the kinds, which is the last step of establishing them and has no watch.
func (d *deployment) awaitKinds(ctx context.Context, kinds []schema.GroupVersionKind) error {
	for _, kind := range kinds {
		err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, establishTimeout, true, func(context.Context) (bool, error) {
			_, err := d.cluster.apis.mapping(kind, time.Now())
			if meta.IsNoMatchError(err) {
				return false, nil
			}
			return err == nil, err
		})
		if failure, ok := errors.AsType[*Error](err); ok {
			return failure
		}
		if err != nil {
			return failf(v1alpha1.ReasonUnknownKind, "the cluster does not serve %s in %s within %s of its definition: %v; "+
				"see the conditions of that CustomResourceDefinition", kind.Kind, kind.GroupVersion(), establishTimeout, err)
		}
	}
	return nil
}

package release

import (
	"cmp"

	"helm.sh/helm/v3/pkg/kube"
	helmrelease "helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/fleet/fleet/internal/agent/readiness"
	"github.com/fleet/fleet/internal/bundle/render"
)

// Helm's marks on the objects of a release.
const (
	managedByLabel             = "app.kubernetes.io/managed-by"
	managedByHelm              = "Helm"
	releaseNameAnnotation      = "meta.helm.sh/release-name"
	releaseNamespaceAnnotation = "meta.helm.sh/release-namespace"
)

// ObjectSelector is the label selector of the objects in Fleet's releases.
const ObjectSelector = render.SetHashLabel + "," + managedByLabel + "=" + managedByHelm

// objectID names an object in any version of its kind.
type objectID struct {
	kind            schema.GroupKind
	namespace, name string
}

func idOf(info *resource.Info) objectID {
	return objectID{info.Mapping.GroupVersionKind.GroupKind(), info.Namespace, info.Name}
}

func refOf(info *resource.Info) readiness.Ref {
	return readiness.Ref{Resource: info.Mapping.Resource, Kind: info.Mapping.GroupVersionKind.Kind, Namespace: info.Namespace, Name: info.Name}
}

func metadataOf(info *resource.Info) metav1.Object {
	if object, ok := info.Object.(metav1.Object); ok {
		return object
	}
	return &metav1.ObjectMeta{}
}

func isHook(info *resource.Info) bool {
	return metadataOf(info).GetAnnotations()[helmrelease.HookAnnotation] != ""
}

// releaseOf returns the release that an object says it belongs to, which is zero if none.
func releaseOf(object metav1.Object) Key {
	annotations := object.GetAnnotations()
	return Key{Namespace: annotations[releaseNamespaceAnnotation], Name: annotations[releaseNameAnnotation]}
}

// markAsOwned lets a release adopt an object that has to be made before it.
func markAsOwned(object metav1.Object, key Key) {
	object.SetLabels(with(object.GetLabels(), map[string]string{managedByLabel: managedByHelm}))
	object.SetAnnotations(with(object.GetAnnotations(),
		map[string]string{releaseNamespaceAnnotation: key.Namespace, releaseNameAnnotation: key.Name}))
}

// Objects names some of the cluster's objects.
type Objects struct{ ids map[objectID]bool }

func objectsIn(list kube.ResourceList) Objects {
	objects := Objects{ids: make(map[objectID]bool, len(list))}
	for _, info := range list {
		objects.ids[idOf(info)] = true
	}
	return objects
}

func (o Objects) has(info *resource.Info) bool { return o.ids[idOf(info)] }

// split parts list into the objects that other holds too, and the rest.
func split(list, other kube.ResourceList) (shared, rest kube.ResourceList) {
	inOther := objectsIn(other)
	for _, info := range list {
		if inOther.has(info) {
			shared = append(shared, info)
		} else {
			rest = append(rest, info)
		}
	}
	return shared, rest
}

// copyOf copies a list, whose objects Helm replaces with the API server's answers.
func copyOf(list kube.ResourceList) kube.ResourceList {
	copies := make(kube.ResourceList, len(list))
	for i, info := range list {
		copies[i] = new(*info)
	}
	return copies
}

// locate finds where an object lives, and writes that namespace into it. One that names none is in defaultNamespace.
func (a *access) locate(object *unstructured.Unstructured, defaultNamespace string) (*resource.Info, error) {
	mapping, err := a.mapping(object.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	client, err := a.restClient(mapping.GroupVersionKind.GroupVersion())
	if err != nil {
		return nil, err
	}
	namespace := ""
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		namespace = cmp.Or(object.GetNamespace(), defaultNamespace)
	}
	object.SetNamespace(namespace)
	return &resource.Info{Client: client, Mapping: mapping, Namespace: namespace, Name: object.GetName(), Object: object}, nil
}

func unstructuredContent(version schema.GroupVersion) rest.ContentConfig {
	content := resource.UnstructuredPlusDefaultContentConfig()
	content.GroupVersion = &version
	return content
}

// refuseUnknownFields has the API server reject a mistyped field, which it would otherwise drop.
func refuseUnknownFields(client resource.RESTClient) resource.RESTClient {
	return resource.NewClientWithOptions(client, func(request *rest.Request) {
		request.Param("fieldValidation", metav1.FieldValidationStrict)
	})
}

// readLive returns an object as it is in the cluster, or nil.
func readLive(info *resource.Info) (metav1.Object, error) {
	live, err := resource.NewHelper(info.Client, info.Mapping).Get(info.Namespace, info.Name)
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	return meta.Accessor(live)
}

// deleteIfOwned deletes an object unless it has passed to another release or asks to be kept. The precondition holds
// against a release that takes it over in between.
func deleteIfOwned(info *resource.Info, key Key) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live, err := readLive(info)
		if live == nil || releaseOf(live) != key || live.GetAnnotations()[kube.ResourcePolicyAnno] == kube.KeepPolicy ||
			live.GetDeletionTimestamp() != nil {
			return err
		}
		_, err = resource.NewHelper(info.Client, info.Mapping).DeleteWithOptions(info.Namespace, info.Name, &metav1.DeleteOptions{
			PropagationPolicy: new(metav1.DeletePropagationBackground),
			Preconditions:     &metav1.Preconditions{ResourceVersion: new(live.GetResourceVersion())},
		})
		return ignoreNotFound(err)
	})
}

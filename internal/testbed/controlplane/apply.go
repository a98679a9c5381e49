package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"

	"github.com/fleet/fleet/charts"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// InstallCRDs applies the chart fleet-crd and waits until its kinds are served.
func (c *Cluster) InstallCRDs(ctx context.Context) error {
	files, err := fs.Glob(charts.Files, "fleet-crd/templates/*.yaml")
	if err != nil {
		return err
	}
	var stream strings.Builder
	for _, file := range files {
		data, err := fs.ReadFile(charts.Files, file)
		if err != nil {
			return err
		}
		fmt.Fprintf(&stream, "---\n%s\n", data)
	}
	return c.Apply(ctx, stream.String())
}

// Apply applies a stream of YAML documents in order, server-side, as the administrator. An object with no namespace
// goes to "default". It returns once the kinds of any CRDs in the stream are served.
func (c *Cluster) Apply(ctx context.Context, manifests string) error {
	a, err := newApplier(c)
	if err != nil {
		return err
	}
	var crds []*unstructured.Unstructured
	for decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(manifests), 4096); ; {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("read the manifests for %s: %w", c.Name, err)
		}
		if len(object.Object) == 0 {
			continue
		}
		if err := a.apply(ctx, object); err != nil {
			return fmt.Errorf("apply %s %s to %s: %w", object.GetKind(), object.GetName(), c.Name, err)
		}
		if object.GetKind() == "CustomResourceDefinition" {
			crds = append(crds, object)
		}
	}
	for _, crd := range crds {
		if err := wait.Until(ctx, func() error { return a.served(crd) }); err != nil {
			return fmt.Errorf("wait for the CRD %s on %s: %w", crd.GetName(), c.Name, err)
		}
	}
	return nil
}

type applier struct {
	objects   *dynamic.DynamicClient
	discovery *discovery.DiscoveryClient
}

func newApplier(c *Cluster) (*applier, error) {
	objects, err := dynamic.NewForConfig(c.Config())
	if err != nil {
		return nil, err
	}
	kinds, err := discovery.NewDiscoveryClientForConfig(c.Config())
	return &applier{objects: objects, discovery: kinds}, err
}

func (a *applier) apply(ctx context.Context, object *unstructured.Unstructured) error {
	resource, err := a.resource(object.GetAPIVersion(), object.GetKind())
	if err != nil {
		return err
	}
	namespace := ""
	if resource.Namespaced {
		namespace = cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)
	}
	_, err = a.objects.Resource(object.GroupVersionKind().GroupVersion().WithResource(resource.Name)).Namespace(namespace).
		Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: "sandbox", Force: true})
	return err
}

func (a *applier) resource(apiVersion, kind string) (*metav1.APIResource, error) {
	list, err := a.discovery.ServerResourcesForGroupVersion(apiVersion)
	if err != nil {
		return nil, fmt.Errorf("discover %s: %w", apiVersion, err)
	}
	for _, resource := range list.APIResources {
		if resource.Kind == kind && !strings.Contains(resource.Name, "/") {
			return &resource, nil
		}
	}
	return nil, fmt.Errorf("%s has no kind %s", apiVersion, kind)
}

// served looks in the list of all groups, which clients start from and which the API server updates last.
func (a *applier) served(crd *unstructured.Unstructured) error {
	plural, group, _ := strings.Cut(crd.GetName(), ".")
	_, lists, _, err := a.discovery.GroupsAndMaybeResources()
	if err != nil {
		return err
	}
	for groupVersion, list := range lists {
		for _, resource := range list.APIResources {
			if groupVersion.Group == group && resource.Name == plural {
				return nil
			}
		}
	}
	return errors.New("discovery does not list it")
}

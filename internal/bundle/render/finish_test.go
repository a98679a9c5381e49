package render_test

import (
	"context"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/releaseutil"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/testbed/must"
)

func definition(scope string) string {
	return `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec: {group: example.com, names: {kind: Widget}, scope: ` + scope + "}\n"
}

// fakeCluster has objects by query, and knows which kinds are cluster-scoped.
type fakeCluster struct {
	objects       map[render.Query]map[string]any
	clusterScoped string
	err           error
}

func (c fakeCluster) Lookup(_ context.Context, query render.Query) (map[string]any, error) {
	return c.objects[query], c.err
}

func (c fakeCluster) Namespaced(_ context.Context, kind schema.GroupVersionKind) (bool, error) {
	return kind.Kind != c.clusterScoped, c.err
}

func TestSetIDsAreRancherFleets(t *testing.T) {
	equal(t, "ID", render.SetID("repo-app", ""), "default-repo-app")
	equal(t, "scoped ID", render.SetID("repo-app", "local"), "default-repo-app-local")
	equal(t, "hash", render.SetHash("default-repo-app"), "c40c6eedcd5c6fc07f23ff49f2f8605e372fe548")
}

func TestObjectsAreMarkedAndSorted(t *testing.T) {
	input := files{
		"fleet.yaml": "defaultNamespace: shop",
		"a.yaml":     widget + "---\n" + deployment + "---\n" + definition("Namespaced"),
		"b.yaml":     configMap("b") + "  labels: {version: 2, empty: }\n",
		"hook.yaml":  configMap("b") + "  annotations: {helm.sh/hook: 'pre-install, Post-Upgrade'}\n",
	}
	result := input.render(t)
	equal(t, "objects", namesOf(result.Objects), []string{"ConfigMap/b", "CustomResourceDefinition/widgets.example.com", "Deployment/web", "Widget/w"})
	equal(t, "hooks", namesOf(result.Hooks), []string{"ConfigMap/b"})
	for _, object := range append(result.Objects, result.Hooks...) {
		equal(t, "ID", object.GetAnnotations()[render.SetIDAnnotation], "default-app")
		equal(t, "hash", object.GetLabels()[render.SetHashLabel], render.SetHash("default-app"))
		equal(t, "namespace", object.GetNamespace(), "")
	}
	equal(t, "labels", result.Objects[0].GetLabels(), map[string]string{"version": "2", "empty": "", render.SetHashLabel: render.SetHash("default-app")})
	findingsAre(t, result.Warnings, `warning app/b.yaml:5: version in the labels...taken as "2"`)
	equal(t, "pod template", field(t, result.Objects, "web", "spec", "template", "metadata"), "<nil>")

	policy := []string{"metadata", "annotations", "helm.sh/resource-policy"}
	equal(t, "policy", field(t, result.Objects, "widgets.example.com", policy...), "keep")
	result = input.with(files{"fleet.yaml": "deleteCRDResources: true"}).render(t)
	equal(t, "policy with deleteCRDResources", field(t, result.Objects, "widgets.example.com", policy...), "<nil>")
}

func TestNamespaceConfinesEveryObject(t *testing.T) {
	input := files{
		"fleet.yaml": "namespace: shop",
		"a.yaml":     configMap("a") + "  namespace: elsewhere\n---\n" + widget,
		"hook.yaml":  configMap("hook") + "  annotations: {helm.sh/hook: pre-install}\n",
	}
	result := input.render(t)
	for _, object := range append(result.Objects, result.Hooks...) {
		equal(t, "namespace of "+object.GetName(), object.GetNamespace(), "shop")
	}

	const refusal = "invalid cluster scoped object [name=w kind=Widget apiVersion=example.com/v1] found"
	request := input.request(t)
	request.Cluster = fakeCluster{clusterScoped: "Widget"}
	_, err := renderer.Render(t.Context(), request)
	matches(t, asFinding(t, err).Error(), "app/a.yaml:7: "+refusal, "defaultNamespace")

	ownKind := files{"fleet.yaml": "namespace: shop", "Chart.yaml": chartYAML("web"), "crds/w.yaml": definition("Cluster"), "templates/w.yaml": widget}
	matches(t, ownKind.fault(t).Error(), "app/templates/w.yaml: "+refusal)
	builtIn := input.with(files{"ns.yaml": "apiVersion: v1\nkind: Namespace\nmetadata: {name: x}\n"})
	matches(t, builtIn.fault(t).Error(), "app/ns.yaml:1: invalid cluster scoped object")
}

func TestManifestSurvivesHelmsReader(t *testing.T) {
	for _, text := range []string{"plain", "yes", "0755", "1e3", "<<", "", "a\n", "a\n\n\n", "a\n---\nb\n", " lead\n", "\x7f\u0085\x1b[0m", "# End", strings.Repeat("long ", 50)} {
		var object render.Object
		object.File = "a\nb: c"
		object.Object = map[string]any{"z": map[string]any{"last": text}}
		manifest, err := render.Manifest([]render.Object{object, object})
		must.OK(t, err)
		documents := releaseutil.SplitManifests(string(manifest))
		equal(t, "documents", len(documents), 2)
		for _, document := range documents {
			var got map[string]any
			if err := yaml.Unmarshal([]byte(document), &got); err != nil {
				t.Fatalf("%q: %v", document, err)
			}
			equal(t, "object", got, object.Object)
		}
	}
}

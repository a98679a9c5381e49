package render_test

import (
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/bundle/render"
)

func TestEveryKustomizationNameCounts(t *testing.T) {
	for _, name := range []string{"kustomization.yaml", "kustomization.yml", "Kustomization"} {
		result := files{name: "namePrefix: k-\nresources: [my file é.yaml]", "my file é.yaml": configMap("a"), "unnamed.yaml": configMap("b")}.render(t)
		equal(t, name, namesOf(result.Objects), []string{"ConfigMap/k-a"})
		equal(t, "style", result.Style, render.StyleKustomize)
	}
}

func TestKustomizePatchesTheChartAndItsHooks(t *testing.T) {
	input := chartWith("a: chart").with(files{
		"fleet.yaml":          "kustomize: {dir: env}",
		"templates/hook.yaml": configMap("hook", "a: chart") + "metadata:\n  name: hook\n  annotations: {helm.sh/hook: pre-install}\n",
		"env/extra.yaml":      configMap("extra"),
	})
	const patch = "\npatches: [{target: {name: out|hook}, patch: '- {op: replace, path: /data/a, value: patched}'}]"
	for _, resources := range []string{"resources: [extra.yaml]", "resources: [extra.yaml, ./fleet-manifests.yaml]", "bases: [extra.yaml]"} {
		result := input.with(files{"env/kustomization.yaml": resources + patch}).render(t)
		equal(t, "objects", namesOf(result.Objects), []string{"ConfigMap/extra", "ConfigMap/out"})
		equal(t, "object", field(t, result.Objects, "out", "data", "a"), "patched")
		equal(t, "hook", field(t, result.Hooks, "hook", "data", "a"), "patched")
		equal(t, "style", result.Style, render.StyleHelmKustomize)
	}
}

func TestKustomizeFaultsNameTheInnermostFile(t *testing.T) {
	base := files{"kustomization.yaml": "resources: [../base]", "../base/kustomization.yaml": "resources: [a.yaml]", "../base/a.yaml": configMap("a")}
	for want, input := range map[string]files{
		"base/a.yaml:6: invalid YAML":                                                  {"../base/a.yaml": configMap("a", "a: b: c")},
		"base/a.yaml:6: the document has no kind":                                      {"../base/a.yaml": configMap("a") + "---\nmetadata: {name: b}"},
		"base/kustomization.yaml...unknown field \"resorces\"":                         {"../base/kustomization.yaml": "resorces: [a.yaml]"},
		"base/kustomization.yaml...missing.yaml":                                       {"../base/kustomization.yaml": "resources: [missing.yaml]"},
		"base/b.yaml: ...already registered id: ConfigMap":                             {"../base/kustomization.yaml": "resources: [a.yaml, b.yaml]", "../base/b.yaml": configMap("a")},
		"app/kustomization.yaml: ...ConfigMap.v1.[noGrp]/other":                        {"kustomization.yaml": "resources: [../base]\npatches: [{path: p.yaml}]", "p.yaml": configMap("other")},
		`app/kustomization.yaml: merging from generator: ConfigMap "b" does not exist`: {"kustomization.yaml": "configMapGenerator: [{name: b, behavior: merge}]"},
		"base/kustomization.yaml: kind should be":                                      {"../base/kustomization.yaml": "kind: kustomization\nresources: [a.yaml]"},
		"app/kustomization.yaml...helm":                                                {"kustomization.yaml": "helmCharts: [{name: x}]"},
	} {
		t.Run(want, func(t *testing.T) { matches(t, base.with(input).fault(t).Error(), strings.Split(want, "...")...) })
	}
}

func TestKustomizationsReachNothingOutside(t *testing.T) {
	outside := newBait(t)
	for _, target := range []string{outside.url, outside.file, "../../../../../../../.." + outside.file, "file://" + outside.file} {
		for _, form := range []string{
			"resources: [%]", "components: [%]", "patches: [{path: %}]", "crds: [%]", "openapi: {path: %}", "transformers: [%]",
			"configMapGenerator: [{name: a, files: [key=%]}]", "secretGenerator: [{name: a, envs: [%]}]", "replacements: [{path: %}]",
			"transformers: ['{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, path: %}']",
		} {
			kustomization := strings.ReplaceAll(form, "%", target)
			_, err := renderer.Render(t.Context(), requestFor(t, files{"kustomization.yaml": kustomization}.packed()))
			message := asFinding(t, err).Error()
			matches(t, message, "app/kustomization.yaml")
			equal(t, kustomization+" quotes the file", strings.Contains(message, baitText), false)
		}
	}

	// A patch could write a reference that no walk of the files sees.
	hidden := files{
		"kustomization.yaml":   "transformers: [t]",
		"t/transformer.yaml":   "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}}",
		"t/kustomization.yaml": `{resources: [transformer.yaml], patches: [{target: {name: a}, patch: '- {op: add, path: /path, value: "` + outside.url + `"}'}]}`,
	}
	_, err := renderer.Render(t.Context(), requestFor(t, hidden.packed()))
	matches(t, asFinding(t, err).Error(), "app/t/kustomization.yaml:1: patches cannot be used")

	plugin := files{"kustomization.yaml": "generators: [g.yaml]", "g.yaml": `{apiVersion: example.com/v1, kind: Run, metadata: {name: a, annotations: {config.kubernetes.io/function: "exec: {path: /bin/true}"}}}`}
	matches(t, plugin.fault(t).Error(), "app/", "plugins disabled")

	environment := files{"kustomization.yaml": "configMapGenerator: [{name: a, envs: [a.env], options: {disableNameSuffixHash: true}}]", "a.env": "PATH\n"}
	equal(t, "a variable with no value", field(t, environment.render(t).Objects, "a", "data", "PATH"), "")
}

func TestOneBuildsSchemaDoesNotLeakIntoTheNext(t *testing.T) {
	patched := files{
		"kustomization.yaml": "resources: [web.yaml]\npatches: [{path: patch.yaml}]\n",
		"web.yaml":           deployment,
		"patch.yaml":         "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {containers: [{name: proxy, image: proxy:2}]}}}}",
	}
	custom := patched.with(files{"kustomization.yaml": patched["kustomization.yaml"] + "openapi: {path: schema.json}", "schema.json": `{"definitions": {}}`})
	containers := func(input files) int {
		return strings.Count(field(t, input.render(t).Objects, "web", "spec", "template", "spec", "containers"), "image:")
	}
	equal(t, "containers with the built-in schema", containers(patched), 2)
	equal(t, "containers with a schema that has no merge keys", containers(custom), 1)
	matches(t, custom.with(files{"schema.json": `{"definitions": 7}`}).fault(t).Error(), "app/kustomization.yaml: ")
	equal(t, "containers with the built-in schema again", containers(patched), 2)
}

package render_test

import (
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/bundle/render"
)

const deployment = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 1
  template:
    spec:
      containers:
      - {name: app, image: app:1}
      - {name: proxy, image: proxy:1}
`

const widget = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}\nspec: {parts: [{name: a}, {name: b}], size: 1}\n"

func TestRawStyleChoosesItsFiles(t *testing.T) {
	result := files{
		"a.yaml":                     configMap("a", `text: "{{ .Values.literal }}"`),
		"sub dir/ünïcode.YML":        configMap("b"),
		"c.JSON":                     `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}}`,
		"crds/d.yaml":                configMap("d"),
		"README.md":                  "# not: [yaml",
		"overlays/unused/e.yaml":     configMap("unused"),
		"nested/fleet.yaml":          "",
		"nested/deep/f.yaml":         configMap("nested"),
		"other/Chart.yaml":           chartYAML("other"),
		"other/templates/g.yaml":     "{{ fail }}",
		"templates/_helpers.tpl":     `{{ define "name" }}{{ .Values.name }}{{ end }}`,
		"templates/h.yaml":           configMap(`{{ include "name" . }}`),
		"fleet.yaml":                 "helm: {values: {name: templated}}",
		"sub dir/templates/lit.yaml": configMap("lit", `text: "{{ fail }}"`),
	}.render(t)
	equal(t, "objects", namesOf(result.Objects),
		[]string{"ConfigMap/templated", "ConfigMap/a", "ConfigMap/c", "ConfigMap/d", "ConfigMap/lit", "ConfigMap/b"})
	equal(t, "braces", field(t, result.Objects, "a", "data", "text"), "{{ .Values.literal }}")
	equal(t, "style", result.Style, render.StyleRaw)
	findingsAre(t, result.Warnings)
}

func TestOverlays(t *testing.T) {
	base := files{"fleet.yaml": "yaml: {overlays: [one, two]}", "web.yaml": deployment, "widget.yaml": widget}
	containers := []string{"spec", "template", "spec", "containers"}
	for name, test := range map[string]struct {
		files  files
		object string
		field  []string
		want   string
	}{
		"a file replaces":      {files{"overlays/one/web.yaml": configMap("web")}, "web", []string{"kind"}, "ConfigMap"},
		"a file adds":          {files{"overlays/two/new/x.yaml": configMap("x")}, "x", []string{"kind"}, "ConfigMap"},
		"the later one wins":   {files{"overlays/one/web_patch.yaml": "spec: {replicas: 2}", "overlays/two/web_patch.yaml": "spec: {replicas: 3}"}, "web", []string{"spec", "replicas"}, "3"},
		"patches follow files": {files{"overlays/one/x_patch.yaml": "data: {a: b}", "overlays/one/x.yaml": configMap("x")}, "x", []string{"data"}, "map[a:b]"},
		"a built-in kind merges lists by key": {
			files{"overlays/one/web_patch.yaml": "spec: {template: {spec: {containers: [{name: proxy, image: proxy:2}]}}}"},
			"web", containers, "[map[image:app:1 name:app] map[image:proxy:2 name:proxy]]",
		},
		"another kind replaces lists": {files{"overlays/one/widget_patch.yaml": "spec: {parts: [{name: c}], size: null}"}, "w", []string{"spec"}, "map[parts:[map[name:c]]]"},
		"a list is a JSON Patch": {
			files{"overlays/one/web_patch.yaml": "- {op: remove, path: /spec/template/spec/containers/0}"},
			"web", containers, "[map[image:proxy:1 name:proxy]]",
		},
		"later documents survive": {
			files{"web.yaml": deployment + "---\n" + configMap("second"), "overlays/one/web_patch.yaml": "spec: {replicas: 2}"},
			"second", []string{"kind"}, "ConfigMap",
		},
		"a patch finds the document that it names": {
			files{"web.yaml": deployment + "---\n" + configMap("second"), "overlays/one/web_patch.yaml": configMap("second", "a: b")},
			"second", []string{"data"}, "map[a:b]",
		},
		"large integers stay exact": {
			files{"overlays/one/widget_patch.yaml": "spec: {size: 9007199254740993}"}, "w", []string{"spec", "size"}, "9007199254740993",
		},
		"a template is patched before it runs": {
			files{"templates/t.yaml": configMap("t"), "overlays/one/templates/t_patch.yaml": `data: {a: "{{ .Release.Name }}"}`}, "t", []string{"data", "a"}, "app",
		},
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, "field", field(t, base.with(test.files).render(t).Objects, test.object, test.field...), test.want)
		})
	}
}

func TestRawFaultsNameFileAndLine(t *testing.T) {
	overlaid := files{"fleet.yaml": "yaml: {overlays: [one]}", "web.yaml": deployment}
	for want, input := range map[string]files{
		"app/a.yaml:6: invalid YAML":                                   {"a.yaml": configMap("a") + "data:\n\tkey: tab\n"},
		"app/a.yaml:6: a document must be a Kubernetes object":         {"a.yaml": configMap("a") + "---\n- a list\n"},
		"app/a.yaml:4: ...metadata.name is not a string":               {"a.yaml": configMap("123")},
		"app/a.yaml:1: the Secret has no metadata.name":                {"a.yaml": "apiVersion: v1\nkind: Secret\n"},
		"app/a.yaml:1: ...GROUP/VERSION":                               {"a.yaml": "apiVersion: a/b/c\nkind: Secret\n"},
		"app/a.yaml:5: the labels of ConfigMap \"a\" are not a map":    {"a.yaml": configMap("a") + "  labels: [x]\n"},
		"app/overlays/one/web_patch.yml: there is no app/web.yml":      overlaid.with(files{"overlays/one/web_patch.yml": "a: b"}),
		"app/overlays/one/web_patch.yaml:1: cannot patch app/web.yaml": overlaid.with(files{"overlays/one/web_patch.yaml": "- {op: remove, path: /none/x}"}),
		"app/overlays/one/web.yaml:1: invalid YAML":                    overlaid.with(files{"overlays/one/web.yaml": "a: b: c"}),
	} {
		t.Run(want, func(t *testing.T) { matches(t, input.fault(t).Error(), strings.Split(want, "...")...) })
	}
}

func TestNoObjectIsDroppedInSilence(t *testing.T) {
	for name, test := range map[string]struct {
		text    string
		objects []string
		warning string
	}{
		"no kind": {
			configMap("a") + "---\napiVersion: v1\nmetadata: {name: b}\n---\n" + configMap("c"),
			[]string{"ConfigMap/a", "ConfigMap/c"}, "warning app/x.yaml:6: the document has no kind,",
		},
		"no apiVersion": {configMap("a") + "---\nkind: Secret\n", []string{"ConfigMap/a"}, "warning app/x.yaml:6: the document has no apiVersion"},
		"in a list": {
			"kind: List\nitems:\n- {apiVersion: v1, kind: Secret, metadata: {name: a}}\n- {metadata: {name: b}}\n",
			[]string{"Secret/a"}, "warning app/x.yaml:4: the document has no kind and no apiVersion",
		},
		"twice": {
			configMap("a") + "---\n" + configMap("a") + "  namespace: default\n",
			[]string{"ConfigMap/a"}, `warning app/x.yaml:6: ConfigMap "a" is also defined at app/x.yaml:1`,
		},
		"an unknown hook": {
			configMap("a") + "---\n" + configMap("b") + "  annotations: {helm.sh/hook: crd-install}\n",
			[]string{"ConfigMap/a"}, `warning app/x.yaml:6: ConfigMap "b" is not deployed...crd-install`,
		},
		"no separator": {
			configMap("a") + "---\nkind: Secret\n" + configMap("b"),
			[]string{"ConfigMap/a", "ConfigMap/b"}, "warning app/x.yaml:8: a second kind replaces the first",
		},
	} {
		t.Run(name, func(t *testing.T) {
			result := files{"x.yaml": test.text}.render(t)
			equal(t, "objects", namesOf(result.Objects), test.objects)
			findingsAre(t, result.Warnings, test.warning)
		})
	}
}

func TestListsAreFlattened(t *testing.T) {
	result := files{
		"a.yaml": "apiVersion: v1\nkind: List\nitems:\n- {kind: List, items: [{apiVersion: v1, kind: Secret, metadata: {name: nested}}]}\n",
		"b.yaml": "apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: untyped}\n",
		"c.yaml": "apiVersion: example.com/v1\nkind: AllowList\nmetadata: {name: no-list}\n",
		"d.yaml": "apiVersion: v1\nkind: List\nitems:\n",
	}.render(t)
	equal(t, "objects", namesOf(result.Objects), []string{"Secret/nested", "ConfigMap/untyped", "AllowList/no-list"})
}

func TestAnEmptyRenderSaysWhy(t *testing.T) {
	off := files{"Chart.yaml": chartYAML("web"), "templates/a.yaml": "{{ if .Values.on }}" + configMap("a") + "{{ end }}"}
	for want, input := range map[string]files{
		"note app: renders no objects: there is no .yaml":                        {"README.md": "text"},
		"note app: renders no objects: the manifests are empty":                  {"a.yaml": "# nothing\n---\n"},
		"note app: renders no objects: the chart has no template":                off,
		"note app/kustomization.yaml: renders no objects: the kustomization bui": {"kustomization.yaml": "resources: []\nnamePrefix: a-"},
		"note app: renders no objects: nothing is left of the chart":             off.with(files{"kustomization.yaml": "namePrefix: a-"}),
	} {
		t.Run(want, func(t *testing.T) { findingsAre(t, input.render(t).Warnings, want) })
	}
}

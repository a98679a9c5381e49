package render_test

import (
	"testing"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/testbed/must"
)

func (f files) trial(t *testing.T) *render.TrialResult {
	t.Helper()
	b, err := f.read(t)
	must.OK(t, err)
	result, err := renderer.Trial(t.Context(), render.TrialRequest{Bundle: b, Name: "app", Path: bundleDir})
	must.OK(t, err)
	return result
}

func TestTrial(t *testing.T) {
	needsHost := chartWith(`host: {{ required "no host" .Values.host }}`)
	options := func(text string) files { return files{"fleet.yaml": text} }
	gated := chartWith().with(files{"templates/gated.yaml": `{{ if lookup "v1" "Secret" "a" "b" }}` + configMap("gated") + "{{ end }}"})
	const (
		namespace = "apiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n"
		fails     = "error app/templates/out.yaml:6: no host"
		excused   = "note app/templates/out.yaml:6: ...it may depend on "
		hostFact  = "helm: {values: {host: '${ .ClusterLabels.host }'}}"
		otherFact = "helm: {values: {other: '${ .ClusterLabels.other }'}}"
	)
	for name, test := range map[string]struct {
		input files
		want  []string
	}{
		"a sound chart":         {chartWith(), nil},
		"a missing value":       {needsHost, []string{fails}},
		"a value from a fact":   {needsHost.with(options(hostFact)), []string{excused + "the cluster's facts"}},
		"an unrelated fact":     {needsHost.with(options(otherFact)), []string{fails}},
		"valuesFrom":            {needsHost.with(options("helm: {valuesFrom: [{secretKeyRef: {name: a}}]}")), []string{excused + "valuesFrom"}},
		"lookup":                {chartWith(`a: {{ (lookup "v1" "Secret" "a" "b").data.key }}`), []string{excused + "lookup"}},
		"lookup elsewhere":      {needsHost.with(files{"templates/b.yaml": `{{ $_ := lookup "v1" "Secret" "a" "b" }}`}), []string{fails}},
		"kubeVersion":           {chartWith().with(files{"Chart.yaml": chartYAML("web") + "kubeVersion: <1.20"}), nil},
		"syntax is not excused": {chartWith(`a: {{ if .Values.host }}`).with(options(hostFact)), []string{"error app/templates/out.yaml:"}},
		"capabilities in a helper": {
			chartWith(`a: {{ include "check" . }}`).with(files{
				"templates/_helpers.tpl": `{{ define "check" }}{{ if not (.Capabilities.APIVersions.Has "example.com/v1") }}{{ fail "no CRD" }}{{ end }}{{ end }}`,
			}),
			[]string{excused + "Capabilities"},
		},
		"a schema that requires a fact": {
			chartWith().with(options(hostFact)).with(files{"values.schema.json": `{"required": ["host"], "properties": {"host": {"minLength": 30}}}`}),
			[]string{"note app/values.schema.json: ...the cluster's facts"},
		},
		"a schema that another value breaks": {
			chartWith().with(options(hostFact)).with(files{"values.schema.json": replicasSchema, "values.yaml": "replicas: two"}),
			[]string{"error app/values.schema.json: "},
		},
		"a cluster-scoped object": {
			chartWith().with(options("namespace: shop")).with(files{"templates/ns.yaml": namespace}), []string{"error app/templates/ns.yaml: invalid cluster scoped object"},
		},
		"a cluster-scoped object that valuesFrom may switch off": {
			chartWith().with(options("namespace: shop\nhelm: {valuesFrom: [{secretKeyRef: {name: a}}]}")).with(files{"templates/ns.yaml": "{{ if not .Values.skip }}" + namespace + "{{ end }}"}),
			[]string{"note app/templates/ns.yaml: ...valuesFrom"},
		},
		"a patch for an object that lookup decides": {
			gated.with(files{"kustomization.yaml": "patches: [{path: p.yaml}]", "p.yaml": configMap("gated")}), []string{"note app/kustomization.yaml: ...lookup"},
		},
		"a mistyped kustomization after such a chart": {gated.with(files{"kustomization.yaml": "namePrefx: a"}), []string{"error app/kustomization.yaml: ...namePrefx"}},
		"a broken customization": {
			needsHost.with(options("helm: {values: {host: a}}\ntargetCustomizations: [{name: dev, clusterName: a}, {name: prod, clusterName: b, helm: {values: {host: null}}}]")),
			[]string{fails + "... (with the customization prod)"},
		},
		"one fault in every render": {needsHost.with(options("targetCustomizations: [{name: a, clusterName: a}, {name: b, clusterName: b}]")), []string{fails}},
		"a base that no cluster need get": {
			needsHost.with(options("targetCustomizations: [{name: a, clusterName: a, helm: {values: {host: a}}}, {name: b, clusterName: b, doNotDeploy: true}]")),
			[]string{"note app/templates/out.yaml:6: no host... (only on clusters that match no customization)"},
		},
		"customizations that complete each other": {
			needsHost.with(options("targetCustomizationMode: AllMatches\ntargetCustomizations: [{name: a, clusterName: a, helm: {values: {host: a}}}, {name: b, clusterName: a}]")),
			[]string{"note ...match no customization", "note ...match no other customization) (with the customization b)"},
		},
		"a directory of kustomizations": {
			files{"fleet.yaml": "targetCustomizations: [{name: a, clusterName: a, kustomize: {dir: a}}]", "a/kustomization.yaml": "resources: [a.yaml]", "a/a.yaml": configMap("a")},
			nil,
		},
	} {
		t.Run(name, func(t *testing.T) { findingsAre(t, test.input.trial(t).Findings, test.want...) })
	}
}

func TestTrialListsTheObjectsOfAllRenders(t *testing.T) {
	result := files{
		"fleet.yaml":          "defaultNamespace: shop\ntargetCustomizations: [{name: a, clusterName: a, yaml: {overlays: [a]}}]",
		"a.yaml":              configMap("a"),
		"overlays/a/own.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}",
	}.trial(t)
	equal(t, "objects", result.Objects, []v1alpha1.ObjectRef{
		{APIVersion: "v1", Kind: "ConfigMap", Namespace: "shop", Name: "a"},
		{APIVersion: "v1", Kind: "Namespace", Name: "shop"},
	})
}

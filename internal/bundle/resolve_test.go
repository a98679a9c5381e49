package bundle_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/testbed/must"
)

func configured(t *testing.T, config string) *bundle.Bundle {
	t.Helper()
	var b bundle.Bundle
	must.OK(t, yaml.UnmarshalStrict([]byte(config), &b.Config))
	return &b
}

func TestMergeRules(t *testing.T) {
	for _, test := range []struct {
		name, base string
		over       []string
		settings   v1alpha1.Settings
		want       string
	}{
		{name: "strings replace unless empty", base: "namespace: a, serviceAccount: s, kustomize: {dir: k}", over: []string{"namespace: b, kustomize: {dir: '-'}"}, want: "namespace: b, serviceAccount: s, kustomize: {dir: '-'}"},
		{name: "numbers replace if positive", base: "forceSyncGeneration: 2, helm: {timeoutSeconds: 5, maxHistory: 3}", over: []string{"forceSyncGeneration: -1, helm: {timeoutSeconds: -1, maxHistory: 9}"}, want: "forceSyncGeneration: 2, helm: {maxHistory: 9}"},
		{name: "booleans can be turned off", base: "keepResources: true, helm: {atomic: true, force: true}", over: []string{"createNamespace: false, helm: {atomic: false}"}, want: "keepResources: true, createNamespace: false, helm: {atomic: false, force: true}"},
		{name: "lists append", base: "yaml: {overlays: [a]}, ignore: {conditions: [{type: A}]}", over: []string{"yaml: {overlays: [b]}", "yaml: {overlays: [c]}, ignore: {conditions: [{type: B}]}"}, want: "yaml: {overlays: [a, b, c]}, ignore: {conditions: [{type: A}, {type: B}]}"},
		{
			name: "equal keys replace in place",
			base: "downstreamResources: [{kind: Secret, name: a}, {kind: Secret, name: b}], diff: {comparePatches: [{kind: A, jsonPointers: [/a]}]}, helm: {valuesFrom: [{secretKeyRef: {name: a}}, {secretKeyRef: {name: b}}]}",
			over: []string{"downstreamResources: [{kind: ConfigMap, name: a}, {kind: secret, name: a}], diff: {comparePatches: [{kind: A, jsonPointers: [/b]}]}, helm: {valuesFrom: [{configMapKeyRef: {name: a}}, {secretKeyRef: {name: a}}]}"},
			want: "downstreamResources: [{kind: secret, name: a}, {kind: Secret, name: b}, {kind: ConfigMap, name: a}], diff: {comparePatches: [{kind: A, jsonPointers: [/b]}]}, helm: {valuesFrom: [{secretKeyRef: {name: a}}, {secretKeyRef: {name: b}}, {configMapKeyRef: {name: a}}]}",
		},
		{name: "drift correction is one block", base: "correctDrift: {enabled: true, force: true}", over: []string{"correctDrift: {}"}, want: "correctDrift: {}"},
		{name: "namespace labels merge", base: "namespaceLabels: {a: a, b: a}", over: []string{"namespaceLabels: {b: b}"}, want: "namespaceLabels: {a: a, b: b}"},
		{name: "a later helm block keeps the version", base: "helm: {repo: r, chart: c, version: '1'}", over: []string{"helm: {version: '2'}", "helm: {releaseName: x}"}, want: "helm: {repo: r, chart: c, version: '2', releaseName: x}"},
		{name: "another chart starts from the base", base: "helm: {repo: r, chart: c, version: '1'}", over: []string{"helm: {version: '2'}", "helm: {chart: d}"}, want: "helm: {repo: r, chart: d, version: '1'}"},
		{name: "the repository can be cleared", base: "helm: {repo: r, chart: c}", over: []string{"helm: {repo: '', chart: ./d}"}, want: "helm: {chart: ./d}"},
		{
			name: "settings", base: "serviceAccount: a, namespace: a, forceSyncGeneration: 9, correctDrift: {force: true}", over: []string{"namespace: b, keepResources: false"},
			settings: v1alpha1.Settings{ServiceAccount: "s", TargetNamespace: "t", KeepResources: true, DeleteNamespace: true, ForceSyncGeneration: 2, CorrectDrift: &v1alpha1.CorrectDrift{Enabled: true}},
			want:     "serviceAccount: s, namespace: t, keepResources: true, deleteNamespace: true, forceSyncGeneration: 2, correctDrift: {enabled: true}",
		},
		{name: "the source's account beats a customization's", over: []string{"serviceAccount: b"}, settings: v1alpha1.Settings{ServiceAccount: "s", CorrectDrift: &v1alpha1.CorrectDrift{}}, want: "serviceAccount: s"},
	} {
		t.Run(test.name, func(t *testing.T) {
			b, selection := configured(t, "{"+test.base+"}"), bundle.Selection{Settings: test.settings}
			for i, options := range append(test.over, "namespaceLabels: {unmatched: x}") {
				b.Config.TargetCustomizations = append(b.Config.TargetCustomizations, v1alpha1.Customization{Name: fmt.Sprint(i), Options: configured(t, "{"+options+"}").Config.Options})
				if i < len(test.over) {
					selection.Customizations = append(selection.Customizations, fmt.Sprint(i))
				}
			}
			before := asJSON(t, b.Config)
			resolved, err := b.Resolve(selection)
			must.OK(t, err)
			want := v1alpha1.Options{Helm: &v1alpha1.HelmOptions{}, Kustomize: &v1alpha1.KustomizeOptions{}, YAML: &v1alpha1.YAMLOptions{}}
			must.OK(t, yaml.UnmarshalStrict([]byte("{"+test.want+"}"), &want))
			equal(t, "options", resolved.Options, want)
			equal(t, "config afterwards", asJSON(t, b.Config), before)
		})
	}
}

// fill sets every field below value.
func fill(value reflect.Value) {
	switch value.Kind() {
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem())
	case reflect.Struct:
		for _, field := range value.Fields() {
			fill(field)
		}
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0))
	case reflect.Map:
		value.Set(reflect.ValueOf(map[string]string{"k": "v"}))
	case reflect.String:
		value.SetString("s")
	case reflect.Bool:
		value.SetBool(true)
	case reflect.Int, reflect.Int64:
		value.SetInt(1)
	default:
	}
}

func TestEveryOptionOfACustomizationTakesEffect(t *testing.T) {
	var options v1alpha1.Options
	fill(reflect.ValueOf(&options).Elem())
	options.Helm.Values, options.Helm.ValuesFiles, options.Helm.TemplateValues = nil, nil, nil
	var b bundle.Bundle
	b.Config.TargetCustomizations = []v1alpha1.Customization{{Name: "all", Options: options}}
	equal(t, "options", resolve(t, &b, "all").Options, options)
}

func TestReleaseNameAndNamespace(t *testing.T) {
	for config, want := range map[string]string{
		"{}":                                   "default/my-repo-d1ae99f1",
		"{defaultNamespace: d}":                "d/my-repo-d1ae99f1",
		"{defaultNamespace: d, namespace: ns}": "ns/my-repo-d1ae99f1",
		"{helm: {releaseName: r.1}}":           "default/r.1",
	} {
		resolved := resolve(t, configured(t, config))
		equal(t, config, resolved.ReleaseNamespace()+"/"+resolved.ReleaseName("my.repo"), want)
	}
}

func TestAnUnknownCustomizationIsRefused(t *testing.T) {
	if _, err := configured(t, "{}").Resolve(bundle.Selection{Customizations: []string{"prod"}}); err == nil || !strings.Contains(err.Error(), `"prod"`) {
		t.Errorf("got %v, want it refused by name", err)
	}
}

func TestPrecedenceOfValues(t *testing.T) {
	b, _ := read(t, tree{
		"app/Chart.yaml": chartYAML("c"),
		"app/base.yaml":  "m: {b: 2, c: 2, d: 2}\r\nlist: [2]\r\n", "app/prod.yaml": "m: {d: 4, gone: null}\nt: {a: 4}\n---\nbig: 9007199254740993",
		"app/fleet.yaml": `
helm:
  chart: .
  values: {m: {a: 1, b: 1, c: 1, d: 1, gone: 1}, list: [1, 1], huge: 123456789012345678901}
  valuesFiles: [base.yaml]
  templateValues: {t: "b: 5", u: "5"}
targetCustomizations:
- name: prod
  clusterName: p
  helm: {values: {m: {c: 3, d: 3}}, valuesFiles: [prod.yaml], templateValues: {u: "6"}}
`,
	}, nil)
	equal(t, "values", resolve(t, b, "prod").Values, map[string]any{
		"m": map[string]any{"a": 1.0, "b": 2.0, "c": 3.0, "d": 4.0, "gone": nil}, "list": []any{2.0}, "t": map[string]any{"b": 5.0}, "u": 6.0,
		"big": int64(9007199254740993), "huge": json.Number("123456789012345678901"),
	})
}

func clusterFacts() v1alpha1.Facts {
	return v1alpha1.Facts{
		Name: "c1", Namespace: "fleet-default", Labels: map[string]string{"env": "prod", "n": "007"},
		Annotations: map[string]string{"inject": "x\nadmin: true", "same": "x\nkey: 1", "item": "x\n- y", "colon": "a: b"},
		Values:      &runtime.RawExtension{Raw: []byte(`{"db":{"port":5432},"id":9007199254740993,"million":1000000}`)},
	}
}

func TestTemplatesInValues(t *testing.T) {
	for helm, want := range map[string]string{
		`values: {a: "${ .ClusterName }.${ .ClusterNamespace }"}`:                                                   `{"a":"c1.fleet-default"}`,
		`values: {a: "${ .ClusterLabels.n }", b: "${ .ClusterLabels.n | quote }", c: "x: ${ .ClusterLabels.n }"}`:   `{"a":7,"b":"007","c":"x: 007"}`,
		`values: {a: "${ .ClusterValues.db | toJson }", b: "${ .ClusterValues.id }"}`:                               `{"a":{"port":5432},"b":9007199254740993}`,
		`values: {a: "${ .ClusterValues.million }", b: "${ eq .ClusterName \"c1\" }", c: "${ if false }x${ end }"}`: `{"a":1000000,"b":true,"c":null}`,
		`values: {"${ .ClusterLabels.env }": {list: ["${ .ClusterLabels.n }", "${ .ClusterAnnotations.colon }"]}}`:  `{"prod":{"list":[7,{"a":"b"}]}}`,
		`values: {a: "one\n${ .ClusterAnnotations.inject }\n", b: "${ .ClusterAnnotations.inject | quote }"}`:       `{"a":"one\nx\nadmin: true\n","b":"x\nadmin: true"}`,
		"values: {a: \"${`${X}`}\"}": `{"a":"${X}"}`,
		`values: {a: global.fleet.clusterLabels.n, b: [global.fleet.clusterLabels.env, {c: global.fleet.clusterLabels.absent}]}`: `{"a":"007","b":["prod",{"c":""}]}`,
		`disablePreProcess: true, values: {a: "${ x }", b: global.fleet.clusterLabels.env}, templateValues: {c: "1"}`:            `{"a":"${ x }","b":"prod"}`,
		`templateValues: {a: "${ range $k, $v := .ClusterLabels }\n- ${ $v }${ end }"}`:                                          `{"a":["prod",7]}`,
	} {
		resolved, err := configured(t, "helm: {"+helm+"}").Resolve(bundle.Selection{Facts: clusterFacts()})
		if err != nil {
			t.Errorf("%s: %v", helm, err)
			continue
		}
		equal(t, helm, asJSON(t, resolved.Values), want)
	}
}

func TestAClusterWithoutLabelsIsTemplatedToo(t *testing.T) {
	b := configured(t, `helm: {values: {a: "${ .ClusterName }", b: global.fleet.clusterLabels.env}, templateValues: {c: '${ hasKey .ClusterLabels "env" }'}}`)
	resolved, err := b.Resolve(bundle.Selection{Facts: v1alpha1.Facts{Name: "bare"}})
	must.OK(t, err)
	equal(t, "values", asJSON(t, resolved.Values), `{"a":"bare","b":"","c":false}`)
}

func TestFaultsThatDependOnFacts(t *testing.T) {
	for values, want := range map[string]string{
		`a: {b: "${ .ClusterLabels.absent }"}`:     `helm.values.a.b: at <.ClusterLabels.absent>: map has no entry for key "absent"`,
		`a: "${ .ClusterAnnotations.inject }"`:     "helm.values.a: the output is not one YAML value",
		`a: "${ .ClusterAnnotations.same }"`:       "helm.values.a: the output is not one YAML value",
		`a: ["${ .ClusterAnnotations.item }"]`:     "helm.values.a[0]: the output is not one YAML value",
		`"${ .ClusterAnnotations.same }": 1`:       "helm.values.${ .ClusterAnnotations.same }: the output is not one YAML value",
		`"${ .ClusterLabels.env }": 1, prod: mine`: `helm.values.${ .ClusterLabels.env }: the key comes out as "prod", which is set already`,
	} {
		b := configured(t, "helm: {values: {kept: 1, "+values+"}}")
		_, err := b.Resolve(bundle.Selection{Facts: clusterFacts()})
		if _, ok := errors.AsType[*bundle.FactError](err); !ok || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want a FactError with %q", values, err, want)
		}
		trial, err := b.Resolve(bundle.Selection{Facts: clusterFacts(), Trial: true})
		if err != nil || trial.Values["kept"] != 1.0 || len(trial.FactKeys) != 1 {
			t.Errorf("%s: a trial gave %+v, %v", values, trial, err)
		}
	}
}

func TestFaultsThatEveryClusterWouldMeetFailATrial(t *testing.T) {
	for _, template := range []string{`${ fail "no" }`, `${ range 1000000000000 }${ $.ClusterName }${ end }`} {
		_, err := configured(t, "helm: {values: {a: '"+template+"'}}").Resolve(bundle.Selection{Trial: true})
		if _, ok := errors.AsType[bundle.Finding](err); !ok {
			t.Errorf("%s: got %v, want a finding", template, err)
		}
	}
}

func TestFactsUsed(t *testing.T) {
	for config, want := range map[string]string{
		`helm: {values: {a: b}}`: "[]",
		`{helm: {values: {"${ .ClusterName }": [global.fleet.clusterLabels.a.b/c]}}, targetCustomizations: [{helm: {templateValues: {a: "${ .ClusterValues.x }"}}}]}`: "[ClusterLabels.a.b/c ClusterName ClusterValues.x]",
		`helm: {values: {a: "${ .ClusterLabels.env }", b: "${ toJson .ClusterLabels }"}}`:                                                                             "[ClusterLabels]",
		`helm: {disablePreProcess: true, values: {a: "${ .ClusterName }", b: global.fleet.clusterLabels.env}}`:                                                        "[ClusterLabels.env]",
		`{helm: {disablePreProcess: true, values: {a: "${ .ClusterName }"}}, targetCustomizations: [{helm: {disablePreProcess: false}}]}`:                             "[ClusterName]",
	} {
		equal(t, config, fmt.Sprint(configured(t, config).FactsUsed()), want)
	}
}

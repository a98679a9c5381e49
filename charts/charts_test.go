package charts_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/charts"
	"github.com/fleet/fleet/charts/internal/schema"
	"github.com/fleet/fleet/internal/testbed/must"
)

// required is what each chart cannot do without.
var required = map[string]string{"fleet-agent": "{apiServerURL: https://hub, apiServerCA: pem, token: secret, clusterNamespace: shop}"}

// render returns a chart's objects as one text. Later values win.
func render(t *testing.T, name string, layers ...string) (string, error) {
	t.Helper()
	chart, err := loader.LoadDir(name)
	must.OK(t, err)
	var values chartutil.Values
	for _, layer := range append([]string{required[name]}, layers...) {
		next, err := chartutil.ReadValues([]byte(layer))
		must.OK(t, err)
		values = chartutil.MergeTables(next, values)
	}
	if values, err = chartutil.ToRenderValues(chart, values, chartutil.ReleaseOptions{Name: name, Namespace: "system", IsInstall: true}, nil); err != nil {
		return "", err
	}
	files, err := engine.Render(chart, values)
	delete(files, name+"/templates/NOTES.txt")
	var all strings.Builder
	for _, file := range slices.Sorted(maps.Keys(files)) {
		all.WriteString("\n---\n" + files[file])
	}
	return all.String(), err
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := fs.ReadFile(charts.Files, path)
	must.OK(t, err)
	return data
}

type property struct {
	Default    any
	Enum       []any
	Deprecated bool
	Properties map[string]property
}

func (p property) eachValue(path string, visit func(path string, value property)) {
	if p.Default != nil || p.Deprecated {
		visit(path[1:], p)
		return
	}
	for name, child := range p.Properties {
		child.eachValue(path+"."+name, visit)
	}
}

// another returns YAML for a value other than the default.
func (p property) another() string {
	if len(p.Enum) > 0 {
		return fmt.Sprint(p.Enum[1])
	}
	switch preset := p.Default.(type) {
	case bool:
		return fmt.Sprint(!preset)
	case float64:
		return fmt.Sprint(preset + 1)
	case []any:
		return "[{name: a}]"
	case map[string]any:
		return "{a: b}"
	}
	return "7s"
}

func nested(path, value string) string {
	return "{" + strings.ReplaceAll(path, ".", ": {") + ": " + value + strings.Repeat("}", strings.Count(path, ".")+1)
}

func TestEveryValueChangesTheOutputOrIsRefusedByName(t *testing.T) {
	// samples are for values that admit only some forms.
	samples := map[string]string{
		"apiServerURL": "https://other", "additionalKnownHosts": "[line]", "shards": "[{id: a}]", "resources": "{limits: {cpu: 1}}",
		"mirrors": "[{from: a, to: b}]", "priorityClass": "{value: 1}", "agentTLSMode": "strict",
	}
	// companions are for those that count only beside another.
	companions := map[string]string{
		"noProxy": "proxy: p", "strict": "trust: rules", "bootstrap.branch": "bootstrap: {repo: r}", "bootstrap.paths": "bootstrap: {repo: r}",
		"bootstrap.secret": "bootstrap: {repo: r}", "registry.secretName": "registry: {url: r}", "registry.plainHTTP": "registry: {url: r}",
		"fleet/registry.ca":                 "registry: {url: r}",
		"registry.builtIn.tlsSecretName":    "registry: {builtIn: {address: a}}",
		"registry.builtIn.service.nodePort": "registry: {builtIn: {service: {type: NodePort}}}",
		"registry.builtIn.persistence.size": "registry: {builtIn: {persistence: {enabled: true}}}",
		"metrics.labels":                    "metrics: {enabled: true, rules: {enabled: true}}",
		"metrics.rules.enabled":             "metrics: {enabled: true}",
		"metrics.podMonitor.enabled":        "metrics: {enabled: true}",
		"metrics.podMonitor.interval":       "metrics: {enabled: true, podMonitor: {enabled: true}}",
		"metrics.dashboard.namespace":       "metrics: {dashboard: {enabled: true}}",
		"metrics.dashboard.label":           "metrics: {dashboard: {enabled: true}}",
	}
	for _, name := range []string{"fleet", "fleet-agent"} {
		var root property
		if err := json.Unmarshal(read(t, name+"/"+schema.File), &root); err != nil || len(root.Properties) == 0 {
			t.Fatalf("the schema of %s has no values: %v", name, err)
		}
		outputs := map[string]string{}
		root.eachValue("", func(path string, value property) {
			sample, found := samples[path]
			if !found {
				sample = value.another()
			}
			beside := companions[path] + companions[name+"/"+path]
			if outputs[beside] == "" {
				var err error
				if outputs[beside], err = render(t, name, beside); err != nil {
					t.Fatal(err)
				}
			}
			switch output, err := render(t, name, beside, nested(path, sample)); {
			case value.Deprecated || path == "internal.systemNamespace":
				if err == nil || !strings.Contains(err.Error(), path+" is not") {
					t.Errorf("%s: %s is not refused by name: %v", name, path, err)
				}
			case err != nil:
				t.Errorf("%s: %s: %v", name, path, err)
			case output == outputs[beside]:
				t.Errorf("%s: %s changes nothing", name, path)
			}
		})
	}
}

func TestValuesThatCannotWorkAreRefused(t *testing.T) {
	for values, want := range map[string]string{
		"apiServerUrl: https://hub":                                               "apiServerUrl",
		"bootstrap: {repos: a}":                                                   "repos",
		"apiServerURL: hub:6443":                                                  "apiServerURL",
		"gitClientTimeout: 30":                                                    "gitClientTimeout",
		"controller: {replicas: -1}":                                              "replicas",
		"resources: {gitjob: {limits: {cpu: 1}}}":                                 "gitjob",
		"shards: [{id: Not_a_name}]":                                              "shards/0/id",
		"shards: [{id: a}, {id: a}]":                                              "the id a twice",
		"registry: {url: https://r.test}":                                         "with no scheme",
		"bootstrap:":                                                              "missing property 'bootstrap'",
		"controller: {replicas: null}":                                            "missing property 'replicas'",
		"registry: {secretName: push}":                                            "set registry.url too",
		"registry: {url: r.test, ca: pem, plainHTTP: true}":                       "keep one",
		"registry: {url: r.test, builtIn: {address: hub}}":                        "does not run",
		"registry: {builtIn: {tlsSecretName: tls}}":                               "needs registry.builtIn.address",
		"registry: {builtIn: {service: {nodePort: 30500}}}":                       "needs the type",
		"registry: {url: r, builtIn: {service: {type: NodePort}}}":                "service.type is set",
		"registry: {builtIn: {persistence: {storageClass: a, existingClaim: b}}}": "keep one",
		"agentImage: {repository: site.test/rancher/fleet-agent}":                 "agentImage.repository is Rancher Fleet's",
		"bootstrap: {enabled: false, repo: r}":                                    "needs bootstrap.enabled",
		"bootstrap: {localAgentDisabled: true, clusterLabels: {env: dev}}":        "needs the hub's own agent",
		"registry: {url: r, builtIn: {podLabels: {team: a}}}":                     "podLabels is set",
		"registry: {url: r, builtIn: {persistence: {enabled: true}}}":             "persistence.enabled is set",
		"bootstrap: {secret: git}":                                                "needs bootstrap.repo",
		"systemRegistrationNamespace: system":                                     "for nothing else",
		"{agentCheckinInterval: 15m, migrations: {cleanup: yes}}":                 "as it grows\n  migrations is not supported",
	} {
		if _, err := render(t, "fleet", values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", values, err, want)
		}
	}
}

func TestRancherFleetsValuesPassWhereTheyAskForNothing(t *testing.T) {
	want, _ := render(t, "fleet")
	got, err := render(t, "fleet", `
insecureSkipHostKeyChecks: false
garbageCollectionInterval: ""
agentCheckinInterval:
global: {cattle: {clusterId: local, url: "https://rancher"}, other: true}`)
	if err != nil || got != want {
		t.Errorf("they change the output, or fail: %v", err)
	}
}

func TestTheAgentChartRefusesRancherFleetsImage(t *testing.T) {
	if _, err := render(t, "fleet-agent", "image: {repository: rancher/fleet-agent}"); err == nil || !strings.Contains(err.Error(), "Rancher Fleet's image") {
		t.Errorf("it gives %v", err)
	}
}

func TestEachProgramOfTheHubThatRunsHasAnAlert(t *testing.T) {
	watched := regexp.MustCompile(`absent\(fleet_leader\{program="(.+)"\}`)
	for values, want := range map[string]string{
		"shards: [{id: 1}, {id: dmz}]": "[fleet-controller fleet-builder fleet-builder-shard-1 fleet-builder-shard-dmz fleet-registry]",
		"registry: {url: r.test}":      "[fleet-controller fleet-builder]",
	} {
		output, err := render(t, "fleet", "metrics: {rules: {enabled: true}}", values)
		var programs []string
		for _, match := range watched.FindAllStringSubmatch(output, -1) {
			programs = append(programs, match[1])
		}
		if err != nil || fmt.Sprint(programs) != want {
			t.Errorf("%s has alerts for %v: %v", values, programs, err)
		}
	}
}

func TestTheDefaultRegistryReplacesEveryImagesHost(t *testing.T) {
	output, err := render(t, "fleet", "{global: {cattle: {systemDefaultRegistry: 'site:5000/'}}, agentImage: {tag: 20260101}}")
	if err != nil || strings.Contains(output, "ghcr.io") || !strings.Contains(output, "--agent-image=site:5000/fleet/fleet-agent:20260101") {
		t.Errorf("%v:\n%s", err, output)
	}
}

// pods returns the pod of each Deployment that a chart has with the values, by the Deployment's name.
func pods(t *testing.T, chart, values string) map[string]corev1.PodTemplateSpec {
	t.Helper()
	output, err := render(t, chart, values)
	must.OK(t, err)
	found := map[string]corev1.PodTemplateSpec{}
	for document := range strings.SplitSeq(output, "\n---") {
		if strings.Contains(document, "\nkind: Deployment\n") {
			var deployment appsv1.Deployment
			must.OK(t, yaml.UnmarshalStrict([]byte(document), &deployment))
			found[deployment.Name] = deployment.Spec.Template
		}
	}
	return found
}

func TestEveryPodGainsTheLabelsAndAnnotationsAsText(t *testing.T) {
	const values = "podLabels: {mesh: true, empty: ''}\npodAnnotations: {port: 9090, big: 10000000, template: '{{ a }}: \"<b>\"'}\n"
	for chart, beside := range map[string]string{"fleet": "shards: [{id: a}]", "fleet-agent": ""} {
		want, got := pods(t, chart, beside), pods(t, chart, values+beside)
		for name, pod := range want {
			pod.Labels = labels.Merge(pod.Labels, labels.Set{"mesh": "true", "empty": ""})
			pod.Annotations = labels.Merge(pod.Annotations, labels.Set{"port": "9090", "big": "10000000", "template": `{{ a }}: "<b>"`})
			want[name] = pod
		}
		if diff := cmp.Diff(want, got); diff != "" || len(got) == 0 {
			t.Errorf("the %d pods of %s (-want +got):\n%s", len(got), chart, diff)
		}
	}
}

func TestAProgramsOwnAnnotationsWinAndReachNoOtherProgram(t *testing.T) {
	got := map[string]string{}
	for name, pod := range pods(t, "fleet", "{podAnnotations: {inject: true}, builder: {podAnnotations: {inject: false}}, shards: [{id: a}]}") {
		got[name] = pod.Annotations["inject"]
	}
	want := map[string]string{
		"fleet-builder": "false", "fleet-builder-shard-a": "false", "fleet-controller": "true", "fleet-registry": "true", "fleet-agent": "true",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestTheKeysByWhichFleetFindsItsPodsAreRefused(t *testing.T) {
	for _, chart := range []string{"fleet", "fleet-agent"} {
		for values, want := range map[string]string{
			"podLabels: {app: mine}":                            "podLabels has the key app",
			"podLabels: {fleet.cattle.io/shard-id: a}":          "podLabels has the key fleet.cattle.io/shard-id",
			"podAnnotations: {fleet.cattle.io/installation: a}": "podAnnotations has the key fleet.cattle.io/installation",
			"podAnnotations: {nested: {a: b}}":                  "podAnnotations/nested",
		} {
			if _, err := render(t, chart, values); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s with %s gives %v, want %q", chart, values, err, want)
			}
		}
	}
}

func TestThePlatformMayChooseTheUserButNeverRoot(t *testing.T) {
	for _, chart := range []string{"fleet", "fleet-agent"} {
		context := pods(t, chart, "runAsUser: 0")["fleet-agent"].Spec.SecurityContext
		if context.RunAsUser != nil || context.RunAsGroup != nil || !*context.RunAsNonRoot {
			t.Errorf("%s gives %v", chart, context)
		}
	}
}

// A chart cannot include another's templates, unless it depends on that one.
func TestTheTemplatesThatBothChartsHaveAreEqual(t *testing.T) {
	for _, name := range []string{"_refused.tpl", "_pod.tpl"} {
		if string(read(t, "fleet/templates/"+name)) != string(read(t, "fleet-agent/templates/"+name)) {
			t.Errorf("the two copies of %s differ", name)
		}
	}
}

func TestAnUninstallKeepsEveryDefinition(t *testing.T) {
	output, err := render(t, "fleet-crd")
	if crds, kept := strings.Count(output, "\nkind: CustomResourceDefinition"), strings.Count(output, "helm.sh/resource-policy: keep"); err != nil || crds == 0 || kept != crds {
		t.Errorf("%d of %d are kept: %v; give each kind the marker kubebuilder:metadata:annotations", kept, crds, err)
	}
}

func TestASchemaNeedsADescriptionAndATypeForEachValue(t *testing.T) {
	for values, want := range map[string]string{
		"# A map.\na:\n  b: 1\n":          "values.yaml:3: b has no description",
		"# Nothing.\na:\n":                "shows no type",
		"# One.\n# @schema {enum\na: 1\n": "the @schema of a",
	} {
		if _, err := schema.Generate(fstest.MapFS{"values.yaml": {Data: []byte(values)}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", values, err, want)
		}
	}
}

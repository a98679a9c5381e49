package cli

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fleet/fleet/internal/bundle/yamldoc"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/tools"
)

const (
	previewChart    = "apiVersion: v2\nname: web\nversion: 1.0.0\n"
	previewTemplate = `apiVersion: v1
kind: ConfigMap
metadata: {name: out}
data:
  values: {{ .Values | toJson | quote }}
  kube: {{ .Capabilities.KubeVersion.Minor | quote }}
`
	previewHook = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: hook, annotations: {helm.sh/hook: pre-install}}\n"
)

// printedObjects returns the objects of a successful command's documents, or of its one list.
func printedObjects(t *testing.T, got ran) []map[string]any {
	t.Helper()
	if got.err != nil {
		t.Fatalf("%v\n%s", got.err, got.stderr)
	}
	documents, err := yamldoc.Parse([]byte(got.stdout), 0)
	must.OK(t, err)
	var objects []map[string]any
	for _, document := range documents {
		items, isList := document.Value.([]any)
		if !isList {
			items = []any{document.Value}
		}
		for _, item := range items {
			objects = append(objects, item.(map[string]any))
		}
	}
	return objects
}

func printedValues(t *testing.T, got ran) string {
	t.Helper()
	for _, object := range printedObjects(t, got) {
		if data, ok := object["data"].(map[string]any); ok {
			return fmt.Sprint(data["values"])
		}
	}
	return "no object"
}

func TestTestShowsWhatTheClusterWouldGet(t *testing.T) {
	const customizations = `
- {name: by-name, clusterName: edge, helm: {values: {name: "${ .ClusterName }"}}}
- {name: by-label, clusterSelector: {matchLabels: {env: prod}}, helm: {values: {env: "${ .ClusterLabels.env }"}}}
- {name: by-group, clusterGroup: eu, helm: {values: {group: true}}}
- {name: by-group-label, clusterGroupSelector: {matchLabels: {tier: gold}}, helm: {values: {gold: true}}}
- {name: frozen, clusterSelector: {matchLabels: {frozen: "true"}}, doNotDeploy: true}
`
	enterNewDir(t, map[string]string{
		"web/Chart.yaml":         previewChart,
		"web/templates/out.yaml": previewTemplate,
		"web/fleet.yaml":         "targetCustomizations:" + customizations,
		"web/all.yaml":           "targetCustomizationMode: AllMatches\ntargetCustomizations:" + customizations,
		"web/facts.yaml":         "helm: {values: {all: '${ .ClusterNamespace }/${ .ClusterAnnotations.a }/${ .ClusterValues.v }/${ .ClusterLabels.l }'}}",
		"cluster.yaml":           "{kind: Cluster, metadata: {name: real, namespace: ns, labels: {l: old}}, spec: {templateValues: {v: value}}}",
		"secret.yaml":            "env: from-secret",
	})
	for args, want := range map[string][2]string{
		"web":                                       {"default, with no customization", "{}"},
		"web -l env=staging":                        {"default, with no customization", "{}"},
		"web/fleet.yaml -N edge":                    {"by-name", `{"name":"edge"}`},
		"web -l a=b,env=prod":                       {"by-label", `{"env":"prod"}`},
		"web -g eu":                                 {"by-group", `{"group":true}`},
		"web -L tier=gold":                          {"by-group-label", `{"gold":true}`},
		"web -t by-label":                           {"by-label", `{"env":"prod"}`},
		"web -l env=prod -q":                        {"by-label", "no object"},
		"web -l frozen=true":                        {"frozen, whose doNotDeploy keeps the bundle off this cluster", "no object"},
		"web -t frozen":                             {"frozen, whose doNotDeploy keeps the bundle off this cluster", "no object"},
		"web -l env=prod -g eu":                     {"by-label", `{"env":"prod"}`},
		"web -l env=prod -g eu -f all.yaml":         {"by-label, by-group", `{"env":"prod","group":true}`},
		"web -l env=prod --values-from secret.yaml": {"by-label", `{"env":"from-secret"}`},
		"web -f facts.yaml --cluster-file cluster.yaml --annotation a=1 -l l=new": {"default, with no customization", `{"all":"ns/1/value/new"}`},
	} {
		t.Run(args, func(t *testing.T) {
			got := runCLI(t, "", strings.Fields("test "+args)...)
			if diff := cmp.Diff([2]string{"# Matched: " + want[0] + "\n", want[1]}, [2]string{got.stderr, printedValues(t, got)}); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestTestSaysWhatItLeavesOut(t *testing.T) {
	enterNewDir(t, map[string]string{
		"Chart.yaml": previewChart, "templates/out.yaml": previewTemplate, "templates/hook.yaml": previewHook,
		"fleet.yaml": "helm: {valuesFrom: [{secretKeyRef: {name: a}}]}",
	})
	plain, all := runCLI(t, "", "test"), runCLI(t, "", "test", "--all", "--kube-version", "1.29")
	expectOutput(t, plain.stderr, "Add --all to see 1 hook", "--values-from")
	expectOutput(t, plain.stdout, "objectset.rio.cattle.io/hash: c0fae66aeeea5c9703d7410307d74609c272103d")
	expectOutput(t, all.stdout, `kube: "29"`)
	if got := [2]int{len(printedObjects(t, plain)), len(printedObjects(t, all))}; got != [2]int{1, 2} {
		t.Errorf("got %v objects without and with --all, want 1 and 2", got)
	}
}

func TestPreviewCommandsRefuseBadInput(t *testing.T) {
	enterNewDir(t, map[string]string{
		"narrow/a.yaml": previewHook, "narrow/fleet.yaml": "overrideTargets: [{clusterName: only}]",
		"facts/a.yaml": previewHook, "facts/fleet.yaml": "helm: {values: {a: '${ .ClusterLabels.zone }'}}",
		"broken/a.yaml": "a: b\nc: d: e",
		"pointer.yaml":  "{kind: Bundle, metadata: {name: web}, spec: {artifact: {repository: r, digest: d}}}",
		"orphan.yaml":   "{kind: BundleDeployment, metadata: {name: web}, spec: {deploymentID: 's-1:2'}}\n---\n{kind: Content, metadata: {name: s-0}}",
	})
	for args, want := range map[string]string{
		"test narrow":                                "no match found: the bundle targets",
		"test narrow -t other":                       `no target is named "other"`,
		"test facts":                                 "zone",
		"test broken":                                "broken/a.yaml:2: invalid YAML",
		"test nowhere":                               "nowhere: no such file or directory; give a bundle's directory",
		"test broken/a.yaml":                         "broken/a.yaml is a file",
		"test broken -l env":                         `"env" is not KEY=VALUE`,
		"test broken --kube-version new":             `"new" is not a Kubernetes version`,
		"test -b pointer.yaml":                       "the Bundle web holds no resources",
		"test broken -b pointer.yaml":                "not both",
		"target":                                     "give --bundle-file",
		"target -b orphan.yaml":                      "orphan.yaml holds no Bundle",
		"target -b broken/a.yaml":                    "broken/a.yaml:2: invalid YAML",
		"deploy":                                     "give --input-file",
		"deploy -d -i pointer.yaml":                  "pointer.yaml holds no BundleDeployment; fleet target writes one",
		"deploy -d -i orphan.yaml":                   `lacks the Content "s-1"`,
		"deploy -i x --kube-version 1.30":            "--kube-version needs --dry-run",
		"deploy -i orphan.yaml --max-bundle-bytes 9": "raise --max-bundle-bytes",
	} {
		t.Run(args, func(t *testing.T) {
			got := runCLI(t, "", strings.Fields(args)...)
			expectOutput(t, fmt.Sprint(got.err), want)
			if got.stdout != "" {
				t.Errorf("a refusal printed %q", got.stdout)
			}
		})
	}
}

func TestTargetThenDeploy(t *testing.T) {
	hub, helm := sharedHub(t), tools.Path(t, "helm")
	const object = "---\napiVersion: fleet.cattle.io/v1alpha1\nkind: %s\nmetadata: {namespace: preview, %s}\nspec: %s\n"
	if err := hub.Apply(t.Context(), "{apiVersion: v1, kind: Namespace, metadata: {name: preview}}\n"+
		fmt.Sprintf(object, "ClusterGroup", "name: shops", "{selector: {matchLabels: {kind: shop}}}")+
		fmt.Sprintf(object, "Cluster", "name: a-office", "{}")+
		fmt.Sprintf(object, "Cluster", "name: b-no-zone, labels: {kind: shop}", "{}")+
		fmt.Sprintf(object, "Cluster", "name: c-dev, labels: {kind: shop, zone: us}", "{}")+
		fmt.Sprintf(object, "Cluster", "name: d-prod, labels: {kind: shop, zone: eu, env: prod}", "{}")); err != nil {
		t.Fatal(err)
	}
	enterNewDir(t, nil)
	bundle := fmt.Sprintf(object, "Bundle", "name: web", fmt.Sprintf(`
  resources: [{name: Chart.yaml, content: %q}, {name: templates/out.yaml, content: %q}, {name: templates/hook.yaml, content: %q}]
  helm: {values: {zone: "${ .ClusterLabels.zone }", big: 9007199254740993, escaped: %q}}
  targets:
  - {name: prod, clusterSelector: {matchLabels: {env: prod}}, helm: {values: {prod: true}}}
  - {clusterGroup: shops}
  targetRestrictions: [{clusterGroup: shops}]`, previewChart, previewTemplate, previewHook, "${`${X}`}"))
	const prodValues = `{"big":9007199254740993,"escaped":"${X}","prod":true,"zone":"eu"}`

	targets := runCLI(t, bundle, "target", "-b", "-", "-l", "--kubeconfig", hub.Kubeconfig)
	expectOutput(t, fmt.Sprint(targets.err), "bundle web on cluster b-no-zone", "zone")
	expectOutput(t, targets.stderr, "name: a-office", "kind: ClusterGroup")
	var printed []string
	for _, object := range printedObjects(t, ran{stdout: targets.stdout}) {
		labels, _ := object["metadata"].(map[string]any)["labels"].(map[string]any)
		printed = append(printed, fmt.Sprint(object["kind"], " ", labels["fleet.cattle.io/cluster"]))
	}
	if diff := cmp.Diff([]string{"Content <nil>", "BundleDeployment c-dev", "BundleDeployment d-prod"}, printed); diff != "" {
		t.Errorf("fleet target (-want +got):\n%s", diff)
	}
	elsewhere := runCLI(t, bundle, "target", "-b", "-", "-n", "default", "--kubeconfig", hub.Kubeconfig)
	expectOutput(t, elsewhere.stderr, "matches none of the 0 clusters in default")

	dry := runCLI(t, targets.stdout, "deploy", "-d", "-i", "-")
	tested := runCLI(t, bundle, "test", "-b", "-", "-g", "shops", "-l", "env=prod,zone=eu")
	if got := [2]string{printedValues(t, dry), printedValues(t, tested)}; got != [2]string{prodValues, prodValues} {
		t.Errorf("fleet deploy -d and fleet test -b gave %s, want %s", got, prodValues)
	}
	expectOutput(t, fmt.Sprint(printedObjects(t, dry)[1]), "name:hook")

	install := []string{"deploy", "-i", "-", "-n", "preview-shop", "--kubeconfig", hub.Kubeconfig}
	first, second := runCLI(t, targets.stdout, install...), runCLI(t, targets.stdout, install...)
	expectOutput(t, fmt.Sprint(printedObjects(t, first)), "[map[apiVersion:v1 kind:ConfigMap name:out namespace:preview-shop]]")
	expectOutput(t, first.stderr+second.stderr, "preview-shop/web is now at revision 1", "preview-shop/web is already at revision 1")
	manifest, err := exec.CommandContext(t.Context(), helm, "get", "manifest", "web", "-n", "preview-shop", "--kubeconfig", hub.Kubeconfig).Output()
	if got := printedValues(t, ran{stdout: string(manifest), err: err}); got != prodValues {
		t.Errorf("helm get manifest gave %s, want %s", got, prodValues)
	}
}

func TestAnAppliedBundleDeploysAsItTests(t *testing.T) {
	hub := sharedHub(t)
	if err := hub.Apply(t.Context(), `{apiVersion: v1, kind: Namespace, metadata: {name: preview-applied}}
---
{apiVersion: fleet.cattle.io/v1alpha1, kind: Cluster, metadata: {namespace: preview-applied, name: one, labels: {env: prod}}, spec: {}}`); err != nil {
		t.Fatal(err)
	}
	enterNewDir(t, map[string]string{
		"shared/Chart.yaml": previewChart, "shared/templates/out.yaml": previewTemplate,
		"web/prod/kustomization.yaml": "namePrefix: prod-",
		"web/prod.yaml":               "from: file",
		"web/fleet.yaml": `helm: {chart: ../shared}
targetCustomizations: [{clusterSelector: {matchLabels: {env: prod}}, kustomize: {dir: prod}, helm: {valuesFiles: [prod.yaml]}}]`,
	})
	got := runCLI(t, "", "apply", "-o", "-", "-n", "preview-applied", "shop", "web")
	for _, args := range [][]string{{"target", "-b", "-", "--kubeconfig", hub.Kubeconfig}, {"deploy", "-d", "-i", "-"}} {
		if got.err != nil {
			t.Fatal(got.err)
		}
		got = runCLI(t, got.stdout, args...)
	}
	for _, got := range []ran{got, runCLI(t, "", "test", "web", "-l", "env=prod")} {
		expectOutput(t, fmt.Sprint(printedObjects(t, got)), `values:{"from":"file"}`, "name:prod-out")
	}
}

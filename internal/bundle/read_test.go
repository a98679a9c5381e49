package bundle_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/testbed/must"
)

const lfsPointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"

func TestWhichFilesArePacked(t *testing.T) {
	for _, test := range []struct {
		name       string
		files      tree
		root, want string
	}{
		{
			name:  "all but hidden files and the options",
			files: tree{"app/fleet.yaml": "", "app/a b é.YML": manifest, "app/README": "", "app/.env": "", "app/.d/x.yaml": "", "app/n/fleet.yaml": "", "other/x.yaml": ""},
			want:  "README a b é.YML n/fleet.yaml",
		},
		{
			name:  "links inside the repository",
			files: tree{"app/a.yaml": "-> ../shared/a.yaml", "app/d": "-> ../link", "link": "-> shared", "shared/a.yaml": manifest, "app/.broken": "-> gone"},
			want:  "a.yaml d/a.yaml",
		},
		{
			name: "values files go, but not a chart's defaults",
			files: tree{
				"app/fleet.yaml": "helm: {chart: ., valuesFiles: [env/values.yaml, ./values.yaml, ../common.yaml]}", "common.yaml": "",
				"app/Chart.yaml": chartYAML("c"), "app/values.yaml": "", "app/env/values.yaml": "",
			},
			want: "Chart.yaml values.yaml",
		},
		{
			name:  "a chart above the bundle",
			files: tree{"app/fleet.yaml": "helm: {chart: ../charts/c}", "charts/c/Chart.yaml": chartYAML("c"), "charts/other/Chart.yaml": ""},
			root:  "app", want: "charts/c/Chart.yaml",
		},
		{
			name: "only what a kustomization reads above the bundle",
			files: tree{
				"app/kustomization.yaml":  "resources: [../base]\ncomponents: [../parts/c]\npatches: [{path: ../p.yaml}]\nsecretGenerator: [{envs: [.env]}]",
				"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": manifest, "base/README": "", "parts/c/Kustomization": "", "p.yaml": manifest, "app/.env": "",
			},
			root: "app", want: "app/.env app/kustomization.yaml base/a.yaml base/kustomization.yaml p.yaml parts/c/Kustomization",
		},
		{
			name: "a linked base keeps its neighbours",
			files: tree{
				"app/kustomization.yaml": "resources: [base]", "app/base": "-> ../shared/base",
				"shared/base/kustomization.yaml": "resources: [../common/a.yaml]", "shared/common/a.yaml": manifest,
			},
			want: "base/kustomization.yaml common/a.yaml kustomization.yaml",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			b, findings := read(t, test.files, nil)
			equal(t, "files", paths(b.Files), test.want)
			equal(t, "root", b.Config.Root, test.root)
			expectFindings(t, findings)
		})
	}
}

func TestFindingsAboutFiles(t *testing.T) {
	swollen := string(published(t, "a", tree{"zeros": strings.Repeat("0", 10_000)}).Archive)
	for _, test := range []struct {
		name   string
		files  tree
		limits bundle.Limits
		want   []string
	}{
		{name: "link out", files: tree{"app/x": "-> ../../etc"}, want: []string{"error app/x: the link's target leaves the repository"}},
		{name: "absolute link", files: tree{"app/x": "-> /etc"}, want: []string{"error app/x: the link's target leaves the repository"}},
		{name: "link into git's files", files: tree{"app/x": "-> ../.git/config", ".git/config": ""}, want: []string{"error app/x: the link's target leaves"}},
		{name: "broken link", files: tree{"app/x": "-> y"}, want: []string{"error app/x: the link's target does not exist"}},
		{name: "link loop", files: tree{"app/x": "-> x"}, want: []string{"error app/x: the link's target is a loop"}},
		{name: "link to a parent", files: tree{"app/d/x": "-> ../.."}, want: []string{"error app/d/x: the link leads to a directory that holds it"}},
		{name: "too many files", files: tree{"app/a": "", "app/b": "", "app/c": ""}, limits: bundle.Limits{MaxFiles: 2}, want: []string{"error app/c: ...limit of 2...--max-bundle-files"}},
		{name: "too many bytes", files: tree{"app/a": "12345", "app/b": "123456"}, limits: bundle.Limits{MaxBytes: 10}, want: []string{"error app/b: ...limit of 10 bytes...--max-bundle-bytes"}},
		{name: "large options", files: tree{"app/fleet.yaml": "name: long"}, limits: bundle.Limits{MaxDocumentBytes: 5}, want: []string{"error app/fleet.yaml: ...--max-document-bytes"}},
		{name: "deep options", files: tree{"app/fleet.yaml": "helm: {values: {a: 1}}"}, limits: bundle.Limits{MaxDepth: 2}, want: []string{"error app/fleet.yaml:1: ...--max-yaml-depth"}},
		{name: "LFS", files: tree{"app/a.yaml": lfsPointer, "app/b.png": lfsPointer}, want: []string{"note app/b.png: the file is a Git LFS pointer", "error app/a.yaml: the file is a Git LFS pointer"}},
		{name: "malformed pattern", files: tree{"app/.fleetignore": "a\n[b\n"}, want: []string{`error app/.fleetignore:2: the pattern "[b" is malformed`}},
		{name: "two options files", files: tree{"app/fleet.yaml": "", "app/fleet.yml": "", "app/a.yaml": manifest}, want: []string{"warning app/fleet.yml: the file is ignored"}},
		{name: "nothing", files: tree{"app/fleet.yaml": ""}, want: []string{"error app: the bundle has no files"}},
		{
			name: "missing chart and values", files: tree{"app/fleet.yaml": "helm:\n  chart: c\n  valuesFiles:\n  - v.yaml\n  - ../../v.yaml"},
			want: []string{`error app/fleet.yaml:2: helm.chart "c" does not exist`, `error app/fleet.yaml:4: helm.valuesFiles[0] "v.yaml" does not exist`, "error app/fleet.yaml:5: ...leaves the repository"},
		},
		{
			name: "bad values files", files: tree{"app/fleet.yaml": "helm: {chart: ., valuesFiles: [a.yaml, b.yaml]}", "app/a.yaml": "\n- x", "app/b.yaml": "a: 1\nb: ${ end }"},
			want: []string{"error app/a.yaml:2: values must be a map", "error app/b.yaml:2: b: a template cannot span several values"},
		},
		{
			name: "values files that Rancher Fleet skips", files: tree{"app/fleet.yaml": "helm:\n  valuesFiles:\n  - v.yaml\n  - gone.yaml", "app/v.yaml": "", "app/Chart.yaml": chartYAML("c")},
			want: []string{"note app/fleet.yaml:3: helm.valuesFiles[0] is applied", "warning app/fleet.yaml:4: ...does not exist"},
		},
		{
			name: "a directory that is no chart", files: tree{"app/fleet.yaml": "helm: {chart: d}", "app/d/a.yaml": manifest},
			want: []string{`warning app/fleet.yaml:1: helm.chart "d" holds no Chart.yaml`},
		},
		{
			name: "an archive that is no chart", files: tree{"app/fleet.yaml": "helm: {chart: c.tgz}", "app/c.tgz": "this is plain text"},
			want: []string{`error app/fleet.yaml:1: helm.chart "c.tgz": not a gzipped tar archive`},
		},
		{name: "an unused chart", files: tree{"app/c/Chart.yaml": "", "app/c/charts/d/Chart.yaml": ""}, want: []string{`warning app/c/Chart.yaml: this chart is not deployed; set helm.chart to "c"`}},
		{
			name: "a chart that a nested bundle may use", files: tree{"app/c/Chart.yaml": "", "app/n/fleet.yaml": ""},
			want: []string{"note app/c/Chart.yaml: this chart is not deployed"},
		},
		{name: "a file that the chart reads", files: tree{"app/Chart.yaml": chartYAML("c"), "app/a.yaml": manifest, "app/templates/a.yaml": `{{ .Files.Get "a.yaml" }}`}},
		{
			name: "a manifest beside a chart", files: tree{"app/fleet.yaml": "helm: {chart: c}", "app/c/Chart.yaml": chartYAML("c"), "app/c/crds/a.yaml": manifest, "app/a.yaml": manifest, "app/v.yaml": "a: 1"},
			want: []string{"warning app/a.yaml:1: this ConfigMap is not deployed"},
		},
		{
			name: "a wrong kustomize.dir", files: tree{"app/fleet.yaml": "kustomize:\n  dir: envs/prd", "app/envs/prod/kustomization.yaml": ""},
			want: []string{`warning app/fleet.yaml:2: kustomize.dir "envs/prd" holds no kustomization file...did you mean "envs/prod"?`},
		},
		{
			name: "an unknown overlay", files: tree{"app/fleet.yaml": "yaml:\n  overlays:\n  - prod\n  - stagign", "app/overlays/prod/a.yaml": manifest, "app/overlays/staging/a.yaml": manifest},
			want: []string{`warning app/fleet.yaml:4: yaml.overlays[1] "stagign" is ignored...did you mean "staging"?`},
		},
		{
			name: "overlays on a kustomization", files: tree{"app/fleet.yaml": "yaml: {overlays: [a]}", "app/kustomization.yml": ""},
			want: []string{"warning app/fleet.yaml:1: yaml.overlays is ignored", "note app/kustomization.yml: the file is built with Kustomize"},
		},
		{name: "two kustomizations", files: tree{"app/kustomization.yaml": "", "app/Kustomization": ""}, want: []string{"error app: the kustomization file is one of several"}},
		{
			name: "bad references",
			files: tree{
				"app/kustomization.yaml": "resources:\n- gone.yaml\n- ../../x\n- /etc/passwd\n- d\n- e\n- secret.yaml\n- https://me@git.example/x\npatches:\n- path: d",
				"app/d/a.yaml":           manifest, "app/e/kustomization.yaml": "resources: [..]", "app/.fleetignore": "secret.yaml", "app/secret.yaml": manifest,
			},
			want: []string{
				`error app/e/kustomization.yaml:1: resources ".." leads back`, `error app/kustomization.yaml:2: resources "gone.yaml" does not exist`,
				"error app/kustomization.yaml:3: ...leaves the repository", "error app/kustomization.yaml:4: ...leaves the repository",
				`error app/kustomization.yaml:5: the kustomization file of resources "d" does not exist`, "error app/kustomization.yaml:7: ...is excluded by app/.fleetignore:1",
				"error app/kustomization.yaml:8: https://git.example/x is remote", `error app/kustomization.yaml:10: patches.path "d" is a directory`,
			},
		},
		{
			name: "a URL in the guise of a plugin", files: tree{"app/kustomization.yaml": `generators: ["<<: {}\nhttps://git.example/o/r: x"]`},
			want: []string{"error app/kustomization.yaml:1: an entry of generators is neither"},
		},
		{
			name: "archives count unpacked", limits: bundle.Limits{MaxBytes: 15_000},
			files: tree{"app/Chart.yaml": chartYAML("c") + "dependencies: [{name: a}]", "app/charts/a.tgz": swollen, "app/charts/b.tgz": swollen},
			want:  []string{"error app/charts/b.tgz: ...--max-bundle-bytes"},
		},
		{name: "too many patterns", files: tree{"app/.fleetignore": strings.Repeat("a\n", 2001)}, want: []string{"error app/.fleetignore:2001: ...limit of 2000"}},
		{
			name: "offline, the rest is still checked", files: tree{"app/fleet.yaml": "helm: {chart: 'oci://registry.example/c'}\nyaml: {overlays: [a]}"},
			want: []string{"warning app/fleet.yaml:2: yaml.overlays is ignored", "error app/fleet.yaml:1: ...not fetched offline"},
		},
		{
			name: "a patched transformer", files: tree{"app/kustomization.yaml": "transformers: [t]", "app/t/kustomization.yaml": "resources: []\npatches: []"},
			want: []string{"error app/t/kustomization.yaml:2: patches cannot be used"},
		},
		{
			name: "bad dependencies",
			files: tree{"app/Chart.yaml": chartYAML("c") + "dependencies:\n- {name: a}\n- {name: b, repository: '@b'}\n- {name: c, repository: 'file://.'}\n" +
				"- {name: ../d}\n- {name: e, repository: 'file:///etc'}\n- {name: f, repository: 'https://charts.example'}"},
			want: []string{
				`error app/Chart.yaml:5: the dependency "a" is not in charts/`, `error app/Chart.yaml:6: ...write an http`, "error app/Chart.yaml:7: ...break the cycle",
				"error app/Chart.yaml:8: ...not a chart's name", "error app/Chart.yaml:9: ...leaves the repository", "error app/Chart.yaml:10: the chart https://charts.example f is remote",
			},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			b, findings, err := bundle.Read(t.Context(), test.files.fs(), bundle.Location{Dir: "app"}, bundle.ReadOptions{Limits: test.limits})
			equal(t, "a bundle came", b != nil, err == nil)
			expectFindings(t, append(findings, bundle.AsFindings(err, "")...), test.want...)
		})
	}
}

func TestLinksThatMultiplyAreRefused(t *testing.T) {
	files := tree{"app/start": "-> ../d0", "d30/.keep": ""}
	for i := range 30 {
		files[fmt.Sprintf("d%d/a", i)], files[fmt.Sprintf("d%d/b", i)] = fmt.Sprintf("-> ../d%d", i+1), fmt.Sprintf("-> ../d%d", i+1)
	}
	_, _, err := bundle.Read(t.Context(), files.fs(), bundle.Location{Dir: "app"}, bundle.ReadOptions{Limits: bundle.Limits{MaxFiles: 100}})
	if !errors.Is(err, bundle.ErrLimit) {
		t.Errorf("got %v, want a limit", err)
	}
}

func TestAnOptionsFileOfItsOwn(t *testing.T) {
	files := tree{"k/o/prod.yaml": "namespace: prod\nkustomize: {dir: p}", "k/o/dev.yaml": "", "k/p/kustomization.yaml": ""}
	b, _, err := bundle.Read(t.Context(), files.fs(), bundle.Location{Dir: "k", OptionsFile: "o/prod.yaml"}, bundle.ReadOptions{})
	must.OK(t, err)
	equal(t, "files", paths(b.Files), "o/dev.yaml p/kustomization.yaml")
	equal(t, "namespace", b.Config.Namespace, "prod")
}

func TestReadStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := bundle.Read(ctx, tree{"a.yaml": manifest}.fs(), bundle.Location{Dir: "."}, bundle.ReadOptions{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
}

func TestFindingsAboutOptions(t *testing.T) {
	const prod = "  clusterSelector: {matchLabels: {env: prod}}\n"
	for _, test := range []struct {
		options string
		want    []string
	}{
		{"# only a comment\n---\n", nil},
		{"helm:\ntargetCustomizations:\nlabels:\n", nil},
		{"defaultNamspace: a", []string{`warning 1: defaultNamspace is not a field, and is ignored; did you mean "defaultNamespace"?`}},
		{"targetNamespace: a", []string{`warning 1: ...did you mean "namespace"?`}},
		{"values: {}", []string{`warning 1: ...did you mean "helm.values"?`}},
		{"helm:\n  namespace: a", []string{"warning 2: helm.namespace ...belongs at the top level"}},
		{"targets:\n- clusterSelector:\n    env: a", []string{"warning 3: targets[0].clusterSelector.env is not a field"}},
		{"x-shared: &s {namespace: a}\n<<: *s", []string{"note 1: x-shared is not a field"}},
		{"helm:\n  ReleaseName: a", []string{`warning 2: helm.ReleaseName is written in the wrong case; did you mean "releaseName"?`}},
		{"namespace: a\nnamespace: b", []string{`warning 2: the key "namespace" replaces the one on line 1`}},
		{"namespace: a\n---\nnamespace: b", []string{"warning 3: only the first YAML document is read"}},
		{"helm:\n  version: 1.10", []string{`warning 2: helm.version is a number, and is read as the string "1.10"`}},
		{"labels:\n  fleet.cattle.io/repo-name: other", []string{"warning 2: ...is set by Fleet alone"}},
		{"- a", []string{"error 1: the file must be a map, not a list"}},
		{"a: [", []string{"error 1: invalid YAML"}},
		{"paused: 'yes'\nhelm:\n  timeoutSeconds: 5m\n  values: [a]\n  valuesFiles: a", []string{
			`error 1: paused must be true or false, not the string "yes"`, "error 3: helm.timeoutSeconds must be a whole number",
			"error 4: helm.values must be a map, not a list", "error 5: helm.valuesFiles must be a list",
		}},
		{"name: My_App\nnamespace: a.b\nlabels: {a: b c}\nhelm: {releaseName: " + strings.Repeat("a", 54) + "}", []string{
			`error 1: name "My_App" is not valid`, "error 2: namespace", "error 3: labels.a", "error 4: helm.releaseName ...53",
		}},
		{"targetCustomizationMode: AllMatch", []string{`error 1: ...did you mean "AllMatches"?`}},
		{"dependsOn:\n- {}\n- {name: a, acceptedStates: [ready]}", []string{
			"error 2: dependsOn[0] needs a name or a selector", `error 3: ...did you mean "Ready"?`,
		}},
		{"rolloutStrategy:\n  maxUnavailable: some\n  autoPartitionSize: 10%", []string{"error 2: rolloutStrategy.maxUnavailable must be"}},
		{"correctDrift: {enabled: true}\ndiff: {comparePatches: [{jsonPointers: [spec]}]}\ndownstreamResources: [{kind: Pod, name: a}]\nimageScans: [{image: a, interval: 5m}]", []string{
			"warning 2: ...write a JSON Pointer",
			"error 3: ...Secret or ConfigMap", "error 4: imageScans[0] needs a tagName",
		}},
		{"rolloutStrategy:\n  onFailure: rolback", []string{`error 2: ...did you mean "rollback"?`}},
		{"namespaceLabels: {team: a, pod-security.kubernetes.io/enforce: privileged}\ncorrectDrift: {keepFailHistory: true}", []string{
			"note 1: ...is not set, since it decides what pods may do", "note 2: correctDrift.keepFailHistory changes nothing",
		}},
		{"imageScans: [{image: a, tagName: b}]", []string{"note 1: imageScans[0] takes effect only in a GitRepo"}},
		{"imageScans: [{interval: -1m}]", []string{"error 1: imageScans[0].interval must be a duration"}},
		{"helm:\n  valuesFrom:\n  - secretKeyRef: {key: a}", []string{"error 3: helm.valuesFrom[0].secretKeyRef needs a name"}},
		{"helm:\n  values:\n    a:\n    - ${ if true }\n    - ${ end }", []string{"error 4: helm.values.a[0]: a template cannot span", "error 5: helm.values.a[1]: a template cannot span"}},
		{"helm:\n  values:\n    a: ${ range 1000000000000 }${ end }\n    b: ${ 1 }", []string{"error 3: helm.values.a: the template does not end"}},
		{"helm:\n  disablePreProcess: true\n  values: {a: '${A}'}", nil},
		{"helm:\n  templateValues:\n    a: ${ uuidv4 }", []string{"note 3: helm.templateValues.a calls uuidv4"}},
		{"targetCustomizations:\n- name: a", []string{"warning 2: targetCustomizations[0] can never match"}},
		{"targetCustomizations:\n- clusterSelector: {matchExpressions: [{key: a, operator: Is}]}", []string{"error 2: ...is not a valid selector"}},
		{"targetCustomizations:\n- clusterSelector: {matchLabels: {a: b}, matchExpressions: [{key: a, operator: NotIn, values: [b]}]}", []string{`warning 2: ...label "a" contradict`}},
		{"targetCustomizations:\n- clusterSelector: {}\n-\n" + prod, []string{"warning 4: targetCustomizations[1] can never match, since targetCustomizations[0] comes first"}},
		{"targetCustomizations:\n- clusterSelector: {matchExpressions: [{key: env, operator: NotIn, values: [dev]}]}\n-\n" + prod, []string{"warning 4: ...can never match"}},
		{"targetCustomizations:\n-\n" + prod + "- clusterSelector: {}\n", nil},
		{"targetCustomizations:\n- clusterGroup: g\n" + prod + "-\n" + prod, nil},
		{"targetCustomizationMode: AllMatches\ntargetCustomizations:\n- name: a\n" + prod + "- name: a\n" + prod, []string{`note 5: ..."a" is used twice`}},
		{"keepResources: true\ntargets:\n- keepResources: false\n" + prod, []string{"note 3: targets[0].keepResources takes effect here"}},
	} {
		t.Run(test.options, func(t *testing.T) {
			files := tree{"fleet.yaml": test.options, "a.yaml": manifest}
			_, findings, err := bundle.Read(t.Context(), files.fs(), bundle.Location{Dir: "."}, bundle.ReadOptions{})
			var want []string
			for _, pattern := range test.want {
				want = append(want, strings.Replace(pattern, " ", " fleet.yaml:", 1))
			}
			expectFindings(t, append(findings, bundle.AsFindings(err, "")...), want...)
		})
	}
}

func TestTheConfigHoldsWhatWasWritten(t *testing.T) {
	b, _ := read(t, tree{"app/a.yaml": manifest, "app/v.yaml": "b: 12345678901234567890", "app/fleet.yaml": `
DefaultNamespace: a
labels: {fleet.cattle.io/repo-name: other, team: a}
overrideTargets: []
helm: {valuesFiles: [v.yaml], values: {a: null}}
targetCustomizations: [{clusterName: b}, {name: old, clusterName: c}]
targets: [{name: old, clusterName: a}]
`}, nil)
	const want = `{"labels":{"team":"a"},"defaultNamespace":"a","helm":{"values":{"a":null,"b":12345678901234567890}},"targetCustomizations":[` +
		`{"name":"old","clusterName":"a"},{"name":"target001","clusterName":"b"},{"name":"old#2","clusterName":"c"}],"overrideTargets":[]}`
	equal(t, "config", asJSON(t, b.Config), want)
	stored, err := bundle.ParseConfig([]byte(want))
	must.OK(t, err)
	equal(t, "stored config", asJSON(t, stored), want)

	_, err = bundle.ParseConfig([]byte(`{"helm":{"newer":true}}`))
	if !errors.Is(err, bundle.ErrUnknownField) || !strings.Contains(err.Error(), `"helm.newer"`) {
		t.Errorf("got %v, want helm.newer refused by name", err)
	}
}

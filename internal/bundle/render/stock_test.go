package render_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/tools"
)

// richChart uses much of what published charts do.
func richChart(t *testing.T) files {
	database := files{
		"Chart.yaml":        chartYAML("db"),
		"values.yaml":       "size: 1Gi\nexports: {data: {imported: from-db}}\n",
		"templates/db.yaml": configMap("{{ .Release.Name }}-{{ .Chart.Name }}", "size: {{ .Values.size }}", "region: {{ .Values.global.region }}"),
	}
	return files{
		"Chart.yaml": chartYAML("web") + `appVersion: "1.10"
dependencies:
- {name: db, version: 1.0.0, import-values: [data]}
- {name: db, version: 1.0.0, alias: cache}
- {name: db, version: 1.0.0, alias: spare, tags: [spare]}
- {name: common, version: 1.0.0}
`,
		"values.yaml": `global: {region: eu}
tags: {spare: false}
cache: {size: 2Gi}
defaults: &defaults {cpu: 100m, enabled: yes}
limits: {<<: *defaults, bytes: 10000000, mode: 0644}
greeting: "hi {{ .Release.Namespace }}"
`,
		"charts/db-1.0.0.tgz":                  database.archive(t, "db"),
		"charts/common/Chart.yaml":             chartYAML("common") + "type: library\n",
		"charts/common/templates/_helpers.tpl": `{{ define "common.name" }}{{ .Chart.Name }}-{{ .Chart.AppVersion }}{{ end }}`,
		"config/app.ini":                       "[main]\nkey = välue\n",
		"crds/widget.yaml":                     definition("Namespaced"),
		"templates/NOTES.txt":                  "not: [yaml",
		"templates/web.yaml":                   deployment + "---\n" + widget,
		"templates/hook.yaml":                  configMap("hook") + "  annotations: {helm.sh/hook: pre-install}\n",
		"templates/many.yaml":                  "{{- range until 12 }}\n---\n{{- /* joined */ -}}\n" + configMap("n{{ . }}") + "{{- end }}\n",
		"templates/data.yaml": configMap(`{{ include "common.name" . }}`,
			"limits: {{ toYaml .Values.limits | quote }}", "bytes: {{ .Values.limits.bytes | quote }}", "imported: {{ .Values.imported }}",
			"greeting: {{ tpl .Values.greeting . }}", `sum: {{ include (print .Template.BasePath "/web.yaml") . | sha256sum }}`,
			`apps: {{ .Capabilities.APIVersions.Has "apps/v1" | quote }}`, `app.ini: |{{ .Files.Get "config/app.ini" | trim | nindent 4 -}}`),
	}
}

func richKustomization() files {
	return files{
		"kustomization.yaml": `namespace: shop
namePrefix: eu-
resources: [../base, widget.json]
components: [metrics]
labels: [{pairs: {team: shop}, includeSelectors: true}]
images: [{name: app, newTag: "2"}]
replicas: [{name: web, count: 3}]
configMapGenerator: [{name: settings, files: [app.ini], envs: [app.env]}]
secretGenerator: [{name: token, literals: [a=b]}]
patches:
- {path: ops.yaml, target: {kind: Widget}}
- path: volumes.yaml
replacements:
- source: {kind: Deployment, fieldPath: metadata.name}
  targets: [{select: {kind: Widget}, fieldPaths: [spec.owner], options: {create: true}}]
`,
		"../base/kustomization.yaml": "resources: [all.yaml]\n",
		"../base/all.yaml":           deployment + "---\n" + configMap("flags", "first: &flag yes", "second: *flag", "date: '2026-01-01'"),
		"widget.json":                `{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}, "spec": {"size": 1}}]}`,
		"metrics/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\ncommonAnnotations: {scrape: \"true\"}\n",
		"app.ini":                    "[main]\nkey: = {\n",
		"app.env":                    "A=1\nB=two\n",
		"ops.yaml":                   "- {op: replace, path: /spec/size, value: 2}\n",
		"volumes.yaml":               "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {template: {spec: {volumes: [{name: v, configMap: {name: settings}}]}}}\n",
	}
}

func runTool(t *testing.T, name string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), tools.Path(t, name), args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", name, err, &stderr)
	}
	return string(out)
}

// unmarked returns the documents of a stream in one form, without Fleet's marks. It uses none of our YAML code.
func unmarked(t *testing.T, stream string) []string {
	t.Helper()
	var documents []string
	for document := range strings.SplitSeq(strings.ReplaceAll(stream, "\n---\n", "\n\x00"), "\x00") {
		var object map[string]any
		must.OK(t, yaml.Unmarshal([]byte(document), &object))
		metadata, _ := object["metadata"].(map[string]any)
		for field, mark := range map[string]string{"labels": render.SetHashLabel, "annotations": render.SetIDAnnotation} {
			entries, _ := metadata[field].(map[string]any)
			if delete(entries, mark); len(entries) == 0 {
				delete(metadata, field)
			}
		}
		if object != nil {
			documents = append(documents, fmt.Sprintf("%#v", object))
		}
	}
	if len(documents) == 0 {
		t.Fatal("the stream holds no objects")
	}
	return documents
}

func ours(t *testing.T, result *render.Result) []string {
	t.Helper()
	manifest, err := render.Manifest(slices.Concat(result.CRDs, result.Objects, result.Hooks))
	must.OK(t, err)
	return unmarked(t, string(manifest))
}

func sorted(list []string) []string { return slices.Sorted(slices.Values(list)) }

func TestObjectsEqualThoseOfHelmTemplate(t *testing.T) {
	input := richChart(t)
	stock := runTool(t, "helm", "template", "app", input.write(t), "--include-crds", "--namespace", "default")
	result := input.render(t)
	equal(t, "objects, in order", ours(t, result), unmarked(t, stock))
	findingsAre(t, result.Warnings)
}

func TestObjectsEqualThoseOfKustomizeBuild(t *testing.T) {
	input := richKustomization()
	stock := runTool(t, "kustomize", "build", input.write(t))
	result := input.render(t)
	equal(t, "objects", sorted(ours(t, result)), sorted(unmarked(t, stock)))
	findingsAre(t, result.Warnings)
}

func TestFilesAsPeopleSaveThemGiveTheSameObjects(t *testing.T) {
	raw := files{"fleet.yaml": "yaml: {overlays: [a]}\n", "web.yaml": deployment, "text.yaml": configMap("t", "a: |", "  two", "  línes"), "overlays/a/web_patch.yaml": "spec:\n  replicas: 2\n"}
	for style, input := range map[string]files{"raw": raw, "helm": richChart(t), "kustomize": richKustomization()} {
		want := ours(t, input.render(t))
		for form, save := range map[string]func(string) string{
			"CRLF":            func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
			"BOM":             func(text string) string { return "\ufeff" + text },
			"UTF-16":          func(text string) string { return utf16LE(strings.ReplaceAll(text, "\n", "\r\n")) },
			"empty documents": func(text string) string { return "---\n# nothing\n---\n" + text + "\n---\n" },
			"end marker":      func(text string) string { return "%YAML 1.2\n---\n" + text + "...\n" },
			"tab comment":     func(text string) string { return "\t# a\tcomment\n" + text + "\t\n" },
		} {
			t.Run(style+" "+form, func(t *testing.T) {
				saved := input.with(nil)
				for name, text := range input {
					// Such a change to a template is a change to its output, of which the chart takes a checksum.
					changesText := !slices.Contains([]string{"CRLF", "BOM", "UTF-16"}, form)
					if strings.HasSuffix(name, ".yaml") && (!changesText || !strings.HasPrefix(name, "templates/")) || strings.HasSuffix(name, ".json") && !changesText {
						saved[name] = save(text)
					}
				}
				equal(t, "objects", ours(t, saved.render(t)), want)
			})
		}
	}
}

func TestEveryExampleRendersDifferentlyForEachEnvironment(t *testing.T) {
	root, err := tools.RepositoryRoot()
	must.OK(t, err)
	repo := os.DirFS(filepath.Join(root, "examples"))
	locations, findings := bundle.Discover(repo, bundle.Scan{Name: "examples"})
	findingsAre(t, findings)
	styles := map[string]render.Style{}
	for _, location := range locations {
		b, findings, err := bundle.Read(t.Context(), repo, location, bundle.ReadOptions{})
		must.OK(t, err)
		trial, err := renderer.Trial(t.Context(), render.TrialRequest{Bundle: b, Name: location.Name, Path: location.Dir})
		must.OK(t, err)
		findingsAre(t, append(findings, trial.Findings...))
		variants := map[string]bool{}
		for _, env := range []string{"dev", "test", "prod"} {
			resolved, err := b.Resolve(bundle.Selection{Customizations: []string{env}, Facts: v1alpha1.Facts{Name: "one"}})
			must.OK(t, err)
			result := mustRender(t, render.Request{Bundle: b, Name: location.Name, Resolved: resolved})
			equal(t, "namespace", result.Objects[0].GetNamespace(), "example-"+location.Dir)
			variants[strings.Join(ours(t, result), "")], styles[location.Dir] = true, result.Style
		}
		equal(t, "variants of "+location.Dir, len(variants), 3)
	}
	equal(t, "styles", styles, map[string]render.Style{
		"raw": render.StyleRaw, "helm": render.StyleHelm, "kustomize": render.StyleKustomize, "helm-kustomize": render.StyleHelmKustomize,
	})
}

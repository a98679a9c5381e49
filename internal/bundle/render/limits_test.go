package render_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/testbed/must"
)

const endlessLoop = `{{ range until 100000 }}{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}{{ end }}`

// Passes are not counted in tpl, so only time stops this.
const endless = `a: {{ tpl "` + endlessLoop + `" . }}`

func TestAnEndlessLoopIsRefusedBeforeItsTimeIsUp(t *testing.T) {
	counted := render.New(render.Options{Workers: 1})
	defer counted.Close()
	input := chartWith("a: " + endlessLoop).with(files{"fleet.yaml": "targetCustomizations: [{name: a, clusterName: a}]\nhelm: {valuesFrom: [{secretKeyRef: {name: a}}]}"})
	trial, err := counted.Trial(t.Context(), render.TrialRequest{Bundle: input.request(t).Bundle, Name: "app", Path: bundleDir})
	must.OK(t, err)
	findingsAre(t, trial.Findings, "error app/templates/out.yaml:6: the templates' loops are past the limit of 1000000 passes...--render-timeout")
}

func TestCountingPassesChangesNoOutput(t *testing.T) {
	for loop, want := range map[string]string{
		`{{range until 2}} {{.}} {{end}}`:                                           " 0  1 ",
		`{{ range until 2 -}} {{ . }} {{- end }}`:                                   "01",
		`{{ range until 2 }} {{- . }}}{{ end }}`:                                    "0}1}",
		`{{ range until 2 -}} {{/* }} */}} {{ . }}{{ end }}`:                        " 0 1",
		`{{ range $_, $v := list "}}" "-" }}{{ $_ }}{{ $v }}{{ end }}`:              "0}}1-",
		`{{ range list }}{{ else }}{{ range 3 }}{{ . }}{{ break }}{{ end }}{{end}}`: "0",
		`{{ block "b" 2 }}{{ if . }}{{ range . }}-{{ end }}{{ end }}{{ end }}`:      "--",
	} {
		data := chartWith("a: '" + loop + "'").render(t).Objects[0].Object["data"]
		equal[any](t, loop, data, map[string]any{"a": want})
	}
}

func TestAnEndlessTemplateIsStopped(t *testing.T) {
	hasty := render.New(render.Options{Timeout: 200 * time.Millisecond, Workers: 1})
	defer hasty.Close()
	input := chartWith(endless).with(files{"fleet.yaml": "targetCustomizations: [{name: a, clusterName: a}]\nhelm: {valuesFrom: [{secretKeyRef: {name: a}}]}"})
	trial, err := hasty.Trial(t.Context(), render.TrialRequest{Bundle: input.request(t).Bundle, Name: "app", Path: bundleDir})
	must.OK(t, err)
	findingsAre(t, trial.Findings, "error app: rendering took longer than the limit of 200ms...--render-timeout")
}

func TestCancellingIsNotTheBundlesFault(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := renderer.Render(ctx, chartWith(endless).request(t))
	if _, isFinding := errors.AsType[bundle.Finding](err); isFinding || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the context's error", err)
	}
	equal(t, "the next render", namesOf(chartWith().render(t).Objects), []string{"ConfigMap/out"})
}

func TestAGreedyRenderIsStopped(t *testing.T) {
	frugal := render.New(render.Options{MaxMemory: 32 << 20, Timeout: 2 * time.Minute, Workers: 1})
	defer frugal.Close()
	for name, input := range map[string]files{
		"doubling": chartWith(`a: {{ $s := "x" }}{{ range until 29 }}{{ $s = print $s $s }}{{ end }}{{ len $s }}`),
		"at once":  chartWith(`a: {{ repeat 500000000 "x" | upper | len }}`),
		"a JSON Patch": {
			"fleet.yaml": "yaml: {overlays: [a]}", "w.yaml": widget,
			"overlays/a/w_patch.yaml": strings.Repeat("- {op: copy, from: /spec/parts, path: /spec/parts/-}\n", 24),
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := frugal.Render(t.Context(), input.request(t))
			matches(t, asFinding(t, err).Error(), "app: rendering needed more memory than the limit of 32 MiB", "--max-render-bytes")
		})
	}
	if _, err := frugal.Render(t.Context(), chartWith().request(t)); err != nil {
		t.Errorf("the next render: %v", err)
	}
}

func TestEndlessRecursionIsStopped(t *testing.T) {
	for name, input := range map[string]files{
		"tpl":   chartWith(`a: {{ tpl .Values.self . }}`).with(files{"values.yaml": `self: "{{ tpl .Values.self . }}"`}),
		"a map": chartWith(`a: {{ $d := dict }}{{ $_ := set $d "d" $d }}{{ $d }}`),
	} {
		t.Run(name, func(t *testing.T) { matches(t, input.fault(t).Error(), "app: rendering nests calls without end") })
	}
	included := chartWith(`a: {{ include "a" . }}`).with(files{"templates/_a.tpl": "\n" + `{{ define "a" }}{{ include "a" . }}{{ end }}`})
	equal(t, "error", included.fault(t).Error(), `app/templates/out.yaml:6: in app/templates/_a.tpl:2: at <include "a" .>: `+
		"error calling include: rendering template has a nested reference name: a: unable to execute template; correct the values or the template")
}

func TestYAMLBombsAreRefusedWhereverTheyLie(t *testing.T) {
	aliases := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		aliases += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	nesting := "a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300) + "\n"
	for cause, bomb := range map[string]string{"aliases expand": aliases, "--max-yaml-depth": nesting} {
		kustomized := files{"kustomization.yaml": "resources: [a.yaml]\npatches: [{path: patch.yaml}]", "a.yaml": configMap("a"), "patch.yaml": configMap("a")}
		for file, input := range map[string]files{
			"app/raw.yaml":           {"raw.yaml": bomb},
			"app/values.yaml":        chartWith().with(files{"values.yaml": bomb}),
			"app/Chart.yaml":         chartWith().with(files{"Chart.yaml": chartYAML("web") + bomb}),
			"app/templates/out.yaml": chartWith().with(files{"templates/out.yaml": configMap("a") + bomb}),
			"app/crds/a.yaml":        chartWith().with(files{"crds/a.yaml": bomb}),
			"app/charts/sub.tgz":     chartWith().with(files{"charts/sub.tgz": files{"Chart.yaml": chartYAML("sub"), "values.yaml": bomb}.archive(t, "sub")}),
			"app/kustomization.yaml": kustomized.with(files{"kustomization.yaml": bomb}),
			"app/a.yaml":             kustomized.with(files{"a.yaml": configMap("a") + bomb}),
			"app/patch.yaml":         kustomized.with(files{"patch.yaml": configMap("a") + bomb}),
		} {
			t.Run(cause+" "+file, func(t *testing.T) {
				_, err := renderer.Render(t.Context(), requestFor(t, input.packed()))
				finding := asFinding(t, err)
				matches(t, finding.Error(), file+":", cause)
				equal(t, "reason", finding.Reason, bundle.ReasonLimitExceeded)
			})
		}
	}
}

func TestASubchartIsUnpackedWithinTheLimits(t *testing.T) {
	small := render.New(render.Options{Limits: bundle.Limits{MaxBytes: 1 << 20}, Timeout: 2 * time.Minute})
	defer small.Close()
	subchart := files{"Chart.yaml": chartYAML("sub"), "zeros": strings.Repeat("0", 2<<20)}
	_, err := small.Render(t.Context(), requestFor(t, chartWith().with(files{"charts/sub.tgz": subchart.archive(t, "sub")}).packed()))
	matches(t, asFinding(t, err).Error(), "app/charts/sub.tgz: ", "--max-bundle-bytes")
}

func BenchmarkRender(b *testing.B) {
	for _, count := range []int{1, 200, 2000} {
		raw, chart, kustomized := files{}, files{"Chart.yaml": chartYAML("web")}, files{"kustomization.yaml": "resources:\n"}
		for i := range count {
			name := fmt.Sprintf("f%d.yaml", i)
			raw[name] = configMap(fmt.Sprint("c", i), "a: b")
			chart["templates/"+name], kustomized[name] = raw[name], raw[name]
			kustomized["kustomization.yaml"] += "- " + name + "\n"
		}
		for _, style := range []struct {
			name  string
			input files
		}{{"raw", raw}, {"helm", chart}, {"kustomize", kustomized}} {
			b.Run(fmt.Sprintf("%s/files=%d", style.name, count), func(b *testing.B) {
				request := style.input.request(b)
				mustRender(b, request)
				for b.Loop() {
					mustRender(b, request)
				}
			})
		}
	}
}

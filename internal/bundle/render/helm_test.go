package render_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/testbed/must"
)

func TestChartSeesReleaseAndValues(t *testing.T) {
	request := chartWith(
		`release: {{ .Release.Name }} {{ .Release.Namespace }} {{ .Release.Revision }} {{ .Release.IsUpgrade }} {{ .Release.IsInstall }}`,
		`values: {{ .Values | toJson | quote }}`,
		`kube: {{ .Capabilities.KubeVersion.Version }}`,
	).with(files{
		"values.yaml":         "a: chart\nb: chart\nc: {d: chart, e: chart}\nbig: 9007199254740993",
		"fleet.yaml":          "defaultNamespace: shop\nhelm: {releaseName: one, values: {b: fleet, c: {d: fleet, f: fleet}}}",
		"templates/NOTES.txt": "Hello {{ .Release.Name }}",
	}).request(t)
	request.Release = render.Release{Revision: 3, IsUpgrade: true}
	request.ExtraValues = []map[string]any{{"c": map[string]any{"d": "first", "e": nil}}, {"c": map[string]any{"d": "second"}}}
	result := mustRender(t, request)
	equal(t, "data", field(t, result.Objects, "out", "data"),
		`map[kube:`+render.DefaultKubeVersion+` release:one shop 3 true false values:{"a":"chart","b":"fleet","big":9007199254740993,"c":{"d":"second","f":"fleet"}}]`)
	equal(t, "values", result.Values, map[string]any{"b": "fleet", "c": map[string]any{"d": "second", "e": nil, "f": "fleet"}})
	equal(t, "the request's values", request.Resolved.Values, map[string]any{"b": "fleet", "c": map[string]any{"d": "fleet", "f": "fleet"}})
	equal(t, "notes", result.Notes, "Hello one")
	equal(t, "chart", result.Chart.Name+" "+result.Chart.Version, "web 1.0.0")
}

func TestNullDeletesADefaultInSubcharts(t *testing.T) {
	subchart := files{
		"Chart.yaml":         chartYAML("sub"),
		"values.yaml":        "top: sub\nkept: sub\nnested: {gone: sub, kept: sub}",
		"templates/out.yaml": configMap("out", `values: {{ omit .Values "global" | toJson | quote }}`),
	}
	const nulls = "sub: {top: null, nested: {gone: null}}"
	for name, input := range map[string]files{
		"from fleet.yaml":       {"fleet.yaml": "helm: {values: {" + nulls + "}}"},
		"from the parent":       {"values.yaml": nulls},
		"over the parent's too": {"fleet.yaml": "helm: {values: {" + nulls + "}}", "values.yaml": "sub: {top: parent, nested: {gone: parent}}"},
	} {
		for _, dependencies := range []string{"", "dependencies: [{name: sub, version: 1.0.0}]"} {
			t.Run(name+" "+dependencies, func(t *testing.T) {
				result := input.with(files{"Chart.yaml": chartYAML("web") + dependencies, "charts/sub-1.0.0.tgz": subchart.archive(t, "sub")}).render(t)
				equal(t, "values", field(t, result.Objects, "out", "data", "values"), `{"kept":"sub","nested":{"kept":"sub"}}`)
			})
		}
	}
}

func TestCRDsAreSetApartAndUnmarked(t *testing.T) {
	result := chartWith().with(files{
		"Chart.yaml":                chartYAML("web") + "dependencies: [{name: unused, version: 1.0.0, condition: unused.enabled}]",
		"values.yaml":               "unused: {enabled: false}",
		"crds/widget.yaml":          definition("Namespaced"),
		"charts/unused/Chart.yaml":  chartYAML("unused"),
		"charts/unused/crds/x.yaml": strings.ReplaceAll(definition("Namespaced"), "widgets", "others"),
	}).render(t)
	equal(t, "CRDs", namesOf(result.CRDs), []string{"CustomResourceDefinition/widgets.example.com"})
	equal(t, "metadata", field(t, result.CRDs, "widgets.example.com", "metadata"), "map[name:widgets.example.com]")
}

func TestChartFaultsNameFileAndLine(t *testing.T) {
	broken := chartWith("a: {{ .Values.no.such }}")
	for want, input := range map[string]files{
		`app/templates/out.yaml:6: function "nope" not defined`:                              chartWith("a: {{ nope }}"),
		"app/templates/out.yaml:7: give me b":                                                chartWith("a: b", `b: {{ required "give me b" .Values.b }}`),
		"app/templates/out.yaml:6: at <.Values.no.such>: nil pointer":                        broken,
		"app/templates/out.yaml: line 11 of its output: invalid YAML":                        chartWith().with(files{"templates/out.yaml": configMap("a") + "---\n" + configMap("b", "a: b: c")}),
		"app/templates/out.yaml: line 1 of its output: the document has no kind":             chartWith().with(files{"templates/out.yaml": "apiVersion: v1"}),
		"app/values.yaml:2: invalid YAML":                                                    chartWith().with(files{"values.yaml": "a: b\nc: d: e"}),
		"app/Chart.yaml: ...version":                                                         chartWith().with(files{"Chart.yaml": "name: web"}),
		"app/Chart.yaml: a library chart":                                                    chartWith().with(files{"Chart.yaml": chartYAML("web") + "type: library"}),
		"app/Chart.yaml: the chart requires kubeVersion <1.20":                               chartWith().with(files{"Chart.yaml": chartYAML("web") + "kubeVersion: <1.20"}),
		"app/charts/sub.tgz: templates/out.yaml:6: at <.Values.no.such>":                     chartWith().with(files{"charts/sub.tgz": broken.archive(t, "web")}),
		"app/charts/sub.tgz: ...gzip":                                                        chartWith().with(files{"charts/sub.tgz": "not an archive"}),
		"app/web.tgz: templates/out.yaml:6: at <.Values.no.such>":                            {"fleet.yaml": "helm: {chart: web.tgz}", "web.tgz": broken.archive(t, "web")},
		"app/values.schema.json: the values break the schema: at '/replicas'...want integer": chartWith().with(files{"values.yaml": "replicas: two", "values.schema.json": replicasSchema}),
		"app/charts/sub/templates/out.yaml:6: at <.Values.no.such>": {
			"Chart.yaml":            chartYAML("web") + "dependencies: [{name: sub, version: 1.0.0, alias: renamed}]",
			"charts/sub/Chart.yaml": chartYAML("sub"), "charts/sub/templates/out.yaml": broken["templates/out.yaml"],
		},
		"app/charts/sub/values.schema.json: the values break the schema": chartWith().with(files{
			"values.yaml": "sub: {replicas: two}", "charts/sub/Chart.yaml": chartYAML("sub"), "charts/sub/values.schema.json": replicasSchema,
		}),
	} {
		t.Run(want, func(t *testing.T) { matches(t, input.fault(t).Error(), strings.Split(want, "...")...) })
	}
}

const replicasSchema = `{"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"replicas": {"type": "integer"}}}`

func TestSchemaValidationCanBeSkipped(t *testing.T) {
	input := chartWith().with(files{"values.yaml": "replicas: two", "values.schema.json": replicasSchema, "fleet.yaml": "helm: {skipSchemaValidation: true}"})
	equal(t, "objects", namesOf(input.render(t).Objects), []string{"ConfigMap/out"})
}

func TestLookupAsksTheCaller(t *testing.T) {
	input := chartWith(
		`one: {{ (lookup "v1" "Secret" "shop" "db").data.port | default "none" | quote }}`,
		`list: {{ range (lookup "v1" "Node" "" "").items }}{{ .metadata.name }}{{ end }}`,
		`missing: {{ lookup "v1" "Secret" "shop" "other" | len | quote }}`,
	)
	request := input.request(t)
	request.Cluster = fakeCluster{objects: map[render.Query]map[string]any{
		{APIVersion: "v1", Kind: "Secret", Namespace: "shop", Name: "db"}: {"data": map[string]any{"port": int64(5432000)}},
		{APIVersion: "v1", Kind: "Node"}:                                  {"items": []any{map[string]any{"metadata": map[string]any{"name": "n1"}}}},
	}}
	for _, request.AllowDNS = range []bool{false, true} {
		equal(t, "data", field(t, mustRender(t, request).Objects, "out", "data"), "map[list:n1 missing:0 one:5432000]")
	}

	away := errors.New("the cluster is away")
	request.Cluster = fakeCluster{err: away}
	_, err := renderer.Render(t.Context(), request)
	if _, isFinding := errors.AsType[bundle.Finding](err); isFinding || !errors.Is(err, away) {
		t.Errorf("got %v, want the cluster's own error", err)
	}

	offline := chartWith(`found: {{ lookup "v1" "Secret" "shop" "db" | len | quote }}`).render(t)
	equal(t, "without a cluster", field(t, offline.Objects, "out", "data", "found"), "0")
}

func TestDNSNeedsTheCallerAndTheOptions(t *testing.T) {
	// An address resolves to itself, so no query leaves the machine.
	input := chartWith(`address: {{ getHostByName "127.0.0.1" | quote }}`)
	for _, test := range []struct {
		allow         bool
		options, want string
	}{{false, "", ""}, {true, "", "127.0.0.1"}, {true, "helm: {disableDNS: true}", ""}} {
		request := input.with(files{"fleet.yaml": test.options}).request(t)
		request.AllowDNS = test.allow
		equal(t, "address", field(t, mustRender(t, request).Objects, "out", "data", "address"), test.want)
	}
}

func TestErrorsHideWhatCameFromTheCluster(t *testing.T) {
	request := chartWith(`a: {{ fail (print .Values.db.password " " ((lookup "v1" "Secret" "shop" "db").data.key | b64dec) " prod") }}`).request(t)
	request.ExtraValues = []map[string]any{{"db": map[string]any{"password": "open sesame", "env": "prod"}}}
	request.Cluster = fakeCluster{objects: map[render.Query]map[string]any{
		{APIVersion: "v1", Kind: "Secret", Namespace: "shop", Name: "db"}: {"data": map[string]any{"key": "aHVudGVyMg=="}},
	}}
	_, err := renderer.Render(t.Context(), request)
	equal(t, "error", asFinding(t, err).Error(), "app/templates/out.yaml:6: [hidden] [hidden] prod; correct the values or the template")
}

// bait is a file and a server that a bundle must not reach.
type bait struct{ file, url string }

const baitText = "bait-content"

func newBait(t *testing.T) bait {
	t.Helper()
	content := `{"const": "` + baitText + `"}`
	file := filepath.Join(t.TempDir(), "bait.json")
	must.OK(t, os.WriteFile(file, []byte(content), 0o600))
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = w.Write([]byte(content))
	}))
	t.Cleanup(func() {
		server.Close()
		equal(t, "requests to the server", requests.Load(), 0)
	})
	return bait{file: file, url: server.URL + "/bait.json"}
}

func TestChartsReachNothingOutside(t *testing.T) {
	outside := newBait(t)
	for _, function := range []string{"env", "expandenv"} {
		matches(t, chartWith(`a: {{ `+function+` "PATH" }}`).fault(t).Error(), "app/templates/out.yaml:6: ", "not defined")
	}
	result := chartWith(`a: {{ .Files.Get "` + outside.file + `" | quote }}`).render(t)
	equal(t, ".Files", field(t, result.Objects, "out", "data", "a"), "")

	for _, schema := range []string{`{"$ref": "file://` + outside.file + `"}`, `{"$ref": "` + outside.file + `"}`, `{"$schema": "` + outside.url + `"}`} {
		message := chartWith().with(files{"values.schema.json": schema}).fault(t).Error()
		matches(t, message, "app/values.schema.json: ", "may not read other files or the network")
		equal(t, "the message quotes the file", strings.Contains(message, baitText), false)
	}

	onTheWeb := chartWith().with(files{"values.yaml": "a: 1", "values.schema.json": `{"properties": {"a": {"$ref": "` + outside.url + `#/x"}, "b": {"type": "string"}}}`})
	findingsAre(t, onTheWeb.render(t).Warnings, "note app/values.schema.json: rendering has no network..."+outside.url)
	matches(t, onTheWeb.with(files{"values.yaml": "b: 1"}).fault(t).Error(), "app/values.schema.json: the values break the schema")
}

func TestAValueThatHelmIgnoresIsNoted(t *testing.T) {
	result := chartWith().with(files{"values.yaml": "a: {b: {c: d}}", "fleet.yaml": "helm: {values: {a: {b: text}}}"}).render(t)
	findingsAre(t, result.Warnings, "note app: of the value web.a.b and the chart's default")
}

func TestFindingsInARemoteChartPointAtTheBundle(t *testing.T) {
	request := func(chart files) render.Request {
		options := bundle.ReadOptions{Fetcher: oneChart(chart.archive(t, "web"))}
		repo := files{"fleet.yaml": "helm: {chart: 'https://charts.example.com/web.tgz'}"}.repository()
		b, _, err := bundle.Read(t.Context(), repo, bundle.Location{Dir: bundleDir, Name: "app"}, options)
		must.OK(t, err)
		return requestFor(t, b)
	}
	_, err := renderer.Render(t.Context(), request(chartWith(`a: {{ required "give me a" .Values.a }}`)))
	matches(t, asFinding(t, err).Error(), "app: the remote chart's templates/out.yaml:6: give me a")

	// What nobody here can correct must not fail fleet lint.
	twice := mustRender(t, request(chartWith().with(files{"templates/again.yaml": configMap("out")})))
	findingsAre(t, twice.Warnings, "note app: the remote chart's templates/out.yaml: ...also defined")
}

// oneChart is a Fetcher that has one archive.
type oneChart string

func (c oneChart) Chart(context.Context, bundle.ChartRequest) (bundle.FetchedChart, error) {
	return bundle.FetchedChart{Archive: []byte(c)}, nil
}

func (oneChart) Remote(context.Context, bundle.RemoteRequest) (bundle.FetchedRemote, error) {
	return bundle.FetchedRemote{}, errors.ErrUnsupported
}

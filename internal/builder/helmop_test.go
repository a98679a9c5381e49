package builder_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/tools"
)

// packChart returns the chart "web", whose one template fails without the value greeting if it is strict.
func packChart(version string, strict bool) []byte {
	template := configMap("web", "{{ .Chart.Version }}")
	if strict {
		template += `# {{ required "greeting is required" .Values.greeting }}` + "\n"
	}
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	must.Do(files.AddFS(fstest.MapFS{
		"web/Chart.yaml":            {Data: []byte("apiVersion: v2\nname: web\nversion: " + version + "\n")},
		"web/templates/config.yaml": {Data: []byte(template)},
	}))
	must.Do(files.Close())
	must.Do(zipped.Close())
	return archive.Bytes()
}

// chartSite is a Helm repository that wants the password if it has TLS.
type chartSite struct {
	*httptest.Server
	mu       sync.Mutex
	index    string
	charts   map[string][]byte
	answered []string
}

func newChartSite(t *testing.T, start func(http.Handler) *httptest.Server, versions ...string) *chartSite {
	s := &chartSite{index: "apiVersion: v1\nentries:\n  web:\n", charts: map[string][]byte{}}
	for _, version := range versions {
		s.add(version, false)
	}
	s.Server = start(s)
	t.Cleanup(s.Close)
	return s
}

func (s *chartSite) add(version string, strict bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.index += fmt.Sprintf("  - name: web\n    version: %s\n    urls:\n    - web-%[1]s.tgz\n", version)
	s.charts["/web-"+version+".tgz"] = packChart(version, strict)
}

func (s *chartSite) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	status, body, tag := http.StatusOK, s.charts[r.URL.Path], fmt.Sprintf(`"%d"`, len(s.index))
	switch _, given, _ := r.BasicAuth(); {
	case r.TLS != nil && given != password:
		status, body = http.StatusUnauthorized, nil
	case r.URL.Path == "/index.yaml" && r.Header.Get("If-None-Match") == tag:
		status = http.StatusNotModified
	case r.URL.Path == "/index.yaml":
		w.Header().Set("ETag", tag)
		body = []byte(s.index)
	case body == nil:
		status = http.StatusNotFound
	}
	s.answered = append(s.answered, fmt.Sprint(r.URL.Path, " ", status))
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

func (s *chartSite) answers() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.answered)
}

func helmOp(helm v1alpha1.HelmOptions) v1alpha1.HelmOpSpec {
	return v1alpha1.HelmOpSpec{BundleSpec: v1alpha1.BundleSpec{Options: v1alpha1.Options{Helm: &helm}}}
}

// followChart creates the HelmOp "shop", which the world's waits are about from then on.
func (w *world) followChart(spec v1alpha1.HelmOpSpec) {
	w.kind = v1alpha1.HelmOpKind
	must.Do(admin.Create(w.Context(), &v1alpha1.HelmOp{ObjectMeta: w.meta("shop"), Spec: spec}))
}

func (w *world) editChart(change func(*v1alpha1.HelmOpSpec)) {
	edit(w, "shop", func(op *v1alpha1.HelmOp) { change(&op.Spec) })
}

// wantCharts checks that the Bundle's signed artifact holds exactly these versions, as they were published.
func (w *world) wantCharts(versions ...string) {
	w.Helper()
	var want, got []string
	for _, version := range versions {
		want = append(want, string(packChart(version, false)))
	}
	for _, chart := range w.content("shop").Charts {
		got = append(got, string(chart.Data))
	}
	if !slices.Equal(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))) {
		w.Errorf("the artifact holds %d charts, which are not %v", len(got), versions)
	}
}

func TestAHelmOpPollsItsRanges(t *testing.T) {
	w, site := newWorld(t), newChartSite(t, httptest.NewServer, "1.0.0", "1.1.0", "2.0.0")
	spec := helmOp(v1alpha1.HelmOptions{Repo: &site.URL, Chart: "web", Version: "1.x"})
	spec.PollingInterval, spec.Labels, spec.ServiceAccount = quickly(), map[string]string{"tier": "web"}, "deployer"
	spec.DependsOn, spec.RolloutStrategy = []v1alpha1.Dependency{{Name: "db"}}, &v1alpha1.RolloutStrategy{}
	w.followChart(spec)
	w.built("1.1.0")
	w.wantCharts("1.1.0")
	b := w.bundles()["shop"]
	wantEqual(t, "labels", map[string]string{"tier": "web", v1alpha1.HelmOpNameLabel: "shop"}, b.Labels)
	wantEqual(t, "spec", v1alpha1.BundleSpec{
		Artifact: b.Spec.Artifact, Options: v1alpha1.Options{ServiceAccount: "deployer"}, DependsOn: spec.DependsOn, RolloutStrategy: spec.RolloutStrategy,
		Targets:            []v1alpha1.Customization{{Name: "default", Criteria: v1alpha1.DefaultTarget().Criteria}},
		TargetRestrictions: []v1alpha1.Target{v1alpha1.DefaultTarget()},
	}, b.Spec)
	w.wantIdle(site.answers, "/index.yaml 304")

	site.add("1.2.0", true)
	w.fails("InvalidTemplate", "greeting is required")
	w.wantCharts("1.1.0")
	site.add("1.2.1", false)
	w.built("1.2.1")
	w.wantCharts("1.2.1")

	canary := v1alpha1.Customization{Name: "canary", Criteria: v1alpha1.Criteria{ClusterName: "canary"}}
	w.editChart(func(spec *v1alpha1.HelmOpSpec) {
		spec.Paused, spec.Targets = true, []v1alpha1.Customization{canary}
		spec.Targets[0].Helm = &v1alpha1.HelmOptions{Version: "2.x", Values: &runtime.RawExtension{Raw: []byte(`{"a":1}`)}}
	})
	w.built("1.2.1, 2.0.0")
	site.add("2.1.0", false)
	w.built("1.2.1, 2.1.0")
	w.wantCharts("1.2.1", "2.1.0")
	b = w.bundles()["shop"]
	wantEqual(t, "targets", []v1alpha1.Customization{canary}, b.Spec.Targets)
	wantEqual(t, "paused and unrestricted", true, b.Spec.Paused && b.Spec.TargetRestrictions == nil)
	w.deleteSource()
}

func TestWithoutAnIntervalAHelmOpKeepsItsVersionThroughARepair(t *testing.T) {
	w, site := newWorld(t), newChartSite(t, httptest.NewTLSServer, "1.0.0")
	spec := helmOp(v1alpha1.HelmOptions{Repo: &site.URL, Chart: "web"})
	spec.HelmSecretName = "charts"
	must.Do(admin.Create(t.Context(), &corev1.Secret{ObjectMeta: w.meta("charts"), StringData: map[string]string{
		"username": "hub", "password": password, "insecureSkipVerify": "true",
	}}))
	w.followChart(spec)
	w.fails(v1alpha1.ReasonTLSFailed, "not trusted")
	w.editChart(func(spec *v1alpha1.HelmOpSpec) { spec.InsecureSkipTLSVerify, spec.HelmSecretName = true, "" })
	w.fails(v1alpha1.ReasonAuthenticationFailed, "none was sent")
	w.editChart(func(spec *v1alpha1.HelmOpSpec) { spec.HelmSecretName = "charts" })
	w.built("1.0.0")

	site.add("1.1.0", false)
	w.stop()
	must.Do(admin.Delete(t.Context(), w.bundles()["shop"]))
	w.letGo("shop")
	w.emptyRegistry()
	w.start()
	w.bundle("shop", "the Bundle's return", func(*v1alpha1.Bundle) bool { return true })
	w.wantCharts("1.0.0")
	w.reread("1")
	wantEqual(t, "version of the reread", "1.1.0", w.awaitReread("1").Revision)
}

func TestAHelmOpTakesAnArchiveOrARegistry(t *testing.T) {
	w, site := newWorld(t), newChartSite(t, httptest.NewServer, "1.0.0")
	w.followChart(helmOp(v1alpha1.HelmOptions{Chart: site.URL + "/web-1.0.0.tgz"}))
	w.built("1.0.0")
	w.wantCharts("1.0.0")
	wantEqual(t, "requests", []string{"/web-1.0.0.tgz 200"}, site.answers())

	helm, charts := tools.Path(t, "helm"), "oci://"+w.registry.Host+"/charts"
	push := func(version string) {
		file := filepath.Join(t.TempDir(), "web.tgz")
		must.Do(os.WriteFile(file, packChart(version, false), 0o600))
		if out, err := exec.CommandContext(t.Context(), helm, "push", "--plain-http", file, charts).CombinedOutput(); err != nil {
			t.Fatalf("helm push: %v\n%s", err, out)
		}
	}
	push("3.0.0")
	w.editChart(func(spec *v1alpha1.HelmOpSpec) {
		spec.Helm, spec.PollingInterval = &v1alpha1.HelmOptions{Repo: new(charts + "/web"), Version: "^3"}, quickly()
	})
	w.built("3.0.0")
	push("3.1.0+build.1")
	w.built("3.1.0+build.1")
	w.wantCharts("3.1.0+build.1")
	w.wantIdle(w.registryRequests, "GET /v2/charts/web/tags/list")
}

func TestEachMistakeInAHelmOpIsNamed(t *testing.T) {
	w, site := newWorld(t), newChartSite(t, httptest.NewServer, "1.0.0")
	must.Do(admin.Create(t.Context(), &v1alpha1.Bundle{ObjectMeta: w.meta("shop")}))
	w.followChart(v1alpha1.HelmOpSpec{})
	w.fails(v1alpha1.ReasonInvalidSpec, "spec.helm names no repo")
	type spec = v1alpha1.HelmOpSpec
	for text, c := range map[string]struct {
		reason v1alpha1.Reason
		change func(*spec)
	}{
		"spec.helm.version":       {v1alpha1.ReasonInvalidSpec, func(s *spec) { s.Helm.Repo, s.Helm.Chart = nil, site.URL+"/web-1.0.0.tgz" }},
		"spec.helm.chart must":    {v1alpha1.ReasonInvalidSpec, func(s *spec) { s.Helm.Repo = new("oci://" + w.registry.Host + "/charts") }},
		"spec.helm.chart is":      {v1alpha1.ReasonInvalidSpec, func(s *spec) { s.Helm.Chart = "" }},
		`repo "stable" is not`:    {v1alpha1.ReasonInvalidSpec, func(s *spec) { s.Helm.Repo = new("stable") }},
		"spec.helm.valuesFiles":   {v1alpha1.ReasonUnsupportedField, func(s *spec) { s.Helm.ValuesFiles = []string{"prod.yaml"} }},
		"spec.kustomize":          {v1alpha1.ReasonUnsupportedField, func(s *spec) { s.Kustomize = &v1alpha1.KustomizeOptions{Dir: "prod"} }},
		"spec.resources":          {v1alpha1.ReasonUnsupportedField, func(s *spec) { s.Resources = []v1alpha1.Resource{{Name: "a.yaml"}} }},
		"spec.valuesHash":         {v1alpha1.ReasonUnsupportedField, func(s *spec) { s.ValuesHash = "a" }},
		"spec.contentsId":         {v1alpha1.ReasonUnsupportedField, func(s *spec) { s.ContentsID = "a" }},
		"spec.withdrawn":          {v1alpha1.ReasonUnsupportedField, func(s *spec) { s.Withdrawn = true }},
		"spec.targetRestrictions": {v1alpha1.ReasonUnsupportedField, func(s *spec) { s.TargetRestrictions = []v1alpha1.Target{{Name: "a"}} }},
		"spec.sourceTargets":      {v1alpha1.ReasonUnsupportedField, func(s *spec) { s.SourceTargets = []v1alpha1.Target{{Name: "a"}} }},
		"spec.artifact": {v1alpha1.ReasonUnsupportedField, func(s *spec) {
			s.Artifact = &v1alpha1.Artifact{Repository: "a/b", Digest: "sha256:" + strings.Repeat("0", 64)}
		}},
		"spec.targets[0].yaml": {v1alpha1.ReasonUnsupportedField, func(s *spec) {
			s.Targets = []v1alpha1.Customization{{Options: v1alpha1.Options{YAML: &v1alpha1.YAMLOptions{Overlays: []string{"prod"}}}}}
		}},
		`no chart "wbe"`:       {v1alpha1.ReasonRemoteNotFound, func(s *spec) { s.Helm.Chart = "wbe" }},
		"newest: 1.0.0":        {v1alpha1.ReasonRemoteNotFound, func(s *spec) { s.Helm.Version = "2.x" }},
		"spec.helmSecretName":  {v1alpha1.ReasonInvalidSecret, func(s *spec) { s.HelmSecretName = "absent" }},
		"belongs to no source": {v1alpha1.ReasonNameTaken, func(*spec) {}},
	} {
		w.editChart(func(s *spec) {
			*s = helmOp(v1alpha1.HelmOptions{Repo: &site.URL, Chart: "web", Version: "1.0.0"})
			c.change(s)
		})
		w.fails(c.reason, text)
	}
	wantEqual(t, "the other Bundle", v1alpha1.BundleSpec{}, w.bundles()["shop"].Spec)
}

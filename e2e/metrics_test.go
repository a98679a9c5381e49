package e2e_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/process"
	"github.com/fleet/fleet/internal/testbed/sandbox"
	"github.com/fleet/fleet/internal/testbed/tools"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// served holds metrics by name.
type served map[string]*dto.MetricFamily

func httpGet(address, path string) (code int, body string, err error) {
	response, err := http.Get("http://" + address + path)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return response.StatusCode, string(data), err
}

func scrapeAddress(t *testing.T, address string) served {
	t.Helper()
	_, body, err := httpGet(address, "/metrics")
	must.OK(t, err)
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(body))
	must.OK(t, err)
	return families
}

func scrapeProgram(t *testing.T, p *process.Process) served {
	t.Helper()
	return scrapeAddress(t, p.Args[slices.Index(p.Args, "--metrics-addr")+1])
}

// sum adds up the series that have all the given LABEL=VALUE. A histogram gives its count.
func (s served) sum(name string, labels ...string) (sum float64) {
	for _, metric := range s[name].GetMetric() {
		missing := slices.Clone(labels)
		for _, label := range metric.GetLabel() {
			missing = slices.DeleteFunc(missing, func(want string) bool { return want == label.GetName()+"="+label.GetValue() })
		}
		if len(missing) == 0 {
			sum += metric.GetGauge().GetValue() + float64(metric.GetHistogram().GetSampleCount())
		}
	}
	return sum
}

// labels returns the values of each label of the series that a query would call name, or nil if there are none.
func (s served) labels(name string) map[string][]string {
	labels, family := map[string][]string{}, s[name]
	if base := regexp.MustCompile(`_(bucket|count|sum)$`).ReplaceAllString(name, ""); s[base].GetType() == dto.MetricType_HISTOGRAM {
		if family = s[base]; base == name {
			return nil
		}
	}
	if family == nil {
		return nil
	}
	if strings.HasSuffix(name, "_bucket") {
		labels["le"] = nil
	}
	for _, metric := range family.GetMetric() {
		for _, label := range metric.GetLabel() {
			labels[label.GetName()] = append(labels[label.GetName()], label.GetValue())
		}
	}
	return labels
}

// query is PromQL from the charts, with the text that its labels are filled into.
type query struct{ expr, text string }

func chartQueries(t *testing.T, page string) (queries []query) {
	t.Helper()
	for _, chart := range []string{"fleet", "fleet-agent"} {
		var file struct {
			Groups []struct {
				Name  string
				Rules []struct {
					Alert, Expr, For string
					Labels           struct{ Severity string }
					Annotations      struct{ Summary, Description string }
				}
			}
		}
		must.OK(t, yaml.UnmarshalStrict([]byte(fileText(t, "../charts/"+chart+"/files/alerts.yaml")), &file))
		for _, rule := range file.Groups[0].Rules {
			row := regexp.MustCompile("(?m)^.*`" + rule.Alert + "`.*$").FindString(page)
			if rule.Annotations.Summary == "" || rule.Annotations.Description == "" || !strings.Contains(row, "| "+rule.Labels.Severity+" |") {
				t.Errorf("%s needs a summary, a next step, and a row with its severity in docs/monitoring.md", rule.Alert)
			}
			queries = append(queries, query{rule.Expr, rule.Annotations.Summary + rule.Annotations.Description})
		}
	}
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	must.OK(t, json.Unmarshal([]byte(fileText(t, "../charts/fleet/files/dashboard.json")), &dashboard))
	for _, variable := range dashboard.Templating.List {
		if parts := regexp.MustCompile(`^label_values\((\w+), (\w+)\)$`).FindStringSubmatch(variable.Query); variable.Type == "query" {
			queries = append(queries, query{parts[1], "{{" + parts[2] + "}}"})
		}
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, query{target.Expr, target.LegendFormat})
		}
	}
	return queries
}

// faults lists the metrics, labels and values that a query names and nothing serves. A reason need only be in reasons,
// since most have no series until they occur.
func (q query) faults(s served, page, reasons string) (faults []string) {
	var (
		grouping = regexp.MustCompile(`\b(?:by|on|group_left) \(([^)]*)\)`)
		syntax   = regexp.MustCompile(`\[[^]]*]|\b(and|or|unless)\b|\w+ *\(`)
		selector = regexp.MustCompile(`\b([a-z_]\w*)(?:\{([^}]*)})?`)
		matcher  = regexp.MustCompile(`(\w+)(?:=~?|![=~])"([^"]*)"`)
		filled   = regexp.MustCompile(`(?:\{\{|\$labels\.)(\w+)`)
	)
	known := map[string][]string{"instance": nil}
	selectors := selector.FindAllStringSubmatch(syntax.ReplaceAllString(grouping.ReplaceAllString(q.expr, ""), " "), -1)
	if len(selectors) == 0 {
		return []string{"any metric"}
	}
	for _, found := range selectors {
		name, labels := found[1], s.labels(found[1])
		if labels == nil || !strings.Contains(page, "`"+strings.TrimSuffix(strings.TrimSuffix(name, "_count"), "_bucket")+"`") {
			faults = append(faults, name)
		}
		maps.Copy(known, labels)
		for _, match := range matcher.FindAllStringSubmatch(found[2], -1) {
			values, has := labels[match[1]]
			for value := range strings.SplitSeq(match[2], "|") {
				if !has || !slices.Contains(values, value) && value[0] != '$' && (match[1] != "reason" || !strings.Contains(reasons, "`"+value+"`")) {
					faults = append(faults, match[1]+"="+value)
				}
			}
		}
	}
	for _, found := range append(grouping.FindAllStringSubmatch(q.expr, -1), filled.FindAllStringSubmatch(q.text, -1)...) {
		for label := range strings.SplitSeq(found[1], ", ") {
			if _, has := known[label]; !has {
				faults = append(faults, label)
			}
		}
	}
	return faults
}

func checkAgainstChartsAndDocs(t *testing.T, all served) {
	t.Helper()
	page, reasons := fileText(t, "../docs/monitoring.md"), fileText(t, "../docs/troubleshooting.md")
	for _, q := range chartQueries(t, page) {
		if faults := q.faults(all, page, reasons); faults != nil {
			t.Errorf("%s names %v, which no program serves or docs/monitoring.md lacks", q.expr, faults)
		}
	}
	wrong := query{`sum by (zone) (rate(fleet_nothing[5m])) / fleet_clusters{state="Gone",team="a"}`, "{{ $labels.owner }}"}
	if got := strings.Join(wrong.faults(all, page, reasons), " "); got != "fleet_nothing state=Gone team=a zone owner" {
		t.Errorf("the check of queries finds only %q in a wrong one", got)
	}

	documented := map[string][]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(fleet_\\w+)` \\|([^|]*)\\|").FindAllStringSubmatch(page, -1) {
		if documented[row[1]] = regexp.MustCompile(`\w+`).FindAllString(row[2], -1); all[row[1]] == nil {
			t.Errorf("docs/monitoring.md lists %s, which no program serves", row[1])
		}
	}
	for name, family := range all {
		var labels []string
		for _, label := range family.GetMetric()[0].GetLabel() {
			labels = append(labels, label.GetName())
		}
		if row, listed := documented[name]; strings.HasPrefix(name, "fleet_") && (!listed || !slices.Equal(slices.Sorted(slices.Values(row)), labels)) {
			t.Errorf("docs/monitoring.md needs a row for %s with the labels %v", name, labels)
		}
	}
}

func awaitSum(t *testing.T, p *process.Process, want float64, name string, labels ...string) {
	t.Helper()
	wait.For(t, fmt.Sprint(name, labels), func() error {
		if got := scrapeProgram(t, p).sum(name, labels...); got != want {
			return fmt.Errorf("it is %v, want %v", got, want)
		}
		return nil
	})
}

// It runs alone, since it counts what all the programs do and restarts one.
func TestMetricsFollowTheWorkAndAreThoseThatTheChartsAndDocsName(t *testing.T) {
	const deliveries, workspace = "fleet_commit_to_ready_seconds", "workspace=" + v1alpha1.LocalNamespace
	s := newSource(t, v1alpha1.LocalNamespace, "measured")
	box := s.box
	builder, agent := scrapeProgram(t, box.Builder), scrapeProgram(t, box.Hub.Agent)
	s.push(s.app("one", "a"))
	s.create(v1alpha1.GitRepoSpec{Paths: []string{"one"}})
	s.awaitReady(1)

	// A commit that is found while no controller runs is timed from then, and counted once.
	box.Controller.Stop()
	s.push(s.app("one", "b"))
	found := s.await("the new commit", func(repo *v1alpha1.GitRepo) error { return containsAll(repo.Status.Build.Revision, s.commit) }).Status.Build.Change
	must.OK(t, box.Controller.Start(t.Context()))
	delivery := s.awaitReady(1).Status.LastDelivery
	if delivery.Revision != s.commit || !delivery.FoundAt.Equal(&found.FoundAt) {
		t.Errorf("the delivery is %+v, want that of %+v", delivery, found)
	}
	awaitSum(t, box.Controller, 1, deliveries)
	s.push(gitserver.Files{"README.md": "No bundle holds this."})
	s.awaitReady(1)

	s.push(gitserver.Files{"one/fleet.yaml": "helm: ["})
	awaitSum(t, box.Controller, 1, "fleet_source_stalled", workspace, "name=measured")
	hub := scrapeProgram(t, box.Controller)
	var timed float64
	for _, kind := range hub[deliveries].GetMetric() {
		timed += kind.GetHistogram().GetSampleSum()
	}
	if want := delivery.ReadyAt.Sub(found.FoundAt.Time).Seconds(); hub.sum(deliveries) != 1 || timed != want {
		t.Errorf("%v deliveries took %v s, want one of %v s", hub.sum(deliveries), timed, want)
	}
	if clusters := hub.sum("fleet_clusters", "workspace="+sandbox.DownstreamNamespace); clusters < float64(len(box.Downstream)) {
		t.Errorf("%v of %d clusters are counted", clusters, len(box.Downstream))
	}

	for _, step := range []struct {
		before       served
		program      *process.Process
		name, result string
		least        float64
	}{
		{builder, box.Builder, "fleet_poll_duration_seconds", "success", 4},
		{builder, box.Builder, "fleet_build_duration_seconds", "success", 3},
		{builder, box.Builder, "fleet_build_duration_seconds", "failure", 1},
		{agent, box.Hub.Agent, "fleet_verification_duration_seconds", "success", 2},
		{agent, box.Hub.Agent, "fleet_pull_duration_seconds", "success", 2},
		{agent, box.Hub.Agent, "fleet_deploy_duration_seconds", "success", 2},
	} {
		label := "result=" + step.result
		if got := scrapeProgram(t, step.program).sum(step.name, label) - step.before.sum(step.name, label); got < step.least {
			t.Errorf("%s with %s rose by %v, want %v or more", step.name, label, got, step.least)
		}
	}
	if agent.sum("fleet_agent_heartbeat_timestamp_seconds") == 0 {
		t.Error("the agent shows no heartbeat")
	}

	for _, more := range []served{builder, agent} {
		for name, family := range more {
			family.Metric = append(family.Metric, hub[name].GetMetric()...)
			hub[name] = family
		}
	}
	checkAgainstChartsAndDocs(t, hub)
}

func TestTheChartsCarryTheirRulesAndDashboardAndNameThePortThatIsServed(t *testing.T) {
	t.Parallel()
	const on = "metrics.enabled=true,metrics.podMonitor.enabled=true,metrics.rules.enabled=true,metrics.labels.shard=1,"
	for chart, values := range map[string]string{
		"fleet":       on + "metrics.dashboard.enabled=true",
		"fleet-agent": on + "apiServerURL=https://hub.example.com,token=t,clusterNamespace=n,systemRegistrationNamespace=r",
	} {
		template := func(more ...string) (string, error) {
			args := append([]string{"template", chart, "../charts/" + chart, "-n", v1alpha1.SystemNamespace, "--set", values}, more...)
			out, err := exec.CommandContext(t.Context(), tools.Path(t, "helm"), args...).CombinedOutput()
			return string(out), err
		}
		out, err := template()
		if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		type document struct {
			Kind     string
			Metadata metav1.ObjectMeta
			Data     map[string]string
			Spec     struct {
				Groups              []any
				Selector            *metav1.LabelSelector
				PodMetricsEndpoints []struct{ Port string }
				Template            corev1.PodTemplateSpec
			}
		}
		byKind := map[string][]document{}
		for text := range strings.SplitSeq(out, "\n---\n") {
			var d document
			if yaml.Unmarshal([]byte(text), &d) == nil {
				byKind[d.Kind] = append(byKind[d.Kind], d)
			}
		}
		monitor, rule := byKind["PodMonitor"][0], byKind["PrometheusRule"][0]
		var file struct{ Groups []any }
		must.OK(t, yaml.Unmarshal([]byte(fileText(t, "../charts/"+chart+"/files/alerts.yaml")), &file))
		if !reflect.DeepEqual(rule.Spec.Groups[:len(file.Groups)], file.Groups) || rule.Metadata.Labels["shard"] != "1" || monitor.Metadata.Labels["shard"] != "1" {
			t.Errorf("%s has the rule %+v and the monitor %+v", chart, rule, monitor)
		}
		selector, err := metav1.LabelSelectorAsSelector(monitor.Spec.Selector)
		must.OK(t, err)
		for _, d := range byKind["Deployment"] {
			pod, port := d.Spec.Template, corev1.ContainerPort{Name: monitor.Spec.PodMetricsEndpoints[0].Port, ContainerPort: 9090}
			if c := pod.Spec.Containers[0]; !selector.Matches(labels.Set(pod.Labels)) || !slices.Contains(c.Ports, port) || !slices.Contains(c.Args, "--metrics-addr=:9090") {
				t.Errorf("the PodMonitor of %s would not scrape %s", chart, d.Metadata.Name)
			}
		}
		shipped := slices.ContainsFunc(byKind["ConfigMap"], func(d document) bool {
			return d.Metadata.Labels["grafana_dashboard"] == "1" && d.Data["fleet.json"] == fileText(t, "../charts/fleet/files/dashboard.json")
		})
		if shipped != (chart == "fleet") || len(byKind["Deployment"]) == 0 {
			t.Errorf("%s has the dashboard: %t, and %d Deployments", chart, shipped, len(byKind["Deployment"]))
		}
		if out, err := template("--set", "metrics.enabled=false"); err == nil || !strings.Contains(out, "needs metrics.enabled") {
			t.Errorf("%s scrapes a port that is off: %v", chart, err)
		}
	}
}

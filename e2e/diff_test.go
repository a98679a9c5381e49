package e2e_test

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/diff"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/sandbox"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// diff runs fleet diff in the source's work tree, and checks its exit code.
func (s *source) diff(code int) (report diff.Report) {
	s.t.Helper()
	cmd := inSandbox(s.t, s.repo.Dir, s.box.Program("fleet"), "diff", "--name", s.name, "-o", "json")
	out, err := cmd.Output()
	if got := cmd.ProcessState.ExitCode(); got != code {
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			out = append(out, exit.Stderr...)
		}
		s.t.Fatalf("fleet diff exited %d, want %d: %v\n%s", got, code, err, out)
	}
	must.OK(s.t, json.Unmarshal(out, &report))
	return report
}

// values maps CLUSTER/APP to the value of each ConfigMap that runs.
func (s *source) values() map[string]string {
	values := map[string]string{}
	for _, cluster := range s.clusters() {
		for name, app := range s.appsOn(cluster) {
			if app.Value != "" {
				values[cluster.ID.Name+"/"+name] = app.Value
			}
		}
	}
	return values
}

func TestClustersGetWhatDiffPredicted(t *testing.T) {
	t.Parallel()
	s := newSource(t, sandbox.DownstreamNamespace, "predicted")
	const options = `helm: {values: {value: "${ .ClusterLabels.env }"}}` + "\n"
	s.push(s.app("old", "one"), s.app("same", "one"), gitserver.Files{
		"web/fleet.yaml":         s.fleetYAML(options),
		"web/Chart.yaml":         "apiVersion: v2\nname: web\nversion: 1.0.0\n",
		"web/templates/map.yaml": configMap("web", "{{ .Values.value }}"),
	})
	s.create(v1alpha1.GitRepoSpec{})
	s.awaitReady(9)
	s.diff(0)

	must.OK(t, s.repo.Remove("old"))
	for name, content := range map[string]string{
		"web/fleet.yaml": s.fleetYAML(options + `targetCustomizations:
  - {clusterSelector: {matchLabels: {env: prod}}, helm: {values: {value: "on-${ .ClusterName }"}}}
`),
		"web/templates/extra.yaml": configMap("extra", "extra-{{ .Values.value }}"),
	} {
		must.OK(t, os.WriteFile(filepath.Join(s.repo.Dir, name), []byte(content), 0o600))
	}
	report, predicted := s.diff(1), s.values()
	want := diff.Totals{Clusters: report.Totals.Clusters, ClustersTouched: 3, ObjectsAdded: 3, ObjectsChanged: 1, ObjectsDeleted: 3, ReleasesRemoved: 3}
	if wrong := cmp.Diff(want, report.Totals); wrong != "" {
		t.Errorf("the totals (-want +got):\n%s", wrong)
	}
	newValue := regexp.MustCompile(`(?m)^\+  value: (.*)$`)
	for _, bundle := range report.Bundles {
		for _, group := range bundle.Groups {
			for _, cluster := range group.Clusters {
				for _, object := range group.Objects {
					delete(predicted, cluster+"/"+object.Name)
					if value := newValue.FindStringSubmatch(object.Diff); value != nil {
						predicted[cluster+"/"+object.Name] = value[1]
					}
				}
			}
		}
	}

	s.push()
	s.awaitReady(6)
	wait.For(t, "what fleet diff predicted", func() error {
		if got := s.values(); !maps.Equal(predicted, got) {
			return errors.New("(-predicted +got):\n" + cmp.Diff(predicted, got))
		}
		return nil
	})
	s.diff(0)
}

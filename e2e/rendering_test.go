package e2e_test

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/process"
	"github.com/fleet/fleet/internal/testbed/sandbox"
)

// chart returns the files of a chart in the directory name, whose ConfigMap of that name holds .Values.value.
func chart(name string) gitserver.Files {
	return gitserver.Files{
		name + "/Chart.yaml":            "apiVersion: v2\nname: " + name + "\nversion: 1.2.3\n",
		name + "/templates/config.yaml": configMap(name, "{{ .Values.value | quote }}"),
	}
}

// serveChart serves a Helm repository that stock helm made, with one [chart].
func serveChart(t *testing.T, name string) *process.Server {
	t.Helper()
	dir := writeFiles(t, chart(name))
	tool(t, "helm", "package", filepath.Join(dir, name), "--destination", dir)
	tool(t, "helm", "repo", "index", dir)
	server, err := process.Serve(http.FileServer(http.Dir(dir)))
	must.OK(t, err)
	t.Cleanup(server.Close)
	return server
}

// overlay returns a bundle that takes the ConfigMap "b" from the base outside it, and puts prefix before its name.
func (s *source) overlay(prefix string) gitserver.Files {
	dir := "apps/" + prefix + "b/"
	return gitserver.Files{
		dir + "fleet.yaml":         s.fleetYAML("name: " + s.name + "-" + prefix + "b\n"),
		dir + "kustomization.yaml": "namePrefix: " + prefix + "\nresources: [../../base]\n",
	}
}

func TestArtifactsAreCompleteAndRebuiltOnlyForTheirInputs(t *testing.T) {
	s := newSource(t, v1alpha1.LocalNamespace, "inputs")
	charts := serveChart(t, "remote")
	s.push(s.overlay("we"), s.overlay("hu"), s.app("plain", "one"), gitserver.Files{
		"base/kustomization.yaml": "resources: [config.yaml]\n",
		"base/config.yaml":        configMap("b", "one"),
		"remote/fleet.yaml":       s.fleetYAML("helm: {repo: 'http://" + charts.Addr() + "', chart: remote, version: ^1, values: {value: one}}\n"),
	})

	// The agent first hears of the bundles when neither their chart's server nor git can be reached.
	s.box.Hub.Agent.Stop()
	s.create(v1alpha1.GitRepoSpec{Paths: []string{"apps/*", "plain", "remote"}})
	s.await("a build", func(repo *v1alpha1.GitRepo) error { return wantCount(repo, 0, 4) })
	charts.Down()
	s.box.Git.Down()
	must.OK(t, s.box.Hub.Agent.Start(t.Context()))
	s.awaitApps(apps{"web": {1, "one"}, "hub": {1, "one"}, "plain": {1, "one"}, "remote": {1, "one"}})
	must.OK(t, s.box.Git.Up())

	before := s.digests()
	s.push(gitserver.Files{"base/config.yaml": configMap("b", "two")})
	s.awaitReady(4)
	s.wantApps(apps{"web": {2, "two"}, "hub": {2, "two"}, "plain": {1, "one"}, "remote": {1, "one"}})
	rebuilt := map[string]bool{}
	for path, digest := range s.digests() {
		rebuilt[path] = digest != before[path]
	}
	if diff := cmp.Diff(map[string]bool{"apps/web": true, "apps/hub": true, "plain": false, "remote": false}, rebuilt); diff != "" {
		t.Errorf("bundles with a new digest (-want +got):\n%s", diff)
	}
}

func TestABundleThatCannotRenderKeepsItsDigestWhileOthersGoOn(t *testing.T) {
	t.Parallel()
	s := newSource(t, v1alpha1.LocalNamespace, "trial")
	s.push(s.app("web", "one"), chart("api"), gitserver.Files{"api/fleet.yaml": s.fleetYAML("helm: {values: {value: one}}\n")})
	s.create(v1alpha1.GitRepoSpec{})
	s.awaitReady(2)
	good := s.digests()["api"]

	s.push(s.app("web", "two"), gitserver.Files{"api/templates/config.yaml": configMap("api", `{{ required "set the colour" .Values.colour }}`)})
	s.awaitProblem(bundle.ReasonInvalidTemplate, "api/templates/config.yaml", "set the colour")
	s.awaitApps(apps{"api": {1, "one"}, "web": {2, "two"}})
	if got := s.digests()["api"]; got != good {
		t.Errorf("the digest moved from %s to %s", good, got)
	}

	s.push(gitserver.Files{"api/values.yaml": "colour: green\n"})
	s.awaitReady(2)
	s.wantApps(apps{"api": {2, "green"}, "web": {2, "two"}})
}

func TestOneClustersMissingKeyFailsThatClusterAlone(t *testing.T) {
	t.Parallel()
	s := newSource(t, sandbox.DownstreamNamespace, "facts")
	dev, test, prod := s.box.Downstream[0], s.box.Downstream[1], s.box.Downstream[2]
	label(t, dev, "region=north")
	label(t, prod, "region=south")
	s.push(chart("web"), gitserver.Files{"web/fleet.yaml": s.fleetYAML("helm:\n  values:\n    value: ${ .ClusterLabels.region }\n")})
	s.create(v1alpha1.GitRepoSpec{})
	s.awaitProblem(v1alpha1.ReasonRenderFailed, test.ID.Name, "region")
	s.await("two of three", func(repo *v1alpha1.GitRepo) error { return wantCount(repo, 2, 3) })
	wantOnEach := func(want ...apps) {
		t.Helper()
		if diff := cmp.Diff(want, []apps{s.appsOn(dev), s.appsOn(test), s.appsOn(prod)}); diff != "" {
			t.Fatalf("the apps on dev, test and prod (-want +got):\n%s", diff)
		}
	}
	wantOnEach(apps{"web": {1, "north"}}, apps{}, apps{"web": {1, "south"}})

	label(t, test, "region=east")
	s.awaitReady(3)
	wantOnEach(apps{"web": {1, "north"}}, apps{"web": {1, "east"}}, apps{"web": {1, "south"}})
}

func TestWarningsShowOnTheGitRepoAndStopNothing(t *testing.T) {
	t.Parallel()
	s := newSource(t, v1alpha1.LocalNamespace, "warnings")
	s.push(s.app("web", "one"), gitserver.Files{"web/fleet.yaml": s.fleetYAML("keepResource: true\n")})
	s.create(v1alpha1.GitRepoSpec{})
	must.OK(t, containsAll(warnings(s.awaitReady(1)), "web/fleet.yaml:2", "keepResources"))

	s.push(s.app("web", "one"))
	if got := warnings(s.awaitReady(1)); got != "" {
		t.Errorf("after the fix, the GitRepo still warns: %s", got)
	}
	s.wantApps(apps{"web": {1, "one"}})
}

func warnings(repo *v1alpha1.GitRepo) string {
	for _, condition := range repo.Status.Conditions {
		if condition.Type == v1alpha1.ConditionWarnings && condition.Status == "True" {
			return condition.Message
		}
	}
	return ""
}

func TestFleetApplyDeploys(t *testing.T) {
	t.Parallel()
	s := newSource(t, v1alpha1.LocalNamespace, "applied")
	for i, value := range []string{"one", "two"} {
		run(t, writeFiles(t, s.app("web", value)), s.box.Program("fleet"), "apply", "--namespace", s.key.Namespace, s.name, "web")
		s.awaitApps(apps{"web": {i + 1, value}})
	}
	key := client.ObjectKey{Namespace: s.key.Namespace, Name: s.name + "-web"}
	tool(t, "kubectl", "--namespace", key.Namespace, "wait", "--for=condition=Ready", "--timeout=2m", "bundle/"+key.Name)
	tool(t, "kubectl", "--namespace", key.Namespace, "delete", "--wait=false", "bundle/"+key.Name)
	awaitGone(t, s.box.Hub, key, &v1alpha1.Bundle{})
	s.awaitApps(apps{})
}

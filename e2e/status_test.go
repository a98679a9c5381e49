package e2e_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/report/doctor"
	"github.com/fleet/fleet/internal/report/status"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/sandbox"
	"github.com/fleet/fleet/internal/testbed/wait"
)

func wantKstatus(t *testing.T, kind string, key client.ObjectKey, want kstatus.Status) {
	t.Helper()
	wait.For(t, fmt.Sprintf("%s %s to be %s", kind, key, want), func() error {
		object := &unstructured.Unstructured{}
		object.SetGroupVersionKind(v1alpha1.GroupVersion().WithKind(kind))
		must.OK(t, shared.Hub.Client.Get(t.Context(), key, object))
		result, err := kstatus.Compute(object)
		if must.OK(t, err); result.Status != want {
			return fmt.Errorf("it is %+v", result)
		}
		return nil
	})
}

func TestStatusExplainsItselfToPeopleAndTools(t *testing.T) {
	t.Parallel()
	s := newSource(t, sandbox.DownstreamNamespace, "told")
	s.push(s.app("web", "one"), gitserver.Files{"web/fleet.yaml": s.fleetYAML(
		"targetCustomizations: [{name: big, clusterSelector: {matchLabels: {env: prod}}}, {name: rest, clusterSelector: {}}]")})
	s.create(v1alpha1.GitRepoSpec{Targets: selecting(map[string]string{"env": "prod"})})
	tool(t, "kubectl", "wait", "--namespace", s.key.Namespace, "gitrepo/told", "--for=condition=Ready", "--timeout", wait.Timeout.String())
	if got := s.appsOn(s.box.Downstream[2]); got["web"].Value != "one" {
		t.Fatalf("kubectl wait ended while cluster3 had %v", got)
	}
	bundle := s.bundles()["web"]
	wantKstatus(t, "GitRepo", s.key, kstatus.CurrentStatus)
	wantKstatus(t, "Bundle", client.ObjectKeyFromObject(bundle), kstatus.CurrentStatus)
	wait.For(t, "a view and an event", func() error {
		view := tool(t, "kubectl", "get", "bundledeployments", "-A", "-l", v1alpha1.RepoNameLabel+"=told", "-o", "jsonpath={..metadata.namespace} {..display.state}")
		event := tool(t, "kubectl", "get", "events", "--namespace", s.key.Namespace, "--field-selector", "involvedObject.name=told", "-o", "jsonpath={..reason}")
		return containsAll(view+"; event "+event, s.box.Downstream[2].HubNamespace+" Ready", "event Ready")
	})

	fleetSays(t, "status source told --wait --revision "+s.commit[:8], 0, "told 1/1 Ready GitRepo "+s.commit[:12], "told-web 1/1")
	fleetSays(t, "status gitrepo told --wait --timeout 3s --revision 0123456789", 1, "not Ready after 3s")
	fleetSays(t, "status cluster fleet-default/cluster3", 0, "fleet-default/told-web fleet-default/cluster3 Ready")
	fleetSays(t, "status helmop told", 1, "not found")
	fleetSays(t, "explain told-web cluster3", 0, "State: Ready Stage: Done Since:", bundle.Spec.Artifact.Digest, "Commit: "+s.commit, "Signed by:",
		"big clusterSelector {env=prod} matches, and applies", "only the first match")
	fleetSays(t, "explain told-web cluster1", 0, "not deployed Stage: Targeting", "it has env=dev, but needs env=prod")
	fleetSays(t, "explain told-web local", 0, "no BundleNamespaceMapping in fleet-default")

	next := watchStatus(t, "bundle", "told-web")
	next("1 Ready", func(r status.Report) bool { return len(r.Deployments) == 1 })
	s.edit(func(spec *v1alpha1.GitRepoSpec) { spec.Paused, spec.Targets = true, selecting(nil) })
	next("2 paused", func(r status.Report) bool {
		return len(r.Deployments) == 3 && r.Deployments[0].Reason == v1alpha1.ReasonPaused && r.Deployments[2].State == v1alpha1.StateReady
	})
	wantKstatus(t, "GitRepo", s.key, kstatus.InProgressStatus)
	fleetSays(t, "explain told-web cluster1", 0, "State: Pending Stage: Rollout", "set spec.paused to false")

	s.edit(func(spec *v1alpha1.GitRepoSpec) { spec.Branch = "mian" })
	wantKstatus(t, "GitRepo", s.key, kstatus.FailedStatus)
	fleetSays(t, "explain told-web cluster3", 0, "Not built: RefNotFound")
}

// watchStatus starts fleet status --watch, and returns a function that reads on until a report passes a check.
func watchStatus(t *testing.T, args ...string) func(what string, check func(status.Report) bool) {
	t.Helper()
	cmd := fleetCommand(t, append([]string{"status", "--watch", "-o", "json"}, args...)...)
	out, err := cmd.StdoutPipe()
	must.OK(t, err)
	must.OK(t, cmd.Start())
	overdue := time.AfterFunc(wait.Timeout, func() { _ = cmd.Process.Kill() })
	t.Cleanup(func() {
		overdue.Stop()
		_ = cmd.Wait() // The test's context has killed it.
	})
	reports := json.NewDecoder(bufio.NewReader(out))
	return func(what string, check func(status.Report) bool) {
		t.Helper()
		for last := (status.Report{}); ; {
			var report status.Report
			if err := reports.Decode(&report); err != nil {
				t.Fatalf("watching for %s: %v, after %+v", what, err, last)
			}
			if last = report; check(report) {
				return
			}
		}
	}
}

// It runs alone, because it looks at the whole hub, and stops the builder.
func TestAnIdleHubLogsNothingAndTheDoctorTellsItFromABrokenOne(t *testing.T) {
	s := healthySource(t, "idle")
	failing := newSource(t, v1alpha1.LocalNamespace, "idle-failing")
	failing.create(v1alpha1.GitRepoSpec{Branch: "lost"})
	failing.awaitProblem(v1alpha1.ReasonRefNotFound)
	logs := func() (all string) {
		for _, path := range []string{s.box.Controller.Log, s.box.Builder.Log, s.box.Hub.Agent.Log} {
			all += fileText(t, path)
		}
		return all
	}
	// Each source is polled every second, and the builder's Lease is the clock.
	const polls = 4
	seen, since := logs(), time.Now()
	wait.For(t, "quiet logs", func() error {
		var lease coordinationv1.Lease
		must.OK(t, s.box.Hub.Client.Get(t.Context(), client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: "fleet-builder"}, &lease))
		if now := logs(); now != seen {
			seen, since = now, time.Now()
		}
		if lease.Spec.RenewTime.Sub(since) < polls*time.Second {
			return fmt.Errorf("they last grew at %s:\n%s\n%s", since, s.box.Builder.LogTail(3), s.box.Controller.LogTail(3))
		}
		return nil
	})
	if count := strings.Count(seen, "fleet-local/idle-failing"); count != 1 {
		t.Errorf("a lasting error was logged %d times", count)
	}

	fleetSays(t, "doctor", 0, "CRDs ok", "programs ok fleet-builder", "versions ok", "keys ok", "signed with the builder's key", "hub URL ok", "agents ok 4 of")
	s.box.Builder.Stop()
	s.box.Registry.Down()
	fleetSays(t, "doctor", 1, "programs failed fleet-builder is not running", "registry warning")
	must.OK(t, s.box.Registry.Up())
	must.OK(t, s.box.Builder.Start(t.Context()))
}

func TestTheDoctorNamesWhatTheCRDsLack(t *testing.T) {
	t.Parallel()
	current, err := os.ReadFile("../charts/fleet-crd/templates/fleet.cattle.io_policies.yaml")
	must.OK(t, err)
	for newer, want := range map[[2]string]string{
		{"defaultHelmSecretName:", "novelty:"}:                    "lack Policy.helmOp.novelty; upgrade the chart fleet-crd",
		{"name: policies.fleet.cattle.io", "name: a.example.com"}: "lacks a.example.com; install the chart fleet-crd",
	} {
		crds := fstest.MapFS{"crd.yaml": {Data: []byte(strings.Replace(string(current), newer[0], newer[1], 1))}}
		report := doctor.Examine(t.Context(), doctor.Options{Hub: useSandbox(t).Hub.Client, CRDs: crds})
		if report.Err() == nil || !strings.Contains(report.Findings[0].Message, want) {
			t.Errorf("the findings are %+v, want %q", report.Findings, want)
		}
	}
}

package e2e_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/steer"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/sandbox"
	"github.com/fleet/fleet/internal/testbed/wait"
)

func canaryApp(s *source, tag, deadline string) gitserver.Files {
	files := s.app("web", tag)
	files["web/fleet.yaml"] = s.fleetYAML(`rolloutStrategy:
  onFailure: rollback
  partitions:
    - {name: canary, clusterSelector: {matchLabels: {env: dev}}, progressDeadline: ` + deadline + `, soak: 1s}
    - {name: test, clusterSelector: {matchLabels: {env: test}}}
    - {name: prod, clusterSelector: {matchLabels: {env: prod}}, approval: true}
`)
	files["web/deployment.yaml"] = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "web:` + tag + `"}]}
`
	return files
}

// awaitValues waits until the clusters, in order, run these values of the app web.
func (s *source) awaitValues(want string) {
	s.t.Helper()
	wait.For(s.t, "the values "+want, func() error {
		var values []string
		for _, cluster := range s.clusters() {
			values = append(values, s.appsOn(cluster)["web"].Value)
		}
		if got := strings.Join(values, " "); got != want {
			return fmt.Errorf("they are %s", got)
		}
		return nil
	})
}

// watchArtifacts returns a function that ends the watch, and gives every artifact that a cluster's records have held.
func watchArtifacts(t *testing.T, box *sandbox.Sandbox, cluster *sandbox.Cluster) func() string {
	t.Helper()
	hub, err := client.NewWithWatch(box.Hub.Config(), client.Options{Scheme: box.Hub.Client.Scheme()})
	must.OK(t, err)
	events, err := hub.Watch(t.Context(), &v1alpha1.ClusterRecordList{}, client.InNamespace(cluster.HubNamespace))
	must.OK(t, err)
	var seen strings.Builder
	var done sync.WaitGroup
	done.Go(func() {
		for event := range events.ResultChan() {
			if record, ok := event.Object.(*v1alpha1.ClusterRecord); ok && event.Type != watch.Deleted {
				for _, entry := range record.Spec.Entries {
					seen.WriteString(entry.Artifact + "\n")
				}
			}
		}
	})
	return func() string { events.Stop(); done.Wait(); return seen.String() }
}

// approveAs checks that a user who may only read a Bundle cannot approve it, and then does so with the role fleet-approver.
func (s *source) approveAs(user, bundle string) (answer string) {
	s.t.Helper()
	config := rest.CopyConfig(s.box.Hub.Config())
	config.Impersonate.UserName = user
	hub, err := client.New(config, client.Options{Scheme: s.box.Hub.Client.Scheme()})
	must.OK(s.t, err)
	approve := func() error {
		rollout, err := steer.Open(s.t.Context(), hub, s.key.Namespace, bundle)
		if err == nil {
			answer, err = rollout.Approve(s.t.Context(), "", "")
		}
		return err
	}
	create := func(args ...string) {
		tool(s.t, "kubectl", append([]string{"--namespace", s.key.Namespace, "create"}, args...)...)
	}
	s.t.Cleanup(func() {
		for _, object := range []client.Object{&rbacv1.Role{}, &rbacv1.RoleBinding{}} {
			must.OK(s.t, s.box.Hub.Client.DeleteAllOf(context.Background(), object, client.InNamespace(s.key.Namespace), client.MatchingFields{"metadata.name": user}))
		}
	})
	create("role", user, "--verb=list", "--resource=bundles.fleet.cattle.io")
	create("rolebinding", user, "--role", user, "--user", user)
	wait.For(s.t, "the refusal of an approval", func() error { return containsAll(fmt.Sprint(approve()), "create the Approval", "forbidden") })
	tool(s.t, "kubectl", "--namespace", s.key.Namespace, "delete", "rolebinding", user)
	create("rolebinding", user, "--clusterrole=fleet-approver", "--user", user)
	wait.For(s.t, "an approval", approve)
	return answer
}

func TestABrokenImageStopsAtTheCanaryAndItsFixWaitsForApproval(t *testing.T) {
	s := newSource(t, sandbox.DownstreamNamespace, "staged")
	programs, err := buildPrograms()
	must.OK(t, err)
	rollout := func(args ...string) string {
		return run(t, workDir, filepath.Join(programs, "fleet"), append([]string{"rollout", args[0], "staged-web"}, args[1:]...)...)
	}
	sentToProd := watchArtifacts(t, s.box, s.box.Downstream[2])
	s.push(s.app("web", "v1"))
	s.create(v1alpha1.GitRepoSpec{})
	s.awaitReady(3)
	rollout("status", "--watch")

	s.push(canaryApp(s, "broken", "6s"))
	s.awaitValues("broken v1 v1")
	broken := s.digests()["web"]
	s.box.Controller.Kill()
	must.OK(t, s.box.Controller.Start(t.Context()))
	s.awaitProblem(v1alpha1.ReasonRolledBack, "not running what the source says", "cluster fleet-default/cluster1 of partition canary", "fleet rollout retry")
	s.awaitValues("v1 v1 v1")

	s.push(canaryApp(s, "draft", "10m"))
	s.awaitValues("draft draft v1")
	draft := s.digests()["web"]

	s.push(canaryApp(s, "v2", "10m"))
	s.awaitValues("v2 v2 v1")
	s.awaitProblem(v1alpha1.ReasonWaitApproval, "partition prod waits for an approval")
	must.OK(t, containsAll(rollout("status"), "canary  [####################]  1/1  Done", "prod    [....................]  0/1  WaitApproval"))
	fixed := s.digests()["web"]
	forged := &v1alpha1.Approval{Spec: v1alpha1.ApprovalSpec{Bundle: "staged-web", Partition: "prod", Digest: fixed, Approver: "someone else"}}
	forged.Namespace, forged.Name = s.key.Namespace, "forged"
	must.OK(t, containsAll(fmt.Sprint(s.box.Hub.Client.Create(t.Context(), forged)), "spec.approver must be your own user name"))

	must.OK(t, containsAll(rollout("approve", "--digest", fixed[:19]), "approved for partition prod by "))
	must.OK(t, containsAll(rollout("status", "--watch"), "Done, approved by "))
	s.awaitValues("v2 v2 v2")
	if sent := sentToProd(); strings.Contains(sent, broken) || !strings.Contains(sent, fixed) {
		t.Errorf("prod's record should have held %s and never %s, but held:\n%s", fixed, broken, sent)
	}
	must.OK(t, containsAll(rollout("history"), broken[:19], "rejected: cluster fleet-default/cluster1", "target, stable"))

	// An undo needs no builder, skips the revisions that never finished, and is held by a pause.
	s.box.Builder.Stop()
	t.Cleanup(func() { must.OK(t, s.box.Builder.Start(context.Background())) })
	rollout("pause")
	must.OK(t, containsAll(rollout("undo"), "returning to revision 1"))
	s.awaitProblem(v1alpha1.ReasonUndone, "the rollout is paused")
	s.awaitValues("v2 v2 v2")
	rollout("resume")
	s.awaitValues("v1 v1 v1")

	// An undo is no way round the approval that the draft never had.
	must.OK(t, containsAll(rollout("undo", "--to", "3"), "waits for any approval"))
	s.awaitProblem(v1alpha1.ReasonUndone, "undone to "+draft[:19], "partition prod waits for an approval")
	s.awaitValues("draft draft v1")
	must.OK(t, containsAll(s.approveAs("release-manager", "staged-web"), draft[:19]+" approved for partition prod by release-manager"))
	s.awaitValues("draft draft draft")
	rollout("retry")
	s.awaitValues("v2 v2 v2")
}

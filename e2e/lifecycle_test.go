package e2e_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/agent/hub"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/process"
	"github.com/fleet/fleet/internal/testbed/sandbox"
	"github.com/fleet/fleet/internal/testbed/wait"
)

func TestACommitUpgradesOnlyTheBundleItTouches(t *testing.T) {
	t.Parallel()
	s := twoApps(t, sandbox.DownstreamNamespace, "one-commit")
	before := s.bundles()["api"]
	s.push(s.app("web", "two"))
	s.awaitReady(6)
	s.wantApps(apps{"api": {1, "one"}, "web": {2, "two"}})
	if after := s.bundles()["api"]; after.Generation != before.Generation || !cmp.Equal(after.Labels, before.Labels) {
		t.Errorf("the other Bundle was written (-before +after):\n%s", cmp.Diff(before, after))
	}
}

func TestRemovalUninstalls(t *testing.T) {
	t.Parallel()
	s := twoApps(t, sandbox.DownstreamNamespace, "removal")
	must.OK(t, s.repo.Remove("api"))
	s.push()
	s.awaitApps(apps{"web": {1, "one"}})
	awaitGone(t, s.box.Hub, client.ObjectKey{Namespace: s.key.Namespace, Name: "removal-api"}, &v1alpha1.Bundle{})
	s.awaitReady(3)

	s.delete()
	s.awaitApps(apps{})
	if left := s.bundles(); len(left) > 0 {
		t.Errorf("Bundles outlive their GitRepo: %v", left)
	}
}

// writes identifies every write so far to what an unchanged repository must leave alone.
type writes struct {
	Records  map[string]string
	Bundles  map[string]string
	Registry int
}

func (s *source) writes() writes {
	s.t.Helper()
	w := writes{Records: map[string]string{}, Bundles: map[string]string{}, Registry: len(s.box.Registry.Writes())}
	for _, record := range records(s.t, "") {
		w.Records[record.Namespace+"/"+record.Name] = record.ResourceVersion
	}
	for path, bundle := range s.bundles() {
		w.Bundles[path] = bundle.ResourceVersion
	}
	return w
}

func TestAREADMECommitAndRestartsWriteNothing(t *testing.T) {
	s := twoApps(t, sandbox.DownstreamNamespace, "quiet")
	s.awaitSettled()
	before, entriesBefore := s.writes(), entries(t, "")
	// The GitRepo is Ready at a new commit only once the builder and the controller have both looked at it.
	commitREADME := func(after string) {
		t.Helper()
		s.push(gitserver.Files{"README.md": after})
		s.awaitReady(6)
		if diff := cmp.Diff(before, s.writes()); diff != "" {
			t.Fatalf("%s caused writes (-before +after):\n%s", after, diff)
		}
	}
	commitREADME("a commit to the README")
	for _, program := range []*process.Process{s.box.Builder, s.box.Controller} {
		must.OK(t, program.Restart(t.Context()))
		commitREADME("a restart of the " + program.Name)
	}
	for _, cluster := range s.box.Clusters() {
		restartAgent(t, cluster)
	}
	commitREADME("a restart of the agents")

	flush(t, s.key.Namespace, "quiet-flush")
	s.awaitSettled()
	s.wantApps(apps{"api": {1, "one"}, "web": {1, "one"}})
	if diff := cmp.Diff(entriesBefore, entries(t, "")); diff != "" {
		t.Errorf("entries changed (-before +after):\n%s", diff)
	}
}

func TestDeletingARecordUninstallsNothing(t *testing.T) {
	s := twoApps(t, sandbox.DownstreamNamespace, "lost-record")
	untouched := apps{"api": {1, "one"}, "web": {1, "one"}}
	dev := s.box.Downstream[0]

	// With the controller away, the agent lives without a record for as long as it takes to say so.
	s.box.Controller.Stop()
	must.OK(t, s.box.Hub.Client.DeleteAllOf(t.Context(), &v1alpha1.ClusterRecord{}, client.InNamespace(dev.HubNamespace)))
	restartAgent(t, dev)
	wait.For(t, "the agent to report its releases as orphans", func() error {
		var lease coordinationv1.Lease
		must.OK(t, s.box.Hub.Client.Get(t.Context(), client.ObjectKey{Namespace: dev.HubNamespace, Name: v1alpha1.AgentName}, &lease))
		return containsAll(lease.Annotations[protocol.AgentReportAnnotation], "lost-record-api", "lost-record-web")
	})
	s.wantApps(untouched)

	must.OK(t, s.box.Controller.Start(t.Context()))
	s.awaitSettled()
	s.push()
	s.awaitReady(6)
	s.wantApps(untouched)

	// With the controller there, the record comes back at once.
	must.OK(t, s.box.Hub.Client.DeleteAllOf(t.Context(), &v1alpha1.ClusterRecord{}, client.InNamespace(dev.HubNamespace)))
	flush(t, s.key.Namespace, "lost-record-flush")
	s.awaitSettled()
	s.wantApps(untouched)
}

func TestAClustersCredentialIsGoodForItsOwnRecordsOnly(t *testing.T) {
	t.Parallel()
	s := twoApps(t, sandbox.DownstreamNamespace, "credential")
	ctx, own, other := t.Context(), s.box.Downstream[0], s.box.Downstream[1]
	var credential corev1.Secret
	must.OK(t, own.Client.Get(ctx, client.ObjectKey{Namespace: own.AgentNamespace, Name: hub.StateSecret}, &credential))
	var state hub.State
	must.OK(t, json.Unmarshal(credential.Data["state"], &state))
	agent, err := client.New(s.box.Hub.TokenConfig(state.Credential.Token), client.Options{Scheme: own.Client.Scheme()})
	must.OK(t, err)

	var mine v1alpha1.ClusterRecordList
	must.OK(t, agent.List(ctx, &mine, client.InNamespace(own.HubNamespace)))
	if len(mine.Items) == 0 {
		t.Fatal("the credential sees no record of its own cluster")
	}
	theirs := &records(t, other.HubNamespace)[0]
	var cluster v1alpha1.Cluster
	must.OK(t, s.box.Hub.Client.Get(ctx, own.ID, &cluster))
	for attempt, err := range map[string]error{
		"get another cluster's record":    agent.Get(ctx, client.ObjectKeyFromObject(theirs), &v1alpha1.ClusterRecord{}),
		"list another cluster's records":  agent.List(ctx, &v1alpha1.ClusterRecordList{}, client.InNamespace(other.HubNamespace)),
		"list all records":                agent.List(ctx, &v1alpha1.ClusterRecordList{}),
		"write another cluster's status":  agent.Status().Update(ctx, theirs, client.DryRunAll),
		"write its own record's spec":     agent.Update(ctx, &mine.Items[0], client.DryRunAll),
		"write its own Cluster":           agent.Update(ctx, &cluster, client.DryRunAll),
		"list Bundles":                    agent.List(ctx, &v1alpha1.BundleList{}, client.InNamespace(own.ID.Namespace)),
		"read a registration token's key": agent.Get(ctx, client.ObjectKey{Namespace: other.ID.Namespace, Name: other.ID.Name + "-token"}, &corev1.Secret{}),
	} {
		if !apierrors.IsForbidden(err) {
			t.Errorf("%s: got %v, want Forbidden", attempt, err)
		}
	}
}

func TestMovingADirectoryKeepsItsObjects(t *testing.T) {
	t.Parallel()
	s := twoApps(t, v1alpha1.LocalNamespace, "moving")
	before := s.uids()
	must.OK(t, s.repo.Remove("web"))
	s.push(gitserver.Files{"front/fleet.yaml": s.fleetYAML(""), "front/config.yaml": configMap("web", "one")})
	s.awaitApps(apps{"api": {1, "one"}, "front": {Revision: 1}, "web": {Value: "one"}})
	s.awaitReady(2)
	if after := s.uids(); after["web"] != before["web"] {
		t.Error("the ConfigMap was made anew")
	}
}

func TestDependenciesAndCopiesReachTheCluster(t *testing.T) {
	t.Parallel()
	s := newSource(t, v1alpha1.LocalNamespace, "needs")
	original := &corev1.ConfigMap{Data: map[string]string{"value": "copied"}, ObjectMeta: metav1.ObjectMeta{
		Namespace: s.key.Namespace, Name: "needed", Labels: map[string]string{v1alpha1.ExportableLabel: "true"},
	}}
	s.push(s.app("api", "one"), s.app("web", "one"), gitserver.Files{
		"api/fleet.yaml": s.fleetYAML("targetCustomizations: [{clusterName: local, downstreamResources: [{kind: ConfigMap, name: needed}]}]"),
		"web/fleet.yaml": s.fleetYAML("dependsOn: [{name: needs-api}]"),
	})
	s.create(v1alpha1.GitRepoSpec{})
	wait.For(t, "web to wait for api, and api for its copy", func() error {
		return containsAll(fmt.Sprint(records(t, s.box.Hub.HubNamespace)), "CopyUnavailable", "waits for fleet-local/needs-api")
	})
	s.wantApps(apps{})
	must.OK(t, s.box.Hub.Client.Create(t.Context(), original))
	s.awaitReady(2)
	s.wantApps(apps{"api": {1, "one"}, "web": {1, "one"}, "needed": {Value: "copied"}})
	s.delete()
	s.awaitApps(apps{})
}

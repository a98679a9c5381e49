package controller_test

import (
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/report/status"
	"github.com/fleet/fleet/internal/testbed/must"
)

func artifact(digit string) string {
	return "artifact: {repository: registry.example.com/web, digest: 'sha256:" + strings.Repeat(digit, 64) + "'}"
}

func TestABundleIsSentRolledUpAndRemoved(t *testing.T) {
	w := newWorkspace(t, "deploy")
	token := w.token("join", "{}")
	prod := w.join(token, w.ask(token, "prod", map[string]string{"env": "prod"}))
	dev := w.join(token, w.ask(token, "dev", nil))
	w.apply("Bundle", "web", "spec: {"+artifact("1")+", targets: [{clusterGroup: prod}]}")
	await(w, w.key("web"), bundleState, "0/0 ClusterGroupMissing")

	w.apply("ClusterGroup", "prod", "spec: {selector: {matchLabels: {env: prod}}}")
	await(w, w.key("web"), bundleState, "0/1 WaitAgent")
	prod.answer("web")
	dev.answer("")
	bundle := await(w, w.key("web"), bundleState, "1/1 Ready")
	await(w, w.key(prod.cluster), clusterState, "1/1 Ready")
	await(w, w.key("prod"), func(g *v1alpha1.ClusterGroup) string {
		return readiness(g.Status.Display.ReadyBundles, g.Status.Conditions)
	}, "1/1 Ready")

	report, err := status.Read(t.Context(), admin, w.namespace)
	must.OK(w, err)
	var tables strings.Builder
	must.OK(w, report.WriteText(&tables))
	if want := "deploy     web     1/1    Ready  111111111111  -\n"; !strings.Contains(tables.String(), want) || len(report.Clusters) != 2 {
		t.Errorf("fleet status lacks %q:\n%s", want, tables.String())
	}

	must.OK(w, admin.DeleteAllOf(t.Context(), &v1alpha1.ClusterRecord{}, client.InNamespace(prod.home)))
	prod.answer("web")

	must.OK(w, admin.Delete(t.Context(), bundle))
	w.awaitGone(w.key("web"), bundle)
	prod.answer("-web")
	prod.answer("")
}

func TestAClusterWhoseHeartbeatStopsGoesOffline(t *testing.T) {
	w := newWorkspace(t, "offline")
	token := w.token("join", "{}")
	a := w.join(token, w.ask(token, "id", nil))
	w.apply("Bundle", "web", "spec: {"+artifact("1")+", targets: [{clusterSelector: {}}]}")
	a.answer("web")
	await(w, w.key("web"), bundleState, "1/1 Ready")

	lease := &coordinationv1.Lease{}
	must.OK(w, a.Get(t.Context(), client.ObjectKey{Namespace: a.home, Name: v1alpha1.AgentName}, lease))
	lease.Spec.LeaseDurationSeconds = new(int32(1))
	lease.Spec.RenewTime.Time = lease.Spec.RenewTime.AddDate(1, 0, 0) // The agent's clock does not count.
	must.OK(w, a.Update(t.Context(), lease))
	await(w, w.key("web"), bundleState, "0/1 Offline")
	await(w, w.key(a.cluster), clusterState, "0/1 Offline")
}

package agent_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

func TestNoReleaseStaysPendingWithHubAndRegistryAway(t *testing.T) {
	s := newSite(t).start()
	s.await(s.deploy("app", raw("", configMap("a", "v: one"))), "Ready")
	s.stop()
	entry := s.deploy("app", raw("", configMap("a", "v: two")))
	<-s.launch(3)
	s.wantRevisions("app", "1:deployed 2:pending-upgrade")
	s.isolate()
	s.start()
	wait.For(t, "the revision to end", func() error { return contains(s.revisions("app"), "1:deployed 2:failed") })
	s.wantData("a", "[v:one]")

	// It still counts as begun, and so is finished outside its window.
	s.stop()
	entry.NotAfter = 1
	entry = s.write(entry)
	s.setHub(cluster.URL)
	must.OK(s, s.registry.Up())
	s.start().await(entry, "Ready")
	s.wantData("a", "[v:two]")
}

// The failing upgrade's writes are the ledger, its revision, a, new, the Service and its failure. The rollback's follow.
func TestKillAtAnyWriteOfARollbackIsRecovered(t *testing.T) {
	s := newSite(t).start()
	good := s.entry("app", raw("", configMap("a", "v: one"), configMap("old", "")))
	bad := s.entry("app", raw("helm: {atomic: true}", configMap("a", "v: two"), configMap("new", ""), rejected))
	s.await(s.write(good), "Ready")
	uid, hits := s.get("ConfigMap", "a").GetUID(), 0
	for dieAt := 7; dieAt <= 14; dieAt++ {
		s.stop()
		entry := s.write(bad)
		<-s.launch(dieAt)
		if strings.Contains(s.revisions("app"), "pending-rollback") {
			hits++
		}
		s.stop()
		entry = s.write(entry)
		s.start().await(entry, "ErrApplied", "rolled back")
		s.await(s.write(good), "Ready")
		if got := s.data("a") + " " + s.data("old") + " " + s.data("new"); got != "[v:one] <nil> absent" || s.get("ConfigMap", "a").GetUID() != uid {
			t.Fatalf("killed at write %d: the ConfigMaps are %s, or one is new", dieAt, got)
		}
		if got := s.revisions("app"); strings.Contains(got, "pending") || strings.Count(got, "deployed") != 1 {
			t.Fatalf("killed at write %d: the revisions are %q", dieAt, got)
		}
	}
	if hits < 3 {
		t.Errorf("only %d kills fell within a rollback", hits)
	}
}

func TestARevisionThatCannotBeDecodedStopsNeitherRepairsNorUpgrades(t *testing.T) {
	s := newSite(t).start()
	content := func(value string) files { return raw("correctDrift: {enabled: true}", configMap("a", "v: "+value)) }
	s.await(s.deploy("app", content("one")), "Ready")
	labels := s.get("Secret", "sh.helm.release.v1.app.v1").GetLabels()
	labels["version"] = "2"
	must.OK(s, admin.Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.ns, Name: "sh.helm.release.v1.app.v2", Labels: labels},
		StringData: map[string]string{"release": "damaged"},
	}))
	s.patch("ConfigMap", "a", `{"data":{"v":"edited"}}`)
	s.awaitData("a", "[v:one]")
	s.await(s.deploy("app", content("two")), "Ready")
	s.wantRevisions("app", "1:superseded 2:deployed")

	s.patch("Secret", "sh.helm.release.v1.app.v1", `{"stringData":{"release":"damaged"}}`)
	s.await(s.remove("app"), "Removed")
	s.wantRevisions("app", "")
}

func TestRemovedBundlesLeaveOneBoundedConfigMap(t *testing.T) {
	s := newSite(t).start()
	full := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.ns + "-system", Name: "fleet-agent-removed"}, Data: map[string]string{}}
	for i := range 3000 {
		full.Data[fmt.Sprint("old", i)] = fmt.Sprint(i)
	}
	must.OK(s, admin.Create(t.Context(), full))
	want := func(count int) {
		t.Helper()
		var list corev1.ConfigMapList
		must.OK(s, admin.List(t.Context(), &list, client.InNamespace(full.Namespace)))
		perBundle := slices.DeleteFunc(list.Items, func(c corev1.ConfigMap) bool { return !strings.HasPrefix(c.Name, "fleet-agent-bundle-") })
		if len(perBundle) != count {
			t.Errorf("%d bundles have a ConfigMap, want %d", len(perBundle), count)
		}
	}
	var kept v1alpha1.Entry
	for _, name := range []string{"removed", "orphan", "kept"} {
		kept = s.deploy(name, raw("", configMap(name, "")))
		s.await(kept, "Ready")
	}
	s.await(s.remove("removed"), "Removed")
	want(2)

	s.stop()
	s.editRecord(func(spec *v1alpha1.ClusterRecordSpec) { spec.Entries = []v1alpha1.Entry{kept} })
	s.helm("uninstall", "orphan")
	kept = s.write(kept)
	s.start().await(kept, "Ready")
	want(1)
	removed := &corev1.ConfigMap{}
	must.OK(s, admin.Get(t.Context(), client.ObjectKeyFromObject(full), removed))
	if data := removed.Data; len(data) != 3000 || data["old1"] != "" || data["old2"] == "" {
		t.Errorf("%d stamps are kept, with %q and %q as the oldest", len(data), data["old1"], data["old2"])
	}
}

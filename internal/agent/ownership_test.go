package agent_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/must"
)

func TestWhatIsNotOursIsLeftAlone(t *testing.T) {
	s := newSite(t).start()
	dir := t.TempDir()
	must.OK(s, os.CopyFS(dir, fstest.MapFS{
		"Chart.yaml":       {Data: []byte("{apiVersion: v2, name: theirs, version: 1.0.0}")},
		"templates/a.yaml": {Data: []byte(configMap("a", "v: theirs"))},
	}))
	s.helm("install", "theirs", dir)
	s.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: $NS}, data: {v: by-hand}}")

	s.await(s.deploy("theirs", raw("helm: {takeOwnership: true}", configMap("a", "v: ours"))), "ReleaseConflict", "$NS/theirs", "did not make it")
	s.await(s.remove("theirs"), "Removed")
	s.await(s.deploy("app", raw("", configMap("a", "v: ours"))), "ObjectConflict", "ConfigMap $NS/a", "release $NS/theirs", "takeOwnership")
	s.await(s.deploy("app", raw("", configMap("b", "v: ours"))), "ObjectConflict", "ConfigMap $NS/b", "no Helm release")
	s.wantRevisions("theirs", "1:deployed")
	s.wantData("a", "[v:theirs]")
	s.wantData("b", "[v:by-hand]")

	s.await(s.deploy("app", raw("helm: {takeOwnership: true}", configMap("b", "v: ours"))), "Ready")
	s.wantData("b", "[v:ours]")
}

func TestReleasePassesOnlyFromARemoval(t *testing.T) {
	s := newSite(t).start()
	const options = "helm: {releaseName: shop}"
	s.await(s.deploy("old", raw(options, configMap("a", "v: old"))), "Ready")
	uid := s.get("ConfigMap", "a").GetUID()
	entry := s.deploy("new", raw(options, configMap("a", "v: new")))
	s.await(entry, "ReleaseConflict", "$NS/shop", "$NS/old")
	s.wantData("a", "[v:old]")

	s.await(s.remove("old", "new"), "Removed")
	s.await(entry, "Ready")
	s.wantData("a", "[v:new]")
	s.wantRevisions("shop", "1:superseded 2:deployed")
	if s.get("ConfigMap", "a").GetUID() != uid {
		t.Error("the object was made anew")
	}
}

func TestMovedBundleKeepsItsObjects(t *testing.T) {
	s := newSite(t).start()
	s.await(s.deploy("old", raw("", configMap("moved", "v: old, stale: x"), configMap("dropped", ""), hook("wipe", "pre-delete"))), "Ready")
	uid := s.get("ConfigMap", "moved").GetUID()
	moved := raw("helm: {takeOwnership: true}", configMap("moved", "v: new"))
	s.await(s.deploy("new", moved), "ObjectConflict", "ConfigMap $NS/moved is in both $NS/old and $NS/new")

	s.await(s.deploy("new", chart("", `{{ fail "not yet" }}`)), "RenderFailed")
	removal := s.remove("old", "new")
	s.await(removal, "WaitReplacement", "$NS/new")
	s.wantRevisions("old", "1:deployed")

	entry := s.deploy("new", raw("", configMap("moved", "v: new")))
	s.await(removal, "Removed")
	s.await(entry, "Ready")
	s.wantData("moved", "[v:new]")
	s.wantData("dropped", "absent")
	s.wantData("wipe", "absent")
	if s.get("ConfigMap", "moved").GetUID() != uid {
		t.Error("the object was made anew")
	}
}

func TestNewReleaseNameOrNamespaceReplacesTheOld(t *testing.T) {
	s := newSite(t).start()
	s.await(s.deploy("app", raw("", configMap("a", "v: one"))), "Ready")
	uid := s.get("ConfigMap", "a").GetUID()
	s.await(s.deploy("app", raw("helm: {releaseName: renamed}", configMap("a", "v: one"))), "Ready")
	s.wantRevisions("app", "")
	s.wantRevisions("renamed", "1:deployed")
	if s.get("ConfigMap", "a").GetUID() != uid {
		t.Error("the object was made anew")
	}

	s.stop()
	entry := s.deploy("app", raw("namespace: $NS-next", configMap("a", "v: one")))
	s.start().await(entry, "Ready")
	s.wantRevisions("renamed", "")
	s.wantData("a", "absent")
	s.wantData("$NS-next/a", "[v:one]")
}

func TestUndoingAFailureDeletesNothingThatRanBeforeIt(t *testing.T) {
	s := newSite(t).start()
	const options = "helm: {atomic: true, takeOwnership: true}"
	s.await(s.deploy("upgraded", raw("", configMap("a", "v: one"))), "Ready")
	s.await(s.deploy("returned", raw("keepResources: true", configMap("kept", "v: one"))), "Ready")
	s.await(s.remove("returned"), "Removed")
	for _, name := range []string{"by-install", "by-upgrade"} {
		must.OK(s, admin.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.ns, Name: name}}))
	}
	// The second attempt finds the object marked as the release's own.
	for _, value := range []string{"v: two", "v: three"} {
		s.await(s.deploy("installed", raw(options, configMap("by-install", value), rejected)), "ReleaseFailed")
		s.await(s.deploy("returned", raw(options, configMap("kept", value), rejected)), "ReleaseFailed")
	}
	s.await(s.deploy("upgraded", raw(options, configMap("a", "v: two"), configMap("by-upgrade", "v: two"), configMap("new", ""), rejected)), "RetriesExhausted")
	for name, want := range map[string]string{"by-install": "[v:three]", "kept": "[v:three]", "by-upgrade": "[v:two]", "a": "[v:one]", "new": "absent"} {
		s.wantData(name, want)
	}
}

func TestAKeptObjectCanPassBetweenLiveBundles(t *testing.T) {
	s := newSite(t).start()
	const kept = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}}\n"
	s.await(s.deploy("old", raw("", configMap("a", ""), kept)), "Ready")
	uid := s.get("ConfigMap", "kept").GetUID()
	s.await(s.deploy("old", raw("", configMap("a", ""))), "Ready")
	s.await(s.deploy("new", raw("helm: {takeOwnership: true}", kept, configMap("a", ""))), "ObjectConflict", "ConfigMap $NS/a is in both")
	s.await(s.deploy("new", raw("", kept)), "Ready")
	if s.get("ConfigMap", "kept").GetUID() != uid {
		t.Error("the object was made anew")
	}
}

func TestAnObjectThatMovesBetweenLiveBundlesIsKept(t *testing.T) {
	s := newSite(t).start()
	s.await(s.deploy("old", raw("", configMap("stays", ""), configMap("moved", "v: old, stale: x"), configMap("dropped", ""))), "Ready")
	uid := s.get("ConfigMap", "moved").GetUID()

	// The agent finds both entries at once, as after one commit.
	s.stop()
	giver, taker := s.deploy("old", raw("", configMap("stays", ""))), s.deploy("new", raw("", configMap("moved", "v: new")))
	s.start().await(giver, "Ready")
	s.await(taker, "Ready")
	s.wantData("moved", "[v:new]")
	s.wantData("dropped", "absent")

	// The taker comes first this time, and the giver's first upgrade is rolled back.
	taker = s.deploy("old", raw("", configMap("stays", ""), configMap("moved", "v: back")))
	s.await(taker, "ObjectConflict", "ConfigMap $NS/moved is in both")
	s.await(s.deploy("new", raw("helm: {atomic: true}", configMap("other", ""), rejected)), "RetriesExhausted")
	s.wantData("moved", "[v:new]")
	s.await(s.deploy("new", raw("", configMap("other", ""))), "Ready")
	s.await(taker, "Ready")
	s.wantData("moved", "[v:back]")
	if s.get("ConfigMap", "moved").GetUID() != uid {
		t.Error("the object was made anew")
	}
}

func TestUpgradesThatWaitedForAHandoverKeepToTheirTurns(t *testing.T) {
	const bundles = 6
	s := newSite(t)
	s.options.Concurrency = 1
	deployAll := func(content func(name string) files) {
		var entries []v1alpha1.Entry
		for i := range bundles {
			name := fmt.Sprint("app", i)
			entries = append(entries, s.deploy(name, content(name)))
		}
		s.start()
		for _, entry := range entries {
			s.await(entry, "Ready")
		}
		s.stop()
	}
	s.start().stop()
	deployAll(func(name string) files { return raw("", configMap(name+"-stays", ""), configMap(name+"-dropped", "")) })
	s.takeWrites()
	deployAll(func(name string) files { return raw("", configMap(name+"-stays", "")) })

	// An upgrade creates its revision first, and later deletes what it drops.
	underWay, most, done := 0, 0, 0
	for _, write := range s.takeWrites() {
		switch {
		case write == s.expand("POST /api/v1/namespaces/$NS/secrets"):
			underWay++
		case strings.HasPrefix(write, "DELETE ") && strings.HasSuffix(write, "-dropped"):
			underWay, done = underWay-1, done+1
		}
		most = max(most, underWay)
	}
	if most > 2 || underWay != 0 || done != bundles {
		t.Errorf("%d upgrades ran at once, %d ended and %d did not; want at most 2 at once", most, done, underWay)
	}
}

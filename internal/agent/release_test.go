package agent_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// denied is refused likewise, but for a cause that may pass: the address is that of the API server's own Service.
func (s *site) denied() string {
	address := s.get("Service", "default/kubernetes").Object["spec"].(map[string]any)["clusterIP"]
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Service, metadata: {name: bad}, spec: {clusterIP: %s, ports: [{port: 80}]}}\n", address)
}

func TestReleaseIsOneThatHelmReads(t *testing.T) {
	s := newSite(t).start()
	content := func(colour, prod string) files {
		f := chart(fmt.Sprintf(`helm: {values: {colour: %s, cluster: "${ .ClusterName }"}}
targetCustomizations: [{name: dev, clusterName: dev, helm: {values: {size: small}}}, {name: prod, clusterName: prod, helm: {values: {size: %s}}}]`, colour, prod),
			configMap("a", `v: "{{ .Values.colour }} {{ .Values.size }} {{ .Values.cluster }} {{ .Release.Revision }}", literal: "{{ "{{ x }}" }}"`),
			hook("installed", "post-install"), hook("upgraded", "pre-upgrade"), hook("deleted", "post-delete"))
		f["templates/NOTES.txt"] = "Hello, {{ .Values.colour }}"
		return f
	}
	s.editRecord(func(spec *v1alpha1.ClusterRecordSpec) { spec.Facts = map[string]v1alpha1.Facts{"f": {Name: "edge"}} })
	deploy := func(f files, force int64) {
		s.await(s.write(v1alpha1.Entry{
			Bundle: s.ns + "/app", Artifact: s.publishAs(trusted, "$NS", f), Customizations: []string{"dev"}, Facts: "f",
			Settings: v1alpha1.Settings{ForceSyncGeneration: force},
		}), "Ready")
	}
	deploy(content("red", "large"), 0)
	s.wantData("a", "[literal:{{ x }} v:red small edge 1]")
	s.wantData("installed", "[ran:post-install]")
	s.wantData("upgraded", "absent")
	if manager := s.get("ConfigMap", "a").GetManagedFields()[0].Manager; manager != "fleetagent" {
		t.Errorf("the field manager is %q", manager)
	}

	deploy(content("red", "huge"), 0)
	s.wantRevisions("app", "1:deployed")
	deploy(content("blue", "huge"), 0)
	s.wantData("upgraded", "[ran:pre-upgrade]")
	deploy(content("blue", "huge"), 1)
	s.wantData("a", "[literal:{{ x }} v:blue small edge 3]")
	s.wantRevisions("app", "2:superseded 3:deployed")

	for command, parts := range map[string][]string{
		"list":             {"app", "deployed", "shop-1.2.3"},
		"history app":      {"superseded", "Upgrade complete"},
		"get manifest app": {"blue small edge 3"},
		"get values app":   {"colour: blue"},
		"get all app":      {"Hello, blue", "pre-upgrade"},
		"get metadata app": {"fleet.cattle.io/bundle-id=app", "fleet.cattle.io/agent-namespace=" + s.ns + "-system", "fleet.cattle.io/keep-resources=false"},
	} {
		if err := contains(s.helm(strings.Fields(command)...), parts...); err != nil {
			t.Errorf("helm %s: %v", command, err)
		}
	}

	s.helm("rollback", "app", "2")
	s.wantData("a", "[literal:{{ x }} v:blue small edge 2]")

	s.await(s.remove("app"), "Removed")
	s.wantData("a", "absent")
	s.wantData("deleted", "[ran:post-delete]")
	s.wantRevisions("app", "")
}

func TestReleaseThatSomeoneUninstallsComesBack(t *testing.T) {
	s := newSite(t).start()
	s.await(s.deploy("app", raw("", configMap("a", "v: one"))), "Ready")
	s.helm("uninstall", "app")
	wait.For(t, "the release", func() error { return contains(s.revisions("app")+s.data("a"), "1:deployed[v:one]") })
}

func TestFailedRenderLeavesTheReleaseAlone(t *testing.T) {
	s := newSite(t).start()
	s.await(s.deploy("app", chart("", configMap("a", "v: one"))), "Ready")
	s.takeWrites()
	s.await(s.deploy("app", chart("", configMap("a", `v: {{ required "set the colour" .Values.colour }}`))), "RenderFailed", "objects.yaml", "set the colour")
	s.await(s.deploy("app", chart(`helm: {values: {v: "${ .ClusterLabels.region }"}}`, configMap("a", "v: two"))), "RenderFailed", "region", "set it on the Cluster")
	s.await(s.deploy("app", chart("", configMap("a", "v: two"), "---\n{apiVersion: example.com/v1, kind: Nothing, metadata: {name: x}}")), "UnknownKind", "Nothing x")
	entry := s.deploy("app", chart("", configMap("a", `v: {{ (required "no source" (lookup "v1" "ConfigMap" .Release.Namespace "source").data).v }}`)))
	s.await(entry, "RenderFailed", "no source")
	if writes := s.takeWrites(); len(writes) > 0 {
		t.Errorf("the agent wrote %v", writes)
	}
	s.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: source, namespace: $NS}, data: {v: found}}")
	s.await(entry, "Ready")
	s.wantData("a", "[v:found]")
}

func TestFailedRevisionsLeaveNothingBehind(t *testing.T) {
	s := newSite(t).start()
	const options = "helm: {maxHistory: 10}"
	s.await(s.deploy("app", raw(options, configMap("a", "v: one, stale: x"), configMap("stray", ""), rejected)), "ReleaseFailed", "install of", "99999")
	s.await(s.deploy("app", raw(options, configMap("a", "v: one"), hook("installed", "post-install"))), "Ready")
	s.wantData("a", "[v:one]")
	s.wantData("stray", "absent")
	s.wantData("installed", "[ran:post-install]")

	s.await(s.deploy("next", raw(options, configMap("b", "v: one"))), "Ready")
	s.await(s.deploy("next", raw(options, configMap("b", "v: two, stale: x"), configMap("stray", ""), s.denied())), "ReleaseFailed", "upgrade of")
	wait.For(t, "a retry to replace the first failure", func() error {
		if got := strings.Fields(s.revisions("next")); len(got) != 2 || got[0] != "1:deployed" || got[1] == "2:failed" {
			return fmt.Errorf("the revisions are %v", got)
		}
		return nil
	})
	s.await(s.deploy("next", raw(options, configMap("b", "v: one"))), "Ready")
	s.wantData("b", "[v:one]")
	s.wantData("stray", "absent")

	s.await(s.deploy("next", raw(options, configMap("c", ""), rejected)), "ReleaseFailed")
	s.await(s.remove("next"), "Removed")
	s.wantData("b", "absent")
	s.wantData("c", "absent")
}

func TestFailuresInARowLeaveNothingBehind(t *testing.T) {
	s := newSite(t).start()
	s.await(s.deploy("app", raw("", configMap("a", "v: one"))), "Ready")
	s.await(s.deploy("app", raw("", configMap("first", ""), rejected)), "ReleaseFailed")
	s.await(s.deploy("app", raw("", configMap("second", ""), rejected)), "ReleaseFailed")
	s.await(s.deploy("app", raw("helm: {atomic: true}", configMap("third", ""), rejected)), "ReleaseFailed")
	s.wantData("a", "[v:one]")
	s.await(s.deploy("app", raw("", configMap("a", "v: two"))), "Ready")
	for _, name := range []string{"first", "second", "third"} {
		s.wantData(name, "absent")
	}
}

func TestMistypedFieldIsNamed(t *testing.T) {
	s := newSite(t).start()
	s.await(s.deploy("typo", raw("", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, dta: {v: one}}")), "ReleaseFailed", `unknown field "dta"`)
}

func TestARefusedUpgradeOfASecretShowsNoValue(t *testing.T) {
	s := newSite(t).start()
	secret := func(rest string) files {
		return raw("", "{apiVersion: v1, kind: Secret, metadata: {name: login}, "+rest+"}")
	}
	s.await(s.deploy("app", secret("stringData: {password: first}")), "Ready")
	for rest, cause := range map[string]string{
		"stringData: {password: hunter2}, tpye: Opaque": `unknown field "tpye"`,
		"stringData: {password: hunter2, port: 5432}":   "string",
	} {
		line := s.await(s.deploy("app", secret(rest)), "ReleaseFailed", "Invalid value: [hidden]", cause)
		if said := line.Message + s.logged(); strings.Contains(said, "hunter2") {
			t.Errorf("the value shows: %s", said)
		}
	}
}

// Each round lets one more write through than the last, until the action completes.
func TestKillAtAnyWriteIsRecovered(t *testing.T) {
	s := newSite(t).start()
	s.await(s.deploy("warm-up", raw("", configMap("warm-up", ""))), "Ready")
	one, two := raw("", configMap("a", "v: one"), configMap("old", "")), raw("", configMap("a", "v: two"), configMap("new", ""))
	steps := []struct {
		order       func() v1alpha1.Entry
		state, want string
		writes      int
	}{
		{func() v1alpha1.Entry { return s.deploy("app", one) }, "Ready", "[v:one] <nil> absent", 4},
		{func() v1alpha1.Entry { return s.deploy("app", two) }, "Ready", "[v:two] absent <nil>", 6},
		{func() v1alpha1.Entry { return s.remove("app") }, "Removed", "absent absent absent", 6},
	}
	for dieAt := 2; dieAt <= 6; dieAt++ {
		for _, step := range steps {
			s.stop()
			entry := step.order()
			if dieAt <= step.writes {
				<-s.launch(dieAt)
			}
			s.start().await(entry, step.state)
			if got := s.data("a") + " " + s.data("old") + " " + s.data("new"); got != step.want {
				t.Fatalf("killed at write %d: the ConfigMaps are %s, want %s", dieAt, got, step.want)
			}
			if got := s.revisions("app"); strings.Contains(got, "ing") || (got == "") != (step.state == "Removed") {
				t.Fatalf("killed at write %d: the revisions are %q", dieAt, got)
			}
		}
	}
}

func TestStoredReleaseIsUpgradedAndRemoved(t *testing.T) {
	s := newSite(t)
	s.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: stored-system}}`)
	s.apply(string(must.Get(os.ReadFile("testdata/release.yaml"))))
	s.apply(string(must.Get(os.ReadFile("testdata/ledger.yaml"))))
	bootstrap := s.get("Secret", "$NS-system/fleet-agent-bootstrap")
	bootstrap.SetNamespace("stored-system")
	bootstrap.SetResourceVersion("")
	must.OK(s, admin.DeleteAllOf(t.Context(), bootstrap, client.InNamespace("stored-system"))) // of an earlier run, with -count
	must.OK(s, admin.Create(t.Context(), bootstrap))
	s.options.Namespace = "stored-system"
	uid := s.get("ConfigMap", "stored/a").GetUID()
	deploy := func(value string) {
		content := raw("defaultNamespace: stored", configMap("a", "v: "+value))
		s.await(s.write(v1alpha1.Entry{Bundle: "stored/app", Artifact: s.publishAs(trusted, "stored", content)}), "Ready")
	}
	s.patch("ConfigMap", "stored/a", `{"data":{"v":"edited"}}`)
	s.start().awaitData("stored/a", "[v:one]")
	for _, remembered := range []string{"stored/app", "stored/gone", "stored/gone-too"} {
		s.await(s.write(v1alpha1.Entry{Bundle: remembered, Artifact: "never read"}), "HubRewound")
	}
	deploy("one")
	if s.get("Secret", "stored/sh.helm.release.v1.app.v2") != nil {
		t.Error("the stored fingerprint is no longer recognised, so upgrading the agent would upgrade every release")
	}
	deploy("two")
	s.wantData("stored/a", "[v:two]")
	if s.get("ConfigMap", "stored/a").GetUID() != uid {
		t.Error("the object was made anew")
	}
	s.await(s.write(v1alpha1.Entry{Bundle: "stored/app", Remove: true}), "Removed")
	s.wantData("stored/a", "absent")
}

package agent_test

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/testbed/wait"
)

func TestCRDsInstallWithTheirObjectsAtTheFirstTry(t *testing.T) {
	s := newSite(t).start()
	s.await(s.deploy("kept", raw("", custom("Widget", "size: 1"), crd("Widget", "one"))), "Ready")
	s.await(s.deploy("doomed", raw("deleteCRDResources: true", custom("Gadget", ""), crd("Gadget", "one"))), "Ready")
	withCRDs := func(note string) files {
		content := chart("", custom("Sprocket", `seen: {{ .Capabilities.APIVersions.Has "$NS.example.com/v1/Sprocket" }} `))
		content["crds/all.yaml"] = crd("Sprocket", note) + crd("Widget", note)
		return content
	}
	s.await(s.deploy("chart", withCRDs("two")), "Ready")
	s.wantRevisions("kept", "1:deployed")
	if logs := s.logged(); strings.Contains(logs, "not applied") {
		t.Error("a first try failed")
	}
	if spec := fmt.Sprint(s.get("$NS.example.com/v1 Sprocket", "one").Object["spec"]); spec != "map[seen:true]" {
		t.Errorf("the template saw %s", spec)
	}
	s.await(s.deploy("chart", withCRDs("three")), "Ready")
	for name, want := range map[string]string{"/sprockets.$NS.example.com": "three", "/widgets.$NS.example.com": "one"} {
		if got := s.get(crdKind, name).GetLabels()["note"]; got != want {
			t.Errorf("the CRD %s is at %s, want %s", name, got, want)
		}
	}

	// Helm alone would leave an edited custom resource as it is.
	s.patch("$NS.example.com/v1 Widget", "one", `{"spec":{"size":9}}`)
	s.await(s.deploy("kept", raw("forceSyncGeneration: 1", custom("Widget", "size: 1"), crd("Widget", "one"))), "Ready")
	if spec := fmt.Sprint(s.get("$NS.example.com/v1 Widget", "one").Object["spec"]); spec != "map[size:1]" {
		t.Errorf("the Widget has %s", spec)
	}

	for _, name := range []string{"kept", "doomed", "chart"} {
		s.await(s.remove(name), "Removed")
	}
	for name, want := range map[string]bool{"widgets": true, "sprockets": true, "gadgets": false} {
		found := s.get(crdKind, "/"+name+".$NS.example.com")
		if kept := found != nil && found.GetDeletionTimestamp() == nil; kept != want {
			t.Errorf("the CRD of %s is kept: %t, want %t", name, kept, want)
		}
	}
}

func TestValuesFromIsWatchedAndSecretsStayHidden(t *testing.T) {
	s := newSite(t).start()
	setSecret := func(values string) {
		s.apply("{apiVersion: v1, kind: Secret, metadata: {name: secret, namespace: $NS}, data: {custom: " + base64.StdEncoding.EncodeToString([]byte(values)) + "}}")
	}
	entry := s.deploy("app", chart(`helm:
  values: {a: inline, b: inline, c: inline}
  valuesFrom: [{secretKeyRef: {name: secret, key: custom}, configMapKeyRef: {name: values}}]`,
		`{{ if .Values.fail }}{{ fail .Values.c }}{{ end }}`+"\n",
		configMap(`{{ .Values.name | default "a" }}`, `v: "{{ .Values.a }} {{ .Values.b }} {{ .Values.c }}"`)))
	s.await(entry, "ValuesUnavailable", "ConfigMap $NS/values does not exist")
	s.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: values, namespace: $NS}, data: {values.yaml: "{b: map, c: map}"}}`)
	s.await(entry, "ValuesUnavailable", "Secret $NS/secret")
	setSecret("c: hunter2")
	s.await(entry, "Ready")
	s.wantData("a", "[v:inline map hunter2]")
	setSecret("c: hunter3")
	wait.For(t, "an upgrade", func() error { return contains(s.data("a"), "hunter3") })

	for _, test := range []struct{ values, reason string }{
		{"{c: hunter4, fail: true}", "RenderFailed"},
		{"c: *hunter5", "ValuesUnavailable"},
		{"{c: x, name: Hunter6_}", "ErrApplied"},
	} {
		setSecret(test.values)
		parts := []string{"[hidden]"}
		if test.reason == "ValuesUnavailable" {
			parts = []string{"not a YAML map"}
		}
		if line := s.await(entry, test.reason, parts...); strings.Contains(line.Message+s.logged(), "unter") {
			t.Errorf("a secret shows in the log, or in %q", line.Message)
		}
	}
}

func TestNamespaceOptions(t *testing.T) {
	s := newSite(t).start()
	entry := s.deploy("app", raw(`defaultNamespace: $NS-app
createNamespace: false
deleteNamespace: true
namespaceLabels: {team: shop, pod-security.kubernetes.io/enforce: privileged}
namespaceAnnotations: {contact: shop@example.com}`, configMap("a", "")))
	s.await(entry, "ReleaseFailed", "Namespace $NS-app does not exist", "createNamespace")
	s.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-app, labels: {theirs: kept}, annotations: {theirs: kept}}}")
	s.await(entry, "Ready")
	namespace := s.get("Namespace", "/$NS-app")
	if got, want := fmt.Sprint(namespace.GetLabels(), namespace.GetAnnotations()),
		s.expand("map[kubernetes.io/metadata.name:$NS-app team:shop theirs:kept] map[contact:shop@example.com theirs:kept]"); got != want {
		t.Errorf("the namespace has %s, want %s", got, want)
	}

	neighbour := s.deploy("neighbour", raw("defaultNamespace: $NS-app", configMap("b", "")))
	s.await(neighbour, "Ready")
	s.await(s.remove("app"), "Removed")
	if s.get("Namespace", "/$NS-app").GetDeletionTimestamp() != nil {
		t.Error("the namespace was deleted under another release")
	}
	neighbour.Remove, neighbour.DeleteNamespace = true, true
	s.await(s.write(neighbour), "Removed")
	if s.get("Namespace", "/$NS-app").GetDeletionTimestamp() == nil {
		t.Error("the namespace was not deleted")
	}

	s.await(s.deploy("own", raw("defaultNamespace: $NS-own", "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-own}}\n", configMap("a", ""))), "Ready")
	s.await(s.deploy("wide", raw("namespace: $NS", "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-wide}}")), "RenderFailed", "$NS-wide")
}

func TestKeepResourcesForgetsTheRelease(t *testing.T) {
	s := newSite(t).start()
	s.await(s.deploy("early", raw("keepResources: true\ndeleteNamespace: true", configMap("a", "v: one"))), "Ready")
	late := s.deploy("late", raw("helm: {releaseName: custom}", configMap("b", "v: one")))
	s.await(late, "Ready")
	late.Remove, late.KeepResources = true, true
	s.await(s.write(late), "Removed")
	s.await(s.remove("early"), "Removed")
	s.wantData("a", "[v:one]")
	s.wantData("b", "[v:one]")
	s.wantRevisions("early", "")
	s.wantRevisions("custom", "")
	if s.get("Namespace", "/$NS").GetDeletionTimestamp() != nil {
		t.Error("deleteNamespace did not yield to keepResources")
	}
}

func TestServiceAccountBoundsWhatABundleDoes(t *testing.T) {
	s := newSite(t).start()
	s.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}, rules: [{apiGroups: [""], resources: [secrets, configmaps], verbs: ["*"]}]}`)
	entry := s.deploy("app", raw("serviceAccount: tenant", configMap("a", "v: one")))
	s.await(entry, "ServiceAccountMissing", "$NS-system/tenant")
	s.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: tenant, namespace: $NS-system}}")
	s.await(entry, "ReleaseFailed", "system:serviceaccount:$NS-system:tenant", "grant that permission")
	s.bind("$NS", "$NS", "$NS-system", "tenant")
	s.await(entry, "Ready")

	s.await(s.deploy("values", chart("serviceAccount: tenant\nhelm: {valuesFrom: [{configMapKeyRef: {namespace: $NS-grants, name: other}}]}",
		configMap("b", ""))), "ValuesUnavailable", "forbidden")
	s.await(s.deploy("lookup", chart("serviceAccount: tenant", configMap("b", `v: "{{ lookup "v1" "Secret" "$NS-grants" "" | len }}"`))),
		"RenderFailed", "forbidden")
	s.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: fleet-default, namespace: $NS-system}}")
	s.await(s.deploy("default", raw("", configMap("c", ""))), "ReleaseFailed", "system:serviceaccount:$NS-system:fleet-default")

	s.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}, rules: [{apiGroups: [""], resources: [secrets, configmaps], verbs: [get, list, update]}]}`)
	removal := s.remove("app")
	s.await(removal, "RemovalFailed", "delete ConfigMap $NS/a", "tenant")
	s.bind("cluster-admin", "$NS", "$NS-system", "tenant")
	s.await(removal, "Removed")
	s.wantData("a", "absent")
}

func TestWaitingReleasesDelayNeitherOthersNorTheirFix(t *testing.T) {
	s := newSite(t)
	s.options.Concurrency = 1
	hooked := s.start().deploy("hooked", raw("", job("migrate", "helm.sh/hook: pre-install"), configMap("a", "v: one")))
	s.await(hooked, "Installing", "the hook Job $NS/migrate")
	jobs := s.deploy("jobs", raw("helm: {timeoutSeconds: 600, waitForJobs: true}", job("work", "")))
	s.await(jobs, "Installing", "Jobs to finish")
	s.await(s.deploy("stuck", raw("helm: {timeoutSeconds: 600}", deployment("web", "broken"))), "Installing", "to be ready")
	s.await(s.deploy("stuck", raw("helm: {timeoutSeconds: 600}", configMap("b", ""))), "Ready")
	s.wantData("a", "absent")
	s.wantRevisions("jobs", "1:pending-install")

	s.endJob("migrate", "Complete")
	s.endJob("work", "Complete")
	s.await(hooked, "Ready")
	s.await(jobs, "Ready")
	s.await(s.deploy("late", raw("helm: {timeoutSeconds: 1}", deployment("late", "broken"))), "ReleaseFailed", "waiting up to 1s")
}

func TestDisruptiveFailureStopsAfterThreeAttempts(t *testing.T) {
	s := newSite(t).start()
	s.await(s.deploy("atomic", raw("helm: {atomic: true}", configMap("a", "v: one"))), "Ready")
	atomic := s.deploy("atomic", raw("helm: {atomic: true}", configMap("a", "v: two"), rejected))
	s.await(atomic, "RetriesExhausted", "rolled back", "forceSyncGeneration")
	s.wantData("a", "[v:one]")

	s.takeWrites()
	s.await(s.deploy("hooked", raw("", hook("migrate", "pre-install"), rejected)), "RetriesExhausted")
	s.options.Concurrency = 1
	s.start().nextBeat()
	s.await(s.deploy("marker", raw("", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: marker}}")), "Ready")
	runs := slices.DeleteFunc(s.takeWrites(), func(write string) bool { return write != s.expand("POST /api/v1/namespaces/$NS/configmaps") })
	if len(runs) != 3 {
		t.Errorf("the hook ran %d times, want 3", len(runs))
	}
	s.await(atomic, "RetriesExhausted")
}

func TestForceReplacesObjects(t *testing.T) {
	s := newSite(t).start()
	s.await(s.deploy("app", raw("", configMap("a", "v: one"))), "Ready")
	s.patch("ConfigMap", "a", `{"data":{"extra":"x"}}`)
	s.await(s.deploy("app", raw("", configMap("a", "v: two"))), "Ready")
	s.wantData("a", "[extra:x v:two]")
	s.await(s.deploy("app", raw("helm: {force: true}", configMap("a", "v: two"))), "Ready")
	s.wantData("a", "[v:two]")
	s.patch("ConfigMap", "a", `{"data":{"extra":"x"}}`)
	s.await(s.deploy("app", raw("correctDrift: {force: true}", configMap("a", "v: three"))), "Ready")
	s.wantData("a", "[v:three]")
}

func TestDNSAndTheSchemaCanBeTurnedOff(t *testing.T) {
	s := newSite(t).start()
	// An address resolves to itself, with no query.
	resolving := configMap("a", `v: "at {{ getHostByName "127.0.0.1" }}"`)
	s.await(s.deploy("app", chart("", resolving)), "Ready")
	s.wantData("a", "[v:at 127.0.0.1]")
	s.await(s.deploy("app", chart("helm: {disableDNS: true}", resolving)), "Ready")
	s.wantData("a", "[v:at ]")

	checked := func(options string) files {
		content := chart("helm: {values: {size: large}, "+options+"}", configMap("a", "v: {{ .Values.size }} "))
		content["values.schema.json"] = `{"properties": {"size": {"type": "integer"}}}`
		return content
	}
	s.await(s.deploy("app", checked("")), "RenderFailed", "break the schema", "size")
	s.await(s.deploy("app", checked("skipSchemaValidation: true")), "Ready")
	s.wantData("a", "[v:large]")
}

package agent_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/testbed/must"
)

func sopsFixture(name string) string {
	return string(must.Get(os.ReadFile("../bundle/sops/testdata/" + name)))
}

func (s *site) setSOPSKey(namespace, key string) {
	s.Helper()
	s.apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: fleet-agent-sops, namespace: $NS-system}, stringData: {%s: %q}}",
		namespace, sopsFixture(key+".agekey")))
}

func TestSOPSFilesOpenOnlyWithTheirNamespacesKey(t *testing.T) {
	s := newSite(t)
	s.setSOPSKey("another-tenant", "dev")
	secrets := sopsFixture("encrypted/secrets.yaml")
	entry := s.start().deploy("app", raw("", secrets))
	s.await(entry, "DecryptionFailed", "objects.yaml: no key opens it", "age1", "the key $NS of the cluster's Secret $NS-system/fleet-agent-sops")
	s.wantData("private", "absent")

	s.setSOPSKey("$NS", "dev")
	s.await(entry, "Ready")
	s.wantData("private", "[address:db.internal.example]")

	s.await(s.deploy("app", raw("", strings.Replace(secrets, "name: private", "name: public", 1))), "DecryptionFailed", "MAC does not match")
	s.wantData("public", "absent")
	s.wantRevisions("app", "1:deployed")

	s.await(s.deploy("thief", chart("", configMap("loot", `one: "{{ len (lookup "v1" "Secret" "$NS-system" "fleet-agent-sops") }}", `+
		`all: "{{ len (lookup "v1" "Secret" "$NS-system" "").items }}"`))), "Ready")
	s.wantData("loot", "[all:0 one:0]")
}

func TestPlainTextReachesNoStatusLogOrArtifact(t *testing.T) {
	s := newSite(t)
	s.setSOPSKey("$NS", "prod")
	s.start()
	withSecret := func(template string) files {
		content := chart("helm: {chart: ., valuesFiles: [secret.yaml]}", template)
		content["secret.yaml"] = sopsFixture("encrypted/prod.yaml")
		return content
	}
	var said strings.Builder
	fails := func(template, reason string) {
		said.WriteString(s.await(s.deploy("app", withSecret(template)), reason, "[hidden]").Message)
	}
	fails(`{{ fail .Values.db.password }}`, "RenderFailed")
	fails(`{{ fail (b64enc .Values.db.password) }}`, "RenderFailed")
	fails(configMap(`"{{ .Values.db.password }}_"`, ""), "ReleaseFailed")

	waiting := withSecret(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: "{{ .Values.db.password }}"},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	entry := s.deploy("claim", waiting)
	fmt.Fprint(&said, s.await(entry, "ObjectsNotReady", "[hidden]"))
	// After a restart the release stays as it is, and is not rendered.
	fmt.Fprint(&said, s.await(s.start().write(entry), "ObjectsNotReady", "[hidden]"))

	packed := s.read(waiting)
	fmt.Fprintf(&said, "%v %s %s %s", s.record(), s.logged(), packed.Files, packed.Config.Helm.Values.Raw)
	for _, form := range []string{"hunter2", "aHVudGVyMi1wcm9k"} {
		if strings.Contains(said.String(), form) {
			t.Errorf("%s is shown: %s", form, &said)
		}
	}
}

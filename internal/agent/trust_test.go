package agent_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/oci/signing"
	"github.com/fleet/fleet/internal/testbed/must"
)

func TestUnverifiedArtifactsChangeNothingAndRecover(t *testing.T) {
	s := newSite(t).start()
	s.await(s.deploy("app", raw("", configMap("a", "v: good"))), "Ready")
	s.publishKeys(stranger) // The hub changes its mind, but the key is pinned.
	running := "good"
	for _, test := range []struct {
		name   string
		signer *signing.Signer
		scope  string
		reason string
	}{
		{"unsigned", nil, "$NS", "WaitArtifact"},
		{"stranger", stranger, "$NS", "UntrustedSigner"},
		{"scope", trusted, "another-tenant", "UntrustedSigner"},
	} {
		content := raw("", configMap("a", "v: "+test.name))
		entry := s.write(v1alpha1.Entry{Bundle: s.ns + "/app", Artifact: s.publishAs(test.signer, test.scope, content)})
		s.await(entry, test.reason, "sha256:")
		s.wantData("a", "[v:"+running+"]")

		s.publishAs(trusted, "$NS", content)
		s.await(entry, "Ready")
		running = test.name
	}
	s.wantData("a", "[v:scope]")
}

func TestRegistryOutageHoldsUpgradesButNoRemoval(t *testing.T) {
	s := newSite(t).start()
	s.await(s.deploy("a", raw("", configMap("a", "v: one"))), "Ready")
	s.await(s.deploy("b", raw("", configMap("b", "v: one"))), "Ready")
	next := s.publishAs(trusted, "$NS", raw("", configMap("a", "v: two")))
	s.registry.Down()
	s.cacheDir = t.TempDir()
	entry := s.start().write(v1alpha1.Entry{Bundle: s.ns + "/a", Artifact: next})
	if line := s.await(entry, "WaitArtifact", s.registry.Host); line.State != v1alpha1.StateWaitApplied {
		t.Errorf("the state is %s, want WaitApplied", line.State)
	}
	s.await(s.remove("b"), "Removed")
	s.wantData("a", "[v:one]")
	s.wantData("b", "absent")
	s.wantRevisions("b", "")

	must.OK(s, s.registry.Up())
	s.await(entry, "Ready")
	s.wantData("a", "[v:two]")
}

func TestTrustFileRulesAndIsReadAgain(t *testing.T) {
	s := newSite(t)
	s.options.TrustFile = filepath.Join(t.TempDir(), "trust.yaml")
	trustOnly := func(signer *signing.Signer, account string) {
		rules := fmt.Sprintf("rules: [{serviceAccount: %q, signers: [{key: %q}]}]", account, signer.PublicKey())
		must.OK(s, os.WriteFile(s.options.TrustFile, []byte(rules), 0o600))
	}
	trustOnly(stranger, "")
	entry := s.start().deploy("app", raw("", configMap("a", "v: one")))
	s.await(entry, "UntrustedSigner")
	trustOnly(trusted, "confined")
	s.await(entry, "ServiceAccountMissing", "$NS-system/confined")
	trustOnly(trusted, "")
	s.await(entry, "Ready")
	s.wantData("$NS-system/fleet-agent-pinned-keys", "absent")
}

func TestNoKeysMeansNoInstallUnlessVerificationIsOff(t *testing.T) {
	s := newSite(t)
	must.OK(s, admin.Delete(t.Context(), s.get("ConfigMap", "$NS-grants/fleet-signing-keys")))
	entry := s.start().write(v1alpha1.Entry{Bundle: s.ns + "/app", Artifact: s.publishAs(nil, "", raw("", configMap("a", "v: one")))})
	s.await(entry, "NoTrustRules", "fleet-signing-keys", "start fleet-builder")
	s.wantData("a", "absent")

	s.options.SkipVerification = true
	s.start().await(entry, "Ready")
	if !s.nextBeat().VerificationDisabled {
		t.Error("the report hides that verification is off")
	}
}

func TestBundlesCannotTouchTheAgentsObjects(t *testing.T) {
	s := newSite(t).start()
	const there = "defaultNamespace: $NS-system\nhelm: {takeOwnership: true}"
	withCRDs := chart(there, configMap("harmless", ""))
	withCRDs["crds/keys.yaml"] = configMap("fleet-agent-trust", "keys: mine")
	for name, content := range map[string]files{
		"object":    raw(there, configMap("fleet-agent-pinned-keys", "keys: mine")),
		"hook":      raw(there, hook("fleet-agent-pinned-keys", "pre-install")),
		"crds":      withCRDs,
		"namespace": raw("helm: {takeOwnership: true}", "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-system}}"),
		"values":    chart("helm: {valuesFrom: [{secretKeyRef: {namespace: $NS-system, name: fleet-agent, key: state}}]}", configMap("a", "")),
	} {
		s.await(s.deploy(name, content), "ProtectedObject", "reserved for the agent")
	}
	s.wantData("$NS-system/fleet-agent-pinned-keys", fmt.Sprintf("[keys:%s]", trusted.PublicKey()))
	s.wantData("$NS-system/fleet-agent-trust", "absent")
}

func TestARulesServiceAccountBeatsTheHubsAlsoAtRemoval(t *testing.T) {
	s := newSite(t)
	s.options.TrustFile = filepath.Join(t.TempDir(), "trust.yaml")
	rules := fmt.Sprintf("rules: [{serviceAccount: confined, signers: [{key: %q}]}]", trusted.PublicKey())
	must.OK(s, os.WriteFile(s.options.TrustFile, []byte(rules), 0o600))
	s.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: confined, namespace: $NS-system}}")
	s.bind("cluster-admin", "$NS", "$NS-system", "confined")

	// The hub's account does not exist, so any use of it would fail.
	entry := v1alpha1.Entry{Bundle: s.ns + "/app", Artifact: s.publishAs(trusted, "$NS", raw("", configMap("a", "v: one")))}
	entry.ServiceAccount = "chosen-by-the-hub"
	s.start().await(s.write(entry), "Ready")
	entry.Remove = true
	s.await(s.write(entry), "Removed")
	s.wantData("a", "absent")
}

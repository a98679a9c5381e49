package agent_test

import "testing"

const declaredNamespace = "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-app}}\n"

func TestADeclaredNamespaceGoesOnlyWithItsLastRelease(t *testing.T) {
	s := newSite(t).start()
	const options = "defaultNamespace: $NS-app"
	wantDeleted := func(want bool, when string) {
		t.Helper()
		if got := s.get("Namespace", "/$NS-app").GetDeletionTimestamp() != nil; got != want {
			t.Fatalf("%s, the namespace is deleted: %t", when, got)
		}
	}
	// The agent makes the namespace before any bundle declares it.
	s.await(s.deploy("app", raw(options, configMap("a", ""))), "Ready")
	s.await(s.deploy("app", raw(options, declaredNamespace, configMap("a", ""))), "Ready")
	s.await(s.deploy("app", raw(options, configMap("a", ""))), "Ready")
	wantDeleted(false, "after an upgrade that drops it")

	s.await(s.deploy("spaces", raw("helm: {takeOwnership: true}", declaredNamespace)), "Ready")
	s.await(s.remove("spaces"), "Removed")
	wantDeleted(false, "under another release")

	s.await(s.deploy("app", raw(options+"\nhelm: {takeOwnership: true}", declaredNamespace)), "Ready")
	s.await(s.remove("app"), "Removed")
	wantDeleted(true, "after the last release")
}

func TestABundleDoesNotAdoptANamespaceThatOthersMade(t *testing.T) {
	s := newSite(t).start()
	s.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-app, annotations: {fleet.cattle.io/installed-by: $NS-other/app}}}")
	s.await(s.deploy("app", raw("", declaredNamespace)), "ObjectConflict", "Namespace $NS-app exists")
}

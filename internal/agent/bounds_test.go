package agent_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
)

// deployWithin is deploy for an entry with the given settings and restrictions.
func (s *site) deployWithin(bounds v1alpha1.Entry, name string, content files) v1alpha1.Entry {
	s.Helper()
	bounds.Bundle, bounds.Artifact = s.ns+"/"+name, s.publishAs(trusted, "$NS", content)
	return s.write(bounds)
}

func TestRestrictionsHoldForInstallsAndRemovals(t *testing.T) {
	s := newSite(t).start()
	within := func(restrictions v1alpha1.Restrictions, options string) v1alpha1.Entry {
		return s.deployWithin(v1alpha1.Entry{Restrictions: &restrictions}, "app", raw(options, configMap("a", "v: one")))
	}
	s.await(within(v1alpha1.Restrictions{RequireServiceAccount: true}, ""), "PolicyViolation", "serviceAccount is not set")
	s.await(within(v1alpha1.Restrictions{ServiceAccounts: []string{"tenant"}}, "serviceAccount: other"), "PolicyViolation", `"other"`, "only tenant")
	listed := v1alpha1.Restrictions{Namespaces: []string{"listed"}}
	s.await(within(listed, ""), "PolicyViolation", "namespace option is not set")
	s.await(within(listed, "namespace: $NS"), "PolicyViolation", `"$NS"`, "only listed")
	s.await(within(v1alpha1.Restrictions{NoNamespaceCreation: true}, "defaultNamespace: $NS-new"), "PolicyViolation", "$NS-new does not exist")

	selected := v1alpha1.Restrictions{NamespaceSelectors: []metav1.LabelSelector{{MatchLabels: map[string]string{"team": "a"}}}}
	s.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}")
	entry := within(selected, "namespace: $NS\nnamespaceLabels: {team: a}\ndeleteNamespace: true")
	s.await(entry, "PolicyViolation", "does not match {team=a}")
	s.wantData("a", "absent")
	s.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS, labels: {team: a}}}")
	s.await(entry, "Ready")

	removal := v1alpha1.Entry{Bundle: entry.Bundle, Remove: true, Restrictions: &v1alpha1.Restrictions{RequireServiceAccount: true}}
	s.await(s.write(removal), "PolicyViolation", "is not uninstalled", "helm -n $NS uninstall app")
	if s.get("ConfigMap", "a") == nil {
		t.Fatal("a refused removal deleted the ConfigMap")
	}
	removal.Restrictions = &listed
	s.await(s.write(removal), "Removed")
	s.wantData("a", "absent")
	if s.get("Namespace", "/$NS").GetDeletionTimestamp() != nil {
		t.Error("a namespace that is no longer allowed is being deleted")
	}
}

func TestASourcesNamespaceConfinesItsBundles(t *testing.T) {
	s := newSite(t).start()
	confined := v1alpha1.Entry{Settings: v1alpha1.Settings{TargetNamespace: s.ns}}
	withCRDs := func(crds string) files {
		content := chart("", configMap("b", ""))
		content["crds/a.yaml"] = crds
		return content
	}
	const widgets = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.$NS.example.com},
 spec: {group: $NS.example.com, scope: Namespaced, names: {kind: Widget, plural: widgets},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`

	s.await(s.deployWithin(confined, "values", chart("helm: {valuesFrom: [{secretKeyRef: {namespace: $NS-grants, name: a}}]}", configMap("b", ""))),
		"PolicyViolation", "Secret $NS-grants/a")
	s.await(s.deployWithin(confined, "lookup", chart("", configMap("b", `v: "{{ lookup "v1" "Secret" "$NS-grants" "" | len }}"`))),
		"PolicyViolation", "lookup cannot read the namespace $NS-grants")
	s.await(s.deployWithin(confined, "smuggled", withCRDs("{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: $NS-grants}}")),
		"PolicyViolation", "ConfigMap c lies outside")
	crds := s.deployWithin(confined, "crds", withCRDs(widgets))
	s.await(crds, "PolicyViolation", "CustomResourceDefinition widgets.$NS.example.com lies outside")
	s.apply(widgets)
	s.await(crds, "Ready")

	hook := "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, namespace: $NS-grants, annotations: {helm.sh/hook: pre-install}}}\n"
	others := `v: "{{ range (lookup "v1" "ConfigMap" "" "").items }}{{ if ne .metadata.namespace "$NS" }}seen{{ end }}{{ end }}none"`
	s.await(s.deployWithin(confined, "hooked", chart("", configMap("others", others), hook)), "Ready")
	s.wantData("others", "[v:none]")
	if s.get("ConfigMap", "$NS-grants/hook") != nil || s.get("ConfigMap", "hook") == nil {
		t.Error("the hook is not in the source's namespace alone")
	}
}

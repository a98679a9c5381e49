package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
)

func enterApplyDir(t *testing.T) {
	t.Helper()
	const manifest = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
	enterNewDir(t, map[string]string{
		"web/cm.yaml": manifest, "web/fleet.yaml": "defaultNamspace: typo", "web/.options/prod.yaml": "defaultNamespace: prod", "db/cm.yaml": manifest,
		"targets.yaml": "targets: [{name: prod, clusterGroup: prod}]\ntargetRestrictions: [{name: prod, clusterGroup: prod}]",
		"kubeconfig":   "current-context: a\ncontexts: [{name: a, context: {namespace: team}}]",
	})
	t.Setenv("NAMESPACE", "")
	t.Setenv("COMMIT", "fake")
}

func printedBundles(t *testing.T, args string) []v1alpha1.Bundle {
	t.Helper()
	result := runCLI(t, "", strings.Fields("apply -o - "+args)...)
	if result.err != nil {
		t.Fatal(result.err)
	}
	var bundles []v1alpha1.Bundle
	for document := range strings.SplitSeq(result.stdout, "\n---\n") {
		var b v1alpha1.Bundle
		if err := yaml.UnmarshalStrict([]byte(document), &b); err != nil {
			t.Fatalf("%v in\n%s", err, result.stdout)
		}
		bundles = append(bundles, b)
	}
	return bundles
}

func TestApplyPrintsBundlesWithoutACluster(t *testing.T) {
	enterApplyDir(t)
	for args, want := range map[string]string{
		"shop web db":                                    "fleet-local/shop-db fleet-local/shop-web",
		"shop db --kubeconfig kubeconfig":                "team/shop-db",
		"shop db --kubeconfig kubeconfig -n other":       "other/shop-db",
		"shop web -b .options/prod.yaml":                 "fleet-local/shop-web-options-prod-",
		"shop --driven-scan db web:.options/prod.yaml":   "fleet-local/shop-db fleet-local/shop-web-options-prod-",
		"shop --driven-scan --driven-scan-sep , db web,": "fleet-local/shop-db fleet-local/shop-web",
	} {
		var got []string
		for _, b := range printedBundles(t, args) {
			got = append(got, b.Namespace+"/"+b.Name)
		}
		if !strings.HasPrefix(strings.Join(got, " "), want) || len(got) != len(strings.Fields(want)) {
			t.Errorf("%s gave %s, want %s", args, got, want)
		}
	}
	if result := runCLI(t, "", "apply", "shop", "web", "-o", "out.yaml"); result.stdout != "" || !strings.Contains(result.stderr, "warning: web/fleet.yaml:1:") {
		t.Errorf("got %+v, want only a warning", result)
	}
	if saved, err := os.ReadFile("out.yaml"); err != nil || string(saved) != runCLI(t, "", "apply", "shop", "web", "-o", "-").stdout {
		t.Errorf("the file differs from the output: %v\n%s", err, saved)
	}
}

func TestApplysFlagsReachTheBundle(t *testing.T) {
	enterApplyDir(t)
	got := printedBundles(t, "shop db -l team=a --targets-file targets.yaml --target-namespace forced -a deployer --paused --sync-generation 7 "+
		"--keep-resources --delete-namespace --correct-drift --correct-drift-force --correct-drift-keep-fail-history")[0]
	prod := v1alpha1.Criteria{ClusterGroup: "prod"}
	want := v1alpha1.BundleSpec{
		Resources: got.Spec.Resources, Paused: true,
		Targets: []v1alpha1.Customization{{Name: "prod", Criteria: prod}}, TargetRestrictions: []v1alpha1.Target{{Name: "prod", Criteria: prod}},
		Options: v1alpha1.Options{
			Namespace: "forced", ServiceAccount: "deployer", ForceSyncGeneration: 7, KeepResources: new(true), DeleteNamespace: new(true),
			CorrectDrift: &v1alpha1.CorrectDrift{Enabled: true, Force: true, KeepFailHistory: true},
		},
	}
	if diff := cmp.Diff(want, got.Spec); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(map[string]string{"team": "a", v1alpha1.RepoNameLabel: "shop", v1alpha1.CommitLabel: "fake"}, got.Labels); diff != "" {
		t.Error(diff)
	}
}

func TestApplyRefusesByName(t *testing.T) {
	enterApplyDir(t)
	for args, want := range map[string]string{
		"":                                  "give a NAME",
		"shop db":                           "with -o - it needs none",
		"./db -o -":                         `the name "./db" is not valid`,
		"shop typo -o -":                    `"typo" matches nothing`,
		"shop db --oci-registry-secret a":   `"--oci-registry-secret" flag: it is not supported`,
		"shop db --imagescan-enabled":       `"--imagescan-enabled" flag: it is not supported`,
		"shop db --debug-level 1":           `"--debug-level" flag: it is not supported`,
		"shop db --correct-drift-force":     "add --correct-drift",
		"shop db --password-file typo":      "--password-file: open typo",
		"shop db --cacerts-file kubeconfig": "holds no PEM certificate",
	} {
		if result := runCLI(t, "", strings.Fields("apply "+args)...); result.err == nil || !strings.Contains(result.err.Error(), want) || result.stdout != "" {
			t.Errorf("apply %s gave %+v, want an error with %q", args, result, want)
		}
	}
}

package e2e_test

import (
	"os"
	"strings"
	"testing"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
)

func TestATeamDeploysThroughAMappingWithinItsPolicy(t *testing.T) {
	t.Parallel()
	newNamespace(t, "team")
	s := newSource(t, "team", "team")
	apply := func(kind, rest string) {
		t.Helper()
		must.OK(t, s.box.Hub.Apply(t.Context(), "{apiVersion: fleet.cattle.io/v1alpha1, kind: "+kind+", metadata: {namespace: team, name: rules}, "+rest+"}"))
	}
	wantRevision := func(revision int) {
		t.Helper()
		if got := s.appsOn(s.box.Hub)["web"]; got != (running{revision, "one"}) {
			t.Fatalf("the hub runs %+v, want revision %d", got, revision)
		}
	}
	s.push(s.app("web", "one"))
	s.create(v1alpha1.GitRepoSpec{Targets: selecting(nil), DisablePolling: true})
	s.awaitProblem(v1alpha1.ReasonNoTargets, "team has no Clusters")
	apply("BundleNamespaceMapping", "bundleSelector: {}, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: fleet-local}}")
	s.awaitReady(1)
	wantRevision(1)

	apply("Policy", "gitRepo: {allowedRepoPatterns: ['https://git.example.com/.*']}")
	s.awaitProblem(v1alpha1.ReasonPolicyViolation, "spec.repo", "Policy rules")
	if accepted := conditions.Get(s.get().Status.Conditions, v1alpha1.ConditionAccepted); accepted.Status != "False" {
		t.Errorf("Accepted is %+v", accepted)
	}
	// Nothing polls, so only the change to the Policy can have the source built with its default.
	apply("Policy", "gitRepo: {defaultServiceAccount: team-deployer}")
	s.awaitProblem(v1alpha1.ReasonServiceAccountMissing, "team-deployer")
	if account := s.get().Spec.ServiceAccount; account != "" {
		t.Errorf("the default %q was written to the GitRepo", account)
	}
	wantRevision(1)

	apply("Policy", "allowedServiceAccounts: [team-deployer]")
	s.awaitReady(1)
	s.push(gitserver.Files{"web/fleet.yaml": s.fleetYAML("targetCustomizations: [{clusterName: local, serviceAccount: fleet-agent}]")}, gitserver.Files{"web/config.yaml": configMap("web", "two")})
	s.edit(func(spec *v1alpha1.GitRepoSpec) { spec.DisablePolling = false })
	s.awaitProblem(v1alpha1.ReasonPolicyViolation, `"fleet-agent"`, "allow only team-deployer")
	wantRevision(1)
}

func TestOneChartIsReleasedOnceForEachTenant(t *testing.T) {
	t.Parallel()
	s := newSource(t, v1alpha1.LocalNamespace, "shops")
	must.OK(t, s.repo.Copy(".", os.DirFS("../docs/examples/release-per-tenant")))
	s.push()
	s.create(v1alpha1.GitRepoSpec{Paths: []string{"tenants/*"}})
	if repo := s.awaitReady(2); repo.Status.Build.WarningCount > 0 {
		t.Errorf("the example has warnings: %v", repo.Status.Build.Warnings)
	}
	for namespace, want := range map[string]string{"tenant-acme": "Acme EUR", "tenant-globex": "Globex USD"} {
		if got := tool(t, "kubectl", "get", "--namespace", namespace, "configmap/shop-settings", "-o", "jsonpath={.data.title} {.data.currency}"); got != want {
			t.Errorf("%s has %q, want %q", namespace, got, want)
		}
	}
	acme, err := os.ReadFile("../docs/examples/release-per-tenant/tenants/acme/fleet.yaml")
	must.OK(t, err)
	s.push(gitserver.Files{"tenants/acme/fleet.yaml": strings.Replace(string(acme), "Acme", "Acme Ltd", 1)})
	s.awaitReady(2)
	releases, err := s.box.Hub.Releases(t.Context())
	if err != nil || releases["tenant-acme/shop"] != 2 || releases["tenant-globex/shop"] != 1 {
		t.Errorf("after an edit to acme, the releases are %v (%v)", releases, err)
	}
}

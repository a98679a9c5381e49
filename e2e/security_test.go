package e2e_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/agent/release"
	"github.com/fleet/fleet/internal/report/audit"
	"github.com/fleet/fleet/internal/testbed/doctest"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/sandbox"
	"github.com/fleet/fleet/internal/testbed/wait"
)

func TestEveryClaimOfTheSecurityPageHasATest(t *testing.T) {
	t.Parallel()
	link := regexp.MustCompile("\\[`(Test\\w+)`\\]\\(([^)]+)\\)")
	tables := strings.Split(fileText(t, "../docs/security.md"), "| Claim | Test |\n|---|---|\n")[1:]
	if len(tables) == 0 {
		t.Fatal("the page has no claims")
	}
	for _, table := range tables {
		table, _, _ = strings.Cut(table, "\n\n")
		for claim := range strings.Lines(table) {
			tests := link.FindAllStringSubmatch(claim, -1)
			if len(tests) == 0 {
				t.Errorf("no test is named for %s", claim)
			}
			for _, test := range tests {
				if !strings.Contains(fileText(t, filepath.Join("../docs", test[2])), "\nfunc "+test[1]+"(") {
					t.Errorf("docs/security.md names %s, which %s does not have", test[1], test[2])
				}
			}
		}
	}
}

// It runs alone, since it audits all that the hub has.
func TestTheAuditGuideRunsAsWritten(t *testing.T) {
	s := twoApps(t, sandbox.DownstreamNamespace, "audited")
	s.awaitSettled()
	page := doctest.Open(t, "docs/audit.md", doctest.Options{Programs: filepath.Dir(s.box.Program("fleet")), Env: s.box.Env()})
	wait.For(t, "the releases of earlier tests to be reported gone", func() error {
		_, err := page.Shell(`cp "$COSIGN_PUB" cosign.pub && fleet audit --key cosign.pub`)
		return err
	})
	must.OK(t, containsAll(page.Run("The whole fleet"), "fleet-default/cluster3", "fleet-default/audited-web", s.repo.URL, s.commit[:12]))

	var report audit.Report
	must.OK(t, json.Unmarshal([]byte(page.Run("For a spreadsheet or a script")), &report))
	if len(report.Rows) != 2 || report.Rows[0].Use != audit.Running || !strings.HasSuffix(report.Rows[0].Artifact, s.digests()["api"]) {
		t.Errorf("cluster1 is audited as %+v", report)
	}
	must.OK(t, containsAll(page.RunRest(), "cosign container image signature", "application/vnd.in-toto+json", "rebuilt with the same content ID"))
}

func TestASecretTravelsEncryptedFromGitToTheCluster(t *testing.T) {
	t.Parallel()
	const fixtures, plain = "../internal/bundle/sops/testdata/", "db.internal.example"
	s := newSource(t, sandbox.DownstreamNamespace, "encrypted")
	cluster := s.box.Downstream[0]
	s.push(gitserver.Files{"db/fleet.yaml": s.fleetYAML(""), "db/secrets.yaml": fileText(t, fixtures+"encrypted/secrets.yaml")})
	s.create(v1alpha1.GitRepoSpec{Targets: selecting(map[string]string{"env": "dev"})})
	s.awaitProblem(v1alpha1.ReasonDecryptionFailed, "secrets.yaml", release.SOPSKeysSecret)

	must.OK(t, cluster.Client.Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.SystemNamespace, Name: release.SOPSKeysSecret},
		StringData: map[string]string{s.key.Namespace: fileText(t, fixtures+"dev.agekey")},
	}))
	s.awaitReady(1)
	var private corev1.ConfigMap
	must.OK(t, cluster.Client.Get(t.Context(), client.ObjectKey{Namespace: s.name, Name: "private"}, &private))
	must.OK(t, containsAll(fmt.Sprint(private.Data), plain))

	fleet, artifact, pulled := s.box.Program("fleet"), s.bundles()["db"].Spec.Artifact, filepath.Join(t.TempDir(), "pulled")
	run(t, workDir, fleet, "bundle", "pull", artifact.Repository+"@"+artifact.Digest, "-d", pulled, "--key", s.box.Key.PublicFile)
	for place, content := range map[string]string{
		"the hub":      tool(t, "kubectl", "get", "gitrepos,bundles,bundledeployments,clusterrecords,events", "--all-namespaces", "--output", "json"),
		"the artifact": fileText(t, filepath.Join(pulled, "secrets.yaml")),
		"a log":        fileText(t, s.box.Builder.Log) + fileText(t, s.box.Controller.Log) + fileText(t, cluster.Agent.Log),
		"fleet test":   run(t, s.repo.Dir, fleet, "test", "db") + run(t, s.repo.Dir, fleet, "lint", "db"),
	} {
		if strings.Contains(content, plain) || strings.Contains(content, "hunter2") {
			t.Errorf("%s holds plain text", place)
		}
	}
}

package bundle_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/bundle"
)

func TestACredentialInAPackedURLIsRefused(t *testing.T) {
	const chart, token = "apiVersion: v2\nname: a\nversion: 1.0.0\n", "hunter2hunter2hunter2"
	dependency := func(url string) string {
		return "dependencies:\n- {name: db, version: 1.0.0, repository: '" + url + "'}\n"
	}
	archive := published(t, "a", tree{"requirements.yaml": dependency("https://me:hunter2@charts.example")}).Archive
	for name, c := range map[string]struct {
		files tree
		want  string
	}{
		"a dependency": {tree{"app/Chart.yaml": chart + dependency("https://me:hunter2@charts.example")}, "app/Chart.yaml:5: dependencies.repository"},
		"a lock":       {tree{"app/Chart.yaml": chart, "app/Chart.lock": dependency("oci://me:hunter2@r.example/c")}, "app/Chart.lock:2: dependencies.repository"},
		"a token":      {tree{"app/Chart.yaml": chart + "sources: ['https://" + token + "@git.example/a']"}, "app/Chart.yaml:4: sources"},
		"an archive":   {tree{"app/fleet.yaml": "helm: {chart: a.tgz}", "app/a.tgz": string(archive)}, "app/a.tgz/requirements.yaml:2: dependencies.repository"},
		"a base":       {tree{"app/kustomization.yaml": "resources:\n- git::https://me:hunter2@git.example/a//b"}, "app/kustomization.yaml:2: resources"},
		"an overlay that no cluster uses": {
			tree{"app/kustomization.yaml": "resources: [a.yaml]", "app/a.yaml": manifest, "app/b/kustomization.yaml": "resources: ['https://files.example/a?token=hunter2']"},
			"app/b/kustomization.yaml:1: resources",
		},
		"a token that packing replaces": {tree{"app/kustomization.yaml": "resources: ['https://files.example/a?token=hunter2']"}, ""},
		"user names":                    {tree{"app/Chart.yaml": chart + "sources: ['ssh://git@git.example:22/a', 'https://git.example:8443/a@v1', 'https://a-long-organization-name@dev.azure.com/a-long-organization-name/a']"}, ""},
		"the user's own data": {
			tree{"app/kustomization.yaml": "configMapGenerator: [{name: a, literals: ['DB=postgres://me:hunter2@db']}]"}, "",
		},
	} {
		_, _, err := bundle.Read(t.Context(), c.files.fs(), bundle.Location{Dir: "app"}, bundle.ReadOptions{})
		var got []string
		for _, finding := range bundle.AsFindings(err, "") {
			if strings.Contains(finding.Error(), "hunter2") {
				t.Errorf("%s: the credential is in %q", name, finding)
			}
			if start, _, _ := strings.Cut(finding.Error(), " has a credential"); finding.Reason == bundle.ReasonCredentialInURL {
				got = append(got, start)
			} else if !errors.Is(finding, bundle.ErrOffline) {
				t.Errorf("%s: %v", name, finding)
			}
		}
		equal(t, name, strings.Join(got, "; "), c.want)
	}
}

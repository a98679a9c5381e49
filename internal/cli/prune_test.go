package cli

import (
	"strings"
	"testing"
)

func TestPruneListsOrphansAsLinesOrAsJSON(t *testing.T) {
	applyForTest(t, `{apiVersion: fleet.cattle.io/v1alpha1, kind: Cluster, metadata: {namespace: default, name: littered}, status: {agent: {orphans: [a/b]}}}`)
	for format, want := range map[string]string{"text": "a/b", "json": `{"cluster":"default/littered","orphans":["a/b"],"dryRun":true}`} {
		got := runCLI(t, "", "prune", "littered", "-n", "default", "--dry-run", "-o", format, "--kubeconfig", sharedHub(t).Kubeconfig)
		if got.err != nil || strings.Join(strings.Fields(got.stdout), "") != want {
			t.Errorf("-o %s gives %+v, want %s", format, got, want)
		}
	}
}

package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/testbed/must"
)

func TestMigrateChecksAHubAndRefusesWhatItCannotDo(t *testing.T) {
	hub := sharedHub(t)
	err := hub.Apply(t.Context(), `
{apiVersion: v1, kind: Namespace, metadata: {name: moving}}
---
{apiVersion: fleet.cattle.io/v1alpha1, kind: Bundle, metadata: {namespace: moving, name: web}, spec: {contentsId: s-1}}`)
	must.OK(t, err)
	for args, want := range map[string]string{
		"--check":          "unchecked  Bundle moving/web: spec.contentsId",
		"--check -o json":  `"object": "Bundle moving/web"`,
		"--check edge":     "name no cluster",
		"--check --keep":   "[check keep]",
		"-o json":          "only --check",
		"-n moving":        "name them",
		"absent -n moving": "read the Cluster moving/absent",

		"--check --cluster-kubeconfig elsewhere=FILE":     "the hub has no Cluster fleet-default/elsewhere",
		"--check --cluster-kubeconfig moving/absent=FILE": "the hub has no Cluster moving/absent",
		"--check --cluster-kubeconfig edge=":              "--cluster-kubeconfig edge: name its file",
		"--check --cluster-kubeconfig edge=absent.yaml":   "--cluster-kubeconfig edge: load the kubeconfig",
		"--check --cluster-kubeconfig edge":               "key=value",
		"--cluster-kubeconfig edge=FILE":                  "only --check reads a cluster",
	} {
		got := runCLI(t, "", append([]string{"migrate", "--kubeconfig", hub.Kubeconfig}, strings.Fields(strings.ReplaceAll(args, "FILE", hub.Kubeconfig))...)...)
		if !strings.Contains(fmt.Sprint(got.stdout, got.err), want) {
			t.Errorf("fleet migrate %s gives %+v, want %q", args, got, want)
		}
	}
}

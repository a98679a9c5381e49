package cli

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/publish"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/signing"
	"github.com/fleet/fleet/internal/testbed/registryserver"
)

// auditedHub is a namespace of the shared hub, in which the test plays the controller and the agents.
type auditedHub struct {
	*testing.T
	namespace string
	client    client.Client
}

func newAuditedHub(t *testing.T, namespace string) auditedHub {
	h := auditedHub{T: t, namespace: namespace}
	var err error
	h.client, err = (&kubeFlags{kubeconfig: sharedHub(t).Kubeconfig}).client()
	h.check(err)
	h.apply("{apiVersion: v1, kind: Namespace, metadata: {name: " + namespace + "}}")
	return h
}

func (h auditedHub) check(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h auditedHub) apply(manifest string) { h.check(sharedHub(h.T).Apply(h.Context(), manifest)) }

func (h auditedHub) fleet(args ...string) ran {
	return runCLI(h.T, "", append(args, "--kubeconfig", sharedHub(h.T).Kubeconfig, "-n", h.namespace)...)
}

// cluster adds a Cluster with the agent's status as JSON, whose agent has found Ready all that has the stamp 1.
func (h auditedHub) cluster(name, agent string, entries ...v1alpha1.Entry) {
	home, cluster, record := h.namespace+"-"+name, &v1alpha1.Cluster{}, &v1alpha1.ClusterRecord{}
	h.apply("{apiVersion: v1, kind: Namespace, metadata: {name: " + home + "}}")
	cluster.Namespace, cluster.Name, record.Namespace, record.Name, record.Spec.Entries = h.namespace, name, home, "record", entries
	h.check(h.client.Create(h.Context(), cluster))
	h.check(h.client.Status().Patch(h.Context(), cluster, client.RawPatch(types.MergePatchType,
		fmt.Appendf(nil, `{"status": {"namespace": %q, "agent": %s}}`, home, agent))))
	h.check(h.client.Create(h.Context(), record))
	for _, entry := range entries {
		record.Status.Entries = append(record.Status.Entries, v1alpha1.EntryStatus{Bundle: entry.Bundle, Stamp: 1, State: v1alpha1.StateReady})
	}
	h.check(h.client.Status().Update(h.Context(), record))
}

func TestAuditVerifiesEachDigestOnceAndFailsOnAnyDoubt(t *testing.T) {
	h, server := newAuditedHub(t, "audit"), registryserver.New(t, registryserver.Options{Referrers: true})
	pair, err := signing.GenerateKey(nil)
	h.check(err)
	signer, err := signing.LoadKey(pair.Private, nil)
	h.check(err)
	key := filepath.Join(t.TempDir(), "cosign.pub")
	h.check(os.WriteFile(key, pair.Public, 0o600))
	registries, err := registry.NewClient(registry.Options{})
	h.check(err)
	push := func(signer *signing.Signer, path string) oci.DigestRef {
		source := publish.Source{Repository: oci.Repository{Host: server.Host, Path: "shop"}, Scope: "audit", URL: "https://git.example.com/shop", Commit: "abc123"}
		content := &bundle.Bundle{Files: bundle.Files{{Path: "a.yaml", Data: []byte(path)}}}
		published, err := (&publish.Publisher{Client: registries, Signer: signer}).PublishBundle(t.Context(), source, publish.Bundle{Path: path, Content: content})
		h.check(err)
		return published.Ref
	}
	good, unsigned := push(signer, "=1+1;@x"), push(nil, "web")
	running := v1alpha1.Entry{Bundle: "audit/web", Artifact: good.String(), Stamp: 1}
	requests := func() int {
		before := len(server.Requests())
		h.check(h.fleet("audit", "--key", key).err)
		return len(server.Requests()) - before
	}
	h.cluster("a", "{}", running)
	forOne := requests()
	h.cluster("b", `{"offline": true}`, running)
	if forTwo := requests(); forOne == 0 || forTwo != forOne {
		t.Errorf("one cluster costs %d requests, and two cost %d", forOne, forTwo)
	}

	h.cluster("c", `{"orphans": ["-2+3\u001b[2J"]}`,
		v1alpha1.Entry{Bundle: "audit/web", Artifact: unsigned.String(), Stamp: 2, LastGood: good.Digest.String()},
		v1alpha1.Entry{Bundle: "tenant/web", Artifact: good.String(), Stamp: 1})
	result := h.fleet("audit", "--key", key, "-o", "csv")
	lines, err := csv.NewReader(strings.NewReader(result.stdout)).ReadAll()
	h.check(err)
	var got []string
	for _, cells := range lines[1:] {
		got = append(got, strings.TrimSpace(strings.Join([]string{cells[0], cells[1], cells[2], cells[3], cells[5], cells[8], cells[9]}, " ")))
	}
	if diff := cmp.Diff([]string{
		"audit/a audit/web running false true abc123 '=1+1;'@x",
		"audit/b audit/web running true true abc123 '=1+1;'@x",
		`audit/c '-2+3\u001b[2J orphan false false`,
		"audit/c audit/web previous false true abc123 '=1+1;'@x",
		"audit/c audit/web wanted false false",
		"audit/c tenant/web running false false",
	}, got); diff != "" || !strings.Contains(fmt.Sprint(result.err), "3 of 6 rows did not verify") {
		t.Errorf("the audit ends with %v, and its rows are (-want +got):\n%s", result.err, diff)
	}
	if table := h.fleet("audit", "--key", key).stdout; !strings.Contains(table, "another scope") || strings.Contains(table, "\x1b") {
		t.Errorf("the table is:\n%q", table)
	}
	server.Down()
	for cluster, want := range map[string]string{"typo": "no Cluster to audit", "a": "1 of 1 row did not verify"} {
		if err := h.fleet("audit", "--key", key, "--cluster", cluster).err; !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("--cluster %s gives %v, want %q", cluster, err, want)
		}
	}
}

func TestKeyRotateSaysWhatStopsIt(t *testing.T) {
	h := newAuditedHub(t, "rotate")
	wantError := func(want string, args ...string) {
		t.Helper()
		if err := h.fleet(append([]string{"key", "rotate", "--timeout", "1ms"}, args...)...).err; !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("with %v: got %v, want %q", args, err, want)
		}
	}
	wantError("if fleet-builder runs with --key")
	h.apply("{apiVersion: v1, kind: Secret, metadata: {name: fleet-signing-key, namespace: rotate}, stringData: {cosign.key: old}}")
	h.apply("{apiVersion: fleet.cattle.io/v1alpha1, kind: Cluster, metadata: {name: edge, namespace: rotate}, " +
		"spec: {mirrorsOnly: true, mirrors: [{from: registry.example.com, to: site.example.com}]}}")
	wantError("the mirrors of rotate/edge would lack")
	h.cluster("own", `{"ownTrustRules": true}`)
	wantError("no rotation changes the trust rules of rotate/own")
	wantError("nothing to cancel", "--cancel")
	wantError("check that fleet-builder runs", "--prepare")
	h.check(h.fleet("key", "rotate", "--cancel").err)
	wantError("nothing to cancel", "--cancel")
}

func TestTheVaultExampleLintsAndRenders(t *testing.T) {
	t.Chdir("../../docs/examples/vault")
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	if linted := runCLI(t, "", "lint", "."); linted.err != nil {
		t.Errorf("%v\n%s", linted.err, linted.stdout)
	}
	for dir, want := range map[string]string{"secret": "{{ .password | toJson }}", "app": "postgres://shop:@db.shop.svc/shop"} {
		if rendered := runCLI(t, "", "test", dir); rendered.err != nil || !strings.Contains(rendered.stdout, want) {
			t.Errorf("%s: %v; want %q in:\n%s", dir, rendered.err, want, rendered.stdout)
		}
	}
}

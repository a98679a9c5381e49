package cli

import (
	"encoding/csv"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/must"
)

func TestAuditVerifiesEachDigestOnceAndFailsOnAnyDoubt(t *testing.T) {
	h, server := newHubNamespace(t, "audit"), newDepot(t, true)
	key := server.pub
	good, unsigned := h.publish(server, depotSigner(), "=1+1;@x"), h.publish(server, nil, "web")
	running := v1alpha1.Entry{Bundle: "audit/web", Artifact: good.String(), Stamp: 1}
	requests := func() int {
		before := len(server.Requests())
		must.OK(h, h.fleet("audit", "--key", key).err)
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
	must.OK(h, err)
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

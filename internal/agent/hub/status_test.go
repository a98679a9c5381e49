package hub

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/must"
)

// recordsOnHub returns Records for the record r, on a hub that has it at one version, and the statuses that it stores.
func recordsOnHub(t *testing.T, seen, version string) (*Records, chan string) {
	stored := make(chan string, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case r.URL.Path != "/apis/fleet.cattle.io/v1alpha1/namespaces/home/clusterrecords/r/status":
			w.WriteHeader(http.StatusBadRequest)
		case strings.Contains(string(body), `"resourceVersion"`) && !strings.Contains(string(body), `"resourceVersion":"`+version+`"`):
			w.WriteHeader(http.StatusConflict)
		default:
			stored <- string(body)
			fmt.Fprint(w, `{"metadata": {"resourceVersion": "100"}}`)
		}
	}))
	t.Cleanup(server.Close)
	records, _ := offlineRecords(t, recordEvent(t, "r", seen))
	records.connection = must.Get(newConnection(Credential{APIServerURL: server.URL, Namespace: "home"}, nil, slog.New(slog.DiscardHandler)))
	for _, bundle := range records.Bundles() {
		entry, _ := records.Entry(bundle)
		records.Report(entry, entry.Line(v1alpha1.StateReady, "", ""))
	}
	return records, stored
}

func TestAStatusIsStoredOnlyOverTheRecordThatItAnswers(t *testing.T) {
	const record = "{metadata: {resourceVersion: '%d'}, spec: {entries: [{bundle: t/a, stamp: 1}, {bundle: t/b, stamp: 1, artifact: %s}]}}"
	records, stored := recordsOnHub(t, fmt.Sprintf(record, 1, "one"), "2")
	must.OK(t, records.writeStatus(t.Context(), "r"))
	if len(stored) > 0 {
		t.Fatalf("over a record that has changed, it stored %s", <-stored)
	}
	records.observe(recordEvent(t, "r", fmt.Sprintf(record, 2, "two")))
	must.OK(t, records.writeStatus(t.Context(), "r"))
	if len(stored) == 0 {
		t.Fatal("nothing was stored once the watch had brought the change")
	}
	if body := <-stored; !strings.Contains(body, "t/a") || strings.Contains(body, "t/b") {
		t.Errorf("it stored %s, want a line for t/a alone", body)
	}
}

func TestALostWriteDoesNotBlockTheNext(t *testing.T) {
	records, stored := recordsOnHub(t, "{metadata: {resourceVersion: '5'}, spec: {entries: [{bundle: t/a, stamp: 1}]}}", "5")
	records.records["r"].written = "9"
	for range 2 {
		must.OK(t, records.writeStatus(t.Context(), "r"))
	}
	if len(stored) != 1 {
		t.Errorf("%d statuses were stored, want 1", len(stored))
	}
}

func TestARecordThatCannotBeReadDoesNotBlockTheStatus(t *testing.T) {
	records, stored := recordsOnHub(t, "{metadata: {resourceVersion: '5'}, spec: {entries: [{bundle: t/a, stamp: 1}]}}", "6")
	records.observe(recordEvent(t, "r", "{metadata: {resourceVersion: '6'}, spec: {entries: {byName: true}}}"))
	must.OK(t, records.writeStatus(t.Context(), "r"))
	if len(stored) != 1 {
		t.Errorf("%d statuses were stored, want 1", len(stored))
	}
}

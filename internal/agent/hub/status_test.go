package hub

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/must"
)

func TestAStatusIsStoredEvenIfItsRecordHasChanged(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case r.URL.Path != "/apis/fleet.cattle.io/v1alpha1/namespaces/home/clusterrecords/r/status" || !strings.Contains(string(body), `"bundle":"t/a"`):
			w.WriteHeader(http.StatusBadRequest)
		case strings.Contains(string(body), `"resourceVersion":"old"`):
			w.WriteHeader(http.StatusConflict)
		default:
			fmt.Fprintf(w, `{"metadata": {"resourceVersion": %q}}`, r.Method)
		}
	}))
	defer server.Close()
	connection, err := newConnection(Credential{APIServerURL: server.URL, Namespace: "home"}, nil, nil)
	must.OK(t, err)
	for version, want := range map[string]string{"current": http.MethodPut, "old": http.MethodPatch} {
		var next recordStatus
		next.Name, next.ResourceVersion, next.Status.Entries = "r", version, []v1alpha1.EntryStatus{{Bundle: "t/a"}}
		if written, err := connection.storeStatus(t.Context(), next); err != nil || written.ResourceVersion != want {
			t.Errorf("over the %s version it was stored by %q, want %s: %v", version, written.ResourceVersion, want, err)
		}
	}
}

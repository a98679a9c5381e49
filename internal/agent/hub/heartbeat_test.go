package hub

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/must"
)

func TestAHeartbeatIsOneWriteUnlessTheHubHasChangedTheLease(t *testing.T) {
	methods := make(chan string, 10)
	var changed atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		methods <- r.Method
		if r.Method == http.MethodGet {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		if changed.Swap(false) {
			w.WriteHeader(http.StatusConflict)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "fleet-agent", "resourceVersion": "1"}}`)
	}))
	defer server.Close()
	connection, err := open(t.Context(), Credential{APIServerURL: server.URL, Namespace: "home"}, nil, nil)
	must.OK(t, err)
	for i := range 4 {
		changed.Store(i == 2)
		must.OK(t, connection.beat(t.Context(), time.Minute, func(context.Context) v1alpha1.AgentReport { return v1alpha1.AgentReport{} }))
	}
	for _, want := range strings.Fields("GET POST PUT PUT PATCH PUT") {
		if len(methods) == 0 || <-methods != want {
			t.Fatalf("the next request is no %s", want)
		}
	}
	if len(methods) > 0 {
		t.Errorf("there are %d more requests", len(methods))
	}
}

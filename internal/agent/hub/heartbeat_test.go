package hub

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/must"
)

func TestEachHeartbeatIsOneWriteFromTheFirst(t *testing.T) {
	methods := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		methods <- r.Method
		if r.Method == http.MethodGet {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"apiVersion": "coordination.k8s.io/v1", "kind": "Lease"}`)
	}))
	defer server.Close()
	connection, err := open(t.Context(), Credential{APIServerURL: server.URL, Namespace: "home"}, nil, nil)
	must.OK(t, err)
	for range 2 {
		must.OK(t, connection.beat(t.Context(), time.Minute, func(context.Context) v1alpha1.AgentReport { return v1alpha1.AgentReport{} }))
	}
	if got := fmt.Sprintf("%s %s %s", <-methods, <-methods, <-methods); got != "GET POST PATCH" || len(methods) > 0 {
		t.Errorf("the requests are %s and %d more", got, len(methods))
	}
}

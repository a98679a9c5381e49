package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/fleet/fleet/internal/testbed/process"
)

func address(t *testing.T) string {
	t.Helper()
	port, err := process.ReservePort()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(port.Release)
	return port.Addr
}

func wantAnswer(t *testing.T, url string, code int, text string) {
	t.Helper()
	response, err := http.Get("http://" + url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != code || !strings.Contains(string(body), text) {
		t.Errorf("%s answers %d %q, want %d with %q", url, response.StatusCode, body, code, text)
	}
}

func TestAProcessIsAliveThroughoutAndReadyOnlyInARole(t *testing.T) {
	o := &Options{LogFormat: "text", HealthAddr: address(t), MetricsAddr: address(t), PprofAddr: address(t)}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	err := o.Serve(ctx, "tester", func(ctx context.Context, p *Process) error {
		for _, step := range []struct {
			change func()
			code   int
			says   string
		}{
			{func() {}, 503, "neither leads nor stands by"},
			{func() { p.role.leader.Store(true) }, 503, "filling its caches"},
			{func() { p.role.synced.Store(true) }, 200, "ok"},
			{stop, 503, "stopping"},
		} {
			step.change()
			wantAnswer(t, o.HealthAddr+"/readyz", step.code, step.says)
			wantAnswer(t, o.HealthAddr+"/healthz", 200, "ok")
		}
		_ = probed{process: p}.AddHealthzCheck("loop", func(*http.Request) error { return errors.New("stuck") })
		wantAnswer(t, o.HealthAddr+"/healthz", 503, "loop: stuck")
		wantAnswer(t, o.MetricsAddr+"/metrics", 200, `fleet_leader{program="tester"} 1`)
		wantAnswer(t, o.MetricsAddr+"/metrics", 200, "\ngo_goroutines ")
		wantAnswer(t, o.PprofAddr+"/debug/pprof/goroutine?debug=1", 200, "TestAProcessIsAlive")
		wantAnswer(t, o.HealthAddr+"/debug/pprof/", 404, "")
		wantAnswer(t, o.MetricsAddr+"/debug/pprof/", 404, "")
		return fmt.Errorf("wait: %w", ctx.Err())
	})
	if err != nil {
		t.Errorf("a stop that was asked for gives %v", err)
	}
}

func TestAFailureExitsWithOne(t *testing.T) {
	// The context has not ended, so this is a failure like any other.
	err := (&Options{LogFormat: "json"}).Serve(t.Context(), "tester", func(context.Context, *Process) error { return context.Canceled })
	if code, said := exitOf(err, false); code != 1 || said != nil {
		t.Errorf("got the code %d and the unstructured message %v", code, said)
	}
}

func TestAnInterruptedCommandSaysSo(t *testing.T) {
	if code, said := exitOf(ExitError{Code: 2, Err: fmt.Errorf("list: %w", context.Canceled)}, true); code != 130 || said.Error() != "interrupted" {
		t.Errorf("got the code %d and the message %v", code, said)
	}
}

func TestBadFlagsAreRefusedByNameBeforeAnyWork(t *testing.T) {
	const s = time.Second
	taken := address(t)
	for want, o := range map[string]Options{
		"--log-format":                     {LogFormat: "xml"},
		"--leader-elect-retry-period is":   {LogFormat: "text", Election: Election{15 * s, 10 * s, 0}},
		"--leader-elect-renew-deadline is": {LogFormat: "text", Election: Election{15 * s, 10 * s, 9 * s}},
		"--leader-elect-lease-duration is": {LogFormat: "text", Election: Election{10*s + s/2, 10 * s, s}},
		"--metrics-addr":                   {LogFormat: "text", HealthAddr: taken, MetricsAddr: taken},
	} {
		err := o.Serve(t.Context(), "tester", func(context.Context, *Process) error { return nil })
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want an error that begins with %s", err, want)
		}
	}
}

func TestRequestsAreSummedOverAPIServers(t *testing.T) {
	registry := prometheus.NewRegistry()
	requests := promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: "rest_client_requests_total"}, []string{"code", "host"})
	for i := range 1000 {
		requests.WithLabelValues([]string{"200", "403"}[i%2], fmt.Sprint("cluster", i)).Add(2)
	}
	families, err := withoutHosts(registry).Gather()
	if err != nil || len(families[0].GetMetric()) != 2 {
		t.Fatalf("got %v, %v; want two series", families, err)
	}
	for _, series := range families[0].GetMetric() {
		if len(series.GetLabel()) != 1 || series.GetCounter().GetValue() != 1000 {
			t.Errorf("got %v, want 1000 requests for a code", series)
		}
	}
}

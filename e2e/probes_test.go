package e2e_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agenthub "github.com/fleet/fleet/internal/agent/hub"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/process"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// replica is a server that a test runs beside the sandbox's.
type replica struct {
	cmd                  *exec.Cmd
	log, health, metrics string
}

func startReplica(t *testing.T, program string, args ...string) *replica {
	t.Helper()
	r := &replica{log: filepath.Join(t.TempDir(), "log"), health: freePort(t), metrics: freePort(t)}
	log, err := os.Create(r.log)
	must.OK(t, err)
	defer log.Close()
	r.cmd = exec.CommandContext(t.Context(), shared.Program(program), append(slices.Clone(args), "--log-format=json", "--health-addr", r.health, "--metrics-addr", r.metrics)...)
	r.cmd.Stdout, r.cmd.Stderr = log, log
	must.OK(t, r.cmd.Start())
	t.Cleanup(func() { _ = r.cmd.Wait() })
	return r
}

func (r *replica) await(t *testing.T, path string, code int, text string) {
	t.Helper()
	wait.For(t, path, func() error {
		if got, body, err := httpGet(r.health, path); got != code || !strings.Contains(body, text) {
			return errors.Join(err, fmt.Errorf("it answers %d %q; the log:\n%s", got, body, fileText(t, r.log)))
		}
		return nil
	})
}

// terminate wants exit code 0, and a log of JSON alone that ends with the stop.
func (r *replica) terminate(t *testing.T) {
	t.Helper()
	must.OK(t, r.cmd.Process.Signal(syscall.SIGTERM))
	if err := r.cmd.Wait(); err != nil {
		t.Errorf("after SIGTERM: %v; the log:\n%s", err, fileText(t, r.log))
	}
	stopped := false
	for line := range strings.Lines(fileText(t, r.log)) {
		var record struct{ Time, Level, Msg string }
		if err := json.Unmarshal([]byte(line), &record); err != nil || record.Time == "" || record.Level == "" {
			t.Errorf("this line of the log is not structured: %s", line)
		}
		stopped = stopped || record.Msg == "stopped" && record.Level == "INFO"
	}
	if !stopped {
		t.Errorf("the log tells of no clean stop:\n%s", fileText(t, r.log))
	}
}

func TestAStandbyIsReadyCountsNothingAndStopsCleanly(t *testing.T) {
	t.Parallel()
	box := useSandbox(t)
	for program, p := range map[string]*process.Process{"fleet-controller": box.Controller, "fleet-agent": box.Downstream[0].Agent} {
		args := slices.Clone(p.Args)
		if program == "fleet-agent" {
			args = append(args, "--cache-dir", t.TempDir())
		}
		standby := startReplica(t, program, args...)
		standby.await(t, "/readyz", http.StatusOK, "ok")
		standby.await(t, "/healthz", http.StatusOK, "ok")
		if got := scrapeAddress(t, standby.metrics); got["fleet_leader"] == nil || got.sum("fleet_leader") != 0 || got["fleet_clusters"] != nil {
			t.Errorf("a standby %s serves %v and %v", program, got["fleet_leader"], got["fleet_clusters"])
		}
		standby.terminate(t)
	}
}

func TestAProgramThatWaitsForRancherFleetIsAliveAndStopsCleanly(t *testing.T) {
	t.Parallel()
	box, namespace := useSandbox(t), newNamespace(t, "incumbent").Name
	must.OK(t, box.Hub.Client.Create(t.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "fleet-controller-leader-election-shard"},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("other"), RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(3600))},
	}))
	for _, program := range []string{"fleet-controller", "fleet-builder"} {
		waiting := startReplica(t, program, "--kubeconfig", box.Hub.Kubeconfig, "--namespace", namespace)
		wait.For(t, "the wait", func() error { return containsAll(fileText(t, waiting.log), "not starting yet") })
		waiting.await(t, "/healthz", http.StatusOK, "ok")
		waiting.await(t, "/readyz", http.StatusServiceUnavailable, "neither leads")
		waiting.terminate(t)
	}
}

func TestAnAgentWithNoHubIsAliveAndNoSuccessorReplacesIt(t *testing.T) {
	t.Parallel()
	box, namespace := useSandbox(t), newNamespace(t, "hubless").Name
	store := agenthub.SecretStore{Client: corev1client.NewForConfigOrDie(box.Hub.Config()), Namespace: namespace}
	must.OK(t, store.Save(t.Context(), agenthub.State{Credential: &agenthub.Credential{
		APIServerURL: "https://" + freePort(t), Namespace: "records", Cluster: "fleet-default/hubless", Token: "token", Expires: time.Now().Add(time.Hour),
	}}))
	args := []string{"--kubeconfig", box.Hub.Kubeconfig, "--namespace", namespace, "--leader-elect-retry-period=200ms", "--leader-elect-lease-duration=1h", "--leader-elect-renew-deadline=30m"}
	leader := startReplica(t, "fleet-agent", args...)
	leader.await(t, "/readyz", http.StatusOK, "ok")
	leader.await(t, "/healthz", http.StatusOK, "ok")
	successor := startReplica(t, "fleet-agent", args...)
	successor.await(t, "/readyz", http.StatusServiceUnavailable, "takeover")
	successor.await(t, "/healthz", http.StatusOK, "ok")

	// The Lease would last an hour, so only giving it up lets the successor lead.
	leader.terminate(t)
	successor.await(t, "/readyz", http.StatusOK, "ok")
	successor.terminate(t)
	var lease coordinationv1.Lease
	must.OK(t, box.Hub.Client.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: "fleet-agent-leader"}, &lease))
	if holder := *lease.Spec.HolderIdentity; holder != "" {
		t.Errorf("%s still holds the Lease", holder)
	}
}

package e2e_test

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/doctest"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/process"
	"github.com/fleet/fleet/internal/testbed/sandbox"
	"github.com/fleet/fleet/internal/testbed/tools"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// inSandbox prepares a program to run in dir, with the sandbox's environment and a home of its own.
func inSandbox(t *testing.T, dir, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	cmd.Env = append(append(cmd.Environ(), shared.Env()...), "HOME="+filepath.Join(workDir, "home"))
	return cmd
}

// run is like [inSandbox] for a program that must succeed, and returns what it prints.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := inSandbox(t, dir, program, args...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

// tool runs an outside program.
func tool(t *testing.T, name string, args ...string) string {
	t.Helper()
	return run(t, workDir, tools.Path(t, name), args...)
}

func fleetCommand(t *testing.T, args ...string) *exec.Cmd {
	return inSandbox(t, workDir, shared.Program("fleet"), args...)
}

// fleetSays runs fleet, and checks its exit code and what it prints, with runs of white space as one space.
func fleetSays(t *testing.T, command string, code int, words ...string) {
	t.Helper()
	cmd := fleetCommand(t, strings.Fields(command)...)
	out, err := cmd.CombinedOutput()
	t.Logf("fleet %s\n%s", command, out)
	if cmd.ProcessState.ExitCode() != code {
		t.Errorf("it ended with %v, want the code %d", err, code)
	}
	if err := containsAll(strings.Join(strings.Fields(string(out)), " "), words...); err != nil {
		t.Error(err)
	}
}

// shell runs a script as the page's next block, which must succeed.
func shell(t *testing.T, page *doctest.Page, script string) {
	t.Helper()
	if out, err := page.Shell(script); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// addFlags restarts a program with more flags, and without them when the test ends.
func addFlags(t *testing.T, p *process.Process, flags ...string) {
	t.Helper()
	usual := p.Args
	t.Cleanup(func() {
		p.Args = usual
		must.OK(t, p.Restart(context.Background()))
	})
	p.Args = slices.Concat(usual, flags)
	must.OK(t, p.Restart(t.Context()))
}

// restartAgent waits for the new agent's first heartbeat.
func restartAgent(t *testing.T, cluster *sandbox.Cluster) {
	t.Helper()
	cluster.Agent.Stop()
	stopped := time.Now()
	must.OK(t, cluster.Agent.Start(t.Context()))
	wait.For(t, "a heartbeat from "+cluster.ID.Name, func() error {
		var lease coordinationv1.Lease
		must.OK(t, shared.Hub.Client.Get(t.Context(), client.ObjectKey{Namespace: cluster.HubNamespace, Name: v1alpha1.AgentName}, &lease))
		if !lease.Spec.RenewTime.After(stopped) {
			return errors.New("the last is from before the restart")
		}
		return nil
	})
}

func freePort(t *testing.T) string {
	port, err := process.ReservePort()
	must.OK(t, err)
	t.Cleanup(port.Release)
	return port.Addr
}

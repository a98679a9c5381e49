package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/process"
	"github.com/fleet/fleet/internal/testbed/tools"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// command is a run of bin/fleet-sandbox. A variable in its environment marks all that descends from it.
type command struct {
	*process.Process
}

func sandboxCommand(t *testing.T, dir string, args ...string) *command {
	t.Helper()
	programs, err := buildPrograms()
	must.OK(t, err)
	c := &command{Process: &process.Process{
		Name: "fleet-sandbox", Path: filepath.Join(programs, "fleet-sandbox"), Args: append([]string{"--dir", dir}, args...),
		Env: []string{"SANDBOX_UNDER_TEST=" + dir}, Log: filepath.Join(t.TempDir(), "output"), Grace: wait.Timeout,
	}}
	t.Cleanup(c.Kill)
	return c
}

// processes returns the command line of each process that descends from the command, by its ID.
func (c *command) processes() map[int]string {
	found := map[int]string{}
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		if environ, _ := os.ReadFile(dir + "/environ"); strings.Contains(string(environ), c.Env[0]+"\x00") {
			pid, _ := strconv.Atoi(filepath.Base(dir))
			line, _ := os.ReadFile(dir + "/cmdline")
			found[pid] = strings.ReplaceAll(string(line), "\x00", " ")
		}
	}
	return found
}

func (c *command) awaitOutput(t *testing.T, words ...string) {
	t.Helper()
	wait.For(t, "the sandbox's output", func() error {
		err := containsAll(c.LogTail(200), words...)
		if err != nil && c.PID() == 0 && containsAll(c.LogTail(200), words...) != nil {
			t.Fatalf("the sandbox has ended: %v", err)
		}
		return err
	})
}

func (c *command) awaitNoProcess(t *testing.T) {
	t.Helper()
	wait.For(t, "every process to end", func() error {
		if left := c.processes(); len(left) > 0 {
			return fmt.Errorf("these are left: %v", left)
		}
		return nil
	})
}

func TestTheSandboxCommand(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a user's directory")
	first := sandboxCommand(t, dir, "--clusters", "1")
	must.OK(t, first.Start(t.Context()))
	first.awaitOutput(t, "The sandbox is ready")

	t.Log("What it says to try works")
	_, tour, _ := strings.Cut(first.LogTail(200), "try:\n")
	tour, _, _ = strings.Cut(tour, "Logs are in")
	shell := exec.CommandContext(t.Context(), "sh", "-euc", strings.Replace(tour, "wait --for", "wait --timeout=2m --for", 1)+
		`test -s "$COSIGN_KEY" -a -s "$COSIGN_PUB" -a -n "$COSIGN_PASSWORD" -a -n "$REGISTRY"`)
	shell.Env = append(shell.Environ(), "HOME="+t.TempDir(), "TMPDIR="+t.TempDir())
	tools.Path(t, "kubectl")
	out, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	must.OK(t, containsAll(string(out), "name=local", "env=dev", "greeter"))

	t.Log("A second sandbox is refused the directory")
	second := sandboxCommand(t, dir, "--clusters", "0")
	must.OK(t, second.Start(t.Context()))
	second.awaitOutput(t, "a sandbox is running in "+dir)

	t.Log("A program that dies is reported")
	for pid, line := range first.processes() {
		if strings.Contains(line, "fleet-controller --kubeconfig") {
			must.OK(t, syscall.Kill(pid, syscall.SIGKILL))
		}
	}
	first.awaitOutput(t, "controller died (signal: killed)", "Starting controller again")

	t.Log("No process outlives a sandbox that is killed")
	first.Kill()
	first.awaitNoProcess(t)

	t.Log("The directory can be used again, and a sandbox that is stopped cleans up")
	must.OK(t, second.Start(t.Context()))
	second.awaitOutput(t, "The sandbox is ready")
	second.Stop()
	must.OK(t, containsAll(second.LogTail(1), "The sandbox has stopped."))
	second.awaitNoProcess(t)
	if _, err := os.Stat(filepath.Join(dir, "env")); err == nil {
		t.Error("env says that a sandbox is ready, but none is running")
	}
}

func TestTheSandboxReplacesOnlyItsOwnFiles(t *testing.T) {
	dir := writeFiles(t, map[string]string{"logs/mine": "precious"})
	c := sandboxCommand(t, dir)
	must.OK(t, c.Start(t.Context()))
	c.awaitOutput(t, filepath.Join(dir, "logs")+" was not made by a sandbox")
	if content, err := os.ReadFile(filepath.Join(dir, "logs", "mine")); string(content) != "precious" {
		t.Errorf("the user's file holds %q (%v)", content, err)
	}
}

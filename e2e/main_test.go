package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	"github.com/fleet/fleet/internal/testbed/demo"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/sandbox"
	"github.com/fleet/fleet/internal/testbed/tools"
)

// The programs and the sandbox are made when the first test asks for them. All tests share the sandbox. One that
// stops a program, or looks at more than its own objects, does not call t.Parallel, and so runs alone.
var (
	workDir string
	shared  *sandbox.Sandbox

	buildPrograms = sync.OnceValues(func() (string, error) {
		dir := filepath.Join(workDir, "bin")
		if out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags", "-s -w", "-o", dir+"/", "../cmd/...").CombinedOutput(); err != nil {
			return "", fmt.Errorf("build the programs: %w\n%s", err, out)
		}
		return dir, nil
	})
	startSandbox = sync.OnceValue(func() error {
		programs, err := buildPrograms()
		if err != nil {
			return err
		}
		shared, err = sandbox.Start(context.Background(), sandbox.Options{Dir: workDir, Programs: programs, Clusters: demo.Clusters})
		return err
	})
)

func TestMain(m *testing.M) {
	sandbox.SilenceClients()
	if err := runTests(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) (err error) {
	if workDir, err = os.MkdirTemp("", "fleet-e2e-"); err != nil {
		return err
	}
	if m.Run() != 0 {
		err = errors.New("tests failed")
	}
	if shared != nil {
		shared.Stop()
		err = errors.Join(err, checkNoDeaths(shared), checkLogs(shared))
	}
	if err != nil {
		_ = os.RemoveAll(filepath.Join(workDir, "bin"))
		return fmt.Errorf("%w\nthe sandbox's logs and state are in %s", err, workDir)
	}
	return os.RemoveAll(workDir)
}

func checkNoDeaths(box *sandbox.Sandbox) error {
	select {
	case death := <-box.Deaths():
		return death
	default:
		return nil
	}
}

var refusedOrPanicked = regexp.MustCompile(`(?m)^.*(User \\?"system:serviceaccount:cattle-fleet-system:[\w-]+\\?" cannot|panic).*$`)

// checkLogs finds a permission that the charts lack, or a panic, even where a retry or a fallback hid it.
func checkLogs(box *sandbox.Sandbox) (err error) {
	logs := []string{box.Controller.Log, box.Builder.Log}
	for _, cluster := range box.Clusters() {
		logs = append(logs, cluster.Agent.Log)
	}
	for _, log := range logs {
		content, readErr := os.ReadFile(log)
		err = errors.Join(err, readErr)
		if line := refusedOrPanicked.Find(content); line != nil {
			err = errors.Join(err, fmt.Errorf("%s holds: %s", log, line))
		}
	}
	return err
}

func useSandbox(t *testing.T) *sandbox.Sandbox {
	t.Helper()
	tools.Path(t, "kube-controller-manager")
	must.OK(t, startSandbox())
	must.OK(t, checkNoDeaths(shared))
	return shared
}

package cli

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/testbed/controlplane"
)

var (
	plane      *controlplane.ControlPlane
	startPlane = sync.OnceValue(func() (err error) {
		plane, err = controlplane.Start(context.Background(), controlplane.Options{})
		return err
	})
)

func TestMain(m *testing.M) {
	render.ServeIfWorker()
	m.Run()
	if plane != nil {
		plane.Stop()
	}
}

// sharedHub returns the package's one API server, which starts when a test first needs it.
func sharedHub(t *testing.T) *controlplane.Cluster {
	t.Helper()
	if err := startPlane(); err != nil {
		t.Fatal(err)
	}
	return plane.Hub()
}

// ran is what one command printed and returned.
type ran struct {
	stdout, stderr string
	err            error
}

// runCLI runs fleet in this process.
func runCLI(t *testing.T, stdin string, args ...string) ran {
	t.Helper()
	var stdout, stderr bytes.Buffer
	root := NewRoot()
	root.SilenceUsage, root.SilenceErrors = true, true
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&stdout)
	root.SetErr(&stderr)
	root.SetArgs(args)
	err := root.ExecuteContext(t.Context())
	return ran{stdout: stdout.String(), stderr: stderr.String(), err: err}
}

// enterNewDir makes a directory with the given files the current one, and hides the user's kubeconfig.
func enterNewDir(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	for name, content := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

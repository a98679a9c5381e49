package cli

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/testbed/controlplane"
	"github.com/fleet/fleet/internal/testbed/must"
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
	ctrllog.SetLogger(logr.Discard())
	m.Run()
	if plane != nil {
		plane.Stop()
	}
}

// sharedHub returns the package's one API server, which starts when a test first needs it.
func sharedHub(t *testing.T) *controlplane.Cluster {
	t.Helper()
	must.OK(t, startPlane())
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
		writeFile(t, name, content)
	}
}

func writeFile(t *testing.T, name, content string) {
	t.Helper()
	must.OK(t, os.MkdirAll(filepath.Dir(name), 0o755))
	must.OK(t, os.WriteFile(name, []byte(content), 0o644))
}

func wantSame[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// expectOutput fails unless text holds each part.
func expectOutput(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("the output lacks %q:\n%s", part, text)
		}
	}
}

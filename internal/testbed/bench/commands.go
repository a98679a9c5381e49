package bench

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/fleet/fleet/internal/testbed/bench/meter"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/tools"
)

// shell runs programs in a directory that is also their home, so that they keep their caches from one run to the next.
type shell struct {
	dir string
	env []string
}

func (r *runner) newShell(files gitserver.Files, env ...string) (*shell, error) {
	if err := os.MkdirAll(r.Dir, 0o755); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(r.Dir, "work-")
	if err != nil {
		return nil, err
	}
	r.cleanups.Add(func() { _ = os.RemoveAll(dir) })
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	return &shell{dir: dir, env: append(env, "HOME="+dir)}, writeFiles(dir, files)
}

// run runs an outside program, or the one at a path, and returns what it prints. m may be nil.
func (s *shell) run(ctx context.Context, m *meter.Meter, program string, args ...string) (_ string, err error) {
	if !filepath.IsAbs(program) {
		if program, err = tools.Find(program); err != nil {
			return "", fmt.Errorf("%w; `make bench` installs all that the benchmark needs", err)
		}
	}
	cmd := exec.CommandContext(ctx, program, args...)
	var stdout, stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.dir, s.env, &stdout, &stderr
	if m == nil {
		err = cmd.Run()
	} else {
		err = m.Run(cmd)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", cmd, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return stdout.String(), nil
}

// helm runs Helm in the peer's namespace.
func (s *shell) helm(ctx context.Context, m *meter.Meter, args ...string) error {
	_, err := s.run(ctx, m, "helm", append(args, "--namespace", peerNamespace)...)
	return err
}

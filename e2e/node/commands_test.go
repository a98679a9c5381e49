package node

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/tools"
)

func (n *node) trySh(script string) (string, error) {
	return try(append(slices.Clone(n.shell), script)...)
}

func (n *node) sh(t *testing.T, script string) string {
	t.Helper()
	out, err := n.trySh(script)
	must.OK(t, err)
	return out
}

func (n *node) tryKubectl(args ...string) (string, error) {
	kubectl, err := tools.Find("kubectl")
	if err != nil {
		return "", err
	}
	return try(append([]string{kubectl, "--kubeconfig", n.kubeconfig}, args...)...)
}

func (n *node) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	out, err := n.tryKubectl(args...)
	must.OK(t, err)
	return out
}

// try returns what a command prints, trimmed. An error holds what it complained of.
func try(command ...string) (string, error) {
	cmd := exec.Command(command[0], command[1:]...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out)), err
}

func run(t *testing.T, command ...string) string {
	t.Helper()
	out, err := try(command...)
	must.OK(t, err)
	return out
}

func (n *node) succeeds(kubectlArgs ...string) func() error {
	return func() error {
		_, err := n.tryKubectl(kubectlArgs...)
		return err
	}
}

// prints returns a check that kubectl prints exactly that.
func (n *node) prints(want string, args ...string) func() error {
	return func() error {
		got, err := n.tryKubectl(args...)
		if err == nil && got != want {
			err = fmt.Errorf("got %q, want %q", got, want)
		}
		return err
	}
}

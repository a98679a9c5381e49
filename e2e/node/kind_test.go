package node

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/fleet/fleet/internal/testbed/tools"
)

const kindConfig = `kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
containerdConfigPatches:
- |-
  [plugins."io.containerd.grpc.v1.cri".registry]
    config_path = "` + registriesDir + `"
`

// startKind needs a Docker engine on this machine itself, since pods reach the test's servers at its bridge.
func startKind(t *testing.T) *node {
	kind, dir, name := tools.Path(t, "kind"), t.TempDir(), fmt.Sprintf("fleet-test-%d", os.Getpid())
	container := name + "-control-plane"
	n := &node{kubeconfig: filepath.Join(dir, "kubeconfig"), shell: []string{"docker", "exec", container, "bash", "-c"}}
	t.Cleanup(func() { run(t, kind, "delete", "cluster", "--name", name, "--kubeconfig", n.kubeconfig) })
	run(t, kind, "create", "cluster", "--name", name, "--kubeconfig", n.kubeconfig, "--wait", "5m",
		"--config", write(t, filepath.Join(dir, "kind.yaml"), kindConfig))
	n.hostIP = run(t, "docker", "inspect", "--format", "{{.NetworkSettings.Networks.kind.Gateway}}", container)
	return n
}

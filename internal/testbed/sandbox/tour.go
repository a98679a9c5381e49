package sandbox

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/tools"
)

const tour = `
The sandbox is ready. Everything in it is real but the pods: a stand-in reports workloads as available, except those
with an image tagged "broken". In another shell, try:

  . %[1]s
  export PATH=%[2]s:$PATH
  kubectl get clusters.fleet.cattle.io -A --show-labels

  cd "$(mktemp -d)" && cp -R %[3]s/. . && git init -q -b main
  git add . && git -c user.name=me -c user.email=me@example.com commit -qm "Add the examples"
  git push -q $GIT_URL/examples.git main

  kubectl apply -f - <<EOF
apiVersion: fleet.cattle.io/v1alpha1
kind: GitRepo
metadata: {name: examples, namespace: %[4]s}
spec: {repo: "$GIT_URL/examples.git", targets: [{clusterSelector: {}}]}
EOF
  kubectl -n %[4]s wait --for=condition=Ready gitrepo/examples
  fleet status -n %[4]s
  kubectl --kubeconfig "$%[5]s" get deployments -A

Logs are in %[6]s. Ctrl-C stops the sandbox.
`

// PrintTour says what to try in the sandbox.
func (s *Sandbox) PrintTour(w io.Writer) {
	path, examples := []string{shellWord(s.options.Programs)}, "YOUR_MANIFESTS"
	if root, err := tools.RepositoryRoot(); err == nil {
		path, examples = append(path, shellWord(filepath.Join(root, ".tools", "bin"))), shellWord(filepath.Join(root, "examples"))
	}
	namespace, kubeconfig := DownstreamNamespace, "CLUSTER1_KUBECONFIG"
	if len(s.Downstream) == 0 {
		namespace, kubeconfig = v1alpha1.LocalNamespace, "KUBECONFIG"
	}
	fmt.Fprintf(w, tour, shellWord(s.EnvFile()), strings.Join(path, ":"), examples, namespace, kubeconfig, s.LogDir())
	if !s.CollectsGarbage {
		fmt.Fprintln(w, "There is no kube-controller-manager, so owned objects and deleted namespaces stay. `make tools` installs it.")
	}
}

package e2e_test

import (
	"fmt"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/doctest"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/sandbox"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// The page's other steps need a kubelet, and are run by make test-node.
func TestTheQuickStartDeploysAsWritten(t *testing.T) {
	t.Parallel()
	s := newSource(t, v1alpha1.LocalNamespace, "sample")
	must.OK(t, s.repo.Copy("examples", examples()))
	_, err := s.repo.Git(t.Context(), "checkout", "-b", "main")
	must.OK(t, err)
	s.push()
	page := doctest.Open(t, "docs/quickstart.md", doctest.Options{
		Only: "Deploy", Env: s.box.Env(), Replace: []string{"https://github.com/fleet/fleet", s.repo.URL},
	})
	t.Cleanup(s.delete)
	page.RunRest()
	shell(t, page, "kubectl -n example-raw wait deployment/site --for condition=Available --timeout 0")
}

func TestTheGuideToDeployingRunsAsWritten(t *testing.T) {
	t.Parallel()
	box := useSandbox(t)
	env := append(box.Env(), "GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com")
	page := doctest.Open(t, "docs/deploying.md", doctest.Options{Programs: filepath.Dir(box.Program("fleet")), Env: env})
	t.Cleanup((&source{t: t, box: box, name: "hello", key: client.ObjectKey{Namespace: sandbox.DownstreamNamespace, Name: "hello"}}).delete)
	dev, prod, key := box.Downstream[0], box.Downstream[2], client.ObjectKey{Namespace: "hello", Name: "page"}
	awaitText := func(cluster *sandbox.Cluster, want string) {
		wait.For(t, want+" on "+cluster.Name, func() error {
			var config corev1.ConfigMap
			if err := cluster.Client.Get(t.Context(), key, &config); err != nil || config.Data["text"] != want {
				return fmt.Errorf("it is %q (error: %w)", config.Data["text"], err)
			}
			return nil
		})
	}

	must.OK(t, containsAll(page.Run("Write a bundle"), "text: Welcome"))
	must.OK(t, containsAll(page.Run("Deploy it"), "sha256:", "prod"))
	awaitText(dev, "Hello from cluster1")
	awaitText(prod, "Welcome")
	must.OK(t, containsAll(page.Run("Change it"), "1 of ", "+  text: Welcome back"))
	awaitText(prod, "Welcome back")
	page.Run("Take it back")
	awaitText(prod, "Welcome")
	page.Run("Remove it")
	awaitGone(t, dev, key, &corev1.ConfigMap{})
	awaitGone(t, prod, key, &corev1.ConfigMap{})
}

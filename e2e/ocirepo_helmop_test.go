package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/doctest"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/sandbox"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// awaitSource waits until a source's Ready condition describes its present spec, with a reason.
func awaitSource(t *testing.T, box *sandbox.Sandbox, source v1alpha1.Source, reason v1alpha1.Reason) {
	t.Helper()
	wait.For(t, "the reason "+string(reason), func() error {
		must.OK(t, box.Hub.Client.Get(t.Context(), client.ObjectKeyFromObject(source), source))
		status := source.SharedStatus()
		for _, condition := range status.Conditions {
			if condition.Type == v1alpha1.ConditionReady && condition.Reason == reason && status.ObservedGeneration == source.GetGeneration() {
				return nil
			}
		}
		return fmt.Errorf("the conditions are %+v", status.Conditions)
	})
}

func TestAnOCIRepoDeploysWhatCIPushedAndNothingUnsigned(t *testing.T) {
	t.Parallel()
	s := newSource(t, v1alpha1.LocalNamespace, "storefront")
	change := func(value string) {
		s.push(gitserver.Files{"apps/fleet.yaml": s.fleetYAML(""), "apps/config.yaml": configMap("apps", value)})
	}
	change("one")
	reference := s.box.Registry.Host + "/storefront"
	page := doctest.Open(t, "docs/ocirepo.md", doctest.Options{
		Dir: s.repo.Dir, Programs: filepath.Dir(s.box.Program("fleet")), Env: s.box.Env(), Replace: []string{"registry.example.com/shop", reference},
	})
	page.RunRest()
	s.wantApps(apps{"apps": {Revision: 1, Value: "one"}})

	change("two")
	unsigned := strings.TrimSpace(run(t, s.repo.Dir, s.box.Program("fleet"), "bundle", "push", reference+":main", "apps", "--unsigned"))
	shell(t, page, `kubectl -n fleet-local patch ocirepo storefront --type merge -p '{"spec": {"pollingInterval": "1s"}}'`)
	repo := &v1alpha1.OCIRepo{}
	repo.Namespace, repo.Name = s.key.Namespace, s.name
	awaitSource(t, s.box, repo, v1alpha1.ReasonUnsigned)
	s.wantApps(apps{"apps": {Revision: 1, Value: "one"}})
	shell(t, page, `fleet bundle sign `+unsigned+` --key "$COSIGN_KEY"`)
	awaitSource(t, s.box, repo, v1alpha1.ReasonReady)
	s.wantApps(apps{"apps": {Revision: 2, Value: "two"}})
	if _, digest, _ := strings.Cut(unsigned, "@"); repo.Status.Revision != "main@"+digest {
		t.Errorf("the revision is %s, and %s was pushed", repo.Status.Revision, unsigned)
	}

	must.OK(t, s.box.Hub.Client.Delete(t.Context(), repo))
	awaitGone(t, s.box.Hub, s.key, repo)
	s.awaitApps(apps{})
}

func TestAHelmOpFollowsARangeInARepositoryThatHelmIndexed(t *testing.T) {
	t.Parallel()
	box, served := useSandbox(t), t.TempDir()
	must.OK(t, os.CopyFS(served, fstest.MapFS{
		"greeter/Chart.yaml":            {Data: []byte("apiVersion: v2\nname: greeter\nversion: 0.0.0\n")},
		"greeter/templates/config.yaml": {Data: []byte(configMap("greeter", "{{ .Values.greeting }} {{ .Chart.Version }}"))},
	}))
	server := httptest.NewServer(http.FileServer(http.Dir(served)))
	defer server.Close()
	page := doctest.Open(t, "docs/helmop.md", doctest.Options{Dir: served, Env: box.Env(), Replace: []string{"https://charts.example.com", server.URL}})
	shell(t, page, "helm package greeter --version 1.2.0; helm package greeter --version 2.0.0; helm repo index .")
	page.RunRest()
	key := client.ObjectKey{Namespace: "greeter", Name: "greeter"}
	awaitGreeting := func(want string) {
		wait.For(t, want, func() error {
			var config corev1.ConfigMap
			if err := box.Hub.Client.Get(t.Context(), key, &config); err != nil || config.Data["value"] != want {
				return fmt.Errorf("it is %q (error: %w)", config.Data["value"], err)
			}
			return nil
		})
	}
	awaitGreeting("hello from local 1.2.0")

	shell(t, page, `kubectl -n fleet-local patch helmop greeter --type merge -p '{"spec": {"pollingInterval": "1s", "targets": [
		{"clusterName": "local", "helm": {"values": {"greeting": "welcome"}}}]}}'`)
	awaitGreeting("welcome 1.2.0")
	shell(t, page, "helm package greeter --version 1.3.0; helm repo index .")
	awaitGreeting("welcome 1.3.0")
	shell(t, page, "kubectl -n fleet-local wait helmop/greeter --for=jsonpath={.status.version}=1.3.0 --timeout=2m")

	server.Close()
	shell(t, page, "kubectl -n fleet-local delete helmop greeter --timeout=2m")
	awaitGone(t, box.Hub, key, &corev1.ConfigMap{})
}

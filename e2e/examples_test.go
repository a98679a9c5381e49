package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/demo"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/sandbox"
	"github.com/fleet/fleet/internal/testbed/tools"
)

// The demo checks its own claims. It runs alone, because it counts every release.
func TestDemo(t *testing.T) {
	box := useSandbox(t)
	var out strings.Builder
	err := demo.Run(t.Context(), box, &out)
	t.Log(&out)
	t.Cleanup((&source{t: t, box: box, name: "examples", key: client.ObjectKey{Namespace: sandbox.DownstreamNamespace, Name: "examples"}}).delete)
	must.OK(t, err)
	must.OK(t, containsAll(out.String(), "Pods are simulated", "Hello, developer, from cluster1", "Welcome back, from cluster3"))
	if _, ending, _ := strings.Cut(out.String(), "The old release keeps running"); strings.Contains(ending, "password") {
		t.Error("the intruder's page is running")
	}
}

func TestOurExamples(t *testing.T) {
	t.Parallel()
	s := newSource(t, sandbox.DownstreamNamespace, "ours")
	must.OK(t, s.repo.Copy("examples", examples()))
	s.push()
	s.create(v1alpha1.GitRepoSpec{Paths: []string{"examples/*"}})
	bundles := 4
	if repo := s.awaitReady(bundles * len(s.clusters())); repo.Status.Build.WarningCount > 0 {
		t.Errorf("the examples have warnings: %v", repo.Status.Build.Warnings)
	}
	greeter := s.bundles()["examples/helm"]

	t.Run("each cluster gets its variant", func(t *testing.T) {
		wantVariants(t, "example-raw", "site=1", "site=2", "site=2")
		wantVariants(t, "example-helm", "greeter=1", "greeter=2", "greeter=3")
		wantVariants(t, "example-kustomize", "cache=1", "cache=1", "cache=3")
		wantVariants(t, "example-helm-kustomize", "queue=1", "queue=1", "queue=3")
	})
	t.Run("kubectl and fleet status list it", func(t *testing.T) {
		must.OK(t, containsAll(tool(t, "kubectl", "--namespace", s.key.Namespace, "get", "fleet,bundles"),
			"gitrepo.fleet.cattle.io/ours", s.commit, "12/12", "bundle.fleet.cattle.io/ours-examples-helm", "3/3"))
		must.OK(t, containsAll(run(t, workDir, s.box.Program("fleet"), "status", "--namespace", s.key.Namespace), "ours-examples-helm", "cluster3"))
	})
	t.Run("helm reads the releases", func(t *testing.T) {
		prod := []string{"--kubeconfig", s.box.Downstream[2].Kubeconfig, "--namespace", "example-helm"}
		must.OK(t, containsAll(tool(t, "helm", append(prod, "list", "--output", "json")...), `"name":"greeter"`, `"status":"deployed"`))
		must.OK(t, containsAll(tool(t, "helm", append(prod, "get", "manifest", "greeter")...), "replicas: 3", "Hello, customer, from cluster3"))
		must.OK(t, containsAll(tool(t, "helm", append(prod, "get", "values", "greeter")...), "greeting: Hello, customer"))
	})
	t.Run("cosign verifies the digest in the Bundle", func(t *testing.T) {
		// With a trusted root of its own, even an empty one, cosign asks no public service for one.
		root := filepath.Join(t.TempDir(), "root.json")
		must.OK(t, os.WriteFile(root, []byte(`{"mediaType":"application/vnd.dev.sigstore.trustedroot+json;version=0.1"}`), 0o600))
		artifact := greeter.Spec.Artifact
		for _, cosign := range []string{"cosign", "cosign2"} {
			must.OK(t, containsAll(tool(t, cosign, "verify", "--key", s.box.Key.PublicFile, "--insecure-ignore-tlog",
				"--new-bundle-format=false", "--trusted-root", root, artifact.Repository+"@"+artifact.Digest), artifact.Digest))
		}
	})
	t.Run("fleet bundle push gives the builder's digests", func(t *testing.T) {
		for path, digest := range s.digests() {
			ref, err := s.box.PushBundle(t.Context(), s.repo.Dir, path, s.box.Registry.Host+"/ci/ours", s.box.Key)
			if err != nil || ref.Digest.String() != digest {
				t.Errorf("%s was pushed as %s (%v), but built as %s", path, ref, err, digest)
			}
		}
	})
	t.Run("the hub holds no content", func(t *testing.T) {
		if hub := tool(t, "kubectl", "get", "bundles,clusterrecords", "--all-namespaces", "--output", "json"); strings.Contains(hub, "Hello") {
			t.Errorf("the examples' values are on the hub:\n%s", hub)
		}
	})
}

func TestRanchersExamples(t *testing.T) {
	t.Parallel()
	files := os.DirFS(tools.SharedTestdata(t, "fleet-examples"))

	t.Run("simple", func(t *testing.T) {
		t.Parallel()
		s := newSource(t, v1alpha1.LocalNamespace, "single")
		must.OK(t, s.repo.Copy(".", files))
		s.push()
		s.create(v1alpha1.GitRepoSpec{Paths: []string{"simple"}})
		s.awaitReady(1)
		must.OK(t, containsAll(tool(t, "kubectl", "-n", "fleet-local", "get", "fleet"),
			"gitrepo.fleet.cattle.io/single", s.commit, "1/1"))
		must.OK(t, containsAll(tool(t, "helm", "get", "manifest", "single-simple"), "name: frontend", "name: redis-master"))
	})
	t.Run("multi-cluster", func(t *testing.T) {
		t.Parallel()
		s := newSource(t, sandbox.DownstreamNamespace, "multi")
		must.OK(t, s.repo.Copy(".", files))
		s.push()
		s.create(v1alpha1.GitRepoSpec{Paths: []string{"multi-cluster/helm", "multi-cluster/kustomize", "multi-cluster/manifests"}})
		s.awaitReady(9)
		const test, prod = "frontend=3 redis-master=1 redis-slave=2", "frontend=3 redis-master=1 redis-slave=2 frontend:LoadBalancer"
		wantVariants(t, "fleet-mc-helm-example", "frontend=1 redis-master=1", test, prod)
		wantVariants(t, "fleet-mc-kustomize-example", "frontend=1 redis-master=1 redis-slave=0", test, prod)
		wantVariants(t, "fleet-mc-manifest-example", "frontend=1 redis-master=1", test, prod)
	})
}

// wantVariants checks a namespace on the dev, test and prod clusters: each Deployment's available replicas, then
// each load balancer.
func wantVariants(t *testing.T, namespace string, want ...string) {
	t.Helper()
	var got []string
	for _, cluster := range shared.Downstream {
		var deployments appsv1.DeploymentList
		var services corev1.ServiceList
		must.OK(t, cluster.Client.List(t.Context(), &deployments, client.InNamespace(namespace)))
		must.OK(t, cluster.Client.List(t.Context(), &services, client.InNamespace(namespace)))
		var variant []string
		for _, deployment := range deployments.Items {
			variant = append(variant, fmt.Sprintf("%s=%d", deployment.Name, deployment.Status.AvailableReplicas))
		}
		for _, service := range services.Items {
			if service.Spec.Type == corev1.ServiceTypeLoadBalancer {
				variant = append(variant, service.Name+":LoadBalancer")
			}
		}
		got = append(got, strings.Join(variant, " "))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s on dev, test and prod (-want +got):\n%s", namespace, diff)
	}
}

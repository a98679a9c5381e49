package migrate_test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/migrate"
	"github.com/fleet/fleet/internal/names"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/tools"
	"github.com/fleet/fleet/internal/testbed/wait"
)

const oldAgent = `{apiVersion: v1, kind: Namespace, metadata: {name: cattle-fleet-system}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: cattle-fleet-system, name: fleet-agent}, spec: {selector: {matchLabels: {app: fleet-agent}},
 template: {metadata: {labels: {app: fleet-agent}}, spec: {containers: [{name: fleet-agent, image: "example.com/fleet-agent:old"}]}}}}
---
` + oldCredential

// onFar returns a hub whose methods act on the second cluster.
func (h *hub) onFar() *hub {
	return &hub{T: h.T, server: h.far, fixture: h.fixture, Client: must.Get(client.New(h.far.Config(), client.Options{Scheme: h.Scheme()}))}
}

// addFar returns what the second cluster's agent reads on the hub, and what it has installed.
func (h *hub) addFar() (stored, workloads []*unstructured.Unstructured) {
	rename := strings.NewReplacer(edgeHome, names.ClusterNamespace(workspace, "far"), ": edge\n", ": far\n")
	for _, dir := range []string{"raw", "chart"} {
		// The objects that do not name the cluster are shared.
		own := slices.DeleteFunc(strings.Split(h.read(dir, "hub-objects.yaml"), "\n---\n"), func(o string) bool { return rename.Replace(o) == o })
		stored = append(stored, must.Get(h.server.Restore(h.Context(), rename.Replace(strings.Join(own, "\n---\n"))))...)
	}
	must.OK(h, h.Create(h.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: workspace, Name: "far"}, Data: map[string][]byte{"value": must.Get(os.ReadFile(h.far.Kubeconfig))},
	}))
	h.patch(&v1alpha1.Cluster{}, "far", `{"spec": {"kubeConfigSecret": "far"}}`)
	far := h.onFar()
	workloads = far.restore("live-objects.yaml")
	far.restore("release-secrets.yaml")
	far.apply(oldAgent)
	return slices.DeleteFunc(stored, func(o *unstructured.Unstructured) bool { return o.GetKind() == "Cluster" }), workloads
}

func (h *hub) checkReadsTheClusters() {
	edge := map[client.ObjectKey]*rest.Config{{Namespace: workspace, Name: "edge"}: h.server.Config()}
	h.wantFindings(edge, exposed+"2 Bundles on 2 Clusters: 1 finding\n")

	chart := &v1alpha1.Bundle{}
	must.OK(h, h.Get(h.Context(), client.ObjectKey{Namespace: workspace, Name: "shop-chart"}, chart))
	spec := chart.Spec.DeepCopy()
	for i, file := range chart.Spec.Resources {
		// Only a cluster that is read has a Namespace to find.
		chart.Spec.Resources[i].Content = strings.NewReplacer("port: 80", "port: 81",
			"greeting: {{", `{{ if lookup "v1" "Namespace" "" "default" }}found: hunter2{{ end }}`+"\n  greeting: {{").Replace(file.Content)
	}
	must.OK(h, h.Update(h.Context(), chart))
	h.wantFindings(nil, exposed+`differs    Bundle fleet-default/shop-chart on fleet-default/edge, fleet-default/far: it would change Service shop-chart at /spec/ports/0/port
differs    Bundle fleet-default/shop-chart on fleet-default/far: it would change ConfigMap shop-chart-settings at /data/found
2 Bundles on 2 Clusters: 3 findings
`+unread)
	chart.Spec = *spec
	must.OK(h, h.Update(h.Context(), chart))

	if _, err := migrate.Check(h.Context(), h.Client, h.renderer, map[client.ObjectKey]*rest.Config{{Namespace: workspace, Name: "typo"}: {}}); err == nil ||
		!strings.Contains(err.Error(), "no Cluster fleet-default/typo") {
		h.Errorf("a kubeconfig for no Cluster gives %v", err)
	}
}

// moveFar stands in for the kubelet that would start the agent which the hub installs.
func (h *hub) moveFar(mover migrate.Mover) {
	far := h.onFar()
	image := func() string {
		agent := &appsv1.Deployment{}
		must.OK(h, far.Get(h.Context(), client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: v1alpha1.AgentName}, agent))
		return agent.Spec.Template.Spec.Containers[0].Image
	}
	if got := image(); !strings.HasSuffix(got, ":old") {
		h.Fatalf("before its turn, the second cluster has the agent %s", got)
	}
	moved := make(chan error, 1)
	go func() { moved <- mover.Move(h.Context(), nil) }()
	wait.For(h, "the hub to install the agent", func() error {
		if got := image(); !strings.HasSuffix(got, ":new") {
			return fmt.Errorf("it is %s", got)
		}
		return nil
	})
	h.runAgent(h.far)
	must.OK(h, <-moved)
}

func (h *hub) savedSpecs() []v1alpha1.Bundle {
	var bundles v1alpha1.BundleList
	must.OK(h, h.List(h.Context(), &bundles))
	return bundles.Items
}

// goBack takes the steps of "The way back" that need none of Rancher Fleet's programs, and checks what those would find.
func (h *hub) goBack(saved []v1alpha1.Bundle, stored []*unstructured.Unstructured) {
	h.stopPrograms()
	credential := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.SystemNamespace, Name: v1alpha1.AgentName}}
	must.OK(h, h.Delete(h.Context(), credential))
	h.apply(oldCredential)
	must.OK(h, h.Delete(h.Context(), &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: edgeHome, Name: v1alpha1.AgentName}}))
	h.patch(&v1alpha1.Cluster{}, "edge", `{"metadata": {"annotations": {"fleet.cattle.io/migration-invited": null}}}`)
	must.OK(h, h.DeleteAllOf(h.Context(), &v1alpha1.ClusterRecord{}, client.InNamespace(edgeHome)))
	for _, old := range saved {
		b := &v1alpha1.Bundle{}
		must.OK(h, h.Get(h.Context(), client.ObjectKeyFromObject(&old), b))
		b.Spec = old.Spec
		delete(b.Annotations, v1alpha1.BuiltSpecAnnotation)
		must.OK(h, h.Update(h.Context(), b))
	}

	// With the same files and values as its agents were sent, Rancher Fleet has nothing to change.
	h.wantFindings(map[client.ObjectKey]*rest.Config{{Namespace: workspace, Name: "edge"}: h.server.Config()}, exposed+"2 Bundles on 2 Clusters: 1 finding\n")
	for _, object := range stored {
		live := h.live(object)
		if live == nil || live.GetUID() != object.GetUID() {
			h.Fatalf("the %s %s is gone", object.GetKind(), object.GetName())
		}
		if object.GetFinalizers() != nil && !slices.Equal(live.GetFinalizers(), object.GetFinalizers()) {
			h.Errorf("the %s %s has the finalizers %v, which Rancher Fleet would not clear", object.GetKind(), object.GetName(), live.GetFinalizers())
		}
	}
	for _, name := range []string{"shop-raw", "shop-chart"} {
		metadata := string(must.Get(exec.CommandContext(h.Context(), tools.Path(h, "helm"), "--kubeconfig", h.server.Kubeconfig, "-n", name, "get", "metadata", name).Output()))
		for _, part := range []string{"fleet.cattle.io/bundle-id=" + name, "fleet.cattle.io/agent-namespace=cattle-fleet-system", "REVISION: 1", "STATUS: deployed"} {
			if !strings.Contains(metadata, part) {
				h.Errorf("the release %s lacks %q: %s", name, part, metadata)
			}
		}
	}
}

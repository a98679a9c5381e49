package agent_test

import (
	"testing"

	helmchart "helm.sh/helm/v3/pkg/chart"
	helmrelease "helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/testbed/must"
)

// inherit stores a release of one ConfigMap, marked as Rancher Fleet's agent in agentNamespace marks its own. The
// releases that it really wrote are in the tests of package migrate.
func (s *site) inherit(name, agentNamespace, scope, data string) {
	s.Helper()
	id := render.SetID(name, scope)
	object := func(labels, annotations string) string {
		return s.expand("apiVersion: v1\nkind: ConfigMap\ndata: {" + data + "}\nmetadata: {name: " + name + ", namespace: $NS, labels: {" + labels +
			"objectset.rio.cattle.io/hash: '" + render.SetHash(id) + "'}, annotations: {" + annotations + "objectset.rio.cattle.io/id: " + id + "}}\n")
	}
	s.apply(object("app.kubernetes.io/managed-by: Helm, ", "meta.helm.sh/release-name: "+name+", meta.helm.sh/release-namespace: $NS, "))
	secrets := must.Get(corev1client.NewForConfig(cluster.Config())).Secrets(s.ns)
	must.OK(s, storage.Init(driver.NewSecrets(secrets)).Create(&helmrelease.Release{
		Name: name, Namespace: s.ns, Version: 1, Manifest: object("", ""), Info: &helmrelease.Info{Status: helmrelease.StatusDeployed},
		Chart: &helmchart.Chart{Metadata: &helmchart.Metadata{APIVersion: "v2", Name: "shop", Version: "1.2.3+git-abc", Annotations: map[string]string{
			"fleet.cattle.io/bundle-id": name, "fleet.cattle.io/agent-namespace": s.expand(agentNamespace),
		}}},
	}))
}

func TestAnInheritedReleaseThatDiffersWaitsForTheNextEntry(t *testing.T) {
	s := newSite(t)
	s.inherit("web", "$NS-system", "", "size: old")
	uid := s.get("ConfigMap", "web").GetUID()
	entry := s.start().deploy("web", raw("", configMap("web", "size: new")))
	if line := s.await(entry, "AdoptionDiffers", "would change ConfigMap web"); line.State != v1alpha1.StateModified {
		t.Errorf("the state is %s, so a rollout would not count the cluster as running", line.State)
	}
	s.wantData("web", "[size:old]")

	s.stop()
	entry = s.write(entry)
	s.start().await(entry, "Ready")
	s.wantData("web", "[size:new]")
	s.wantRevisions("web", "1:superseded 2:deployed")
	if s.get("ConfigMap", "web").GetUID() != uid {
		t.Error("the ConfigMap was made again")
	}
}

func TestOnlyAnAdoptedReleaseIsRemoved(t *testing.T) {
	s := newSite(t)
	for _, name := range []string{"equal", "differs", "unasked"} {
		s.inherit(name, "$NS-system", "", "size: old")
	}
	s.inherit("foreign", "another-agent", "", "size: old")
	s.start().await(s.deploy("equal", raw("", configMap("equal", "size: old"))), "Ready")
	s.await(s.deploy("differs", raw("", configMap("differs", "size: new"))), "AdoptionDiffers")
	s.await(s.deploy("foreign", raw("", configMap("foreign", "size: old"))), "ReleaseConflict")
	for _, name := range []string{"differs", "unasked", "foreign"} {
		s.await(s.remove(name), "Removed")
		s.wantData(name, "[size:old]")
		s.wantRevisions(name, "1:deployed")
	}
	s.await(s.remove("equal"), "Removed")
	s.wantData("equal", "absent")
}

func TestAdoptionKeepsTheSetScopeAndTheChartsBuild(t *testing.T) {
	s := newSite(t)
	s.inherit("web", "$NS-system", s.ns+"-system", "version: 1.2.3+git-abc")
	s.start().await(s.deploy("web", chart("", configMap("web", "version: {{ .Chart.Version }}"))), "Ready")
	s.wantRevisions("web", "1:deployed")

	s.await(s.deploy("web", chart("", configMap("web", "size: new"))), "Ready")
	if got, want := s.get("ConfigMap", "web").GetAnnotations()["objectset.rio.cattle.io/id"], s.expand("default-web-$NS-system"); got != want {
		t.Errorf("the set ID is %s, want %s", got, want)
	}
}

func TestTheAgentDoesNotStartBesideRancherFleets(t *testing.T) {
	s := newSite(t)
	pod := func(metadata string) string {
		return "{apiVersion: v1, kind: Pod, metadata: {namespace: $NS-system, labels: {app: fleet-agent}, " + metadata + "}, spec: {containers: [{name: a, image: a}]}}"
	}
	s.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: $NS-system}}")
	s.apply(pod("name: ours, annotations: {fleet.cattle.io/installation: a}"))
	s.apply(pod("name: theirs"))
	s.launch(0)
	s.awaitLog("the pod $NS-system/theirs is Rancher Fleet's agent")
	if writes := s.takeWrites(); len(writes) > 0 {
		t.Errorf("the agent wrote %v", writes)
	}
	must.OK(s, admin.Delete(t.Context(), s.get("Pod", "$NS-system/theirs"), client.GracePeriodSeconds(0)))
	s.registration(nil)
}

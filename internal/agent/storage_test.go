package agent_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

func TestReleaseTooLargeForOneSecret(t *testing.T) {
	s := newSite(t).start()
	noise, random := make([]byte, 450_000), rand.NewChaCha8([32]byte{})
	var large []string
	for _, name := range []string{"b", "c"} {
		_, _ = random.Read(noise)
		large = append(large, configMap(name, fmt.Sprintf("v: x%x", noise)))
	}
	s.await(s.deploy("app", raw("", append(large, configMap("a", "v: one"), configMap("old", ""))...)), "Ready")
	must.OK(s, contains(s.helm("list"), "app", "deployed"))

	// The upgrade dies between its two parts.
	s.stop()
	entry := s.deploy("app", raw("", append(large, configMap("a", "v: two"), hook("bye", "pre-delete"))...))
	<-s.launch(4)
	s.wantRevisions("app", "1:deployed 2:pending-upgrade")
	if line := s.start().await(entry, "Ready"); line.Objects != 3 {
		t.Errorf("the release has %d objects", line.Objects)
	}
	s.wantData("a", "[v:two]")
	s.wantData("old", "absent")

	s.await(s.remove("app"), "Removed")
	s.wantData("c", "absent")
	s.wantData("bye", "[ran:pre-delete]")
	var left corev1.SecretList
	must.OK(s, admin.List(t.Context(), &left, client.InNamespace(s.ns)))
	for _, secret := range left.Items {
		t.Errorf("the Secret %s is left", secret.Name)
	}
}

func TestFingerprintOfAnotherVersionIsRecomputed(t *testing.T) {
	s := newSite(t).start()
	s.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: values, namespace: $NS}, data: {values.yaml: "v: one"}}`)
	entry := s.deploy("app", chart("helm: {valuesFrom: [{configMapKeyRef: {name: values}}]}", configMap("a", "v: {{ .Values.v }}, r: x{{ randAlpha 9 }} ")))
	s.await(entry, "Ready")
	store := storage.Init(driver.NewSecrets(corev1client.NewForConfigOrDie(cluster.Config()).Secrets(s.ns)))
	age := func() {
		s.stop()
		stored := must.Get(store.Get("app", 1))
		stored.Chart.Metadata.Annotations["fleet.cattle.io/fingerprint"] = "v0-old"
		must.OK(s, store.Update(stored))
	}
	age()
	s.start()
	wait.For(t, "a new fingerprint", func() error { return contains(s.helm("get", "metadata", "app"), "fingerprint=v1-") })
	s.wantRevisions("app", "1:deployed")

	age()
	s.patch("ConfigMap", "values", `{"data":{"values.yaml":"v: two"}}`)
	s.start().awaitData("a", "v:two")
}

func TestChartsCRDsCanBeLeftAsTheyAre(t *testing.T) {
	s := newSite(t).start()
	for _, note := range []string{"one", "two"} {
		content := chart("helm: {disableCRDUpgrade: true}", custom("Widget", "note: "+note))
		content["crds/all.yaml"] = crd("Widget", note)
		s.await(s.deploy("app", content), "Ready")
	}
	if got := s.get(crdKind, "/widgets.$NS.example.com").GetLabels()["note"]; got != "one" {
		t.Errorf("the CRD is at %s", got)
	}
}

func TestDownstreamResourcesAreCopiedSharedAndRemoved(t *testing.T) {
	s := newSite(t).start()
	settings, login := v1alpha1.DownstreamResource{Kind: "configmap", Name: "settings"}, v1alpha1.DownstreamResource{Kind: "Secret", Name: "login"}
	deliver := func(resource v1alpha1.DownstreamResource, problem, values string) {
		named := protocol.CopyOf(s.ns, resource)
		named.Problem = problem
		carrier := &corev1.Secret{Data: map[string][]byte{"values.yaml": []byte(values)}, ObjectMeta: metav1.ObjectMeta{
			Namespace: s.ns + "-hub", Name: named.SecretName(), Labels: map[string]string{protocol.DeliveryLabel: "true"},
			Annotations: map[string]string{protocol.CopyAnnotation: string(must.Get(json.Marshal(named)))},
		}}
		if admin.Update(t.Context(), carrier) != nil {
			must.OK(s, admin.Create(t.Context(), carrier))
		}
	}
	deploy := func(name, options, data string, resources ...v1alpha1.DownstreamResource) v1alpha1.Entry {
		entry := s.entry(name, chart(fmt.Sprintf("downstreamResources: %s\n%s", must.Get(json.Marshal(resources)), options), configMap(name, data)))
		entry.DownstreamResources = resources
		return s.write(entry)
	}
	a := deploy("a", "helm: {valuesFrom: [{configMapKeyRef: {name: settings, namespace: elsewhere}}]}", "v: {{ .Values.v }} ", settings, login)
	s.await(a, "WaitCopy", "ConfigMap $NS/settings")
	deliver(settings, "", "v: one")
	deliver(login, "it is not exportable", "")
	s.await(a, "CopyUnavailable", "not exportable")
	s.apply("{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: $NS}}")
	deliver(login, "", "hunter22")
	s.await(a, "ObjectConflict", "Secret $NS/login exists and is no copy")
	must.OK(s, admin.Delete(t.Context(), s.get("Secret", "login")))
	s.await(a, "Ready")
	s.await(deploy("b", "", "", settings), "Ready")

	deliver(settings, "", "v: two")
	s.awaitData("a", "[v:two]")
	s.wantData("settings", "[values.yaml:v: two]")
	if got := fmt.Sprint(s.get("Secret", "login")); !strings.Contains(got, "aHVudGVyMjI=") {
		t.Errorf("the copy is %s", got)
	}
	s.patch("ConfigMap", "settings", `{"data":{"values.yaml":"v: edited"}}`)
	s.awaitData("settings", "[values.yaml:v: two]")
	must.OK(s, admin.Delete(t.Context(), s.get("Secret", "login")))
	wait.For(t, "the copy to come back", func() error { return contains(fmt.Sprint(s.get("Secret", "login")), "aHVudGVyMjI=") })
	s.wantRevisions("a", "1:superseded 2:deployed")

	// A new process has to find out who uses which copy.
	s.stop()
	removal := s.remove("a")
	s.start().await(removal, "Removed")
	s.wantData("settings", "[values.yaml:v: two]")
	if s.get("Secret", "login") != nil {
		t.Error("a copy outlives its only user")
	}
	s.await(s.deploy("b", raw("", configMap("b", ""))), "Ready")
	s.wantData("settings", "absent")
}

package controller_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/names"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/must"
)

func TestRegisteringCreatesAClusterAndLeavesNoCredentialBehind(t *testing.T) {
	w := newWorkspace(t, "register")
	token := w.token("join", "{}")
	request := w.ask(token, "id-1", map[string]string{"env": "dev", v1alpha1.DisplayNameLabel: "prod"})
	a := w.join(token, request)

	cluster := await(w, w.key(a.cluster), clusterState, "0/0 Ready Ready, with 1 warning: no bundle targets this cluster")
	if diff := cmp.Diff(map[string]string{"env": "dev", v1alpha1.ClusterLabel: "cluster-" + names.KeyHash("id-1")}, cluster.Labels); diff != "" {
		t.Error(diff)
	}
	if agent := cluster.Status.Agent; cluster.Status.Namespace != a.home || agent.Version != "v9" || agent.LastSeen == nil {
		t.Errorf("the status is %+v", cluster.Status)
	}
	w.awaitGone(client.ObjectKeyFromObject(request), &v1alpha1.ClusterRegistration{})
	w.awaitGone(client.ObjectKey{Namespace: v1alpha1.RegistrationNamespace, Name: protocol.GrantSecretName(&request.Spec, w.namespace)}, &corev1.Secret{})

	repeated := &v1alpha1.ClusterRegistration{ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: "again"}, Spec: request.Spec}
	must.OK(w, token.Create(t.Context(), repeated))
	w.collect(token, repeated, protocol.GrantRefusalKey)
}

func TestATokenTakesOverNoClusterUnlessAnOperatorAllowsIt(t *testing.T) {
	w := newWorkspace(t, "takeover")
	w.apply("Cluster", "edge", "spec: {clientID: id-1}")
	await(w, w.key("edge"), clusterState, "0/0 WaitCheckIn")
	token := w.token("join", "{}")
	first := w.join(token, w.ask(token, "id-1", nil))

	second := w.ask(token, "id-1", map[string]string{"env": "prod"})
	refusal := string(w.collect(token, second, protocol.GrantRefusalKey)[protocol.GrantRefusalKey])
	if !strings.Contains(refusal, "annotate clusters.fleet.cattle.io edge fleet.cattle.io/allow-registration=true") {
		t.Errorf("the refusal is %q", refusal)
	}
	must.OK(w, first.listRecords())

	w.apply("Cluster", "edge", `annotations: {fleet.cattle.io/allow-registration: "true"}`, "spec: {clientID: id-1}")
	must.OK(w, w.join(token, second).listRecords())
	w.awaitRevoked(first.listRecords)
	cluster := await(w, w.key("edge"), clusterState, "0/0 Ready")
	if len(cluster.Labels) > 0 || cluster.Annotations[v1alpha1.AllowRegistrationAnnotation] != "" {
		t.Errorf("the Cluster has the labels %v and annotations %v", cluster.Labels, cluster.Annotations)
	}
}

func TestInvalidLabelsAreRefusedByName(t *testing.T) {
	w := newWorkspace(t, "labels")
	token := w.token("join", "{}")
	answer := w.collect(token, w.ask(token, "id-1", map[string]string{"site": "New York"}), protocol.GrantRefusalKey)
	if refusal := string(answer[protocol.GrantRefusalKey]); !strings.Contains(refusal, `"New York"`) {
		t.Errorf("the refusal is %q", refusal)
	}
}

func TestAnExpiredTokenStopsWorkingButItsClustersGoOn(t *testing.T) {
	w := newWorkspace(t, "expiry")
	token := w.token("join", "{ttl: 1h}")
	a := w.join(token, w.ask(token, "id-1", nil))

	w.apply("ClusterRegistrationToken", "join", "spec: {ttl: 1s}")
	w.awaitGone(w.key("join"), &v1alpha1.ClusterRegistrationToken{})
	w.awaitGone(w.key("join"), &corev1.Secret{})
	w.awaitRevoked(func() error {
		return token.Get(t.Context(), client.ObjectKey{Namespace: v1alpha1.RegistrationNamespace, Name: "any"}, &corev1.Secret{})
	})
	must.OK(w, a.listRecords())
}

func TestATokenNeverOverwritesASecretThatIsNotItsOwn(t *testing.T) {
	w := newWorkspace(t, "clash")
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: "db"}, StringData: map[string]string{"password": "kept"}}
	must.OK(w, admin.Create(t.Context(), secret))
	w.apply("ClusterRegistrationToken", "db")
	token := await(w, w.key("db"), func(t *v1alpha1.ClusterRegistrationToken) string {
		return conditions.Get(t.Status.Conditions, v1alpha1.ConditionReady).Message
	}, "the Secret clash/db exists and is not this token's")
	must.OK(w, admin.Delete(t.Context(), token))
	w.awaitGone(w.key("db"), token)
	await(w, w.key("db"), func(s *corev1.Secret) string { return string(s.Data["password"]) }, "kept")
}

func TestDeletingAClusterRevokesItsCredential(t *testing.T) {
	w := newWorkspace(t, "leave")
	token := w.token("join", "{}")
	a := w.join(token, w.ask(token, "id-1", nil))
	cluster := await(w, w.key(a.cluster), clusterState, "0/0 Ready")
	must.OK(w, admin.Delete(t.Context(), cluster))
	w.awaitGone(w.key(a.cluster), cluster)
	w.awaitRevoked(a.listRecords)
}

func TestANamespaceInTheWayIsNamedAndLeftAlone(t *testing.T) {
	w := newWorkspace(t, "squat")
	home := names.ClusterNamespace(w.namespace, "edge")
	must.OK(w, hub.Apply(t.Context(), namespaceManifest(home)))
	w.apply("Cluster", "edge")
	cluster := await(w, w.key("edge"), clusterState, "0/0 HubWriteFailed the namespace "+home+" exists but was not made for this cluster")
	must.OK(w, admin.Delete(t.Context(), cluster))
	w.awaitGone(w.key("edge"), cluster)
	await(w, client.ObjectKey{Name: home}, func(n *corev1.Namespace) string { return string(n.Status.Phase) }, "Active")
}

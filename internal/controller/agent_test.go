package controller_test

import (
	"crypto/rand"
	"fmt"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// token creates a registration token, and returns a client that uses it.
func (w workspace) token(name, spec string) client.Client {
	w.Helper()
	return w.bearer(w.tokenValues(name, spec).Token)
}

func (w workspace) tokenValues(name, spec string) protocol.TokenValues {
	w.Helper()
	w.apply("ClusterRegistrationToken", name, "spec: "+spec)
	await(w, w.key(name), func(t *v1alpha1.ClusterRegistrationToken) string { return t.Status.SecretName }, name)
	values := w.storedValues(name)
	if values.ClusterNamespace != w.namespace || values.APIServerURL != "https://hub.example.com" || values.APIServerCA != string(hub.CA) {
		w.Fatalf("the token's values name %s and %s", values.ClusterNamespace, values.APIServerURL)
	}
	return values
}

func (w workspace) storedValues(name string) protocol.TokenValues {
	secret, values := &corev1.Secret{}, protocol.TokenValues{}
	must.OK(w, admin.Get(w.Context(), w.key(name), secret))
	must.OK(w, yaml.UnmarshalStrict(secret.Data[protocol.TokenValuesKey], &values))
	return values
}

func (w workspace) bearer(token string) client.Client {
	c, err := connect(hub.TokenConfig(token))
	must.OK(w, err)
	return c
}

// ask creates a registration.
func (w workspace) ask(token client.Client, clientID string, labels map[string]string) *v1alpha1.ClusterRegistration {
	w.Helper()
	request := &v1alpha1.ClusterRegistration{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, GenerateName: "request-"},
		Spec:       v1alpha1.ClusterRegistrationSpec{ClientID: clientID, ClientRandom: rand.Text(), ClusterLabels: labels},
	}
	// A new role binding takes a moment to count.
	wait.For(w, "the token to work", func() error { return token.Create(w.Context(), request) })
	return request
}

// collect waits until the answer to a registration has key, and returns it.
func (w workspace) collect(token client.Client, request *v1alpha1.ClusterRegistration, key string) map[string][]byte {
	w.Helper()
	answer := &corev1.Secret{}
	wait.For(w, "an answer with "+key, func() error {
		err := token.Get(w.Context(), client.ObjectKey{Namespace: v1alpha1.RegistrationNamespace, Name: protocol.GrantSecretName(&request.Spec, w.namespace)}, answer)
		if err == nil && answer.Data[key] == nil {
			return fmt.Errorf("the answer is %q", answer.Data[protocol.GrantRefusalKey])
		}
		return err
	})
	return answer.Data
}

// agent is the hub's side of an agent.
type agent struct {
	workspace
	client.Client
	cluster, home string
}

// join collects the credential that answers request, and beats once.
func (w workspace) join(token client.Client, request *v1alpha1.ClusterRegistration) agent {
	w.Helper()
	grant := w.collect(token, request, protocol.GrantTokenKey)
	a := agent{w, w.bearer(string(grant[protocol.GrantTokenKey])), string(grant[protocol.GrantClusterNameKey]), string(grant[protocol.GrantNamespaceKey])}
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: a.home, Name: v1alpha1.AgentName, Annotations: map[string]string{protocol.AgentReportAnnotation: `{"version": "v9"}`}},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &request.Name, RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(3600))},
	}
	wait.For(w, "the credential to work", func() error { return a.Create(w.Context(), lease) })
	return a
}

// answer waits until the cluster is told want, a list of NAME or -NAME, and reports each entry as done.
func (a agent) answer(want string) {
	a.Helper()
	wait.For(a, "the entries "+want, func() error {
		var records v1alpha1.ClusterRecordList
		if err := a.List(a.Context(), &records, client.InNamespace(a.home)); err != nil {
			return err
		}
		var told []string
		for i := range records.Items {
			record := &records.Items[i]
			record.Status.Entries = nil
			for _, entry := range record.Spec.Entries {
				_, name := v1alpha1.SplitBundleKey(entry.Bundle)
				line := v1alpha1.EntryStatus{Bundle: entry.Bundle, Stamp: entry.Stamp, State: v1alpha1.StateReady}
				if entry.Remove {
					name, line.State = "-"+name, v1alpha1.StateRemoved
				}
				told, record.Status.Entries = append(told, name), append(record.Status.Entries, line)
			}
		}
		if got := strings.Join(told, " "); got != want {
			return fmt.Errorf("the entries are %q", got)
		}
		for i := range records.Items {
			if err := a.Status().Update(a.Context(), &records.Items[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

// awaitRevoked waits until the credential behind c is refused.
func (w workspace) awaitRevoked(try func() error) {
	w.Helper()
	wait.For(w, "the credential to be refused", func() error {
		if err := try(); err == nil || !apierrors.IsUnauthorized(err) && !apierrors.IsForbidden(err) {
			return fmt.Errorf("the answer is %v", err) //nolint:errorlint // It may be nil.
		}
		return nil
	})
}

func (a agent) listRecords() error {
	return a.List(a.Context(), &v1alpha1.ClusterRecordList{}, client.InNamespace(a.home))
}

func readiness(ratio string, list []v1alpha1.Condition) string {
	ready := conditions.Get(list, v1alpha1.ConditionReady)
	return fmt.Sprintf("%s %s %s", ratio, ready.Reason, ready.Message)
}

func bundleState(b *v1alpha1.Bundle) string {
	return readiness(b.Status.Display.ReadyClusters, b.Status.Conditions)
}

func clusterState(c *v1alpha1.Cluster) string {
	return readiness(c.Status.Display.ReadyBundles, c.Status.Conditions)
}

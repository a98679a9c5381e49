package agent_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/agent/hub"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

func (s *site) state() hub.State {
	s.Helper()
	_, state, err := hub.SecretStore{Client: corev1client.NewForConfigOrDie(cluster.Config()), Namespace: s.ns + "-system"}.Load(s.Context())
	must.OK(s, err)
	return state
}

// nextBeat waits for a heartbeat that is sent after the call, and returns its report.
func (s *site) nextBeat() (report v1alpha1.AgentReport) {
	s.Helper()
	since := time.Now()
	wait.For(s, "a heartbeat", func() error {
		var lease coordinationv1.Lease
		if err := admin.Get(s.Context(), client.ObjectKey{Namespace: s.ns + "-hub", Name: v1alpha1.AgentName}, &lease); err != nil {
			return err
		}
		if lease.Spec.RenewTime.Time.Before(since) {
			return fmt.Errorf("the last was at %v", lease.Spec.RenewTime)
		}
		return json.Unmarshal([]byte(lease.Annotations[protocol.AgentReportAnnotation]), &report)
	})
	return report
}

func TestRegistrationSurvivesAKillAtEachStep(t *testing.T) {
	s := newSite(t)
	<-s.launch(1) // before the random is saved
	s.launch(0)
	registration := s.registration(nil)
	if want := string(s.get("Namespace", "/kube-system").GetUID()); registration.Spec.ClientID != want || registration.Spec.ClusterLabels["env"] != "dev" {
		t.Errorf("registered as %+v, want the client ID %s and the label env=dev", registration.Spec, want)
	}
	s.stop() // while it waits for the answer
	s.grant(registration, time.Now().Add(time.Hour))
	<-s.launch(1) // before the credential is saved
	s.launch(0)

	if report := s.nextBeat(); report.Namespace != s.ns+"-system" || report.KubernetesVersion == "" || report.Version == "" || report.VerificationDisabled {
		t.Errorf("the report is %+v", report)
	}
	var list v1alpha1.ClusterRegistrationList
	must.OK(s, admin.List(t.Context(), &list, client.InNamespace(s.ns)))
	if len(list.Items) != 1 {
		t.Errorf("there are %d registrations, want 1", len(list.Items))
	}
	if state := s.state(); state.ClientRandom != "" || state.Credential.Cluster != s.ns+"/one" {
		t.Errorf("the state holds the random %q and the cluster %q", state.ClientRandom, state.Credential.Cluster)
	}
}

func TestRefusalIsLoggedAndRevocationRegistersAgain(t *testing.T) {
	s := newSite(t)
	s.launch(0)
	first := s.registration(nil)
	s.answer(first, map[string]string{protocol.GrantRefusalKey: "the Cluster is taken"})
	s.awaitLog("the hub refuses the registration: the Cluster is taken")
	s.grant(first, time.Now().Add(time.Hour))
	s.await(s.deploy("app", raw("", configMap("a", "v: one"))), "Ready")

	must.OK(s, admin.Delete(t.Context(), s.get("ServiceAccount", "$NS-hub/fleet-agent")))
	second := s.registration(first)
	s.wantData("a", "[v:one]")
	s.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: fleet-agent, namespace: $NS-hub}}")
	s.grant(second, time.Now().Add(time.Hour))
	s.await(s.deploy("app", raw("", configMap("a", "v: two"))), "Ready")
}

func TestCredentialIsRenewedPastHalfItsLife(t *testing.T) {
	s := newSite(t)
	s.launch(0)
	s.grant(s.registration(nil), time.Now())
	wait.For(t, "a new token", func() error {
		if credential := s.state().Credential; credential == nil || time.Until(credential.Expires) < time.Hour {
			return errors.New("the stored one is not fresh")
		}
		return nil
	})
	s.start().nextBeat()
}

func TestStoredStateOpens(t *testing.T) {
	s := newSite(t)
	fixture, err := os.ReadFile("testdata/state.yaml")
	must.OK(s, err)
	s.apply(string(fixture))
	want := hub.State{Credential: &hub.Credential{
		APIServerURL: "https://hub.example.com:6443", APIServerCA: "the hub's certificates", RegistrationNamespace: "cattle-fleet-clusters-system",
		Namespace: "cluster-fleet-default-edge-1a2b3c4d5e6f", Cluster: "fleet-default/edge", Token: "a token",
		Issued: time.Date(2026, 12, 25, 8, 0, 0, 0, time.UTC), Expires: time.Date(2027, 12, 25, 8, 0, 0, 0, time.UTC),
	}}
	if diff := cmp.Diff(want, s.state()); diff != "" {
		t.Error(diff)
	}
}

func TestMissingEntryOrRecordUninstallsNothing(t *testing.T) {
	s := newSite(t).start()
	a, b := s.deploy("a", raw("", configMap("a", "v: one"))), s.deploy("b", raw("", configMap("b", "v: one")))
	s.await(a, "Ready")
	s.await(b, "Ready")
	awaitOrphans := func(want ...string) {
		wait.For(t, "orphans", func() error {
			if got := s.nextBeat().Orphans; !slices.Equal(got, want) {
				return fmt.Errorf("they are %v, want %v", got, want)
			}
			return nil
		})
	}
	s.editRecord(func(spec *v1alpha1.ClusterRecordSpec) { spec.Entries = []v1alpha1.Entry{b} })
	awaitOrphans(a.Bundle)
	must.OK(s, admin.Delete(t.Context(), s.record()))
	awaitOrphans(a.Bundle, b.Bundle)

	s.start().await(s.write(b), "Ready")
	awaitOrphans(a.Bundle)
	s.wantData("a", "[v:one]")
	s.wantRevisions("b", "1:deployed")
	s.await(s.remove("a"), "Removed")
	s.wantData("a", "absent")
}

func TestRestartWritesNothing(t *testing.T) {
	s := newSite(t).start()
	s.await(s.deploy("a", chart("namespaceLabels: {team: shop}", configMap("a", "v: one"))), "Ready")
	s.await(s.deploy("b", raw("", deployment("web", "one"))), "NotReady")
	s.stop()
	s.takeWrites()
	before, requests := s.record(), len(s.registry.Requests())

	// With one slot, the marker is evaluated only once the others have been.
	s.options.Concurrency = 1
	s.start().nextBeat()
	s.nextBeat()
	if after := s.record(); after.ResourceVersion != before.ResourceVersion {
		t.Errorf("the record was written: %s", cmp.Diff(before.Status, after.Status))
	}
	if got := s.registry.Requests()[requests:]; len(got) > 0 {
		t.Errorf("the registry was asked: %v", got)
	}
	s.await(s.write(v1alpha1.Entry{Bundle: s.ns + "/marker", Artifact: "no digest"}), "InvalidEntry", "spec.artifact")
	if diff := cmp.Diff(before.Status.Entries, s.record().Status.Entries[:2]); diff != "" {
		t.Errorf("the lines changed: %s", diff)
	}
	if writes := s.takeWrites(); len(writes) > 0 {
		t.Errorf("the agent wrote to its cluster: %v", writes)
	}
}

package census

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
)

// hub is a cache that holds so many copies of a few objects.
type hub struct {
	client.Reader
	copies int
}

func notReady(reason v1alpha1.Reason) []v1alpha1.Condition {
	return []v1alpha1.Condition{
		{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: reason},
		{Type: v1alpha1.ConditionStalled, Status: metav1.ConditionTrue, Reason: reason},
	}
}

func (h hub) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	ready := []v1alpha1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonReady}}
	for i := range h.copies {
		name := metav1.ObjectMeta{Namespace: "w", Name: fmt.Sprint("n", i)}
		switch list := list.(type) {
		case *v1alpha1.ClusterList:
			for _, status := range []v1alpha1.ClusterStatus{
				{},
				{Conditions: ready, Agent: v1alpha1.AgentStatus{AgentReport: v1alpha1.AgentReport{VerificationDisabled: true}}},
				{Agent: v1alpha1.AgentStatus{Offline: true}, Display: v1alpha1.ClusterDisplay{State: "ImportFailed"}},
				{Display: v1alpha1.ClusterDisplay{State: "NotReady"}},
			} {
				list.Items = append(list.Items, v1alpha1.Cluster{ObjectMeta: name, Status: status})
			}
		case *v1alpha1.BundleList:
			list.Items = append(list.Items, v1alpha1.Bundle{ObjectMeta: name, Status: v1alpha1.BundleStatus{
				Conditions: notReady(v1alpha1.ReasonRolloutFailed),
				Summary: v1alpha1.Summary{Ready: 5, ErrApplied: 3, OutOfSync: 7, NonReadyResources: []v1alpha1.NonReadyResource{
					{State: v1alpha1.StateErrApplied, Reason: v1alpha1.ReasonUntrustedSigner, Count: 2},
					{State: v1alpha1.StateOutOfSync, Reason: v1alpha1.ReasonRolloutFailed, Count: 4},
					{State: v1alpha1.StateOutOfSync, Reason: v1alpha1.ReasonWaitApproval, Count: 3},
				}},
			}})
		case *v1alpha1.GitRepoList:
			repo := v1alpha1.GitRepo{ObjectMeta: name}
			if repo.Status.Conditions = ready; i == 0 {
				repo.Status.Conditions = notReady(v1alpha1.ReasonFetchFailed)
			}
			list.Items = append(list.Items, repo)
		}
	}
	return nil
}

// scrape returns each series as its name and the values of its labels, which are sorted by name.
func scrape(t testing.TB, copies int, active bool) map[string]float64 {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(New(hub{copies: copies}, func() bool { return active }))
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	values := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			words := []string{family.GetName()}
			for _, label := range metric.GetLabel() {
				words = append(words, label.GetValue())
			}
			values[strings.Join(words, " ")] = metric.GetGauge().GetValue()
		}
	}
	return values
}

func TestTheCensusCountsEachObjectOnce(t *testing.T) {
	got := scrape(t, 10, true)
	for name, want := range map[string]float64{
		"fleet_clusters Ready w": 10, "fleet_clusters Offline w": 10, "fleet_clusters WaitCheckIn w": 10, "fleet_clusters NotReady w": 10,
		"fleet_clusters_unverified w": 10,
		"fleet_deployments Ready w":   50, "fleet_deployments ErrApplied w": 30, "fleet_deployments OutOfSync w": 70,
		"fleet_deployment_failures UntrustedSigner w": 20, "fleet_deployment_failures Other w": 10,
		"fleet_rollouts_held RolloutFailed w": 10, "fleet_rollouts_held WaitApproval w": 10,
		"fleet_sources GitRepo Ready w": 9, "fleet_sources GitRepo Stalled w": 1, "fleet_source_stalled GitRepo n0 FetchFailed w": 1,
	} {
		if got[name] != want {
			t.Errorf("%s is %v, want %v", name, got[name], want)
		}
		delete(got, name)
	}
	for name, value := range got {
		if value != 0 {
			t.Errorf("%s is %v, want 0", name, value)
		}
	}
}

func TestSeriesDoNotGrowWithTheFleetAndAStandbyHasNone(t *testing.T) {
	if small, large, standby := len(scrape(t, 2, true)), len(scrape(t, 2500, true)), len(scrape(t, 2, false)); small != large || standby != 0 {
		t.Errorf("8 clusters give %d series, 10,000 give %d, and a standby %d", small, large, standby)
	}
}

package referee_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/chaos/referee"
)

// match is a referee of one cluster, which keeps the first violation. The commit N has the ID "cN".
type match struct {
	*referee.Referee
	commits int
	err     error
}

func (m *match) commit(apps referee.Apps) {
	m.commits++
	m.err = cmp.Or(m.err, m.Commit(apps, func() (string, error) { return fmt.Sprint("c", m.commits), nil }))
}

func (m *match) write(key string, object runtime.Object) {
	m.err = cmp.Or(m.err, m.Wrote("edge", referee.Write{Key: key, Object: object}))
}

func (m *match) revision(number int, status string) {
	m.write(fmt.Sprint("secrets/v", number), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Labels: map[string]string{"name": referee.BundleName("a"), "version": fmt.Sprint(number), "status": status},
	}})
}

// install writes a version of the app a, with so many replicas available.
func (m *match) install(number int, replicas int32) {
	version := map[string]string{"version": fmt.Sprint(number)}
	for _, name := range []string{"a", fmt.Sprint("a-", number)} {
		m.write("configmaps/"+name, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: version})
	}
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Status: appsv1.DeploymentStatus{AvailableReplicas: replicas}}
	deployment.Spec.Template.Labels, deployment.Spec.Template.Spec.Containers = version, []corev1.Container{{}}
	m.write("deployments/a", deployment)
	m.revision(number, "deployed")
}

func ready() []v1alpha1.Condition {
	return []v1alpha1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue}}
}

func (m *match) bundle(commit string, conditions []v1alpha1.Condition) {
	bundle := &v1alpha1.Bundle{ObjectMeta: metav1.ObjectMeta{Namespace: "work", Name: referee.BundleName("a"), Labels: map[string]string{v1alpha1.CommitLabel: commit}}}
	bundle.Spec.Artifact, bundle.Status.Conditions = &v1alpha1.Artifact{Digest: "of-" + commit}, conditions
	m.err = cmp.Or(m.err, m.Reported(bundle))
}

func (m *match) line(commit string, stamp int64) {
	m.bundle(commit, nil)
	record := &v1alpha1.ClusterRecord{ObjectMeta: metav1.ObjectMeta{Namespace: "home"}}
	record.Spec.Entries = []v1alpha1.Entry{{Bundle: "work/chaos-a", Artifact: "r@of-" + commit, Stamp: 2}}
	record.Status.Entries = []v1alpha1.EntryStatus{{Bundle: "work/chaos-a", Stamp: stamp, State: v1alpha1.StateReady}}
	m.err = cmp.Or(m.err, m.Reported(record))
}

func (m *match) repo(commit string) {
	repo := &v1alpha1.GitRepo{ObjectMeta: metav1.ObjectMeta{Namespace: "work"}}
	repo.Status.Commit, repo.Status.Conditions = commit, ready()
	m.err = cmp.Or(m.err, m.Reported(repo))
}

// newMatch has the cluster run version 1, while git has version 2.
func newMatch() *match {
	m := &match{Referee: referee.New([]referee.Site{{Name: "edge", Workspace: "work", RecordNamespace: "home"}})}
	m.commit(referee.Apps{"a": {Number: 1}})
	m.install(1, 1)
	m.commit(referee.Apps{"a": {Number: 2}})
	return m
}

func TestEachRuleObjectsToItsBreachAlone(t *testing.T) {
	drop := func(m *match) { m.commit(referee.Apps{}); m.write("configmaps/a", nil) }
	for name, test := range map[string]struct {
		want referee.Rule
		play func(*match)
	}{
		"an upgrade":                {"", func(m *match) { m.install(2, 1); m.line("c2", 2); m.bundle("c2", ready()); m.repo("c2") }},
		"pruning":                   {"", func(m *match) { m.install(2, 1); m.write("configmaps/a-1", nil); m.write("secrets/v1", nil) }},
		"a removal":                 {"", drop},
		"a late report":             {"", func(m *match) { m.install(2, 0); m.repo("c1") }},
		"a line for an older stamp": {"", func(m *match) { m.line("c2", 1) }},

		"a version of no commit": {referee.OnlyVerified, func(m *match) { m.install(3, 1) }},
		"a deleted object":       {referee.NoUnaskedLoss, func(m *match) { m.write("deployments/a", nil) }},
		"an uninstall":           {referee.NoUnaskedLoss, func(m *match) { m.revision(1, "uninstalling") }},
		"a lost history":         {referee.NoUnaskedLoss, func(m *match) { m.write("secrets/v1", nil) }},
		"a removal that is outdated": {referee.NoUnaskedLoss, func(m *match) {
			drop(m)
			m.commit(referee.Apps{"a": {Number: 4}})
			m.install(4, 1)
			m.write("configmaps/a", nil)
		}},
		"a downgrade":             {referee.NoGoingBack, func(m *match) { m.install(2, 1); m.install(1, 1) }},
		"a return":                {referee.NoGoingBack, func(m *match) { drop(m); m.install(1, 1) }},
		"an early line":           {referee.NoFalseReady, func(m *match) { m.line("c2", 2) }},
		"an early Bundle":         {referee.NoFalseReady, func(m *match) { m.bundle("c2", ready()) }},
		"a workload that is down": {referee.NoFalseReady, func(m *match) { m.install(2, 0); m.repo("c2") }},
	} {
		m := newMatch()
		test.play(m)
		if violation, _ := errors.AsType[*referee.ViolationError](m.err); cmp.Or(violation, &referee.ViolationError{}).Rule != test.want {
			t.Errorf("%s: got %v, want a breach of %q", name, m.err, test.want)
		}
	}
}

func TestAClusterMatchesGitOnlyWithNothingMissingOrLeft(t *testing.T) {
	m := newMatch()
	if len(m.Differences("edge")) == 0 {
		t.Error("an old version matches")
	}
	m.install(2, 1)
	if got, want := m.Differences("edge"), []string{"configmaps/a-1 is left over", "secrets/v1 is still deployed"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	m.write("configmaps/a-1", nil)
	m.revision(1, "superseded")
	if got := m.Differences("edge"); len(got) > 0 {
		t.Errorf("the right version differs: %q", got)
	}
}

func TestFlatForgivesWarmingUpAndSpikesButNoLeak(t *testing.T) {
	for name, test := range map[string]struct {
		at   func(minute int) int
		want bool
	}{
		"warming up":                     {func(minute int) int { return 10 * min(minute, 10) }, true},
		"spikes":                         {func(minute int) int { return 100 + 100*(minute%7/6) }, true},
		"a leak":                         {func(minute int) int { return 100 + minute }, false},
		"more work":                      {func(minute int) int { return 100 + minute*min(minute%5, 1) }, true},
		"a slow leak in a large program": {func(minute int) int { return 500 + minute/4 + 30*(minute%2) }, false},
	} {
		var samples []float64
		for minute := range 60 {
			samples = append(samples, float64(test.at(minute)))
		}
		if early, late, flat := referee.Flat(samples, 5); flat != test.want {
			t.Errorf("%s: from %v to %v is flat: %t", name, early, late, flat)
		}
	}
}

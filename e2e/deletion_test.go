package e2e_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// offlineTeam is a namespace with an offline Cluster, a group, and a GitRepo and a Bundle that both have an entry for it.
type offlineTeam struct {
	*source
	namespace *corev1.Namespace
	cluster   *v1alpha1.Cluster
}

func newOfflineTeam(t *testing.T, name string) offlineTeam {
	t.Helper()
	team := offlineTeam{namespace: newNamespace(t, name), source: newSource(t, name, name)}
	team.cluster = &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: "away"}}
	must.OK(t, shared.Hub.Client.Create(t.Context(), team.cluster))
	beatOnce(t, team.cluster)
	must.OK(t, shared.Hub.Apply(t.Context(), strings.ReplaceAll(`
{apiVersion: fleet.cattle.io/v1alpha1, kind: ClusterGroup, metadata: {namespace: $NS, name: default}, spec: {selector: {}}}
---
{apiVersion: fleet.cattle.io/v1alpha1, kind: ClusterRegistrationToken, metadata: {namespace: $NS, name: join}}
---
{apiVersion: fleet.cattle.io/v1alpha1, kind: Bundle, metadata: {namespace: $NS, name: own},
 spec: {targets: [{clusterName: away}], resources: [{content: '{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}'}]}}`, "$NS", name)))
	team.push(team.app("web", "one"))
	team.create(v1alpha1.GitRepoSpec{})
	team.awaitProblem(v1alpha1.ReasonOffline)
	team.awaitEntries("own", name+"-web")
	return team
}

// awaitEntries waits for the cluster's entries, in any order. A removal has a minus before its name.
func (team offlineTeam) awaitEntries(want ...string) {
	team.t.Helper()
	wait.For(team.t, fmt.Sprint("the entries ", want), func() error {
		got := " "
		for _, entry := range entries(team.t, team.cluster.Status.Namespace) {
			if _, name := v1alpha1.SplitBundleKey(entry.Bundle); entry.Remove {
				got += "-" + name + " "
			} else {
				got += name + " "
			}
		}
		return errors.Join(containsAll(got, " "+want[0]+" "), containsAll(got, " "+want[1]+" "))
	})
}

func (team offlineTeam) kubectlDelete(args ...string) {
	team.t.Helper()
	tool(team.t, "kubectl", append([]string{"delete", "--namespace", team.name, "--timeout", wait.Timeout.String()}, args...)...)
}

func awaitNone(t *testing.T, namespace string, lists ...client.ObjectList) {
	t.Helper()
	for _, list := range lists {
		wait.For(t, fmt.Sprintf("an empty %T in %s", list, namespace), func() error {
			if must.OK(t, shared.Hub.Client.List(t.Context(), list, client.InNamespace(namespace))); meta.LenList(list) > 0 {
				return fmt.Errorf("it holds %+v", list)
			}
			return nil
		})
	}
}

// awaitNoTrace waits until the cluster's own namespace is gone, and nothing of the team's is among the grants.
func (team offlineTeam) awaitNoTrace() {
	team.t.Helper()
	awaitGone(team.t, shared.Hub, client.ObjectKey{Name: team.cluster.Status.Namespace}, &corev1.Namespace{})
	wait.For(team.t, "the token's bindings to go", func() error {
		if left := tool(team.t, "kubectl", "get", "--namespace", v1alpha1.RegistrationNamespace, "rolebindings,secrets", "-o", "yaml"); strings.Contains(left, team.name) {
			return fmt.Errorf("some are left:\n%s", left)
		}
		return nil
	})
}

func TestEachDeletionFinishesWhileAClusterIsOffline(t *testing.T) {
	t.Parallel()
	team := newOfflineTeam(t, "one-by-one")
	team.kubectlDelete("clustergroup", "default")
	team.awaitProblem(v1alpha1.ReasonClusterGroupMissing)
	team.awaitEntries("own", "one-by-one-web")

	team.kubectlDelete("gitrepo/one-by-one", "bundle/own")
	team.awaitEntries("-own", "-one-by-one-web")
	awaitNone(t, team.name, &v1alpha1.BundleList{}, &appsv1.ControllerRevisionList{})

	team.kubectlDelete("clusters.fleet.cattle.io/away", "clusterregistrationtoken/join")
	team.awaitNoTrace()
	awaitNone(t, team.name, &corev1.SecretList{})
}

func TestDeletingANamespaceFinishesWhileItsClusterIsOffline(t *testing.T) {
	t.Parallel()
	team := newOfflineTeam(t, "all-at-once")
	team.kubectlDelete("namespace", team.name)
	team.awaitNoTrace()
}

func TestADeletedBundleComesBackAndADeletedGroupRemovesNothing(t *testing.T) {
	t.Parallel()
	s := newSource(t, v1alpha1.LocalNamespace, "comeback")
	group := &v1alpha1.ClusterGroup{ObjectMeta: metav1.ObjectMeta{Namespace: s.key.Namespace, Name: s.name}}
	group.Spec.Selector = &metav1.LabelSelector{}
	must.OK(t, s.box.Hub.Client.Create(t.Context(), group))
	s.push(s.app("web", "one"))
	s.create(v1alpha1.GitRepoSpec{Targets: []v1alpha1.Target{{Criteria: v1alpha1.Criteria{ClusterGroup: group.Name}}}})
	s.awaitReady(1)
	uid := func() string {
		return tool(t, "kubectl", "get", "--namespace", s.name, "configmap/web", "--ignore-not-found", "-o", "jsonpath={.metadata.uid}")
	}
	first := uid()
	must.OK(t, s.box.Hub.Client.Delete(t.Context(), s.bundles()["web"]))
	wait.For(t, "the ConfigMap to be made anew", func() error {
		if now := uid(); now == "" || now == first {
			return fmt.Errorf("its UID is %q", now)
		}
		return nil
	})
	s.awaitReady(1)

	must.OK(t, s.box.Hub.Client.Delete(t.Context(), group))
	s.awaitProblem(v1alpha1.ReasonClusterGroupMissing)
	flush(t, s.key.Namespace, "comeback-flush")
	s.wantUntouched()
}

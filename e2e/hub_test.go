package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/sandbox"
	"github.com/fleet/fleet/internal/testbed/wait"
)

func records(t *testing.T, namespace string) []v1alpha1.ClusterRecord {
	t.Helper()
	var list v1alpha1.ClusterRecordList
	must.OK(t, shared.Hub.Client.List(t.Context(), &list, client.InNamespace(namespace)))
	return list.Items
}

// entries returns the entries of all records in a namespace, or in all.
func entries(t *testing.T, namespace string) (all []v1alpha1.Entry) {
	t.Helper()
	for _, record := range records(t, namespace) {
		all = append(all, record.Spec.Entries...)
	}
	return all
}

// newNamespace makes a namespace on the hub, and starts its deletion when the test ends.
func newNamespace(t *testing.T, name string) *corev1.Namespace {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	must.OK(t, useSandbox(t).Hub.Client.Create(t.Context(), namespace))
	t.Cleanup(func() { must.OK(t, client.IgnoreNotFound(shared.Hub.Client.Delete(context.Background(), namespace))) })
	return namespace
}

// beatOnce stands in for an agent that reports once, and is then cut off.
func beatOnce(t *testing.T, cluster *v1alpha1.Cluster) {
	t.Helper()
	wait.For(t, "the namespace of "+cluster.Name, func() error {
		if must.OK(t, shared.Hub.Client.Get(t.Context(), client.ObjectKeyFromObject(cluster), cluster)); cluster.Status.Namespace == "" {
			return errors.New("it has none")
		}
		return nil
	})
	must.OK(t, shared.Hub.Client.Create(t.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Status.Namespace, Name: v1alpha1.AgentName},
		Spec:       coordinationv1.LeaseSpec{RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(1))},
	}))
}

func label(t *testing.T, cluster *sandbox.Cluster, label string) {
	t.Helper()
	tool(t, "kubectl", "--namespace", cluster.ID.Namespace, "label", "clusters.fleet.cattle.io", cluster.ID.Name, label)
}

func awaitGone(t *testing.T, cluster *sandbox.Cluster, key client.ObjectKey, object client.Object) {
	t.Helper()
	wait.For(t, fmt.Sprintf("%T %s to leave %s", object, key, cluster.Name), func() error {
		if err := cluster.Client.Get(context.Background(), key, object); err != nil {
			return client.IgnoreNotFound(err)
		}
		return fmt.Errorf("it is there, with the finalizers %v", object.GetFinalizers())
	})
}

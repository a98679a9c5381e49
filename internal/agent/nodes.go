package agent

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/fleet/fleet/internal/agent/informer"
)

// nodes follows the cluster's nodes, and keeps of each only whether it is Ready.
type nodes struct{ *informer.Informer }

func watchNodes(core corev1client.CoreV1Interface, failed func(error)) nodes {
	return nodes{informer.New(core.Nodes(), informer.Options{
		Example: &corev1.Node{}, Failed: failed, Changed: func(informer.Event) {},
		Trim: func(object metav1.Object) {
			if node, ok := object.(*corev1.Node); ok {
				ready := slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
					return c.Type != corev1.NodeReady || c.Status != corev1.ConditionTrue
				})
				node.Labels, node.Annotations, node.Spec, node.Status = nil, nil, corev1.NodeSpec{}, corev1.NodeStatus{Conditions: ready}
			}
		},
	})}
}

// count waits for the first list, until ctx ends.
func (n nodes) count(ctx context.Context) (ready, all int32) {
	_ = n.Wait(ctx) // Until then there are none.
	for _, item := range n.List() {
		all++
		if node, ok := item.(*corev1.Node); ok && len(node.Status.Conditions) > 0 {
			ready++
		}
	}
	return ready, all
}

// Package incumbent keeps our programs from running beside Rancher Fleet's. Two controllers would fight over the same
// objects, and Rancher Fleet's agent uninstalls a release whose BundleDeployment is gone. It also tells which of a
// hub's objects are still as Rancher Fleet stored them.
package incumbent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/fleet/fleet/api/v1alpha1"
)

const (
	// leaderLeaseMark is in the name of the Lease of each of Rancher Fleet's controllers, and of each shard's.
	leaderLeaseMark = "-leader-election-shard"
	// ourPodAnnotation is on every agent's pod that our chart or controller describes.
	ourPodAnnotation = "fleet.cattle.io/installation"
	checkInterval    = time.Second
)

// ManagedByChart is the value of [v1alpha1.ClusterManagementLabel] on the Cluster local that Rancher Fleet left, whose
// new agent the fleet chart runs.
const ManagedByChart = "fleet-chart"

// ErrRunning means that one of Rancher Fleet's programs runs.
var ErrRunning = errors.New("it has not stopped")

// Held reports whether a Lease has a holder, and has not expired.
func Held(lease *coordinationv1.Lease, now time.Time) bool {
	spec := lease.Spec
	return spec.HolderIdentity != nil && *spec.HolderIdentity != "" && spec.RenewTime != nil && spec.LeaseDurationSeconds != nil &&
		now.Before(spec.RenewTime.Add(time.Duration(*spec.LeaseDurationSeconds)*time.Second))
}

// CheckControllers returns an [ErrRunning] if one of Rancher Fleet's controllers holds any of the Leases.
func CheckControllers(leases []coordinationv1.Lease) error {
	for i := range leases {
		if lease := &leases[i]; strings.Contains(lease.Name, leaderLeaseMark) && Held(lease, time.Now()) {
			return fmt.Errorf("the Lease %s/%s is held by Rancher Fleet, so %w; scale its Deployments fleet-controller, gitjob and helmops to 0",
				lease.Namespace, lease.Name, ErrRunning)
		}
	}
	return nil
}

// AwaitControllers returns once none of Rancher Fleet's controllers leads in namespace, or with the error of ctx.
func AwaitControllers(ctx context.Context, config *rest.Config, namespace string, log *slog.Logger) error {
	client, err := coordinationclient.NewForConfig(config)
	if err != nil {
		return fmt.Errorf("connect to %s: %w", config.Host, err)
	}
	return await(ctx, log, func(ctx context.Context) error {
		leases, err := client.Leases(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return fmt.Errorf("look for Rancher Fleet's Leases: %w", err)
		}
		return CheckControllers(leases.Items)
	})
}

// AwaitAgent returns once no pod of Rancher Fleet's agent is left in namespace, or with the error of ctx.
func AwaitAgent(ctx context.Context, client corev1client.PodsGetter, namespace string, log *slog.Logger) error {
	return await(ctx, log, func(ctx context.Context) error {
		pods, err := client.Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: "app=" + v1alpha1.AgentName})
		if err != nil {
			return fmt.Errorf("look for Rancher Fleet's agent: %w", err)
		}
		for _, pod := range pods.Items {
			ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
			if !ended && !metav1.HasAnnotation(pod.ObjectMeta, ourPodAnnotation) {
				return fmt.Errorf("the pod %s/%s is Rancher Fleet's agent, and %w; if this lasts, delete its Deployment or StatefulSet",
					namespace, pod.Name, ErrRunning)
			}
		}
		return nil
	})
}

// await repeats check until it passes, and logs each new cause once.
func await(ctx context.Context, log *slog.Logger, check func(context.Context) error) error {
	var logged string
	return wait.PollUntilContextCancel(ctx, checkInterval, true, func(ctx context.Context) (bool, error) {
		err := check(ctx)
		if err != nil && ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			log.Warn("not starting yet", "cause", err)
		}
		return err == nil, nil
	})
}

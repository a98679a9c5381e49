// Package registration lets clusters join and leave a hub. It gives each Cluster a namespace, turns registration
// tokens into Secrets, and answers an agent's registration with a credential for that namespace alone. It installs
// the agent where a Cluster has a kubeconfig, and gives running agents their orders: pace, CA and upgrades.
package registration

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
)

// The ClusterRoles that the chart holds, and that the controller may bind.
const (
	agentRole   = "fleet-cluster-agent"
	requestRole = "fleet-registration-request"
	grantRole   = "fleet-registration-grant"
)

// Add makes mgr run the reconcilers. It tells report why a Cluster's namespace cannot be made.
func Add(mgr manager.Manager, options Options, report func(cluster types.NamespacedName, err error)) error {
	if err := options.check(); err != nil {
		return err
	}
	h := hub{Client: mgr.GetClient(), live: mgr.GetAPIReader()}
	ca, err := newAuthority(h, options)
	if err != nil {
		return err
	}
	return errors.Join(
		mgr.Add(ca),
		(&clusterReconciler{hub: h, report: report}).addTo(mgr),
		(&tokenReconciler{hub: h, options: options, ca: ca}).addTo(mgr),
		(&requestReconciler{hub: h, namespace: options.Namespace, ignoreLabels: options.IgnoreAgentLabels}).addTo(mgr),
		(&importReconciler{hub: h, options: options}).addTo(mgr),
		addLocal(mgr, h, options),
		(&ordersReconciler{hub: h, options: options, ca: ca}).addTo(mgr),
	)
}

// retryPause spaces the attempts at a failure that a condition shows. It is as long as the failure has lasted, so it
// doubles, up to two minutes.
func retryPause(list []v1alpha1.Condition, conditionType string) time.Duration {
	since, _ := time.Parse(time.RFC3339, conditions.Get(list, conditionType).LastTransitionTime)
	return min(max(time.Since(since), time.Second), 2*time.Minute)
}

// finish turns a step's outcome into a result. Losing a race to a newer version is no error, only cause to look again.
func finish(again time.Duration, err error) (reconcile.Result, error) {
	switch {
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err):
		return reconcile.Result{RequeueAfter: 200 * time.Millisecond}, nil
	case errors.Is(err, context.Canceled):
		// The program is stopping.
		return reconcile.Result{}, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: again}, nil
}

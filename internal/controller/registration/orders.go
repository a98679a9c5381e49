package registration

import (
	"context"
	"encoding/json"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/optimistic"
	"github.com/fleet/fleet/internal/protocol"
)

// DefaultBeatsPerSecond leaves room under 50 a second for the agents' jitter and restarts.
const DefaultBeatsPerSecond = 40

const (
	// usualInterval is the agents' own. The hub orders only longer ones.
	usualInterval = 30 * time.Second
	// longestInterval keeps three missed beats within the hour for which a Lease is believed.
	longestInterval = 16 * time.Minute
)

// ordersReconciler keeps each agent's orders on its Lease. Only a heartbeat prompts it, so a change for all agents
// spreads over one interval, and no cluster that is away is given a turn to upgrade. It has one worker, which owns
// the maps.
type ordersReconciler struct {
	hub
	options Options
	ca      *authority

	// agents and upgrading are sets of clusters' namespaces.
	agents, upgrading map[string]bool
}

func (r *ordersReconciler) addTo(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).Named("agent-orders").For(&coordinationv1.Lease{}).Complete(r)
}

// survey finds the upgrades that an earlier leader began, before any other may.
func (r *ordersReconciler) survey(ctx context.Context) error {
	var leases coordinationv1.LeaseList
	if err := r.List(ctx, &leases, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	r.agents, r.upgrading = map[string]bool{}, map[string]bool{}
	for i := range leases.Items {
		lease := &leases.Items[i]
		r.agents[lease.Namespace] = true
		if orders, _ := readLease(lease); orders.Image != "" {
			r.upgrading[lease.Namespace] = true
		}
	}
	return nil
}

// readLease takes what is unreadable for empty.
func readLease(lease *coordinationv1.Lease) (orders protocol.AgentOrders, report v1alpha1.AgentReport) {
	_ = json.Unmarshal([]byte(lease.Annotations[protocol.AgentOrdersAnnotation]), &orders)
	_ = json.Unmarshal([]byte(lease.Annotations[protocol.AgentReportAnnotation]), &report)
	return orders, report
}

func (r *ordersReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if r.agents == nil {
		if err := r.survey(ctx); err != nil {
			return finish(0, err)
		}
	}
	home, lease := request.Namespace, &coordinationv1.Lease{}
	err := r.Get(ctx, request.NamespacedName, lease)
	if client.IgnoreNotFound(err) != nil {
		return finish(0, err)
	}
	cluster, found := r.clusterAt(ctx, home)
	if apierrors.IsNotFound(err) || !found {
		delete(r.agents, home)
		delete(r.upgrading, home)
		return finish(0, nil)
	}
	r.agents[home] = true
	old, report := readLease(lease)
	next := protocol.AgentOrders{
		HeartbeatSeconds: pace(len(r.agents), r.options.BeatsPerSecond, old.HeartbeatSeconds),
		CA:               old.CA,
		Image:            r.turn(home, cluster, report),
		Fallback:         report.ShortCredential,
	}
	if digest := r.ca.published.Load(); digest != nil {
		next.CA = *digest
	}
	if next.Fallback && !old.Fallback {
		if err := r.create(ctx, fallbackSecret(home)); err != nil {
			return finish(0, err)
		}
	}
	if next == old {
		return finish(0, nil)
	}
	return finish(0, r.order(ctx, lease, next))
}

func (r *ordersReconciler) order(ctx context.Context, lease *coordinationv1.Lease, orders protocol.AgentOrders) error {
	encoded, err := json.Marshal(orders)
	if err != nil {
		return err
	}
	patch := optimistic.MergeFrom(lease.DeepCopy())
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, protocol.AgentOrdersAnnotation, string(encoded))
	return r.Patch(ctx, lease, patch)
}

// turn returns the image that an agent is to upgrade to now, if any. A cluster keeps its turn until the new agent has
// reported, so an image that cannot start goes no further than the first few clusters.
func (r *ordersReconciler) turn(home string, cluster *v1alpha1.Cluster, report v1alpha1.AgentReport) string {
	image, has := imageFor(cluster, r.options.AgentImage), r.upgrading[home]
	managed := !cluster.Spec.Paused && !metav1.HasLabel(cluster.ObjectMeta, v1alpha1.NonManagedAgentLabel) &&
		!metav1.HasLabel(cluster.ObjectMeta, v1alpha1.ClusterManagementLabel)
	switch {
	case image == "" || r.options.UpgradesAtOnce == 0 || !managed:
	case has && report.Upgrading:
		return image
	case report.Image == "" || report.Image == image:
	case has || len(r.upgrading) < r.options.UpgradesAtOnce && !cluster.Status.Agent.Offline:
		r.upgrading[home] = true
		return image
	}
	delete(r.upgrading, home)
	return ""
}

// pace returns the heartbeat interval, in seconds, that holds so many agents to a rate; 0 leaves them their own. It
// moves in doublings, and comes down late, so that a fleet of nearly constant size is not told anew.
func pace(agents int, rate float64, current int32) int32 {
	if rate == 0 {
		return 0
	}
	needed, interval := float64(agents)/rate, usualInterval
	for interval.Seconds() < needed && interval < longestInterval {
		interval *= 2
	}
	switch seconds := int32(interval.Seconds()); {
	case current == 2*seconds && needed > 0.8*interval.Seconds():
		return current
	case interval == usualInterval:
		return 0
	default:
		return seconds
	}
}

// fallbackSecret has Kubernetes issue a token that lasts as long as the agent's service account.
func fallbackSecret(home string) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: managedMeta(home, protocol.FallbackSecret), Type: corev1.SecretTypeServiceAccountToken}
	secret.Annotations = map[string]string{corev1.ServiceAccountNameKey: v1alpha1.AgentName}
	return secret
}

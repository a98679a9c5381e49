package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/incumbent"
	"github.com/fleet/fleet/internal/text"
)

const (
	// invitedAnnotation on a Cluster says that a move has let one agent register, so that no later run lets another.
	invitedAnnotation = "fleet.cattle.io/migration-invited"
	pollInterval      = 500 * time.Millisecond
	// DefaultTimeout is how long one cluster is waited for.
	DefaultTimeout = 10 * time.Minute
)

// ErrNotMoved means that a cluster did not move in time. Nothing of Rancher Fleet's was deleted for it.
var ErrNotMoved = errors.New("it has not moved")

// Mover moves clusters to our agent, on a hub where our controller and builder have replaced Rancher Fleet's.
type Mover struct {
	// Hub must have no cache.
	Hub client.Client
	// SystemNamespace is where the controllers run. The default is cattle-fleet-system.
	SystemNamespace string
	// Timeout is how long one cluster is waited for. The default is [DefaultTimeout].
	Timeout time.Duration
	// Keep deletes nothing of Rancher Fleet's, which leaves the way back open.
	Keep bool
	// LeaveUnadopted goes on although some of a cluster's releases are not adopted.
	LeaveUnadopted bool
	// Progress is told each step, and what is being waited for. It is required.
	Progress func(line string)
}

// Move moves the named clusters in order, or else all, and stops at the first that does not move. Once no cluster
// needs them, it deletes the objects of Rancher Fleet's that clusters share.
func (m Mover) Move(ctx context.Context, named []client.ObjectKey) error {
	if err := m.checkHub(ctx); err != nil {
		return err
	}
	clusters, err := m.clusters(ctx, named)
	if err != nil {
		return err
	}
	if err := m.completeBundles(ctx); err != nil {
		return err
	}
	for _, cluster := range clusters {
		if err := m.moveCluster(ctx, cluster); err != nil {
			return fmt.Errorf("the Cluster %s: %w", client.ObjectKeyFromObject(cluster), err)
		}
	}
	if m.Keep {
		return nil
	}
	return m.clearHub(ctx)
}

func (m Mover) say(format string, args ...any) {
	m.Progress(text.Printable(fmt.Sprintf(format, args...)))
}

func (m Mover) checkHub(ctx context.Context) error {
	var leases coordinationv1.LeaseList
	if err := m.Hub.List(ctx, &leases, client.InNamespace(cmp.Or(m.SystemNamespace, v1alpha1.SystemNamespace))); err != nil {
		return fmt.Errorf("read the hub: %w", err)
	}
	if err := incumbent.CheckControllers(leases.Items); err != nil {
		return err
	}
	if err := m.Hub.List(ctx, &v1alpha1.ClusterRecordList{}, client.Limit(1)); err != nil {
		return fmt.Errorf("list the ClusterRecords: %w; upgrade the charts fleet-crd and fleet first", err)
	}
	return nil
}

func (m Mover) clusters(ctx context.Context, named []client.ObjectKey) ([]*v1alpha1.Cluster, error) {
	if len(named) == 0 {
		return all[*v1alpha1.Cluster](ctx, m.Hub, &v1alpha1.ClusterList{})
	}
	clusters := make([]*v1alpha1.Cluster, len(named))
	for i, key := range named {
		clusters[i] = &v1alpha1.Cluster{}
		if err := m.Hub.Get(ctx, key, clusters[i]); err != nil {
			return nil, fmt.Errorf("read the Cluster %s: %w; check its name and --namespace", key, err)
		}
	}
	return clusters, nil
}

// completeBundles gives each Bundle that no source will build again the values from its Secret.
func (m Mover) completeBundles(ctx context.Context) error {
	bundles, err := all[*v1alpha1.Bundle](ctx, m.Hub, &v1alpha1.BundleList{})
	if err != nil {
		return err
	}
	for _, b := range bundles {
		if b.Spec.ValuesHash == "" || incumbent.DeploysAgent(b) || b.Labels[v1alpha1.HelmOpNameLabel] != "" {
			continue
		}
		if repo, err := gitRepoOf(ctx, m.Hub, b); err != nil {
			return fmt.Errorf("read the GitRepo of the Bundle %s: %w", client.ObjectKeyFromObject(b), err)
		} else if repo != nil {
			continue
		}
		if err := m.complete(ctx, b); err != nil {
			return fmt.Errorf("the Bundle %s: %w; write it again with fleet apply, or delete it", client.ObjectKeyFromObject(b), err)
		}
	}
	return nil
}

func (m Mover) complete(ctx context.Context, b *v1alpha1.Bundle) error {
	err := m.change(ctx, b, func() error {
		spec, err := withValues(ctx, m.Hub, b)
		if err == nil {
			b.Spec = *spec
		}
		return err
	})
	if err == nil {
		m.say("the Bundle %s now holds its Helm values", client.ObjectKeyFromObject(b))
	}
	return err
}

func (m Mover) moveCluster(ctx context.Context, cluster *v1alpha1.Cluster) error {
	key := client.ObjectKeyFromObject(cluster)
	deployments, err := deploymentsIn(ctx, m.Hub, home(cluster))
	if err != nil {
		return err
	}
	lease, err := m.heartbeat(ctx, cluster)
	if err != nil {
		return err
	}
	switch {
	case len(deployments) == 0 && lease != nil && !metav1.HasAnnotation(cluster.ObjectMeta, invitedAnnotation):
		return nil // It was never Rancher Fleet's.
	case len(deployments) == 0 && lease == nil && cluster.Status.Agent.LastSeen == nil:
		return nil // It has never had an agent.
	case lease == nil:
		if err := m.invite(ctx, cluster); err != nil {
			return err
		}
	}
	if err := m.await(ctx, cluster, deployments); err != nil {
		return err
	}
	if !m.Keep {
		if err := m.clearCluster(ctx, cluster, deployments); err != nil {
			return err
		}
	}
	m.say("%s has moved", key)
	return nil
}

// heartbeat returns the Lease of our agent, or nil if that has never reported.
func (m Mover) heartbeat(ctx context.Context, cluster *v1alpha1.Cluster) (*coordinationv1.Lease, error) {
	lease := &coordinationv1.Lease{}
	err := m.Hub.Get(ctx, client.ObjectKey{Namespace: home(cluster), Name: v1alpha1.AgentName}, lease)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return lease, err
}

// invite lets one agent register. If the Cluster has a kubeconfig, the controller then installs it.
func (m Mover) invite(ctx context.Context, cluster *v1alpha1.Cluster) error {
	return m.change(ctx, cluster, func() error {
		if !metav1.HasAnnotation(cluster.ObjectMeta, invitedAnnotation) {
			metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, invitedAnnotation, "true")
			metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, v1alpha1.AllowRegistrationAnnotation, "true")
		}
		return nil
	})
}

func (m Mover) await(ctx context.Context, cluster *v1alpha1.Cluster, deployments []*deployment) error {
	var last string
	// A request is left its own time, so that the timeout always has a cause to give.
	err := wait.PollUntilContextTimeout(ctx, pollInterval, cmp.Or(m.Timeout, DefaultTimeout), true, func(context.Context) (bool, error) {
		awaited, err := m.awaited(ctx, cluster, deployments)
		if awaited != "" && awaited != last {
			last = awaited
			m.say("%s: waiting for %s", client.ObjectKeyFromObject(cluster), awaited)
		}
		return awaited == "", err
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		return fmt.Errorf("%w, and is waiting for %s; then run this again", ErrNotMoved, last)
	}
	return err
}

// awaitedAgent says who is to install a cluster's new agent.
func awaitedAgent(cluster *v1alpha1.Cluster) string {
	namespace := cmp.Or(cluster.Status.Agent.Namespace, v1alpha1.SystemNamespace)
	switch manager, managed := cluster.Labels[v1alpha1.ClusterManagementLabel]; {
	case manager == incumbent.ManagedByChart:
		return "the agent that the fleet chart runs; if this lasts, see the log of the Deployment fleet-agent, and that bootstrap.agentNamespace is " + namespace
	case cluster.Spec.KubeConfigSecret != "" && !managed:
		return "the agent that the hub installs; if this lasts, see the Cluster's Imported condition"
	}
	return fmt.Sprintf("its new agent; install the fleet-agent chart in %s there, with the values from: fleet cluster token -n %s --client-id %s",
		namespace, cluster.Namespace, cluster.Spec.ClientID)
}

// awaited says what keeps a cluster from having moved, or nothing.
func (m Mover) awaited(ctx context.Context, cluster *v1alpha1.Cluster, deployments []*deployment) (string, error) {
	lease, err := m.heartbeat(ctx, cluster)
	switch {
	case err != nil:
		return "", err
	case lease == nil:
		return awaitedAgent(cluster), nil
	case m.LeaveUnadopted:
		return "", nil
	}
	records, err := all[*v1alpha1.ClusterRecord](ctx, m.Hub, &v1alpha1.ClusterRecordList{}, client.InNamespace(home(cluster)))
	if err != nil {
		return "", err
	}
	var unadopted []string
	for _, d := range deployments {
		if cause := whyUnadopted(records, d.bundle().String()); cause != "" && !d.deploysAgent(cluster) {
			unadopted = append(unadopted, fmt.Sprintf("%s (%s)", d.bundle(), cause))
		}
	}
	if len(unadopted) == 0 {
		return "", nil
	}
	return "the adoption of " + text.Some(unadopted) + "; if this lasts, see fleet explain, or give --leave-unadopted", nil
}

// whyUnadopted returns nothing if the agent has answered a bundle's entry with a release of its own.
func whyUnadopted(records []*v1alpha1.ClusterRecord, bundle string) string {
	for _, record := range records {
		i := slices.IndexFunc(record.Spec.Entries, func(entry v1alpha1.Entry) bool { return entry.Bundle == bundle && !entry.Remove })
		if i < 0 {
			continue
		}
		for _, line := range record.Status.Entries {
			switch {
			case line.Bundle != bundle || line.Stamp != record.Spec.Entries[i].Stamp:
			case line.State == v1alpha1.StateWaitApplied || line.State == v1alpha1.StateErrApplied || line.Reason == v1alpha1.ReasonAdoptionDiffers:
				return cmp.Or(string(line.Reason), string(line.State))
			default:
				return ""
			}
		}
		return "no answer yet"
	}
	return "not sent"
}

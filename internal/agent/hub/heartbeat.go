package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/protocol"
)

const (
	// missedBeats is how many intervals a Lease outlasts, and shortestLease allows for a slow hub.
	missedBeats   = 3
	shortestLease = 10 * time.Second
	// slowestPace bounds the interval that a hub can order.
	slowestPace = 20 * time.Minute
)

// Orders returns what the hub said in its answer to the last heartbeat.
func (c *Connection) Orders() protocol.AgentOrders { return *c.orders.Load() }

func (c *Connection) takeOrders(lease *coordinationv1.Lease) {
	var orders protocol.AgentOrders
	_ = json.Unmarshal([]byte(lease.Annotations[protocol.AgentOrdersAnnotation]), &orders) // What is unreadable orders nothing.
	if *c.orders.Swap(&orders) != orders {
		select {
		case c.ordered <- struct{}{}:
		default:
		}
	}
}

// Beat renews the agent's Lease with what report returns, every least or as seldom as the hub orders. It returns
// ctx's error or [ErrRevoked].
func (c *Connection) Beat(ctx context.Context, least time.Duration, report func(context.Context) v1alpha1.AgentReport) error {
	beating := &trouble{log: c.log, step: "send a heartbeat"}
	for {
		// The pause is the one that this beat promises, whatever its answer orders.
		orders := c.Orders()
		pause := max(least, min(time.Duration(orders.HeartbeatSeconds)*time.Second, slowestPace))
		err := c.beat(ctx, max(missedBeats*pause, shortestLease), report)
		if apierrors.IsUnauthorized(err) {
			return ErrRevoked
		}
		if beating.note(ctx, err); err != nil {
			pause = min(beating.pause, pause)
		} else if image := c.Orders().Image; image != "" && image != orders.Image {
			// Other clusters wait for this turn to end.
			pause = min(time.Second, pause)
		}
		if err := sleep(ctx, wait.Jitter(pause*9/10, 0.2)); err != nil {
			return err
		}
	}
}

func (c *Connection) beat(ctx context.Context, lasts time.Duration, report func(context.Context) v1alpha1.AgentReport) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	said, credential := report(ctx), c.credential.Load()
	said.ShortCredential, said.InsecureSkipTLSVerify = credential.needsFallback(), credential.InsecureSkipTLSVerify
	encoded, err := json.Marshal(said)
	if err != nil {
		return err
	}
	c.lease, err = c.storeLease(ctx, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Name:        v1alpha1.AgentName,
			Annotations: map[string]string{protocol.AgentReportAnnotation: string(encoded)},
		},
		Spec: coordinationv1.LeaseSpec{
			// This tells the hub that the registration has served.
			HolderIdentity:       new(cmp.Or(credential.Registration, v1alpha1.AgentName)),
			LeaseDurationSeconds: new(int32(lasts.Seconds())),
			RenewTime:            new(metav1.NowMicro()),
		},
	})
	if err != nil {
		c.lease = nil
		return err
	}
	if c.takeOrders(c.lease); c.Beaten != nil {
		c.Beaten()
	}
	return nil
}

// storeLease prefers an update, which spares the hub the work of applying a patch. That must start from the stored
// Lease, to which the hub may have added orders.
func (c *Connection) storeLease(ctx context.Context, lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	switch {
	case c.lease == nil:
	case c.lease.ResourceVersion == "":
		if created, err := c.leases.Create(ctx, lease, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
			return created, err
		}
	default:
		next := c.lease
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, protocol.AgentReportAnnotation, lease.Annotations[protocol.AgentReportAnnotation])
		// One empty entry stops the API server from tracking who owns which field.
		next.Spec, next.ManagedFields = lease.Spec, []metav1.ManagedFieldsEntry{{}}
		if updated, err := c.leases.Update(ctx, next, metav1.UpdateOptions{}); !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return updated, err
		}
	}
	return patchOrCreate(ctx, c.leases, lease)
}

package chaos

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/chaos/referee"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// proveChecks breaks each rule on the hub's own cluster, and fails unless the referee objects. It leaves the rig spoilt.
func (r *rig) proveChecks(ctx context.Context, forgeries *forger) error {
	ctx, cancel := context.WithTimeout(ctx, wait.Timeout)
	defer cancel()
	var objections sync.Map
	r.watch.objected.Store(new(func(err error) {
		if violation, ok := errors.AsType[*referee.ViolationError](err); ok {
			objections.LoadOrStore(violation.Rule, violation.Detail)
		} else {
			r.fail(err)
		}
	}))
	prove := func(rule referee.Rule, breach func() error) error {
		objections.Delete(rule)
		return wait.Until(ctx, func() error {
			if detail, objected := objections.Load(rule); objected {
				r.say("Broken on purpose, and noticed: %s (%s)", rule, detail)
				return nil
			}
			return errors.Join(breach(), fmt.Errorf("the rule that %s was broken on purpose, and the referee has not objected", rule))
		})
	}

	hub, builder := r.servers[0], r.programs[1]
	hub.agent.Lock()
	hub.agent.Stop()
	next := maps.Clone(r.author.apps)
	next[steadyApp] = r.author.nextVersion()
	config := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: referee.Name, Name: steadyApp}}
	err := errors.Join(
		r.author.commit(ctx, next),
		prove(referee.NoFalseReady, func() error { return hub.claimReady(ctx) }),
		prove(referee.NoGoingBack, func() error {
			return hub.Client.Patch(ctx, config, client.RawPatch(client.Merge.Type(), []byte(`{"data":{"version":"1"}}`)))
		}),
		prove(referee.NoUnaskedLoss, func() error { return hub.Client.Delete(ctx, config) }),
	)
	if err == nil && r.checkClusters(ctx) == nil {
		err = errors.New("a cluster that lacks an object is said to match git")
	}
	builder.Lock()
	defer builder.Unlock()
	builder.Stop()
	hub.agent.Args = append(hub.agent.Args, "--insecure-skip-verify")
	hub.agent.Unlock()
	if err = errors.Join(err, forgeries.plant(ctx, forgeries.kinds[0], hub.ID.Namespace)); err != nil {
		return err
	}
	return prove(referee.OnlyVerified, func() error { return nil })
}

// claimReady answers Ready to each of the hub's own entries, in its agent's place.
func (s *server) claimReady(ctx context.Context) error {
	var records v1alpha1.ClusterRecordList
	err := s.Client.List(ctx, &records, client.InNamespace(s.HubNamespace))
	for _, record := range records.Items {
		record.Status.Entries = nil
		for _, entry := range record.Spec.Entries {
			record.Status.Entries = append(record.Status.Entries, v1alpha1.EntryStatus{Bundle: entry.Bundle, Stamp: entry.Stamp, State: v1alpha1.StateReady})
		}
		err = errors.Join(err, s.Client.Status().Update(ctx, &record))
	}
	return err
}

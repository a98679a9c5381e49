package chaos

import (
	"context"
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/chaos/referee"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// proveChecks breaks each rule on the last cluster, and fails unless the referee objects. It leaves the rig spoilt.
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

	victim := r.servers[len(r.servers)-1]
	victim.agent.Lock()
	victim.agent.Stop()
	config := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: referee.Name, Name: steadyApp}}
	err := errors.Join(
		r.proveFinalCheck(ctx, victim),
		r.author.edit(ctx, r.author.mend),
		prove(referee.NoFalseReady, func() error { return r.claimReady(ctx, victim) }),
		prove(referee.NoGoingBack, func() error {
			return victim.Client.Patch(ctx, config, client.RawPatch(client.Merge.Type(), []byte(`{"data":{"version":"1"}}`)))
		}),
		prove(referee.NoUnaskedLoss, func() error { return victim.Client.Delete(ctx, config) }),
	)
	r.builder.Lock()
	defer r.builder.Unlock()
	r.builder.Stop()
	objections.Delete(referee.OnlyVerified)
	victim.agent.Unlock()
	if err = errors.Join(err, forgeries.awaitRefusal(ctx, victim.ID.Namespace)); err != nil {
		return err
	}
	if detail, objected := objections.Load(referee.OnlyVerified); objected {
		return fmt.Errorf("an agent that verifies has applied a forgery: %s", detail)
	}

	victim.agent.Lock()
	victim.agent.Stop()
	victim.agent.Args = append(victim.agent.Args, "--insecure-skip-verify")
	victim.agent.Unlock()
	// Whichever forgery the agent meets first breaks the rule, so an objection may come before this one is planted.
	return prove(referee.OnlyVerified, sync.OnceValue(func() error { return forgeries.plant(ctx, forgeries.kinds[0], victim.ID.Namespace) }))
}

// proveFinalCheck deletes one object from a cluster that matches git. No other rule guards that object, and the hub
// still says that all is Ready.
func (r *rig) proveFinalCheck(ctx context.Context, s *server) error {
	name := fmt.Sprint(steadyApp, "-", r.author.apps[steadyApp].Number)
	if err := s.Client.Delete(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: referee.Name, Name: name}}); err != nil {
		return err
	}
	err := r.checkSettled(ctx)
	if differences := r.referee.Differences(s.Name); err != nil && len(differences) > 0 {
		r.say("Broken on purpose, and noticed: every cluster matches git (on %s, %s)", s.Name, differences[0])
		return nil
	}
	return errors.Join(fmt.Errorf("%s lacks the ConfigMap %s, and is not said to differ from git", s.Name, name), err)
}

// claimReady answers Ready to each of a cluster's entries, in its agent's place.
func (r *rig) claimReady(ctx context.Context, s *server) error {
	var records v1alpha1.ClusterRecordList
	err := r.box.Hub.Client.List(ctx, &records, client.InNamespace(s.HubNamespace))
	for _, record := range records.Items {
		record.Status.Entries = nil
		for _, entry := range record.Spec.Entries {
			record.Status.Entries = append(record.Status.Entries, v1alpha1.EntryStatus{Bundle: entry.Bundle, Stamp: entry.Stamp, State: v1alpha1.StateReady})
		}
		err = errors.Join(err, r.box.Hub.Client.Status().Update(ctx, &record))
	}
	return err
}

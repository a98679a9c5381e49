package agent

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/agent/hub"
)

// checkStamp refuses an entry that is older than the last one acted on, or is another with its stamp.
func (w *worker) checkStamp(ctx context.Context, entry hub.Entry) *setback {
	// A refusal is checked against the cluster each time, so that deleting the ConfigMap lifts it.
	if w.memory.Bundle == "" || !w.memory.admits(entry) {
		var held turn
		if err := held.take(ctx, w.session.recalls); err != nil {
			return ledgerSetback(err)
		}
		stored, err := w.session.ledger.load(ctx, w.bundle)
		if held.end(); err != nil {
			return ledgerSetback(err)
		}
		w.memory = stored
	}
	if w.memory.admits(entry) {
		return nil
	}
	return &setback{reason: v1alpha1.ReasonHubRewound, message: fmt.Sprintf(
		"the hub's entry for %s is no newer than another that this cluster has acted on, as after a restore from backup, so nothing is changed "+
			"until its source has been read again; if the Bundle has no source, bring its spec up to date and raise its spec.forceSyncGeneration; "+
			"if this lasts, check the source and the hub's clock", w.bundle)}
}

func ledgerSetback(err error) *setback {
	return &setback{reason: v1alpha1.ReasonReleaseFailed, message: err.Error() + "; check the cluster's API server and the agent's permissions"}
}

func (w *worker) remember(ctx context.Context, next memory) *setback {
	if reflect.DeepEqual(next, w.memory) {
		return nil
	}
	if err := w.session.ledger.save(ctx, next, w.memory == memory{Bundle: w.bundle}); err != nil {
		return ledgerSetback(err)
	}
	w.memory = next
	return nil
}

// checkWindow refuses to begin anything once the window in which the entry was granted has closed.
func checkWindow(entry hub.Entry) *setback {
	if entry.NotAfter == 0 || time.Now().Unix() < entry.NotAfter {
		return nil
	}
	return &setback{reason: v1alpha1.ReasonOffSchedule, final: true, message: fmt.Sprintf(
		"the window for changing %s closed before the agent could begin; it goes on in the Schedule's next window", entry.Bundle)}
}

// checkDependencies has an entry wait until this process has seen each of its dependencies in an accepted state.
func (s *session) checkDependencies(entry hub.Entry) *setback {
	var unmet, unchecked *setback
	for _, dependency := range entry.DependsOn {
		accepted := []string{string(v1alpha1.StateReady)}
		if len(dependency.AcceptedStates) > 0 {
			accepted = accepted[:0]
			for _, state := range dependency.AcceptedStates {
				accepted = append(accepted, string(state))
			}
		}
		waiting := &setback{reason: v1alpha1.ReasonWaitDependency, final: true, message: fmt.Sprintf(
			"%s waits for %s to be %s; if this lasts, see that bundle's status", entry.Bundle, dependency.Bundle, strings.Join(accepted, " or "))}
		other, found := s.records.Entry(dependency.Bundle)
		state, checked := s.stateOf(other)
		if !found || other.Remove || !slices.Contains(accepted, string(state)) {
			unmet = cmp.Or(unmet, waiting)
		} else if !checked {
			unchecked = cmp.Or(unchecked, waiting)
		}
	}
	return cmp.Or(unmet, unchecked)
}

// stateOf returns an entry's state. It is not checked if it is only what an earlier process left on the hub.
func (s *session) stateOf(entry hub.Entry) (state v1alpha1.State, checked bool) {
	if line, found := s.records.Reported(entry); found {
		return line.State, true
	}
	if line, found := s.records.StoredLine(entry); found {
		return line.State, false
	}
	return v1alpha1.StateWaitApplied, true
}

// checkDependents has a removal wait for those of the bundles that depend on it. Removals in a cycle go together.
func (s *session) checkDependents(entry hub.Entry) *setback {
	bundles := s.records.Bundles()
	slices.Sort(bundles)
	for _, bundle := range bundles {
		other, _ := s.records.Entry(bundle)
		if !other.Remove || !slices.ContainsFunc(other.DependsOn, func(d v1alpha1.EntryDependency) bool { return d.Bundle == entry.Bundle }) {
			continue
		}
		if state, _ := s.stateOf(other); state != v1alpha1.StateRemoved && !s.needs(entry.Bundle, bundle, map[string]bool{}) {
			return &setback{reason: v1alpha1.ReasonWaitDependency, final: true, message: fmt.Sprintf(
				"%s is uninstalled after %s, which depends on it; if this lasts, see that bundle's status", entry.Bundle, bundle)}
		}
	}
	return nil
}

// needs tells whether one bundle depends on another, directly or not.
func (s *session) needs(bundle, other string, visited map[string]bool) bool {
	visited[bundle] = true
	entry, _ := s.records.Entry(bundle)
	return slices.ContainsFunc(entry.DependsOn, func(d v1alpha1.EntryDependency) bool {
		return d.Bundle == other || !visited[d.Bundle] && s.needs(d.Bundle, other, visited)
	})
}

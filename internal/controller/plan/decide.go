// Package plan decides what a cluster's records should hold, and what state each entry is in. It does no I/O.
package plan

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/fleet/fleet/api/v1alpha1"
)

// Action is what to do with one bundle's entry in one cluster's records.
type Action uint8

// Actions.
const (
	// Keep leaves the entry, or its absence, as it is.
	Keep Action = iota
	// Grant writes the wanted entry under a new stamp.
	Grant
	// Remove marks the entry for removal.
	Remove
	// Drop deletes an entry whose removal the agent has confirmed.
	Drop
)

// Intent is what a Bundle asks of a cluster.
type Intent uint8

// Intents.
const (
	// Unknown means that there is no Bundle, or none that can be planned. That proves nothing, so nothing changes.
	Unknown Intent = iota
	// Wanted means that the cluster is targeted.
	Wanted
	// Unwanted means that it is not, or that the source withdrew the bundle.
	Unwanted
	// Deleted means that the Bundle is being deleted, or that a person has the release pruned. No pause holds that up.
	Deleted
)

// Presence is what is known of a cluster's agent.
type Presence uint8

// Presences.
const (
	NeverSeen Presence = iota
	Online
	Offline
)

// Hold is a cause for leaving an entry as it is. The zero value holds nothing.
type Hold struct {
	Reason  v1alpha1.Reason
	Message string
}

// Situation is all that bears on one bundle on one cluster.
type Situation struct {
	Intent Intent
	// Want is the entry to run, without a stamp. It counts only if Intent is Wanted.
	Want v1alpha1.Entry
	// Have is the entry in the records, and Line the agent's status line for the bundle. Either may be nil.
	Have *v1alpha1.Entry
	Line *v1alpha1.EntryStatus
	// Pause holds every change, GrantHold grants only, and RemovalHold removals only.
	Pause, GrantHold, RemovalHold Hold
	// Behind is set if Want is not from the Bundle's target revision, and says why.
	Behind Hold
	// Restamp says that the agent will not act on Have as it is stamped, so that it must be written again.
	Restamp bool
	Agent   Presence
}

// Outcome is the state of one bundle on one cluster. Its State is empty if the cluster has nothing to do with it.
type Outcome struct {
	State   v1alpha1.State
	Reason  v1alpha1.Reason
	Message string
}

// Messages about a cluster's agent, which the Cluster's own status shares.
const (
	OfflineMessage   = "the agent's heartbeat has stopped, so the state is unknown; check that the cluster runs and that its agent can reach the hub"
	NeverSeenMessage = "no agent has registered for this cluster yet; install one with a ClusterRegistrationToken's values"
)

// Decide returns what to do, and the state until that is done.
func Decide(s Situation) (Action, Outcome) {
	action, outcome := decide(s)
	switch {
	case outcome.State == "":
	case s.Agent == Offline:
		outcome = Outcome{v1alpha1.StateOffline, v1alpha1.ReasonOffline, OfflineMessage}
	case s.Agent == NeverSeen:
		outcome = Outcome{v1alpha1.StateWaitApplied, v1alpha1.ReasonWaitCheckIn, NeverSeenMessage}
	}
	return action, outcome
}

func decide(s Situation) (Action, Outcome) {
	if s.Intent == Wanted {
		return decideWanted(s)
	}
	switch {
	case s.Have == nil:
		return Keep, Outcome{}
	case s.Have.Remove && answered(s) && s.Line.State == v1alpha1.StateRemoved:
		return Drop, Outcome{}
	case s.Have.Remove && s.Restamp && s.Pause == Hold{}:
		return Remove, removing()
	case s.Have.Remove || s.Intent == Unknown:
		return Keep, reported(s)
	case s.Intent == Unwanted && s.Pause != Hold{}:
		return Keep, s.Pause.outcome(v1alpha1.StateOutOfSync)
	case s.Intent == Unwanted && s.RemovalHold != Hold{}:
		return Keep, s.RemovalHold.outcome(v1alpha1.StateOutOfSync)
	}
	return Remove, removing()
}

func decideWanted(s Situation) (Action, Outcome) {
	running := s.Have != nil && !s.Have.Remove
	hold := cmp.Or(s.Pause, s.GrantHold)
	if running && SameEntry(&s.Want, s.Have) && (!s.Restamp || hold != Hold{}) {
		return Keep, reportedUnless(s, s.Behind)
	}
	switch {
	case hold == Hold{} && running:
		return Grant, Outcome{v1alpha1.StateOutOfSync, v1alpha1.ReasonWaitAgent, "the new version is about to be sent to the cluster"}
	case hold == Hold{}:
		return Grant, Outcome{v1alpha1.StatePending, v1alpha1.ReasonWaitAgent, "it is about to be sent to the cluster"}
	case running:
		return Keep, reportedUnless(s, hold)
	}
	return Keep, hold.outcome(v1alpha1.StatePending)
}

// reportedUnless is the agent's word on an entry that hold keeps in place of the target. If that word is good, the
// cluster is OutOfSync; its own trouble matters more.
func reportedUnless(s Situation, hold Hold) Outcome {
	outcome := reported(s)
	if hold != (Hold{}) && (outcome.State == v1alpha1.StateReady || outcome.State == v1alpha1.StateModified) {
		return hold.outcome(v1alpha1.StateOutOfSync)
	}
	return outcome
}

// reported is the agent's word on the entry in the records.
func reported(s Situation) Outcome {
	if answered(s) {
		switch state := s.Line.State; state {
		case v1alpha1.StateReady:
			if !s.Have.Remove {
				return Outcome{State: state}
			}
		case v1alpha1.StateNotReady, v1alpha1.StateModified, v1alpha1.StateWaitApplied, v1alpha1.StateErrApplied:
			return Outcome{state, s.Line.Reason, s.Line.Message}
		default:
			// Any other word from an agent is no answer.
		}
	}
	if s.Have.Remove {
		return removing()
	}
	return Outcome{v1alpha1.StateWaitApplied, v1alpha1.ReasonWaitAgent, "waiting for the agent to install it; if this lasts, see the agent's log"}
}

func answered(s Situation) bool { return s.Line != nil && s.Line.Stamp == s.Have.Stamp }

func removing() Outcome {
	return Outcome{v1alpha1.StateWaitApplied, v1alpha1.ReasonRemoving, "waiting for the agent to uninstall it; if this lasts, see the agent's log"}
}

func (h Hold) outcome(state v1alpha1.State) Outcome { return Outcome{state, h.Reason, h.Message} }

// SameEntry reports whether a and b ask the same of an agent. When they were granted does not count.
func SameEntry(a, b *v1alpha1.Entry) bool {
	sameDependency := func(a, b v1alpha1.EntryDependency) bool {
		return a.Bundle == b.Bundle && slices.Equal(a.AcceptedStates, b.AcceptedStates)
	}
	return a.Bundle == b.Bundle && a.Artifact == b.Artifact && a.Facts == b.Facts && a.Remove == b.Remove &&
		slices.Equal(a.Customizations, b.Customizations) && slices.Equal(a.After, b.After) &&
		slices.Equal(a.DownstreamResources, b.DownstreamResources) && slices.EqualFunc(a.DependsOn, b.DependsOn, sameDependency) &&
		sameSettings(a.Settings, b.Settings) &&
		(a.Restrictions == b.Restrictions || equality.Semantic.DeepEqual(a.Restrictions, b.Restrictions))
}

func sameSettings(a, b v1alpha1.Settings) bool {
	if a.CorrectDrift != nil && b.CorrectDrift != nil && *a.CorrectDrift == *b.CorrectDrift {
		b.CorrectDrift = a.CorrectDrift
	}
	return a == b
}

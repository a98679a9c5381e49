package agent

import (
	"errors"
	"time"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/agent/release"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/artifact"
)

const (
	firstRetry = 500 * time.Millisecond
	// maxDisruptions is how often one stamp may run hooks, or be rolled back, and fail.
	maxDisruptions = 3
	// The pause between repairs of one thing doubles from firstRepairPause, so that a fight with another controller
	// dies down. It is forgotten after twice the longest.
	firstRepairPause   = time.Second
	longestRepairPause = 5 * time.Minute
)

// setback is why an entry is not done, and what happens next.
type setback struct {
	reason  v1alpha1.Reason
	message string
	// final is set if nothing but a new entry can help.
	final bool
	// disruptive is as in [release.Error].
	disruptive bool
	// permanent and namespace are as in [release.Error].
	permanent bool
	namespace string
	// standing is set if the release is what the entry once gave, so that its health is reported in place of this.
	standing bool
}

// setbackOf sorts an error from pulling or releasing.
func setbackOf(err error) *setback {
	if failure, ok := errors.AsType[*release.Error](err); ok {
		return &setback{
			reason: failure.Reason, message: failure.Message, disruptive: failure.Disruptive,
			permanent: failure.Permanent, namespace: failure.Namespace,
		}
	}
	reason := v1alpha1.ReasonWaitArtifact
	switch {
	case errors.Is(err, artifact.ErrUnknownFormat) || errors.Is(err, bundle.ErrUnknownField):
		reason = v1alpha1.ReasonAgentTooOld
	case errors.Is(err, oci.ErrUntrusted):
		reason = v1alpha1.ReasonUntrustedSigner
	case errors.Is(err, oci.ErrInvalid):
		reason = v1alpha1.ReasonInvalidArtifact
	}
	return &setback{reason: reason, message: err.Error(), final: reason == v1alpha1.ReasonAgentTooOld}
}

// mayBeOutage tells whether a request to the cluster can cause the setback by failing.
func (s *setback) mayBeOutage() bool {
	switch s.reason {
	case v1alpha1.ReasonNoTrustRules, v1alpha1.ReasonValuesUnavailable, v1alpha1.ReasonDecryptionFailed, v1alpha1.ReasonRenderFailed,
		v1alpha1.ReasonReleaseFailed, v1alpha1.ReasonRemovalFailed:
		return !s.final && !s.permanent
	}
	return false
}

// state tells waiting, which holds a rollout, from failure.
func (s *setback) state() v1alpha1.State {
	switch s.reason {
	case v1alpha1.ReasonWaitArtifact, v1alpha1.ReasonWaitReplacement, v1alpha1.ReasonWaitDependency, v1alpha1.ReasonWaitCopy,
		v1alpha1.ReasonWaitCluster, v1alpha1.ReasonOffSchedule, v1alpha1.ReasonHubRewound:
		return v1alpha1.StateWaitApplied
	case v1alpha1.ReasonAdoptionDiffers:
		// The release runs, so its upgrade must wait for the rollout's budget.
		return v1alpha1.StateModified
	}
	return v1alpha1.StateErrApplied
}

// longestPause is short where an attempt is cheap and the cure cannot be watched.
func (s *setback) longestPause() time.Duration {
	switch s.reason {
	case v1alpha1.ReasonWaitArtifact, v1alpha1.ReasonUntrustedSigner, v1alpha1.ReasonNoTrustRules, v1alpha1.ReasonServiceAccountMissing,
		v1alpha1.ReasonPolicyViolation:
		return 12 * time.Second
	case v1alpha1.ReasonInvalidArtifact, v1alpha1.ReasonUnknownKind, v1alpha1.ReasonValuesUnavailable, v1alpha1.ReasonDecryptionFailed,
		v1alpha1.ReasonReleaseConflict, v1alpha1.ReasonObjectConflict, v1alpha1.ReasonWaitCopy, v1alpha1.ReasonWaitCluster:
		return 30 * time.Second
	}
	return 2 * time.Minute
}

// attempts counts the failures since an entry or its values last changed.
type attempts struct{ failures, disruptions int }

// failed counts a setback, and returns the pause before the next attempt, without jitter. With no next attempt, the
// pause is 0 and the setback says so.
func (a *attempts) failed(s *setback) time.Duration {
	a.failures++
	if s.disruptive {
		a.disruptions++
	}
	if s.disruptive && a.disruptions >= maxDisruptions {
		s.reason, s.final = v1alpha1.ReasonRetriesExhausted, true
		s.message += ". After three attempts the agent has stopped: change the bundle, or raise its source's forceSyncGeneration"
	}
	if s.final {
		return 0
	}
	return min(firstRetry<<min(a.failures-1, 20), s.longestPause())
}

// pace spaces the repairs of one thing. The first is due at once.
type pace struct {
	last  time.Time
	pause time.Duration
}

// left is not positive once the next repair is due.
func (p pace) left() time.Duration { return p.pause - time.Since(p.last) }

func (p pace) forgotten() bool { return time.Since(p.last) > 2*longestRepairPause }

// after returns the pace that follows a repair made now.
func (p pace) after() pace {
	if p.forgotten() {
		p.pause = 0
	}
	return pace{last: time.Now(), pause: min(max(2*p.pause, firstRepairPause), longestRepairPause)}
}

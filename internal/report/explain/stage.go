package explain

import (
	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/report/snapshot"
)

// Stage is a step on a bundle's way to a cluster.
type Stage string

// The stages, in order.
const (
	// StageBuild ends with a Bundle that the controller can plan.
	StageBuild Stage = "Build"
	// StageTargeting ends if the targets choose the cluster.
	StageTargeting Stage = "Targeting"
	// StageRollout ends when no pause, schedule, partition or dependency holds the cluster back.
	StageRollout Stage = "Rollout"
	// StageDelivery ends when the agent takes up its entry.
	StageDelivery Stage = "Delivery"
	// StageVerification ends when the agent has pulled the artifact and trusts it.
	StageVerification Stage = "Verification"
	// StageInstall ends when the release is rendered and written.
	StageInstall Stage = "Install"
	// StageHealth ends when its objects are healthy and unmodified.
	StageHealth Stage = "Health"
	StageDone   Stage = "Done"
	// StageRemoval is that of a bundle on its way off the cluster.
	StageRemoval Stage = "Removal"
)

func stageOf(d *snapshot.Deployment) Stage {
	switch d.Reason {
	case v1alpha1.ReasonOffline, v1alpha1.ReasonWaitCheckIn, v1alpha1.ReasonWaitAgent, v1alpha1.ReasonHubWriteFailed,
		v1alpha1.ReasonHubRewound, v1alpha1.ReasonAgentTooOld, v1alpha1.ReasonInvalidEntry:
		return StageDelivery
	case v1alpha1.ReasonWaitArtifact, v1alpha1.ReasonUntrustedSigner, v1alpha1.ReasonInvalidArtifact, v1alpha1.ReasonNoTrustRules:
		return StageVerification
	case v1alpha1.ReasonRemoving, v1alpha1.ReasonRemovalHeld, v1alpha1.ReasonRemovalFailed, v1alpha1.ReasonWaitReplacement:
		return StageRemoval
	case v1alpha1.ReasonWaitDependency, v1alpha1.ReasonOffSchedule:
		return StageRollout
	}
	switch d.State {
	case v1alpha1.StateReady:
		return StageDone
	case v1alpha1.StateNotReady, v1alpha1.StateModified:
		return StageHealth
	case v1alpha1.StatePending, v1alpha1.StateOutOfSync:
		return StageRollout
	default:
		return StageInstall
	}
}

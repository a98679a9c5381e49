package v1alpha1

// Reasons that an agent gives.
const (
	ReasonAgentTooOld           Reason = "AgentTooOld"
	ReasonInvalidEntry          Reason = "InvalidEntry"
	ReasonNoTrustRules          Reason = "NoTrustRules"
	ReasonWaitArtifact          Reason = "WaitArtifact"
	ReasonUntrustedSigner       Reason = "UntrustedSigner"
	ReasonInvalidArtifact       Reason = "InvalidArtifact"
	ReasonServiceAccountMissing Reason = "ServiceAccountMissing"
	ReasonValuesUnavailable     Reason = "ValuesUnavailable"
	ReasonRenderFailed          Reason = "RenderFailed"
	ReasonProtectedObject       Reason = "ProtectedObject"
	ReasonUnknownKind           Reason = "UnknownKind"
	ReasonReleaseConflict       Reason = "ReleaseConflict"
	ReasonObjectConflict        Reason = "ObjectConflict"
	ReasonReleaseTooLarge       Reason = "ReleaseTooLarge"
	ReasonInstalling            Reason = "Installing"
	ReasonReleaseFailed         Reason = "ReleaseFailed"
	ReasonRetriesExhausted      Reason = "RetriesExhausted"
	ReasonObjectsNotReady       Reason = "ObjectsNotReady"
	ReasonWaitReplacement       Reason = "WaitReplacement"
	ReasonRemovalFailed         Reason = "RemovalFailed"
	// ReasonObjectsModified means that objects are missing or were changed. Undo that, or set correctDrift or diff.
	ReasonObjectsModified Reason = "ObjectsModified"
	// ReasonWaitCopy means that the hub has yet to deliver one of the downstreamResources. If it lasts, see its log.
	ReasonWaitCopy Reason = "WaitCopy"
	// ReasonWaitCluster means that the cluster's own API server has failed a request. If it lasts, check that server.
	ReasonWaitCluster Reason = "WaitCluster"
	// ReasonCopyUnavailable means that one of the downstreamResources is missing on the hub, or not exportable.
	ReasonCopyUnavailable Reason = "CopyUnavailable"
)

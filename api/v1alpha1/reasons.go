package v1alpha1

// Reason is the cause of a state in one word.
type Reason string

// Reasons that the controller gives.
const (
	ReasonReady                Reason = "Ready"
	ReasonBuilding             Reason = "Building"
	ReasonNoTargets            Reason = "NoTargets"
	ReasonInvalidTarget        Reason = "InvalidTarget"
	ReasonClusterGroupMissing  Reason = "ClusterGroupMissing"
	ReasonBundleEdited         Reason = "BundleEdited"
	ReasonPaused               Reason = "Paused"
	ReasonRemovalHeld          Reason = "RemovalHeld"
	ReasonRemoving             Reason = "Removing"
	ReasonWaitCheckIn          Reason = "WaitCheckIn"
	ReasonWaitAgent            Reason = "WaitAgent"
	ReasonOffline              Reason = "Offline"
	ReasonUnsupportedField     Reason = "UnsupportedField"
	ReasonSucceeded            Reason = "Succeeded"
	ReasonOrphaned             Reason = "Orphaned"
	ReasonVerificationDisabled Reason = "VerificationDisabled"
	ReasonPolicyViolation      Reason = "PolicyViolation"
	ReasonDependencyMissing    Reason = "DependencyMissing"
	ReasonDependencyCycle      Reason = "DependencyCycle"
	ReasonWaitDependency       Reason = "WaitDependency"
	ReasonHubRewound           Reason = "HubRewound"
	ReasonOffSchedule          Reason = "OffSchedule"
	ReasonInvalidSchedule      Reason = "InvalidSchedule"
	ReasonInvalidRollout       Reason = "InvalidRollout"
	ReasonWaitRollout          Reason = "WaitRollout"
	ReasonWaitApproval         Reason = "WaitApproval"
	ReasonSoaking              Reason = "Soaking"
	ReasonRolloutFailed        Reason = "RolloutFailed"
	ReasonRolledBack           Reason = "RolledBack"
	ReasonUndone               Reason = "Undone"
	ReasonEmptyPartition       Reason = "EmptyPartition"
	ReasonUnpartitioned        Reason = "Unpartitioned"
	ReasonOutsideSourceTargets Reason = "OutsideSourceTargets"
	ReasonTooManyViews         Reason = "TooManyViews"
	ReasonHubWriteFailed       Reason = "HubWriteFailed"
	ReasonHubURLMissing        Reason = "HubURLMissing"
	// ReasonNoBuilder is a source whose shard does not exist, or whose kind is turned off. Correct the label, or the
	// chart's values.
	ReasonNoBuilder Reason = "NoBuilder"
)

// Reasons given during a move from Rancher Fleet.
const (
	// ReasonAdoptionDiffers means that the bundle renders otherwise than the release that Rancher Fleet made. That
	// release runs on until the rollout reaches its cluster.
	ReasonAdoptionDiffers Reason = "AdoptionDiffers"
	// ReasonNotMigrated means that a Bundle cannot be deployed as Rancher Fleet stored it. Run fleet migrate.
	ReasonNotMigrated Reason = "NotMigrated"
)

// Reasons on a Cluster's Imported condition, beside HubURLMissing and UnsupportedField.
const (
	// ReasonImported says that the hub has installed the agent as the Cluster's spec asks.
	ReasonImported Reason = "Imported"
	// ReasonHubURLLoopback says that the hub's URL is one that other machines cannot use. A token has it too. Give
	// the controller another --api-server-url.
	ReasonHubURLLoopback Reason = "HubURLLoopback"
	// ReasonKubeconfigInvalid says that kubeConfigSecret is missing or unreadable, or that its kubeconfig runs a
	// program or reads a file. Store one with a service account's token.
	ReasonKubeconfigInvalid Reason = "KubeconfigInvalid"
	// ReasonImportFailed says that the cluster could not be reached, or refused one of the agent's objects. It is
	// tried again.
	ReasonImportFailed Reason = "ImportFailed"
	// ReasonAgentExists says that the cluster has an agent that the hub did not install. Allow its replacement, or
	// remove kubeConfigSecret.
	ReasonAgentExists Reason = "AgentExists"
	// ReasonAgentUpgradeFailed says that the new agent does not start, and the old one runs. Correct the image or
	// the cluster.
	ReasonAgentUpgradeFailed Reason = "AgentUpgradeFailed"
)

// Reasons that concern secrets.
const (
	// ReasonDecryptionFailed is an agent's: it has no key for a SOPS file, or the file was changed without sops. Add
	// the key to the Secret fleet-agent-sops, or encrypt the file again.
	ReasonDecryptionFailed Reason = "DecryptionFailed"
	// ReasonInvalidEncryptedFile is a build's: no agent could decrypt a SOPS file. Encrypt it again, for an age key.
	ReasonInvalidEncryptedFile Reason = "InvalidEncryptedFile"
)

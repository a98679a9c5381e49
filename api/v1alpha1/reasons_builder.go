package v1alpha1

// Reasons that the builder gives for a source or a bundle.
const (
	ReasonInvalidSpec   Reason = "InvalidSpec"
	ReasonInvalidSecret Reason = "InvalidSecret"
	ReasonPathNotFound  Reason = "PathNotFound"
	ReasonNoResources   Reason = "NoResources"
	ReasonInvalidBundle Reason = "InvalidBundle"
	ReasonNameTaken     Reason = "NameTaken"
	ReasonPublishFailed Reason = "PublishFailed"
)

// Reasons that the builder gives for a git server, a chart repository or another remote input.
const (
	ReasonInvalidURL           Reason = "InvalidURL"
	ReasonHostNotAllowed       Reason = "HostNotAllowed"
	ReasonProxyFailed          Reason = "ProxyFailed"
	ReasonPushRefused          Reason = "PushRefused"
	ReasonHostNotFound         Reason = "HostNotFound"
	ReasonConnectionFailed     Reason = "ConnectionFailed"
	ReasonTLSFailed            Reason = "TLSFailed"
	ReasonHostKeyRejected      Reason = "HostKeyRejected"
	ReasonAuthenticationFailed Reason = "AuthenticationFailed"
	ReasonRepositoryNotFound   Reason = "RepositoryNotFound"
	ReasonRefNotFound          Reason = "RefNotFound"
	ReasonRemoteNotFound       Reason = "RemoteNotFound"
	ReasonChecksumMismatch     Reason = "ChecksumMismatch"
	ReasonFetchTooLarge        Reason = "FetchTooLarge"
	ReasonFetchTimeout         Reason = "FetchTimeout"
	ReasonFetchFailed          Reason = "FetchFailed"
)

// Reasons that the builder gives about signing. It also gives [ReasonUntrustedSigner], [ReasonInvalidArtifact] and
// [ReasonNoTrustRules], as an agent does.
const (
	// ReasonUnsigned is a set, bundle, commit or tag that lacks a signature which spec.verify asks for. Sign it.
	ReasonUnsigned Reason = "Unsigned"
	// ReasonNoRegistry is content to publish on a hub whose builder only follows OCIRepos. Give the builder
	// --registry, or push from CI and use an OCIRepo.
	ReasonNoRegistry Reason = "NoRegistry"
)

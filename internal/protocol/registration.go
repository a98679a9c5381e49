package protocol

import "github.com/fleet/fleet/api/v1alpha1"

// TokenValuesKey is the key of a registration token's Secret that holds [TokenValues] as YAML.
const TokenValuesKey = "values"

// TokenValues tell an agent how to register. They are values of the agent's chart.
type TokenValues struct {
	// APIServerURL is the hub's address.
	APIServerURL string `json:"apiServerURL"`
	// APIServerCA holds the PEM certificates that the hub's is checked against.
	APIServerCA string `json:"apiServerCA"`
	// Token is a bearer token that may create ClusterRegistrations and collect their answers.
	Token string `json:"token"`
	// TokenName names the ClusterRegistrationToken.
	TokenName string `json:"tokenName"`
	// ClusterNamespace is the namespace in which to register.
	ClusterNamespace string `json:"clusterNamespace"`
	// SystemRegistrationNamespace is where the answer appears.
	SystemRegistrationNamespace string `json:"systemRegistrationNamespace"`
	// AgentTLSMode is empty where the hub leaves it to the chart.
	AgentTLSMode TLSMode `json:"agentTLSMode,omitempty"`
}

// TLSMode says which authorities an agent accepts for the hub's certificate.
type TLSMode string

// The TLS modes.
const (
	// TLSSystemStore accepts the system's authorities and the hub's CA. It is the default.
	TLSSystemStore TLSMode = "system-store"
	// TLSStrict accepts the hub's CA alone.
	TLSStrict TLSMode = "strict"
)

// Objects in an agent's own namespace, beside those called [v1alpha1.AgentName].
const (
	// BootstrapSecret holds [TokenValues] under their JSON names, and the agent's other settings for registering.
	BootstrapSecret = v1alpha1.AgentName + "-bootstrap"
	// BootstrapRandomKey is in that Secret only if the hub installed the agent. It holds the ClientRandom that the
	// hub expects.
	BootstrapRandomKey = "clientRandom"
)

// FallbackSecret, in a cluster's namespace on the hub, holds a token of its agent that does not expire. It exists
// only where the hub grants short tokens.
const FallbackSecret = v1alpha1.AgentName + "-fallback"

// Keys of the Secret that answers a registration. It holds GrantRefusalKey alone, or all the others.
const (
	// GrantTokenKey holds a bearer token of the ServiceAccount [v1alpha1.AgentName] in the cluster's namespace.
	GrantTokenKey = "token"
	// GrantExpiresKey holds the time at which that token expires, in RFC 3339.
	GrantExpiresKey = "expires"
	// GrantNamespaceKey holds the cluster's namespace on the hub.
	GrantNamespaceKey = "deploymentNamespace"
	// GrantClusterNameKey and GrantClusterNamespaceKey name the Cluster.
	GrantClusterNameKey      = "clusterName"
	GrantClusterNamespaceKey = "clusterNamespace"
	// GrantRefusalKey says why there is no credential, and what to do. The Secret changes if that is done.
	GrantRefusalKey = "refusal"
)

// GrantSecretName names the Secret, in the registration namespace, that answers a registration made in namespace.
// A token may read Secrets there but not list them, so only who knows ClientRandom can find it.
func GrantSecretName(s *v1alpha1.ClusterRegistrationSpec, namespace string) string {
	return "grant-" + hashJSON([]string{namespace, s.ClientID, s.ClientRandom})
}

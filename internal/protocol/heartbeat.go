package protocol

import "strings"

// AgentReportAnnotation on an agent's Lease holds a [v1alpha1.AgentReport] as JSON.
const AgentReportAnnotation = "fleet.cattle.io/agent-report"

// AgentOrdersAnnotation on an agent's Lease holds [AgentOrders] as JSON. The controller writes it, and the agent
// reads it in the answer to each heartbeat, so orders cost no watch and no request.
const AgentOrdersAnnotation = "fleet.cattle.io/agent-orders"

// The ConfigMap in the registration namespace where the controller publishes the hub's CA.
const (
	HubCAConfigMap = "fleet-hub-ca"
	HubCAKey       = "ca.crt"
)

// AgentOrders are what the hub tells one agent. An agent ignores a field that it does not know.
type AgentOrders struct {
	// HeartbeatSeconds is the least time to leave between heartbeats.
	HeartbeatSeconds int32 `json:"heartbeatSeconds,omitempty"`
	// CA is the [CADigest] of what [HubCAConfigMap] holds.
	CA string `json:"ca,omitempty"`
	// Image is what the agent is to upgrade to. It is set while it is this cluster's turn.
	Image string `json:"image,omitempty"`
	// Fallback says that [FallbackSecret] has been made for an agent that reports a short credential.
	Fallback bool `json:"fallback,omitempty"`
}

// CADigest identifies a bundle of PEM certificates. It is empty for an empty one.
func CADigest(pem string) string {
	if pem = strings.TrimSpace(pem); pem == "" {
		return ""
	}
	return hashJSON(pem)
}

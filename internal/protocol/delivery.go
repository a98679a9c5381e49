package protocol

import (
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleet/fleet/api/v1alpha1"
)

// What the controller hands to an agent, as Secrets in its cluster's namespace on the hub.
const (
	// DeliveryLabel set to "true" marks those Secrets.
	DeliveryLabel = "fleet.cattle.io/delivery"
	// RegistryAccessSecret holds a [RegistryAccess] as JSON, under RegistryAccessKey.
	RegistryAccessSecret = v1alpha1.AgentName + "-registry"
	RegistryAccessKey    = "access.json"
	// CopyAnnotation holds a [Copy] as JSON, on the Secret that has its data.
	CopyAnnotation = "fleet.cattle.io/copy"
)

// RegistryAccess tells one agent how to reach registries.
type RegistryAccess struct {
	Mirrors     []DeliveredMirror `json:"mirrors,omitempty"`
	MirrorsOnly bool              `json:"mirrorsOnly,omitempty"`
	// Pulls holds, by Bundle namespace, the ways into the registries that its entries name.
	Pulls map[string][]PullAccess `json:"pulls,omitempty"`
}

// DeliveredMirror is a Cluster's mirror with its credential.
type DeliveredMirror struct {
	v1alpha1.RegistryMirror `json:",inline"`
	Username                string `json:"username,omitempty"`
	Password                string `json:"password,omitempty"`
	// Problem says why it has no credential, though it names a Secret.
	Problem string `json:"problem,omitempty"`
}

// PullAccess is an agent's way into the repositories under Reference.
type PullAccess struct {
	Reference       string `json:"reference"`
	Username        string `json:"username,omitempty"`
	Password        string `json:"password,omitempty"`
	CA              string `json:"ca,omitempty"`
	PlainHTTP       bool   `json:"plainHTTP,omitempty"`
	InsecureSkipTLS bool   `json:"insecureSkipTLS,omitempty"`
	// Problem says why the Secret for Reference is of no use.
	Problem string `json:"problem,omitempty"`
}

// PullAccessFor returns the first of the ways with the longest Reference that covers an artifact, REPOSITORY@DIGEST.
func PullAccessFor(ways []PullAccess, artifact string) (best PullAccess, found bool) {
	repository, _, _ := strings.Cut(strings.ToLower(artifact), "@")
	for _, way := range ways {
		if len(way.Reference) > len(best.Reference) && strings.HasPrefix(repository+"/", strings.ToLower(way.Reference)+"/") {
			best, found = way, true
		}
	}
	return best, found
}

// Copy is a Secret or ConfigMap of a Bundle's namespace, as the hub hands it to a cluster.
type Copy struct {
	// Kind is Secret or ConfigMap.
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Type is a Secret's.
	Type corev1.SecretType `json:"type,omitempty"`
	// Data holds all its keys. Of a ConfigMap's, those in BinaryKeys belong in binaryData.
	Data       map[string][]byte `json:"-"`
	BinaryKeys []string          `json:"binaryKeys,omitempty"`
	// Problem says why there is no data, and what to do.
	Problem string `json:"problem,omitempty"`
}

// CopyOf names the copy of one of an entry's downstream resources. It has a Problem if no such copy can exist.
func CopyOf(bundleNamespace string, resource v1alpha1.DownstreamResource) Copy {
	named := Copy{Kind: resource.Kind, Namespace: bundleNamespace, Name: resource.Name}
	switch strings.ToLower(resource.Kind) {
	case "secret":
		named.Kind = "Secret"
	case "configmap":
		named.Kind = "ConfigMap"
	default:
		named.Problem = fmt.Sprintf("the kind %q of %q cannot be copied; name a Secret or a ConfigMap", resource.Kind, resource.Name)
	}
	return named
}

// SecretName names the Secret that carries the copy.
func (c Copy) SecretName() string {
	return "fleet-copy-" + hashJSON([]string{c.Kind, c.Namespace, c.Name})
}

// ParseCopy reads the Secret that carries a copy.
func ParseCopy(carrier *corev1.Secret) (Copy, error) {
	carried := Copy{Data: carrier.Data}
	if err := json.Unmarshal([]byte(carrier.Annotations[CopyAnnotation]), &carried); err != nil {
		return Copy{}, fmt.Errorf("the Secret %s/%s on the hub is no copy: %w; delete it", carrier.Namespace, carrier.Name, err)
	}
	return carried, nil
}

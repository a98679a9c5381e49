package protocol

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
)

// The Secrets of the built-in registry.
const (
	// BuiltInRegistrySecret is in the system namespace. The chart creates it empty, and the registry fills it.
	BuiltInRegistrySecret = "fleet-registry"
	// RegistryPullKey, in that Secret, is what [PullPassword] derives from.
	RegistryPullKey = "pullKey"
	// RegistryTrustKey, in that Secret, holds the PEM certificates that readers check the registry's against.
	RegistryTrustKey = "cacerts"
	// BuiltInPullSecret is in each namespace that has Bundles, and opens that namespace's repositories.
	BuiltInPullSecret = "fleet-registry-pull"
)

// PullPassword returns the password that goes with a namespace's name at the built-in registry.
func PullPassword(key []byte, namespace string) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(namespace))
	return hex.EncodeToString(mac.Sum(nil))
}

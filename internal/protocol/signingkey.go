package protocol

// SigningKeySecret, in the builder's namespace, holds the key that it signs with unless it was given one. The keys
// cosign.key, cosign.password and cosign.pub are those that cosign reads from k8s://.
const SigningKeySecret = "fleet-signing-key"

// The ConfigMap in the registration namespace where the builder publishes its public keys.
const (
	SigningKeysConfigMap = "fleet-signing-keys"
	// SigningKeysKey holds PEM public keys, one after another.
	SigningKeysKey = "keys"
	// NextSigningKeyKey holds the public key that the builder is moving to, and signs with as well.
	NextSigningKeyKey = "next"
	// RotationsKey holds a JSON list of the statements by which each key named its successor.
	RotationsKey = "rotations"
)

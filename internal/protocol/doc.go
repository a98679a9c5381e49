// Package protocol holds what the builder, the controller and the agents agree on beside the API's kinds: the Secrets,
// ConfigMaps and annotations that they leave for each other, and the hashes by which they name things. Programs of
// different versions meet here, so no name, key or hash may change.
package protocol

package trust

import (
	"encoding/json"
	"fmt"
	"slices"
)

// Rotation is one key's statement that another takes its place.
type Rotation struct {
	// Number grows with each rotation, so that an old statement cannot be used again.
	Number int `json:"number"`
	// Key is the new public key, as PEM.
	Key string `json:"key"`
	// Signature is the old key's, of Message.
	Signature []byte `json:"signature"`
}

// Message returns what is signed. It is neither JSON nor a DSSE envelope, so no artifact's signature can pass for it.
func (r Rotation) Message() []byte {
	return fmt.Appendf(nil, "fleet.cattle.io/key-rotation/v1\n%d\n%s", r.Number, r.Key)
}

// ParseRotations reads a JSON list of rotations. Empty text has none.
func ParseRotations(text string) (rotations []Rotation, err error) {
	if text != "" {
		if err := json.Unmarshal([]byte(text), &rotations); err != nil {
			return nil, fmt.Errorf("the list of key rotations is damaged: %w", err)
		}
	}
	return rotations, nil
}

// Pins are trusted keys, and the number of the last rotation that they followed.
type Pins struct {
	// Keys are PEM public keys.
	Keys     string
	Rotation int
}

// Follow returns the pins after every later rotation that a key signed while it was pinned. That key is then no
// longer pinned. Any other statement is passed over.
func (p Pins) Follow(rotations []Rotation) (Pins, error) {
	keys, err := parseKeys([]byte(p.Keys))
	if err != nil {
		return p, err
	}
	for _, rotation := range rotations {
		if rotation.Number <= p.Rotation {
			continue
		}
		signer := slices.IndexFunc(keys, func(key publicKey) bool { return key.made(rotation.Signature, rotation.Message()) })
		if successors, err := parseKeys([]byte(rotation.Key)); signer >= 0 && err == nil {
			keys, p = slices.Replace(keys, signer, signer+1, successors...), Pins{Rotation: rotation.Number}
			for _, key := range keys {
				p.Keys += key.pem
			}
		}
	}
	return p, nil
}

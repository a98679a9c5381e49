package protocol

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/fleet/fleet/api/v1alpha1"
)

// ContentHash identifies all that the builder packs of an inline spec.
func ContentHash(s *v1alpha1.BundleSpec) string {
	return hashJSON(v1alpha1.BundleSpec{
		Resources:               s.Resources,
		Options:                 s.Options,
		Targets:                 s.Customizations(),
		TargetCustomizationMode: s.TargetCustomizationMode,
	})
}

// SpecHash identifies a whole spec.
func SpecHash(s *v1alpha1.BundleSpec) string { return hashJSON(*s) }

// HashBuiltBundles identifies a source's Bundles as the builder wrote them, given each one's name and
// [v1alpha1.BuiltSpecAnnotation]. Withdrawn Bundles are left out by the caller.
func HashBuiltBundles(builtSpecs map[string]string) string { return hashJSON(builtSpecs) }

func hashJSON[T any](value T) string {
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode(value); err != nil {
		// Only a raw value that is not JSON fails, and the API server stores none.
		hash.Write([]byte(err.Error()))
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

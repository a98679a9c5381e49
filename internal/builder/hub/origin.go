package hub

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/protocol"
)

const (
	// originAnnotation holds an [origin] as JSON.
	originAnnotation = "fleet.cattle.io/origin"
	// appliedAnnotation tells the Bundles of fleet apply from those of a GitRepo with the same name.
	appliedAnnotation = "fleet.cattle.io/applied"
)

// Pins are a bundle's lock, and what it was made for. They are on the Bundle, so that they outlast both the builder
// and the registry's data.
type Pins struct {
	Lock bundle.Lock `json:"lock,omitempty"`
	// Files is a hash of the bundle's own files and options.
	Files string `json:"files,omitempty"`
	// Sync is the source's forceSyncGeneration.
	Sync int64 `json:"sync,omitempty"`
}

// PinsOf returns the pins that a Bundle was written with.
func PinsOf(b *v1alpha1.Bundle) Pins { return readOrigin(b).Pins }

// origin tells what of a Bundle came from its source, and what from its fleet.yaml, so that either can be changed or
// taken back without the other at hand.
type origin struct {
	SourceLabels map[string]string `json:"sourceLabels,omitempty"`
	SourcePaused bool              `json:"sourcePaused,omitempty"`
	// Labels and Annotations hold only keys.
	Labels      []string `json:"labels,omitempty"`
	Annotations []string `json:"annotations,omitempty"`
	Paused      bool     `json:"paused,omitempty"`
	Pins        Pins     `json:"pins,omitzero"`
}

// readOrigin takes a missing or damaged annotation for an empty one. The next build writes it again.
func readOrigin(b *v1alpha1.Bundle) origin {
	var o origin
	if json.Unmarshal([]byte(b.Annotations[originAnnotation]), &o) != nil {
		return origin{}
	}
	return o
}

func (o origin) write(b *v1alpha1.Bundle) {
	data, _ := json.Marshal(o) // Strings, booleans and numbers cannot fail.
	b.Annotations = replaceKeys(b.Annotations, []string{originAnnotation})
	if string(data) != "{}" {
		b.Annotations[originAnnotation] = string(data)
	}
}

// behind reports whether the source's labels or pause have changed since the Bundle was written.
func (s Source) behind(b *v1alpha1.Bundle) bool {
	o := readOrigin(b)
	return o.SourcePaused != s.Paused || !maps.Equal(o.SourceLabels, withoutReserved(s.Labels))
}

// follow gives a Bundle the source's labels and pause, which need no build.
func (s Source) follow(b *v1alpha1.Bundle) {
	o, labels := readOrigin(b), withoutReserved(s.Labels)
	inherited := slices.DeleteFunc(sortedKeys(o.SourceLabels), func(key string) bool { return slices.Contains(o.Labels, key) })
	b.Labels = replaceKeys(b.Labels, inherited, replaceKeys(labels, o.Labels))
	if o.SourcePaused != s.Paused {
		changeSpec(b, func(spec *v1alpha1.BundleSpec) { spec.Paused = o.Paused || s.Paused })
	}
	o.SourceLabels, o.SourcePaused = labels, s.Paused
	o.write(b)
}

// setRemovalOptions gives a Bundle the settings that say what a removal leaves behind.
func (s Source) setRemovalOptions(b *v1alpha1.Bundle) {
	imposed := s.Settings.Options()
	changeSpec(b, func(spec *v1alpha1.BundleSpec) {
		if spec.Inline() { // Its options are also its own, and so are not taken back.
			impose(spec, v1alpha1.Settings{KeepResources: s.Settings.KeepResources, DeleteNamespace: s.Settings.DeleteNamespace})
		} else {
			spec.KeepResources, spec.DeleteNamespace = imposed.KeepResources, imposed.DeleteNamespace
		}
	})
}

// changeSpec makes a change that does not count as someone's edit, and does not hide one.
func changeSpec(b *v1alpha1.Bundle, change func(*v1alpha1.BundleSpec)) {
	asBuilt := b.Annotations[v1alpha1.BuiltSpecAnnotation] == protocol.SpecHash(&b.Spec)
	change(&b.Spec)
	if asBuilt {
		b.Annotations[v1alpha1.BuiltSpecAnnotation] = protocol.SpecHash(&b.Spec)
	}
}

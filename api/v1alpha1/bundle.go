package v1alpha1

import (
	"fmt"
	"slices"
	"strings"
)

// Reference returns REPOSITORY@DIGEST.
func (a *Artifact) Reference() string { return a.Repository + "@" + a.Digest }

// Inline reports whether the spec holds content for the builder to pack: resources, or a remote chart.
func (s *BundleSpec) Inline() bool {
	namesChart := func(o Options) bool { return o.Helm != nil && (o.Helm.Chart != "" || o.Helm.Repo != nil) }
	return len(s.Resources) > 0 || namesChart(s.Options) ||
		slices.ContainsFunc(s.Targets, func(c Customization) bool { return namesChart(c.Options) })
}

// Customizations returns the entries of Targets that can supply options, each under a name of its own.
func (s *BundleSpec) Customizations() []Customization {
	return NameCustomizations(s.Targets[:max(0, len(s.Targets)-len(s.TargetRestrictions))])
}

// Settings returns what the spec imposes on its artifact. Inline options are packed, so they impose nothing.
func (s *BundleSpec) Settings() Settings {
	if s.Inline() {
		return Settings{}
	}
	return Settings{
		ServiceAccount:      s.ServiceAccount,
		TargetNamespace:     s.Namespace,
		KeepResources:       s.KeepResources != nil && *s.KeepResources,
		DeleteNamespace:     s.DeleteNamespace != nil && *s.DeleteNamespace,
		CorrectDrift:        s.CorrectDrift,
		ForceSyncGeneration: s.ForceSyncGeneration,
	}
}

// Options returns the settings in the fields of a Bundle's spec that hold them.
func (s Settings) Options() Options {
	options := Options{
		ServiceAccount:      s.ServiceAccount,
		Namespace:           s.TargetNamespace,
		CorrectDrift:        s.CorrectDrift,
		ForceSyncGeneration: s.ForceSyncGeneration,
	}
	if s.KeepResources {
		options.KeepResources = new(true)
	}
	if s.DeleteNamespace {
		options.DeleteNamespace = new(true)
	}
	return options
}

// NameCustomizations returns a copy of list in which every entry has a name that no other has. A missing name
// becomes targetNNN by position, and a repeated one gains #2, #3 and so on.
func NameCustomizations(list []Customization) []Customization {
	named := slices.Clone(list)
	taken := make(map[string]bool, len(named))
	repeats := map[string]int{}
	for i := range named {
		base := named[i].Name
		if base == "" {
			base = fmt.Sprintf("target%03d", i)
		}
		name := base
		for taken[name] {
			repeats[base]++
			name = fmt.Sprintf("%s#%d", base, repeats[base]+1)
		}
		taken[name], named[i].Name = true, name
	}
	return named
}

// SplitBundleKey takes apart the NAMESPACE/NAME by which records name a Bundle.
func SplitBundleKey(key string) (namespace, name string) {
	namespace, name, _ = strings.Cut(key, "/")
	return namespace, name
}

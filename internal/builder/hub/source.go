// Package hub turns a source's bundles into Bundle objects, and keeps those on the hub in step with the source. It
// knows nothing of where the bundles came from.
package hub

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/protocol"
)

// Kind is a kind of source.
type Kind string

// The kinds of source.
const (
	GitRepo = Kind(v1alpha1.GitRepoKind)
	OCIRepo = Kind(v1alpha1.OCIRepoKind)
	HelmOp  = Kind(v1alpha1.HelmOpKind)
	// Applied is a run of fleet apply. Its Bundles hold their content inline.
	Applied Kind = "fleet apply"
)

// nameLabel is a GitRepo's for Applied too.
func (k Kind) nameLabel() string { return v1alpha1.SourceKind(k).NameLabel() }

// Source is what a source adds to each of its bundles.
type Source struct {
	Kind            Kind
	Namespace, Name string
	Labels          map[string]string
	// Targets are the clusters that get the bundles.
	Targets []v1alpha1.Target
	// Unrestricted lets customizations add clusters to Targets, as in a Bundle written by hand.
	Unrestricted bool
	// Bounded keeps a bundle's overrideTargets within Targets.
	Bounded  bool
	Settings v1alpha1.Settings
	Paused   bool
	// Commit labels the Bundles whose content is new. It may be empty.
	Commit string
}

// Owns reports whether a Bundle in the source's namespace is the source's. Each kind takes over what Rancher Fleet
// stored under its name.
func (s Source) Owns(b *v1alpha1.Bundle) bool {
	if b.Labels[s.Kind.nameLabel()] != s.Name {
		return false
	}
	if s.Kind == Applied {
		return b.Spec.Inline()
	}
	return b.Annotations[appliedAnnotation] == ""
}

// Member is one bundle of a source.
type Member struct {
	Name, Path string
	// Pins are kept on the Bundle for the next build.
	Pins Pins

	labels, annotations map[string]string
	overrideTargets     []v1alpha1.Target
	// spec has the customizations in Targets, and nothing of the source's.
	spec v1alpha1.BundleSpec
}

// Published returns the member for a bundle in a registry. It holds none of the bundle's files, and of its options
// only downstreamResources, which the hub delivers.
func Published(at bundle.Location, config *bundle.Config, artifact v1alpha1.Artifact) Member {
	spec := v1alpha1.BundleSpec{
		Artifact:                &artifact,
		TargetCustomizationMode: config.TargetCustomizationMode,
		Paused:                  config.Paused,
		DependsOn:               config.DependsOn,
		RolloutStrategy:         config.RolloutStrategy,
	}
	spec.DownstreamResources = config.DownstreamResources
	for _, c := range config.TargetCustomizations {
		spec.Targets = append(spec.Targets, v1alpha1.Customization{
			Name: c.Name, Criteria: c.Criteria, DoNotDeploy: c.DoNotDeploy, Options: v1alpha1.Options{DownstreamResources: c.DownstreamResources},
		})
	}
	return newMember(at, config, spec)
}

// Inline returns the member for a bundle whose content goes into its Bundle.
func Inline(at bundle.Location, config *bundle.Config, spec v1alpha1.BundleSpec) Member {
	return newMember(at, config, spec)
}

func newMember(at bundle.Location, config *bundle.Config, spec v1alpha1.BundleSpec) Member {
	return Member{
		Name: at.Name, Path: at.Path(), spec: spec, overrideTargets: config.OverrideTargets,
		labels: withoutReserved(config.Labels), annotations: withoutReserved(config.Annotations),
	}
}

// Artifact returns where the member is published, or nil if it is inline.
func (m Member) Artifact() *v1alpha1.Artifact { return m.spec.Artifact }

// Bundle returns the member's Bundle as it is first written.
func (s Source) Bundle(m Member) *v1alpha1.Bundle {
	b := &v1alpha1.Bundle{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.APIVersion, Kind: "Bundle"},
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: m.Name},
	}
	s.shape(b, m)
	return b
}

// shape makes b the member's Bundle. Labels and annotations that others added stay.
func (s Source) shape(b *v1alpha1.Bundle, m Member) {
	before, old := b.Spec, readOrigin(b)
	b.Spec = s.spec(m)
	b.Labels = replaceKeys(b.Labels, slices.Concat(old.Labels, sortedKeys(old.SourceLabels)), withoutReserved(s.Labels), m.labels)
	b.Annotations = replaceKeys(b.Annotations, old.Annotations, m.annotations)
	b.Labels[s.Kind.nameLabel()], b.Annotations[v1alpha1.PathAnnotation] = s.Name, m.Path
	if contentOf(&before) != contentOf(&b.Spec) {
		if b.Labels[v1alpha1.CommitLabel] = s.Commit; s.Commit == "" {
			delete(b.Labels, v1alpha1.CommitLabel)
		}
	} else if was, is := before.Artifact, b.Spec.Artifact; was != nil && is != nil && was.ObjectCount == is.ObjectCount &&
		before.Namespace == b.Spec.Namespace {
		is.Objects = was.Objects // A chart that makes up names would otherwise change its Bundle at every trial.
	}
	if s.Kind == Applied {
		b.Spec.Artifact = before.Artifact // It is the builder's, and counts only while it matches the content.
		b.Annotations[appliedAnnotation] = "true"
	} else {
		b.Annotations[v1alpha1.BuiltSpecAnnotation] = protocol.SpecHash(&b.Spec)
	}
	origin{
		SourceLabels: withoutReserved(s.Labels), SourcePaused: s.Paused,
		Labels: sortedKeys(m.labels), Annotations: sortedKeys(m.annotations), Paused: m.spec.Paused, Pins: m.Pins,
	}.write(b)
}

func contentOf(spec *v1alpha1.BundleSpec) string {
	if spec.Inline() || spec.Artifact == nil {
		return protocol.ContentHash(spec)
	}
	return spec.Artifact.Digest
}

func (s Source) spec(m Member) v1alpha1.BundleSpec {
	spec := *m.spec.DeepCopy()
	spec.Paused = spec.Paused || s.Paused
	impose(&spec, s.Settings)
	if s.Bounded && m.overrideTargets != nil {
		for _, target := range s.Targets {
			spec.SourceTargets = append(spec.SourceTargets, *target.DeepCopy())
		}
	}
	targets, restricted := s.targets(m)
	for _, target := range targets {
		target := *target.DeepCopy()
		spec.Targets = append(spec.Targets, v1alpha1.Customization{Name: target.Name, Criteria: target.Criteria})
		if restricted {
			spec.TargetRestrictions = append(spec.TargetRestrictions, target)
		}
	}
	return spec
}

// targets returns the clusters that a member goes to, and whether its customizations are confined to them. As in
// Rancher Fleet, overrideTargets replaces the source's targets, and an empty one leaves only the customizations.
func (s Source) targets(m Member) (targets []v1alpha1.Target, restricted bool) {
	targets, restricted = s.Targets, !s.Unrestricted
	if m.overrideTargets != nil {
		targets, restricted = m.overrideTargets, true
	}
	if len(targets) == 0 && len(m.spec.Targets) == 0 {
		// An unrestricted target is also a customization, which an artifact would not know.
		return []v1alpha1.Target{v1alpha1.DefaultTarget()}, m.spec.Artifact != nil
	}
	return targets, restricted
}

// impose writes a source's settings over a bundle's options.
func impose(spec *v1alpha1.BundleSpec, settings v1alpha1.Settings) {
	imposed := settings.DeepCopy().Options()
	spec.ServiceAccount = cmp.Or(imposed.ServiceAccount, spec.ServiceAccount)
	spec.Namespace = cmp.Or(imposed.Namespace, spec.Namespace)
	spec.KeepResources = cmp.Or(imposed.KeepResources, spec.KeepResources)
	spec.DeleteNamespace = cmp.Or(imposed.DeleteNamespace, spec.DeleteNamespace)
	spec.CorrectDrift = cmp.Or(imposed.CorrectDrift, spec.CorrectDrift)
	spec.ForceSyncGeneration = cmp.Or(imposed.ForceSyncGeneration, spec.ForceSyncGeneration)
	for i := range spec.Targets {
		c := &spec.Targets[i]
		if c.Namespace != "" {
			c.Namespace = cmp.Or(imposed.Namespace, c.Namespace)
		}
		if c.ServiceAccount != "" {
			c.ServiceAccount = cmp.Or(imposed.ServiceAccount, c.ServiceAccount)
		}
	}
}

// replaceKeys returns a copy of current without the keys in drop, and with each layer over it.
func replaceKeys(current map[string]string, drop []string, layers ...map[string]string) map[string]string {
	result := map[string]string{}
	maps.Copy(result, current)
	for _, key := range drop {
		delete(result, key)
	}
	for _, layer := range layers {
		maps.Copy(result, layer)
	}
	return result
}

// withoutReserved drops the labels and annotations by which Fleet's own programs are steered.
func withoutReserved(metadata map[string]string) map[string]string {
	return replaceKeys(metadata, append(v1alpha1.ReservedKeys(), originAnnotation, appliedAnnotation))
}

func sortedKeys(m map[string]string) []string { return slices.Sorted(maps.Keys(m)) }

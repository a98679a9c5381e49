package model

import (
	"slices"
	"strings"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/match"
	"github.com/fleet/fleet/internal/protocol"
)

// version is a revision of a Bundle, joined with the targets that the Bundle has now. Entries are made from it.
type version struct {
	// name is that of its ControllerRevision.
	name      string
	spec      *v1alpha1.BundleSpec
	reference string
	settings  v1alpha1.Settings
	matcher   *match.Matcher
	needs     []requirement
}

// variant is what a version gives one cluster, as far as that depends on the cluster alone.
type variant struct {
	customizations []string
	factsKey       string
}

func newVersion(bundle *v1alpha1.Bundle, revision *v1alpha1.BundleSpec) (*version, error) {
	targeted := *revision
	targeted.TargetRestrictions, targeted.SourceTargets = bundle.Spec.TargetRestrictions, bundle.Spec.SourceTargets
	targeted.Targets = slices.Concat(revision.Targets, make([]v1alpha1.Customization, len(targeted.TargetRestrictions)))
	matcher, err := match.Compile(&targeted)
	if err != nil {
		return nil, err
	}
	needs, err := compileRequirements(revision.DependsOn)
	if err != nil {
		return nil, err
	}
	return &version{
		name: protocol.RevisionName(bundle.Name, revision), spec: revision,
		reference: revision.Artifact.Reference(), settings: revision.Settings(), matcher: matcher, needs: needs,
	}, nil
}

func (v *version) digest() string { return v.spec.Artifact.Digest }

func (v *version) variant(c *cluster, decision match.Decision) variant {
	chosen := variant{customizations: decision.Customizations}
	if facts := v.facts(c); facts != nil {
		chosen.factsKey = protocol.FactsKey(facts)
	}
	return chosen
}

// facts returns those that the version's entry for c carries, or nil.
func (v *version) facts(c *cluster) *v1alpha1.Facts {
	if len(v.spec.Artifact.Facts) == 0 {
		return nil
	}
	return new(match.Facts(c.object, v.spec.Artifact.Facts))
}

func (v *version) entry(s *slot, chosen variant, dependsOn []v1alpha1.EntryDependency) v1alpha1.Entry {
	entry := v1alpha1.Entry{
		Bundle: s.bundle.key, Artifact: v.reference, Customizations: chosen.customizations, Facts: chosen.factsKey,
		Settings: v.settings, Restrictions: s.bundle.space.entryRules, DependsOn: dependsOn,
		DownstreamResources: v.spec.DownstreamResources,
	}
	for i := range v.spec.Targets {
		customization := &v.spec.Targets[i]
		if len(customization.DownstreamResources) == 0 || !slices.Contains(chosen.customizations, customization.Name) {
			continue
		}
		for _, resource := range customization.DownstreamResources {
			same := func(other v1alpha1.DownstreamResource) bool {
				return other.Name == resource.Name && strings.EqualFold(other.Kind, resource.Kind)
			}
			if !slices.ContainsFunc(entry.DownstreamResources, same) {
				entry.DownstreamResources = append(slices.Clip(entry.DownstreamResources), resource)
			}
		}
	}
	return entry
}

// entryFor returns what a version other than the target gives a slot, or nil if it keeps the bundle off that cluster.
func (v *version) entryFor(s *slot) *v1alpha1.Entry {
	decision := v.matcher.Match(s.cluster.view)
	if !decision.Deploy {
		return nil
	}
	dependsOn, _ := resolve(v.needs, s)
	return new(v.entry(s, v.variant(s.cluster, decision), dependsOn))
}

func digestOf(entry *v1alpha1.Entry) string {
	_, digest, _ := strings.Cut(entry.Artifact, "@")
	return digest
}

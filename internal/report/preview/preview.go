// Package preview shows what a cluster would get from a bundle, before anything is published. It runs the
// controller's matcher and the agent's renderer, and changes nothing.
package preview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/controller/match"
	"github.com/fleet/fleet/internal/protocol"
)

// Cluster is a real or made-up cluster, and the groups that it is in.
type Cluster struct {
	v1alpha1.Cluster
	Groups []match.Group
}

// Choice is what a bundle's targets and customizations make of one cluster.
type Choice struct {
	match.Decision
	Facts v1alpha1.Facts
}

// SourceTargets returns the targets of a bundle whose source aims at every cluster. Only overrideTargets narrow them.
func SourceTargets(config bundle.Config) *v1alpha1.BundleSpec {
	targets := config.OverrideTargets
	if targets == nil {
		targets = []v1alpha1.Target{{Name: "default", Criteria: v1alpha1.Criteria{ClusterSelector: &metav1.LabelSelector{}}}}
	} else if len(targets)+len(config.TargetCustomizations) == 0 {
		targets = []v1alpha1.Target{v1alpha1.DefaultTarget()}
	}
	spec := &v1alpha1.BundleSpec{
		Targets:                 slices.Clone(config.TargetCustomizations),
		TargetRestrictions:      targets,
		TargetCustomizationMode: config.TargetCustomizationMode,
	}
	for _, target := range targets {
		spec.Targets = append(spec.Targets, v1alpha1.Customization{Name: target.Name, Criteria: target.Criteria})
	}
	return spec
}

// Choose matches a cluster against the targets of spec. It fails if none takes it.
func Choose(spec *v1alpha1.BundleSpec, cluster Cluster) (Choice, error) {
	matcher, err := match.Compile(spec)
	if err != nil {
		return Choice{}, err
	}
	choice := choose(matcher, cluster)
	if !choice.Deploy && choice.ExcludedBy == "" {
		var targets []string
		for _, target := range matcher.Targets() {
			targets = append(targets, target.String())
		}
		return Choice{}, fmt.Errorf("no match found: the bundle targets %s", cmp.Or(strings.Join(targets, "; or "), "nothing"))
	}
	return choice, nil
}

func choose(matcher *match.Matcher, cluster Cluster) Choice {
	return Choice{
		Decision: matcher.Match(match.Cluster{Name: cluster.Name, Labels: cluster.Labels, Groups: cluster.Groups}),
		Facts:    match.Facts(&cluster.Cluster, protocol.AllFacts()),
	}
}

// ChooseByName takes the entry of spec's targets that has the name, whatever the cluster is like. For templates, the
// cluster gains the labels that the entry selects by.
func ChooseByName(spec *v1alpha1.BundleSpec, name string, cluster Cluster) (Choice, error) {
	entries := v1alpha1.NameCustomizations(spec.Targets)
	i := slices.IndexFunc(entries, func(entry v1alpha1.Customization) bool { return entry.Name == name })
	if i < 0 {
		names := make([]string, len(entries))
		for i, entry := range entries {
			names[i] = entry.Name
		}
		return Choice{}, fmt.Errorf("no match found: no target is named %q; use one of: %s", name, strings.Join(names, ", "))
	}
	entry, labels := entries[i], map[string]string{}
	if entry.ClusterSelector != nil {
		maps.Copy(labels, entry.ClusterSelector.MatchLabels)
	}
	maps.Copy(labels, cluster.Labels)
	cluster.Labels = labels
	choice := Choice{Decision: match.Decision{Deploy: true, Target: name}, Facts: match.Facts(&cluster.Cluster, protocol.AllFacts())}
	switch {
	case entry.DoNotDeploy:
		choice.Deploy, choice.ExcludedBy = false, name
	case i < len(spec.Customizations()):
		choice.Customizations = []string{name}
	}
	return choice, nil
}

// Resolve returns the bundle's options and values for the cluster.
func (c Choice) Resolve(b *bundle.Bundle, settings v1alpha1.Settings) (*bundle.Resolved, error) {
	return b.Resolve(bundle.Selection{Customizations: c.Customizations, Facts: c.Facts, Settings: settings})
}

// String says what matched.
func (c Choice) String() string {
	switch {
	case !c.Deploy:
		return c.ExcludedBy + ", whose doNotDeploy keeps the bundle off this cluster"
	case len(c.Customizations) > 0:
		return strings.Join(c.Customizations, ", ")
	}
	return cmp.Or(c.Target, "a target") + ", with no customization"
}

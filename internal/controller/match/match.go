// Package match decides which clusters get a bundle, with which customizations, and what its templates may know
// about them. It does no I/O: the controller and the CLI both run it.
package match

import (
	"fmt"
	"slices"

	"github.com/fleet/fleet/api/v1alpha1"
)

// Decision is what one cluster gets of one bundle.
type Decision struct {
	// Deploy is true if the cluster should run the bundle.
	Deploy bool
	// Target names the target that matched. It is empty if none did, or if that target has no name.
	Target string
	// Customizations names those that apply, in order.
	Customizations []string
	// Outside is true if a target matches, but none of the source's own, which bound them.
	Outside bool
	// ExcludedBy names the customization whose doNotDeploy keeps the bundle off a targeted cluster.
	ExcludedBy string
}

// Matcher holds a Bundle's targets and customizations, compiled. It is safe for concurrent use.
type Matcher struct {
	// targets is empty when each customization is a target too.
	targets        []rule
	bounds         []rule
	customizations []rule
	allMatches     bool
}

type rule struct {
	Selector
	name        string
	doNotDeploy bool
}

// Compile prepares the targets of spec. It fails on an invalid selector, and names it.
func Compile(spec *v1alpha1.BundleSpec) (*Matcher, error) {
	m := &Matcher{allMatches: spec.TargetCustomizationMode == v1alpha1.AllMatches && len(spec.TargetRestrictions) > 0}
	var err error
	if m.targets, err = compileTargets(spec.TargetRestrictions); err != nil {
		return nil, err
	}
	if m.bounds, err = compileTargets(spec.SourceTargets); err != nil {
		return nil, err
	}
	for _, customization := range spec.Customizations() {
		selector, err := NewSelector(customization.Criteria)
		if err != nil {
			return nil, fmt.Errorf("customization %q: %w", customization.Name, err)
		}
		m.customizations = append(m.customizations, rule{selector, customization.Name, customization.DoNotDeploy})
	}
	return m, nil
}

func compileTargets(targets []v1alpha1.Target) ([]rule, error) {
	var rules []rule
	for i, target := range targets {
		selector, err := NewSelector(target.Criteria)
		if err != nil {
			return nil, fmt.Errorf("target %s: %w", nameOrPosition(target.Name, i), err)
		}
		rules = append(rules, rule{Selector: selector, name: target.Name})
	}
	return rules, nil
}

// Match decides what cluster gets.
func (m *Matcher) Match(cluster Cluster) Decision {
	decision := m.matchUnbounded(cluster)
	if decision.Deploy && len(m.bounds) > 0 && !slices.ContainsFunc(m.bounds, func(r rule) bool { return r.Matches(cluster) }) {
		return Decision{Target: decision.Target, Outside: true}
	}
	return decision
}

func (m *Matcher) matchUnbounded(cluster Cluster) Decision {
	var decision Decision
	if len(m.targets) > 0 {
		i := slices.IndexFunc(m.targets, func(r rule) bool { return r.Matches(cluster) })
		if i < 0 {
			return decision
		}
		decision.Deploy, decision.Target = true, m.targets[i].name
	}
	for _, customization := range m.customizations {
		if !customization.Matches(cluster) {
			continue
		}
		if len(m.targets) == 0 {
			decision.Deploy, decision.Target = true, customization.name
		}
		if customization.doNotDeploy {
			return Decision{Target: decision.Target, ExcludedBy: customization.name}
		}
		decision.Customizations = append(decision.Customizations, customization.name)
		if !m.allMatches {
			break
		}
	}
	return decision
}

// Targets returns the selectors that choose the bundle's clusters.
func (m *Matcher) Targets() []Selector {
	rules := m.targets
	if len(rules) == 0 {
		rules = m.customizations
	}
	selectors := make([]Selector, len(rules))
	for i, r := range rules {
		selectors[i] = r.Selector
	}
	return selectors
}

func nameOrPosition(name string, index int) string {
	if name == "" {
		return fmt.Sprintf("number %d", index+1)
	}
	return fmt.Sprintf("%q", name)
}

package bundle

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
)

// maxShadowChecks bounds the earlier customizations that each is compared with, which keeps the cost linear.
const maxShadowChecks = 200

// customizations warns of those that can never apply, and of repeated names.
func (v *validator) customizations(layers []layer, mode v1alpha1.CustomizationMode) {
	named := map[string]bool{}
	var matching []layer
	for _, l := range layers {
		if name := l.customization.Name; name != "" && named[name] {
			v.findings.add(l.at.key("name").note(ReasonDuplicateName, "%q is used twice, so this entry is shown with a number after it; give it a name of its own", name))
		}
		named[l.customization.Name] = true
		if !v.criteria(l.at, l.customization.Criteria) || mode == v1alpha1.AllMatches {
			continue
		}
		i := slices.IndexFunc(matching, func(earlier layer) bool { return covers(earlier.customization.Criteria, l.customization.Criteria) })
		if i >= 0 {
			v.findings.add(l.at.warn(ReasonNeverMatches,
				"can never match, since %s comes first and matches all its clusters; move it up, or set targetCustomizationMode: AllMatches", matching[i].at.name))
		} else if len(matching) < maxShadowChecks {
			matching = append(matching, l)
		}
	}
}

// criteria reports whether some cluster can match.
func (v *validator) criteria(at field, criteria v1alpha1.Criteria) bool {
	if criteria == (v1alpha1.Criteria{}) {
		v.findings.add(at.warn(ReasonNeverMatches,
			"can never match, since it has no clusterName, clusterSelector, clusterGroup or clusterGroupSelector; use clusterSelector: {} for every cluster"))
		return false
	}
	before := len(v.findings)
	for key, selector := range map[string]*metav1.LabelSelector{"clusterSelector": criteria.ClusterSelector, "clusterGroupSelector": criteria.ClusterGroupSelector} {
		v.selector(at.key(key), selector)
		for label, allowed := range allowedLabels(selector) {
			if allowed.none() {
				v.findings.add(at.key(key).warn(ReasonNeverMatches, "can never match, since its terms for the label %q contradict each other; correct them", label))
			}
		}
	}
	return len(v.findings) == before
}

// covers reports whether every cluster that matches narrow is sure to match wide.
func covers(wide, narrow v1alpha1.Criteria) bool {
	return (wide.ClusterName == "" || wide.ClusterName == narrow.ClusterName) &&
		(wide.ClusterGroup == "" || wide.ClusterGroup == narrow.ClusterGroup) &&
		selectorCovers(wide.ClusterSelector, narrow.ClusterSelector) &&
		selectorCovers(wide.ClusterGroupSelector, narrow.ClusterGroupSelector)
}

func selectorCovers(wide, narrow *metav1.LabelSelector) bool {
	narrowed := allowedLabels(narrow)
	for label, allowed := range allowedLabels(wide) {
		if !allowed.includes(narrowed[label]) {
			return false
		}
	}
	return true
}

// labelStates is a set of the states that one label may be in. The zero value holds them all.
type labelStates struct {
	mustExist bool
	// listed means that the label, if it exists, has one of the values. Otherwise it has any but those.
	listed bool
	values []string
}

func (s labelStates) none() bool { return s.mustExist && s.listed && len(s.values) == 0 }

func (s labelStates) allows(value string) bool { return slices.Contains(s.values, value) == s.listed }

func (s labelStates) includes(other labelStates) bool {
	if s.mustExist && !other.mustExist {
		return false
	}
	if other.listed {
		return !slices.ContainsFunc(other.values, func(value string) bool { return !s.allows(value) })
	}
	return !s.listed && !slices.ContainsFunc(s.values, other.allows)
}

func (s labelStates) and(other labelStates) labelStates {
	both := labelStates{mustExist: s.mustExist || other.mustExist, listed: s.listed || other.listed, values: slices.Concat(s.values, other.values)}
	if both.listed {
		both.values = slices.DeleteFunc(both.values, func(value string) bool { return !s.allows(value) || !other.allows(value) })
	}
	return both
}

func allowedLabels(selector *metav1.LabelSelector) map[string]labelStates {
	if selector == nil {
		return nil
	}
	allowed := map[string]labelStates{}
	for label, value := range selector.MatchLabels {
		allowed[label] = labelStates{mustExist: true, listed: true, values: []string{value}}
	}
	for _, term := range selector.MatchExpressions {
		allowed[term.Key] = allowed[term.Key].and(labelStates{
			mustExist: term.Operator == metav1.LabelSelectorOpIn || term.Operator == metav1.LabelSelectorOpExists,
			listed:    term.Operator == metav1.LabelSelectorOpIn || term.Operator == metav1.LabelSelectorOpDoesNotExist,
			values:    term.Values,
		})
	}
	return allowed
}

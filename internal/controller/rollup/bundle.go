package rollup

import (
	"time"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
)

// Bundle is what the controller knows about one Bundle.
type Bundle struct {
	Object *v1alpha1.Bundle
	Tally  Tally
	// Problem is what is wrong with the Bundle itself, as opposed to its deployments.
	Problem *v1alpha1.Problem
	// Excluded is true if Problem only says that doNotDeploy keeps the bundle off every targeted cluster.
	Excluded bool
	// Warnings are about its targets and fields.
	Warnings []v1alpha1.Problem
	// Edited is true if its spec is not the one that the builder wrote.
	Edited bool
	// Rollout holds the fields of its status that describe the rollout.
	Rollout v1alpha1.BundleStatus
	// NoViews says why it has no BundleDeployments, if that is not by choice.
	NoViews string

	inventory inventory
}

// Add counts a deployment that is not Ready.
func (b *Bundle) Add(d Deployment) {
	b.Tally.Add(d)
	b.inventory.add(d)
}

// Status returns the status that the Bundle should have.
func (b *Bundle) Status(now time.Time) v1alpha1.BundleStatus {
	old, summary := b.Object.Status, b.Tally.summary(ofBundle)
	v := verdict{warnings: b.Warnings}
	if b.Problem != nil {
		v.add(*b.Problem)
	}
	v.addSummary(summary, "Cluster")
	list := v.conditions()
	if b.NoViews != "" {
		list = append(list, conditions.New(v1alpha1.ConditionViews, false, v1alpha1.ReasonTooManyViews, b.NoViews))
	}
	status := b.Rollout
	status.ObservedGeneration = b.Object.Generation
	status.Conditions = conditions.Replace(old.Conditions, list, b.Object.Generation, now)
	status.Summary = summary
	status.Display = v1alpha1.BundleDisplay{ReadyClusters: ratio(summary.Ready, summary.DesiredReady), State: v.state}
	status.Build = old.Build
	return status
}

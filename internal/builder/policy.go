package builder

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/problems"
	"github.com/fleet/fleet/internal/tenancy"
)

// applyPolicies writes the defaults of a source's namespace into it. It names those, and returns what the namespace's
// rules refuse, if anything.
func (b *builder) applyPolicies(ctx context.Context, source v1alpha1.Source) (defaults string, violation *v1alpha1.Problem, err error) {
	var policies v1alpha1.PolicyList
	var restrictions v1alpha1.GitRepoRestrictionList
	in := client.InNamespace(source.GetNamespace())
	if err := errors.Join(b.cache.List(ctx, &policies, in), b.cache.List(ctx, &restrictions, in)); err != nil {
		return "", nil, fmt.Errorf("list Policies and GitRepoRestrictions: %w", err)
	}
	rules := tenancy.Merge(policies.Items, restrictions.Items)
	defaults = rules.ApplyDefaults(source)
	if refusal := rules.CheckSource(source); refusal != nil {
		violation = new(problems.New(v1alpha1.ReasonPolicyViolation, "", refusal.Error()))
	}
	return defaults, violation, nil
}

// governedBy returns the sources that a Policy or GitRepoRestriction bears on.
func (r *sourceReconciler) governedBy(ctx context.Context, rule client.Object) (requests []reconcile.Request) {
	for _, source := range r.cachedSources(ctx, r.kind, client.InNamespace(rule.GetNamespace())) {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(source)})
	}
	return requests
}

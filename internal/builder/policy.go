package builder

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/tenancy"
)

// applyPolicies writes the defaults of the source's namespace into the poll's copy of it, and returns what the
// namespace's rules refuse, if anything.
func (p *poll) applyPolicies(ctx context.Context) (violation *v1alpha1.Problem, err error) {
	var policies v1alpha1.PolicyList
	var restrictions v1alpha1.GitRepoRestrictionList
	in := client.InNamespace(p.source.GetNamespace())
	if err := errors.Join(p.cache.List(ctx, &policies, in), p.cache.List(ctx, &restrictions, in)); err != nil {
		return nil, fmt.Errorf("list Policies and GitRepoRestrictions: %w", err)
	}
	rules := tenancy.Merge(policies.Items, restrictions.Items)
	if p.defaults = rules.ApplyDefaults(p.source); p.defaults != p.memory.defaults {
		p.memory.defaults, p.memory.failed = p.defaults, nil // They may cure the failure, so it is not waited out.
	}
	if refusal := rules.CheckSource(p.source); refusal != nil {
		violation = new(newProblem(v1alpha1.ReasonPolicyViolation, "", refusal.Error()))
	}
	return violation, nil
}

// governedBy returns the sources that a Policy or GitRepoRestriction bears on.
func (r *sourceReconciler) governedBy(ctx context.Context, rule client.Object) (requests []reconcile.Request) {
	list := r.kind.NewList()
	err := r.cache.List(ctx, list, client.InNamespace(rule.GetNamespace()), client.UnsafeDisableDeepCopy)
	if err == nil {
		err = meta.EachListItem(list, func(item runtime.Object) error {
			if source, ok := item.(client.Object); ok {
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(source)})
			}
			return nil
		})
	}
	if err != nil && ctx.Err() == nil {
		r.Logger.Warn("cannot find the sources that a policy bears on", "policy", client.ObjectKeyFromObject(rule).String(), "cause", err)
	}
	return requests
}

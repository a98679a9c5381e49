package release

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/tenancy"
)

// Bounds are what a bundle's own files cannot widen. The zero value bounds nothing.
type Bounds struct {
	// Restrictions are those of the Bundle's namespace on the hub, or nil.
	Restrictions *v1alpha1.Restrictions
	// Confined says that the source has imposed the namespace.
	Confined bool
}

// confined reports whether the bundle may read and write in the namespace of its release alone.
func (b Bounds) confined() bool { return b.Confined || tenancy.ConfinesNamespaces(b.Restrictions) }

func violation(format string, args ...any) error {
	return failf(v1alpha1.ReasonPolicyViolation, format, args...)
}

// CheckOptions refuses resolved options that are out of bounds. It asks nothing of the cluster. The error is an [*Error].
func (r *Request) CheckOptions() error {
	err := cmp.Or(
		tenancy.CheckAccount(r.Bounds.Restrictions, "the bundle's serviceAccount", r.Resolved.ServiceAccount),
		tenancy.CheckNamespace(r.Bounds.Restrictions, "the bundle's namespace option", r.Resolved.Namespace),
	)
	if err != nil {
		return violation("%v", err)
	}
	for _, source := range valuesSources(r.Resolved) {
		if home := r.Key().Namespace; r.Bounds.confined() && source.Namespace != home {
			return violation("helm.valuesFrom names the %s, but the bundle is confined to the namespace %s; keep the values there", source, home)
		}
	}
	return nil
}

// checkNamespace holds the release's namespace, as the cluster has it, to the restrictions.
func (d *deployment) checkNamespace(ctx context.Context) error {
	r := d.Bounds.Restrictions
	if r == nil || len(r.NamespaceSelectors) == 0 && !r.NoNamespaceCreation {
		return nil
	}
	live, err := d.agent.core.Namespaces().Get(ctx, d.key.Namespace, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && len(r.NamespaceSelectors) > 0:
		return violation("the Namespace %s does not exist, so it does not match a GitRepoRestriction's allowedTargetNamespaceSelector; have it created in the cluster", d.key.Namespace)
	case apierrors.IsNotFound(err):
		return violation("the Namespace %s does not exist, and a Policy keeps bundles from creating it; have it created in the cluster, or allowNamespaceCreation set", d.key.Namespace)
	case err != nil:
		return err
	}
	if err := tenancy.CheckNamespaceLabels(r, live.Name, live.Labels); err != nil {
		return violation("%v", err)
	}
	return nil
}

// confine refuses what a confined bundle would write outside its namespace. It goes by the cluster's word on each
// kind's scope, never the bundle's, and takes out of the result the definitions in crds/ that the cluster has already.
func (d *deployment) confine(result *render.Result) error {
	if !d.Bounds.confined() {
		return nil
	}
	for i, object := range result.CRDs {
		defined := definitions(result.CRDs[i : i+1])
		lacking, err := d.unserved(defined)
		if err != nil {
			return err
		}
		if len(defined) == 0 || len(lacking) > 0 {
			return d.outside(object)
		}
	}
	result.CRDs = nil
	for _, object := range slices.Concat(result.Hooks, result.Objects) {
		mapping, err := d.agent.mapping(object.GroupVersionKind())
		switch {
		case meta.IsNoMatchError(err):
			return unknownKind(object.GroupVersionKind(), object.GetName())
		case err != nil:
			return err
		case mapping.Scope.Name() != meta.RESTScopeNameNamespace || cmp.Or(object.GetNamespace(), d.key.Namespace) != d.key.Namespace:
			return d.outside(object)
		}
	}
	return nil
}

func (d *deployment) outside(object render.Object) error {
	return violation("%s: %s %s lies outside the namespace %s, which the bundle is confined to; have it deployed by a source with no targetNamespace",
		object.File, object.GetKind(), object.GetName(), d.key.Namespace)
}

// templatesView returns the cluster as the bundle's templates may see it.
func (d *deployment) templatesView() render.Cluster {
	if d.Bounds.confined() {
		return confinedView{d.deployer, d.key.Namespace}
	}
	return d.deployer
}

// confinedView shows one namespace, and the objects that are in none.
type confinedView struct {
	*access
	namespace string
}

// Lookup implements [render.Cluster]. Another namespace is an error, since a template would take no answer for no object.
func (v confinedView) Lookup(ctx context.Context, query render.Query) (map[string]any, error) {
	if query.Namespace = cmp.Or(query.Namespace, v.namespace); query.Namespace != v.namespace {
		return nil, violation("lookup cannot read the namespace %s, since the bundle is confined to %s; keep that object there", query.Namespace, v.namespace)
	}
	return v.access.Lookup(ctx, query)
}

// checkBounds refuses to uninstall as an account that is not allowed. It reports whether the release lies in a namespace
// that is no longer allowed: its objects may then be deleted, but nothing else may be done there.
func (r *removal) checkBounds(ctx context.Context, account string) (stray bool, err error) {
	if err := tenancy.CheckAccount(r.Restrictions, "its serviceAccount", account); err != nil {
		return false, violation(`the Helm release %s is not uninstalled: %v, or run "helm -n %s uninstall %s" in the cluster`, r.Key, err, r.Key.Namespace, r.Key.Name)
	}
	if !tenancy.ConfinesNamespaces(r.Restrictions) {
		return false, nil
	}
	live, err := r.agent.core.Namespaces().Get(ctx, r.Key.Namespace, metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	return cmp.Or(tenancy.CheckNamespace(r.Restrictions, "namespace", live.Name), tenancy.CheckNamespaceLabels(r.Restrictions, live.Name, live.Labels)) != nil, nil
}

package migrate

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	helmrelease "helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/manifest"
	"github.com/fleet/fleet/internal/text"
)

// maxRenders bounds the manifests that are kept, for a Bundle that gives each cluster its own.
const maxRenders = 64

type rendered struct {
	// objects holds the kind and name of each object.
	objects  []string
	manifest string
	err      error
}

// compareObjects uses the cluster's stored release if it can be read, and else what the hub sent it.
func (p comparison) compareObjects(ctx context.Context, cluster *v1alpha1.Cluster, d *deployment, resolved *bundle.Resolved) {
	if d.Status.Release == "" {
		p.add(Unchecked, p.object, cluster, "Rancher Fleet's agent has reported no release of it")
		return
	}
	request := render.Request{Bundle: p.content, Name: p.object.Name, Resolved: resolved}
	var changes []string
	var err error
	if site := p.reach(ctx, cluster); site != nil {
		changes, err = p.changesToRelease(ctx, site, cluster, d, request)
	} else if len(resolved.Helm.ValuesFrom) > 0 {
		p.add(Unchecked, p.object, cluster, "its objects depend on valuesFrom, which only the cluster holds; give --cluster-kubeconfig")
	} else {
		changes, err = p.changesToSent(ctx, d, request)
	}
	for _, change := range changes {
		p.add(Differs, p.object, cluster, "it would "+change)
	}
	if err != nil {
		p.add(Unchecked, p.object, cluster, "its fields could not be compared: "+err.Error())
	}
}

// changesToRelease renders as the agent does for an adoption.
func (p comparison) changesToRelease(ctx context.Context, site *downstream, cluster *v1alpha1.Cluster, d *deployment, request render.Request) ([]string, error) {
	namespace, name, _ := strings.Cut(d.release(), "/")
	stored, err := site.release(ctx, namespace, name)
	switch {
	case err != nil:
		return nil, err
	case stored == nil:
		return []string{"be installed, since the cluster has no release " + d.release()}, nil
	case stored.Info.Status != helmrelease.StatusDeployed:
		return []string{"be upgraded, since its last revision is " + stored.Info.Status.String()}, nil
	}
	request.Cluster, request.Capabilities, request.ChartVersion = site, site.capabilities, stored.Chart.Metadata.Version
	request.Release = render.Release{Revision: stored.Version, IsUpgrade: stored.Version > 1}
	scoped := render.SetID(p.object.Name, cmp.Or(cluster.Status.Agent.Namespace, v1alpha1.SystemNamespace))
	if strings.Contains(stored.Manifest, render.SetHash(scoped)) {
		request.SetID = scoped
	}
	if len(request.Resolved.Helm.ValuesFrom) > 0 {
		// The release holds what valuesFrom gave. The other values have been compared already.
		request.ExtraValues = []map[string]any{stored.Config}
	}
	next := p.render(ctx, request)
	if next.err != nil {
		return []string{"not render: " + next.err.Error()}, nil
	}
	return manifest.Changes(stored.Manifest, next.manifest, namespace)
}

// changesToSent takes the kinds and names that Rancher Fleet's agent reported, and the fields from a render of the files
// and options that it was sent.
func (p comparison) changesToSent(ctx context.Context, d *deployment, request render.Request) (changes []string, err error) {
	next := p.renderOnce(ctx, request)
	if next.err != nil {
		return []string{"not render without the cluster: " + next.err.Error()}, nil
	}
	reported := make([]string, len(d.Status.Resources))
	for i, object := range d.Status.Resources {
		reported[i] = object.Kind + " " + object.Name
	}
	if added := without(next.objects, reported); len(added) > 0 {
		changes = append(changes, "add "+text.Some(added))
	}
	if deleted := without(reported, next.objects); len(deleted) > 0 {
		changes = append(changes, "delete "+text.Some(deleted))
	}
	if request.Bundle, request.Resolved, err = p.sent(ctx, d); err != nil {
		return changes, err
	}
	before := p.renderOnce(ctx, request)
	if before.err != nil {
		return changes, before.err
	}
	all, err := manifest.Changes(before.manifest, next.manifest, request.Resolved.ReleaseNamespace())
	return append(changes, slices.DeleteFunc(all, func(change string) bool { return !strings.HasPrefix(change, "change ") })...), err
}

// sent returns the files, options and values of a BundleDeployment.
func (p comparison) sent(ctx context.Context, d *deployment) (*bundle.Bundle, *bundle.Resolved, error) {
	values, err := p.sentValues(ctx, d)
	if err != nil {
		return nil, nil, err
	}
	name, _, _ := strings.Cut(d.Spec.DeploymentID, ":")
	if p.contents[name] == nil {
		var files struct {
			Resources []v1alpha1.Resource `json:"resources"`
		}
		content := &v1alpha1.Content{}
		if err = p.hub.Get(ctx, client.ObjectKey{Name: name}, content); err == nil {
			err = unpackJSON(bytes.NewReader(content.Content), &files)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("read the Content %s: %w", name, err)
		}
		p.contents[name] = files.Resources
	}
	spec := &v1alpha1.BundleSpec{Options: *d.Spec.Options.DeepCopy(), Resources: p.contents[name]}
	// The values are final: the hub has merged and templated them.
	spec.Helm = cmp.Or(spec.Helm, &v1alpha1.HelmOptions{})
	spec.Helm.ValuesFiles, spec.Helm.TemplateValues, spec.Helm.DisablePreProcess = nil, nil, new(true)
	if spec.Helm.Values = nil; len(values) > 0 {
		spec.Helm.Values = &runtime.RawExtension{Raw: values}
	}
	content, _, err := bundle.FromSpec(ctx, spec, bundle.ReadOptions{})
	if err != nil {
		return nil, nil, err
	}
	resolved, err := content.Resolve(bundle.Selection{})
	return content, resolved, err
}

// renderOnce is for a request that names no cluster.
func (p comparison) renderOnce(ctx context.Context, request render.Request) rendered {
	fingerprint, err := p.renderer.Fingerprint(request)
	if err != nil {
		return rendered{err: err}
	}
	if _, done := p.renders[fingerprint]; !done {
		if len(p.renders) >= maxRenders {
			clear(p.renders)
		}
		p.renders[fingerprint] = p.render(ctx, request)
	}
	return p.renders[fingerprint]
}

func (p comparison) render(ctx context.Context, request render.Request) (found rendered) {
	result, err := p.renderer.Render(ctx, request)
	if err != nil {
		return rendered{err: err}
	}
	for _, object := range result.Objects {
		found.objects = append(found.objects, object.GetKind()+" "+object.GetName())
	}
	written, err := render.Manifest(result.Objects)
	found.manifest, found.err = string(written), err
	return found
}

// without returns the items that others lacks.
func without(items, others []string) []string {
	known := make(map[string]bool, len(others))
	for _, other := range others {
		known[other] = true
	}
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool { return known[item] })
}

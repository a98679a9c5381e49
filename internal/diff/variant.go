package diff

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/bundle/sops"
)

// variant is one distinct render, which any number of clusters share.
type variant struct {
	request render.Request
	// options is the YAML of the options that do not show in the objects.
	options string
	// err is why it cannot be resolved or rendered.
	err error
	// hide is for whatever comes of the render.
	hide redactor

	objects map[Identity]rendered
	// ciphertexts are the values that SOPS encrypted, and that the render read.
	ciphertexts map[string]bool
}

type rendered struct {
	render.Object
	role string
}

// variants finds the variant of a deployment. Each of its maps spares work that is dearer than the last's.
type variants struct {
	*Comparison
	bySelection, byValues map[variantKey]*variant
	byFingerprint         map[string]*variant
	hide                  redactor
}

type variantKey struct {
	content                    *bundle.Bundle
	name, kubeVersion, encoded string
}

func newVariants(c *Comparison) *variants {
	return &variants{
		Comparison: c, hide: newRedactor(c.ValuesFrom),
		bySelection: map[variantKey]*variant{}, byValues: map[variantKey]*variant{}, byFingerprint: map[string]*variant{},
	}
}

func (v *variants) of(name string, d deployment, on cluster) *variant {
	selection, err := json.Marshal([]any{d.selection.Customizations, d.selection.Facts, d.selection.Settings})
	if err != nil {
		return &variant{err: err}
	}
	key := variantKey{content: d.content, name: name, kubeVersion: on.Status.Agent.KubernetesVersion, encoded: string(selection)}
	if v.bySelection[key] == nil {
		found, err := v.resolve(key, d)
		if err != nil {
			found = &variant{err: err}
		}
		v.bySelection[key] = found
	}
	return v.bySelection[key]
}

func (v *variants) resolve(key variantKey, d deployment) (*variant, error) {
	if d.err != nil {
		return nil, d.err
	}
	resolved, err := d.content.Resolve(d.selection)
	if err != nil {
		return nil, err
	}
	values, err := json.Marshal([]any{resolved.Options, resolved.Values})
	if err != nil {
		return nil, err
	}
	if key.encoded = string(values); v.byValues[key] != nil {
		return v.byValues[key], nil
	}
	found := &variant{request: render.Request{Bundle: d.content, Name: key.name, Path: d.dir, Resolved: resolved}}
	if len(resolved.Helm.ValuesFrom) > 0 {
		found.request.ExtraValues, found.hide = v.ValuesFrom, v.hide
	}
	if found.request.Capabilities, err = render.OfflineCapabilities(key.kubeVersion); err != nil {
		if found.request.Capabilities, err = render.OfflineCapabilities(v.KubeVersion); err != nil {
			return nil, err
		}
	}
	if found.options, err = asYAML(releaseOptions(resolved.Options)); err != nil {
		return nil, err
	}
	fingerprint, err := v.Build.Renderer.Fingerprint(found.request)
	if err != nil {
		return nil, err
	}
	fingerprint += "\n" + key.kubeVersion + "\n" + found.options
	if v.byFingerprint[fingerprint] == nil {
		v.byFingerprint[fingerprint] = found
	}
	v.byValues[key] = v.byFingerprint[fingerprint]
	return v.byValues[key], nil
}

// releaseOptions leaves out those that only choose files and values.
func releaseOptions(all v1alpha1.Options) *v1alpha1.Options {
	options := all.DeepCopy()
	options.Kustomize, options.YAML = nil, nil
	options.Helm.Repo, options.Helm.Chart, options.Helm.ValuesFiles = nil, "", nil
	return options
}

// render renders each variant of the steps once, and counts them. An earlier one may fail, since the change may be its fix.
func (v *variants) render(ctx context.Context, steps [][]step) (int, error) {
	started := map[*variant]bool{}
	var group errgroup.Group
	group.SetLimit(parallel)
	for _, ofCluster := range steps {
		for _, s := range ofCluster {
			for _, side := range []*variant{s.before, s.after} {
				if side != nil && !started[side] && side.err == nil {
					started[side] = true
					group.Go(func() error { return side.render(ctx, v.Build.Renderer) })
				}
			}
		}
	}
	if err := group.Wait(); err != nil {
		return 0, err
	}
	for i, ofCluster := range steps {
		for _, s := range ofCluster {
			if s.after != nil && s.after.err != nil {
				return 0, fmt.Errorf("bundle %s on cluster %s: %w%s", s.name, v.Site.clusters[i].id, s.after.err, s.after.hint())
			}
		}
	}
	return len(started), nil
}

func (v *variant) hint() string {
	if v.lacksValues() {
		return "; --values-from FILE stands in for its helm.valuesFrom"
	}
	return ""
}

func (v *variant) lacksValues() bool {
	return len(v.request.Resolved.Helm.ValuesFrom) > 0 && len(v.request.ExtraValues) == 0
}

// render keeps a fault of the bundle in err, and returns any other.
func (v *variant) render(ctx context.Context, renderer *render.Renderer) error {
	request := v.request
	v.ciphertexts, v.objects = map[string]bool{}, map[Identity]rendered{}
	request.Decrypt = func(file *sops.File) (*sops.Plain, error) {
		plain, err := file.WithPlaceholders()
		if err != nil {
			return nil, err
		}
		for value := range plain.Values {
			v.ciphertexts[value.Ciphertext] = true
		}
		return plain, nil
	}
	result, err := renderer.Render(ctx, request)
	if _, isFault := errors.AsType[bundle.Finding](err); isFault {
		v.err = err
		return nil
	}
	if err != nil {
		return err
	}
	v.add("crds/", result.CRDs)
	v.add("hook", result.Hooks)
	v.add("", result.Objects)
	return nil
}

func (v *variant) add(role string, objects []render.Object) {
	for _, object := range objects {
		kind := object.GroupVersionKind()
		id := Identity{Group: kind.Group, Kind: kind.Kind, Namespace: object.GetNamespace(), Name: object.GetName() + object.GetGenerateName()}
		if openapi.IsCertainlyClusterScoped(kyaml.TypeMeta{APIVersion: object.GetAPIVersion(), Kind: kind.Kind}) {
			id.Namespace = ""
		} else if id.Namespace == "" {
			id.Namespace = v.request.Resolved.ReleaseNamespace()
		}
		v.objects[id] = rendered{Object: object, role: role}
	}
}

// release is NAMESPACE/NAME, or empty if the options did not resolve.
func (v *variant) release() string {
	if v.request.Resolved == nil {
		return ""
	}
	return v.request.Resolved.ReleaseNamespace() + "/" + v.request.Resolved.ReleaseName(v.request.Name)
}

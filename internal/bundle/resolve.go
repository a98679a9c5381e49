package bundle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/names"
)

// Selection is what one cluster adds to a bundle.
type Selection struct {
	// Customizations names those that apply, in order.
	Customizations []string
	Facts          v1alpha1.Facts
	Settings       v1alpha1.Settings
	// Trial says that the facts are not a real cluster's. A value that fails on them is left out, and is no error.
	Trial bool
}

// Resolved is a bundle's options and values for one cluster.
type Resolved struct {
	// Options are merged, with the settings imposed. Helm, Kustomize and YAML are never nil. Helm's Values and
	// TemplateValues are empty: see Values.
	v1alpha1.Options
	// Values are final but for valuesFrom, and never nil. A nil entry deletes a chart's default. Numbers are float64 as
	// in Helm, except for integers that it cannot hold, which are int64 or json.Number.
	Values map[string]any
	// UsesFacts is true if some value depends on the cluster's facts.
	UsesFacts bool
	// FactKeys lists the top-level keys of those values in order, or "*" for a key that itself depends on the facts.
	FactKeys []string
}

// ReleaseNamespace returns the namespace of the release, and of objects that name none.
func (r *Resolved) ReleaseNamespace() string {
	return cmp.Or(r.Namespace, r.DefaultNamespace, "default")
}

// ReleaseName returns the name of the release, given the Bundle's.
func (r *Resolved) ReleaseName(bundleName string) string {
	if r.Helm != nil && r.Helm.ReleaseName != "" {
		return r.Helm.ReleaseName
	}
	return names.Release(bundleName)
}

// Resolve merges the selected customizations onto the base, and templates the values. A template that fails on the
// facts gives a [*FactError].
func (b *Bundle) Resolve(selection Selection) (*Resolved, error) {
	layers, err := b.Config.layers(selection.Customizations)
	if err != nil {
		return nil, err
	}
	options := b.Config.baseOptions()
	imposeOnBase(&options, selection.Settings)
	for _, layer := range layers[1:] {
		b.Config.customize(&options, layer)
	}
	imposeOnResult(&options, selection.Settings)

	values := map[string]any{}
	for _, layer := range layers {
		if layer.Helm == nil {
			continue
		}
		over, err := decodeValues(layer.Helm.Values)
		if err != nil {
			return nil, fmt.Errorf("helm.values: %w", err)
		}
		MergeValues(values, over)
	}
	pre := &preprocessor{facts: selection.Facts, trial: selection.Trial, factKeys: map[string]bool{}, templates: !isTrue(options.Helm.DisablePreProcess)}
	if values, err = pre.run(values, options.Helm.TemplateValues); err != nil {
		return nil, err
	}
	helmNumbers(values)
	options.Helm.TemplateValues = nil
	return &Resolved{Options: options, Values: values, UsesFacts: len(pre.factKeys) > 0, FactKeys: slices.Sorted(maps.Keys(pre.factKeys))}, nil
}

// layers returns the base's options, and then those of the named customizations.
func (c *Config) layers(customizations []string) ([]*v1alpha1.Options, error) {
	layers := []*v1alpha1.Options{&c.Options}
	for _, name := range customizations {
		i := slices.IndexFunc(c.TargetCustomizations, func(c v1alpha1.Customization) bool { return c.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("the bundle has no customization %q; the Bundle's targets must name those of its artifact", name)
		}
		layers = append(layers, &c.TargetCustomizations[i].Options)
	}
	return layers, nil
}

// imposeOnBase applies the settings that a customization may change again.
func imposeOnBase(options *v1alpha1.Options, settings v1alpha1.Settings) {
	replace(&options.ForceSyncGeneration, settings.ForceSyncGeneration)
	if settings.CorrectDrift != nil && settings.CorrectDrift.Enabled {
		options.CorrectDrift = settings.CorrectDrift.DeepCopy()
	}
}

func imposeOnResult(options *v1alpha1.Options, settings v1alpha1.Settings) {
	imposed := settings.Options()
	replace(&options.ServiceAccount, imposed.ServiceAccount)
	replace(&options.Namespace, imposed.Namespace)
	replace(&options.KeepResources, imposed.KeepResources)
	replace(&options.DeleteNamespace, imposed.DeleteNamespace)
}

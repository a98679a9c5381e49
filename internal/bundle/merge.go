package bundle

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/fleet/fleet/api/v1alpha1"
)

// baseOptions returns a copy of the base in which Helm, Kustomize and YAML are not nil, and Helm has no values.
func (c *Config) baseOptions() v1alpha1.Options {
	options := v1alpha1.Options{Helm: &v1alpha1.HelmOptions{}, Kustomize: &v1alpha1.KustomizeOptions{}, YAML: &v1alpha1.YAMLOptions{}}
	c.customize(&options, &c.Options)
	return options
}

// customize merges a copy of over into options, which come from baseOptions. Values are left to the caller.
func (c *Config) customize(options, over *v1alpha1.Options) {
	over = over.DeepCopy()
	replaceTextsAndFlags(options, over)
	replace(&options.CorrectDrift, over.CorrectDrift)
	replace(&options.ForceSyncGeneration, max(over.ForceSyncGeneration, 0))
	options.NamespaceLabels = mergeKeys(options.NamespaceLabels, over.NamespaceLabels)
	options.NamespaceAnnotations = mergeKeys(options.NamespaceAnnotations, over.NamespaceAnnotations)
	options.DownstreamResources = mergeList(options.DownstreamResources, over.DownstreamResources,
		func(r v1alpha1.DownstreamResource) [2]string { return [2]string{strings.ToLower(r.Kind), r.Name} })
	if over.Diff != nil {
		options.Diff = cmp.Or(options.Diff, &v1alpha1.DiffOptions{})
		options.Diff.ComparePatches = mergeList(options.Diff.ComparePatches, over.Diff.ComparePatches,
			func(p v1alpha1.ComparePatch) v1alpha1.ObjectRef { return p.ObjectRef })
	}
	if over.Ignore != nil {
		options.Ignore = cmp.Or(options.Ignore, &v1alpha1.IgnoreOptions{})
		options.Ignore.Conditions = append(options.Ignore.Conditions, over.Ignore.Conditions...)
	}
	if over.Kustomize != nil {
		replace(&options.Kustomize.Dir, over.Kustomize.Dir)
	}
	if over.YAML != nil {
		options.YAML.Overlays = append(options.YAML.Overlays, over.YAML.Overlays...)
	}
	if over.Helm != nil {
		customizeHelm(options.Helm, over.Helm)
		c.customizeChart(options.Helm, over.Helm)
	}
}

// customizeChart takes what over leaves out of repo, chart and version from the base, and never from an earlier
// customization. Every chart that a cluster can get is thus one that was packed.
func (c *Config) customizeChart(helm, over *v1alpha1.HelmOptions) {
	if !namesChart(over) {
		return
	}
	base := cmp.Or(c.Helm, over)
	helm.Chart, helm.Version, helm.Repo = cmp.Or(over.Chart, base.Chart), cmp.Or(over.Version, base.Version), nil
	if repo := cmp.Or(over.Repo, base.Repo); repo != nil && *repo != "" {
		helm.Repo = new(*repo)
	}
}

func namesChart(helm *v1alpha1.HelmOptions) bool {
	return helm != nil && (helm.Repo != nil || helm.Chart != "" || helm.Version != "")
}

func customizeHelm(helm, over *v1alpha1.HelmOptions) {
	replaceTextsAndFlags(helm, over)
	replace(&helm.MaxHistory, max(over.MaxHistory, 0))
	helm.TimeoutSeconds = max(cmp.Or(over.TimeoutSeconds, helm.TimeoutSeconds), 0)
	helm.TemplateValues = mergeKeys(helm.TemplateValues, over.TemplateValues)
	helm.ValuesFrom = mergeList(helm.ValuesFrom, over.ValuesFrom, func(from v1alpha1.ValuesFrom) [2]v1alpha1.KeyRef {
		none := &v1alpha1.KeyRef{}
		return [2]v1alpha1.KeyRef{*cmp.Or(from.ConfigMapKeyRef, none), *cmp.Or(from.SecretKeyRef, none)}
	})
}

// replace sets a field to over, unless over is unset.
func replace[T comparable](field *T, over T) { *field = cmp.Or(over, *field) }

// replaceTextsAndFlags is replace for each field of a struct that is a string or a *bool.
func replaceTextsAndFlags[T any](fields, over *T) {
	for field, value := range reflect.ValueOf(over).Elem().Fields() {
		if (field.Type.Kind() == reflect.String || field.Type == reflect.TypeFor[*bool]()) && !value.IsZero() {
			reflect.ValueOf(fields).Elem().FieldByIndex(field.Index).Set(value)
		}
	}
}

func mergeKeys(base, over map[string]string) map[string]string {
	if base == nil {
		return over
	}
	maps.Copy(base, over)
	return base
}

// mergeList puts each item of over in the place of base's with the same key, or else at the end.
func mergeList[T any, K comparable](base, over []T, key func(T) K) []T {
	places := make(map[K]int, len(base))
	for i, item := range slices.Backward(base) {
		places[key(item)] = i
	}
	for _, item := range over {
		if i, ok := places[key(item)]; ok {
			base[i] = item
			delete(places, key(item))
		} else {
			base = append(base, item)
		}
	}
	return base
}

func isTrue(flag *bool) bool { return flag != nil && *flag }

package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
)

// ValuesSource is one key of a ConfigMap or Secret that valuesFrom names.
type ValuesSource struct {
	Secret               bool
	Namespace, Name, Key string
	// Copied is set for one of the bundle's downstreamResources.
	Copied bool
}

// Kind returns ConfigMap or Secret.
func (s ValuesSource) Kind() string {
	if s.Secret {
		return "Secret"
	}
	return "ConfigMap"
}

// String returns the kind and NAMESPACE/NAME.
func (s ValuesSource) String() string { return s.Kind() + " " + s.Namespace + "/" + s.Name }

// Watched lists the objects in the cluster that the release is made from: the sources of valuesFrom, and the copies.
// It names no keys.
func (r *Request) Watched() []ValuesSource {
	sources := valuesSources(r.Resolved)
	for i := range sources {
		sources[i].Key = ""
	}
	for _, c := range r.Copies {
		sources = append(sources, ValuesSource{Secret: c.Kind == "Secret", Namespace: r.Key().Namespace, Name: c.Name, Copied: true})
	}
	return sources
}

// valuesSources lists what a release's valuesFrom reads, in the order of merging.
func valuesSources(resolved *bundle.Resolved) []ValuesSource {
	var sources []ValuesSource
	add := func(ref *v1alpha1.KeyRef, secret bool) {
		if ref == nil {
			return
		}
		source := ValuesSource{Secret: secret, Namespace: ref.Namespace, Name: ref.Name, Key: cmp.Or(ref.Key, "values.yaml")}
		source.Copied = slices.ContainsFunc(resolved.DownstreamResources, func(resource v1alpha1.DownstreamResource) bool {
			return strings.EqualFold(resource.Kind, source.Kind()) && resource.Name == source.Name
		})
		if source.Copied || source.Namespace == "" {
			source.Namespace = resolved.ReleaseNamespace()
		}
		sources = append(sources, source)
	}
	for _, from := range resolved.Helm.ValuesFrom {
		add(from.ConfigMapKeyRef, false)
		add(from.SecretKeyRef, true)
	}
	return sources
}

// readValues reads valuesFrom as the deployer, and learns which values are secret.
func (d *deployment) readValues(ctx context.Context) ([]map[string]any, error) {
	var documents []map[string]any
	for _, source := range valuesSources(d.Resolved) {
		if protected(schema.GroupKind{Kind: source.Kind()}, source.Namespace, source.Name, d.marks.agentNamespace) {
			return nil, failf(v1alpha1.ReasonProtectedObject, "helm.valuesFrom: the %s is reserved for the agent; name another", source)
		}
		data, err := d.readKey(ctx, source)
		if err != nil {
			return nil, failf(v1alpha1.ReasonValuesUnavailable, "helm.valuesFrom: %v", err)
		}
		values, err := bundle.ParseValues(data, d.cluster.options.Limits)
		if err != nil {
			return nil, failf(v1alpha1.ReasonValuesUnavailable,
				"helm.valuesFrom: the key %s of the %s is not a YAML map%s; correct it in the cluster", source.Key, source, parseDetail(err, source))
		}
		if source.Secret {
			d.secrets.learn(values)
		}
		documents = append(documents, values)
	}
	return documents, nil
}

// parseDetail gives only the line for a Secret, since a parser quotes its input.
func parseDetail(err error, source ValuesSource) string {
	switch line := bundle.AsFinding(err, "").Line; {
	case !source.Secret:
		return ": " + err.Error()
	case line > 0:
		return fmt.Sprintf(" (line %d)", line)
	}
	return ""
}

// readKey reads a copy as the hub delivered it, since the cluster gets it only once the render has succeeded.
func (d *deployment) readKey(ctx context.Context, source ValuesSource) (_ []byte, err error) {
	copied, isCopy := findCopy(d.Copies, source.Kind(), source.Name)
	data := copied.Data
	if !isCopy {
		data, err = d.deployer.readData(ctx, source)
	}
	switch value, found := data[source.Key]; {
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("the %s does not exist; create it in the cluster", source)
	case err != nil:
		return nil, fmt.Errorf("read the %s: %w; check its name, and that the bundle's service account may get it", source, err)
	case !found:
		return nil, fmt.Errorf("the %s has no key %s; add it, or name another key", source, source.Key)
	default:
		return value, nil
	}
}

func (a *access) readData(ctx context.Context, source ValuesSource) (map[string][]byte, error) {
	if source.Name == "" {
		return nil, errors.New("the reference has no name")
	}
	if source.Secret {
		secret, err := a.core.Secrets(source.Namespace).Get(ctx, source.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return secret.Data, nil
	}
	configMap, err := a.core.ConfigMaps(source.Namespace).Get(ctx, source.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if text, found := configMap.Data[source.Key]; found {
		return map[string][]byte{source.Key: []byte(text)}, nil
	}
	return configMap.BinaryData, nil
}

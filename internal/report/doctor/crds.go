package doctor

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/internal/text"
)

// checkCRDs looks for each field of ours, since an API server drops one that its definition lacks without a word.
func (e *examination) checkCRDs(ctx context.Context) error {
	files, err := fs.Glob(e.CRDs, "*.yaml")
	if err != nil {
		return err
	}
	var absent, outdated []string
	for _, file := range files {
		want, have, err := e.definitions(ctx, file)
		switch {
		case apierrors.IsNotFound(err):
			absent = append(absent, want.Name)
		case apierrors.IsForbidden(err):
			e.say(Warning, "not checked: %v", err)
			return nil
		case err != nil:
			return fmt.Errorf("read the CRD %s: %w; check the kubeconfig, and that the hub is up", want.Name, err)
		default:
			outdated = append(outdated, lacking(want.Spec.Names.Kind, schemaOf(want), schemaOf(have))...)
		}
	}
	switch {
	case len(absent) > 0:
		e.say(Failed, "the cluster lacks %s; install the chart fleet-crd, or check the kubeconfig's context", text.Some(absent))
	case len(outdated) > 0:
		e.say(Failed, "the definitions lack %s; upgrade the chart fleet-crd to %s, or use the fleet command of the hub's version", text.Some(outdated), e.Version)
	default:
		e.say(OK, "all %d are installed, with every field", len(files))
	}
	return nil
}

func (e *examination) definitions(ctx context.Context, file string) (want, have *apiextensionsv1.CustomResourceDefinition, err error) {
	want, have = &apiextensionsv1.CustomResourceDefinition{}, &apiextensionsv1.CustomResourceDefinition{}
	data, err := fs.ReadFile(e.CRDs, file)
	if err == nil {
		err = yaml.Unmarshal(data, want)
	}
	live := &unstructured.Unstructured{}
	if live.SetGroupVersionKind(want.GroupVersionKind()); err == nil {
		err = e.Hub.Get(ctx, client.ObjectKey{Name: want.Name}, live)
	}
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, have)
	}
	return want, have, err
}

func schemaOf(crd *apiextensionsv1.CustomResourceDefinition) *apiextensionsv1.JSONSchemaProps {
	for _, version := range crd.Spec.Versions {
		if version.Storage && version.Schema != nil && version.Schema.OpenAPIV3Schema != nil {
			return version.Schema.OpenAPIV3Schema
		}
	}
	return &apiextensionsv1.JSONSchemaProps{}
}

// lacking returns the paths of the fields that want has and have does not.
func lacking(path string, want, have *apiextensionsv1.JSONSchemaProps) []string {
	if want.Items != nil && want.Items.Schema != nil && have.Items != nil && have.Items.Schema != nil {
		return lacking(path+"[]", want.Items.Schema, have.Items.Schema)
	}
	var paths []string
	for _, name := range slices.Sorted(maps.Keys(want.Properties)) {
		if field, found := have.Properties[name]; found {
			paths = append(paths, lacking(path+"."+name, new(want.Properties[name]), &field)...)
		} else {
			paths = append(paths, path+"."+name)
		}
	}
	return paths
}

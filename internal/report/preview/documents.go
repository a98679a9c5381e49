package preview

import (
	"encoding/json"
	"fmt"
	"io"

	"go.yaml.in/yaml/v2"
	k8sjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/bundle/yamldoc"
)

// Input is a file of Kubernetes objects.
type Input struct {
	// Name is what messages call it.
	Name   string
	Data   []byte
	Limits bundle.Limits
}

// Fill reads the data, up to the limit.
func (in *Input) Fill(source io.Reader) (err error) {
	// Encoding makes a bundle's files larger.
	limit := 2 * in.Limits.WithDefaults().MaxBytes
	if in.Data, err = io.ReadAll(io.LimitReader(source, limit)); err != nil {
		return fmt.Errorf("read %s: %w", in.Name, err)
	}
	if int64(len(in.Data)) == limit {
		return fmt.Errorf("%s is %w of %d bytes; raise --max-bundle-bytes", in.Name, bundle.ErrLimit, limit)
	}
	return nil
}

// Bundles returns the input's Bundles, each of which must hold its content inline.
func (in Input) Bundles() ([]v1alpha1.Bundle, error) {
	bundles, err := objectsOfKind[v1alpha1.Bundle](in, "Bundle", "fleet apply -o FILE")
	for _, b := range bundles {
		if !b.Spec.Inline() {
			return nil, fmt.Errorf("%s: the Bundle %s holds no resources and names no chart; write one that does with fleet apply -o FILE", in.Name, b.Name)
		}
	}
	return bundles, err
}

// Cluster returns the input's one Cluster.
func (in Input) Cluster() (v1alpha1.Cluster, error) {
	clusters, err := objectsOfKind[v1alpha1.Cluster](in, "Cluster", "kubectl get clusters.fleet.cattle.io NAME -o yaml")
	if err != nil {
		return v1alpha1.Cluster{}, err
	}
	if len(clusters) > 1 {
		return v1alpha1.Cluster{}, fmt.Errorf("%s holds %d Clusters; give one", in.Name, len(clusters))
	}
	return clusters[0], nil
}

// Fleet returns the input's Clusters, of which there must be one at least, and its ClusterGroups.
func (in Input) Fleet() (fleet Fleet, err error) {
	if fleet.Clusters, err = objectsOfKind[v1alpha1.Cluster](in, "Cluster", "kubectl get clusters.fleet.cattle.io -o yaml"); err != nil {
		return Fleet{}, err
	}
	fleet.Groups, err = allOfKind[v1alpha1.ClusterGroup](in, "ClusterGroup")
	return fleet, err
}

// Sources returns the input's GitRepos and OCIRepos, if it has any.
func (in Input) Sources() ([]v1alpha1.GitRepo, []v1alpha1.OCIRepo, error) {
	gitRepos, err := allOfKind[v1alpha1.GitRepo](in, "GitRepo")
	if err != nil {
		return nil, nil, err
	}
	ociRepos, err := allOfKind[v1alpha1.OCIRepo](in, "OCIRepo")
	return gitRepos, ociRepos, err
}

// objectsOfKind returns at least one object, or an error that names a command that writes them.
func objectsOfKind[T any](in Input, kind, writtenBy string) ([]T, error) {
	objects, err := allOfKind[T](in, kind)
	if err == nil && len(objects) == 0 {
		return nil, fmt.Errorf("%s holds no %s; %s writes one", in.Name, kind, writtenBy)
	}
	return objects, err
}

func allOfKind[T any](in Input, kind string) ([]T, error) {
	documents, err := yamldoc.Parse(in.Data, in.Limits.MaxDepth)
	if err != nil {
		return nil, bundle.AsFinding(err, in.Name)
	}
	var objects []T
	for _, document := range documents {
		content, _ := document.Value.(map[string]any)
		items := []any{content}
		if content["kind"] == "List" {
			items, _ = content["items"].([]any)
		}
		for _, item := range items {
			if content, _ := item.(map[string]any); content["kind"] != kind {
				continue
			}
			var object T
			if err := convert(item, &object); err != nil {
				return nil, fmt.Errorf("%s:%d: not a valid %s: %w", in.Name, document.Position.Line(), kind, err)
			}
			objects = append(objects, object)
		}
	}
	return objects, nil
}

// convert goes through JSON, and keeps integers exact.
func convert[From, To any](from From, to *To) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return k8sjson.Unmarshal(data, to)
}

// WriteDocuments writes each value as a YAML document with sorted keys.
func WriteDocuments[T any](w io.Writer, values ...T) error {
	for _, value := range values {
		var plain any
		if err := convert(value, &plain); err != nil {
			return err
		}
		document, err := yaml.Marshal(plain)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(w, "---\n%s", document); err != nil {
			return err
		}
	}
	return nil
}

// Contents returns the objects of several lists in one, ready for [WriteDocuments].
func Contents(lists ...[]render.Object) []map[string]any {
	contents := []map[string]any{}
	for _, list := range lists {
		for _, object := range list {
			contents = append(contents, object.Object)
		}
	}
	return contents
}

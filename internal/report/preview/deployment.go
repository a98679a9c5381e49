package preview

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
)

// fleet target and fleet deploy exchange the two kinds that Rancher Fleet's commands do, so that its files and scripts
// work. No hub stores them.

// Content holds a bundle's files.
type Content struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	// Content is the gzipped JSON of a resourceList.
	Content []byte `json:"content"`
}

type resourceList struct {
	Resources []v1alpha1.Resource `json:"resources"`
}

// BundleDeployment holds one cluster's options, with the values merged and templated.
type BundleDeployment struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              DeploymentSpec `json:"spec"`
}

// DeploymentSpec is what one cluster deploys.
type DeploymentSpec struct {
	// DeploymentID is the name of the Content, a colon, and a hash of the options.
	DeploymentID string           `json:"deploymentID"`
	Options      v1alpha1.Options `json:"options"`
}

// The labels of a BundleDeployment, besides v1alpha1.ClusterLabel.
const (
	bundleNameLabel       = "fleet.cattle.io/bundle-name"
	bundleNamespaceLabel  = "fleet.cattle.io/bundle-namespace"
	clusterNamespaceLabel = "fleet.cattle.io/cluster-namespace"
)

func typeMeta(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion().String(), Kind: kind}
}

func newContent(resources []v1alpha1.Resource) (Content, error) {
	data, err := json.Marshal(resourceList{Resources: resources})
	if err != nil {
		return Content{}, err
	}
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	if _, err := zipper.Write(data); err != nil {
		return Content{}, err
	}
	if err := zipper.Close(); err != nil {
		return Content{}, err
	}
	name := fmt.Sprintf("s-%x", sha256.Sum256(data))[:63]
	return Content{TypeMeta: typeMeta("Content"), ObjectMeta: metav1.ObjectMeta{Name: name}, Content: packed.Bytes()}, nil
}

func (c Content) resources(limits bundle.Limits) ([]v1alpha1.Resource, error) {
	unzipper, err := gzip.NewReader(bytes.NewReader(c.Content))
	if err != nil {
		return nil, err
	}
	unzipped := Input{Name: "its data", Limits: limits}
	if err := unzipped.Fill(unzipper); err != nil {
		return nil, err
	}
	var list resourceList
	err = json.Unmarshal(unzipped.Data, &list)
	return list.Resources, err
}

func newDeploymentSpec(content string, resolved *bundle.Resolved) (DeploymentSpec, error) {
	options := *resolved.DeepCopy()
	options.Helm.ValuesFiles = nil
	if len(resolved.Values) > 0 {
		values, err := json.Marshal(resolved.Values)
		if err != nil {
			return DeploymentSpec{}, err
		}
		options.Helm.Values = &runtime.RawExtension{Raw: values}
	}
	encoded, err := json.Marshal(options)
	return DeploymentSpec{DeploymentID: fmt.Sprintf("%s:%x", content, sha256.Sum256(encoded)), Options: options}, err
}

// Deployment is a BundleDeployment with its content, ready to render.
type Deployment struct {
	// Namespace and Name are the Bundle's.
	Namespace, Name string
	Bundle          *bundle.Bundle
	Resolved        *bundle.Resolved
}

// Deployment returns the input's last BundleDeployment. A default namespace applies if its options name none.
func (in Input) Deployment(ctx context.Context, defaultNamespace string) (*Deployment, error) {
	deployments, err := objectsOfKind[BundleDeployment](in, "BundleDeployment", "fleet target")
	if err != nil {
		return nil, err
	}
	last := deployments[len(deployments)-1]
	spec := v1alpha1.BundleSpec{Options: last.Spec.Options}
	if spec.Resources, err = in.resourcesOf(last); err != nil {
		return nil, err
	}
	spec.DefaultNamespace = cmp.Or(spec.DefaultNamespace, defaultNamespace)
	// The values are final: templating them again would undo their escapes.
	spec.Helm = cmp.Or(spec.Helm, &v1alpha1.HelmOptions{})
	spec.Helm.DisablePreProcess, spec.Helm.ValuesFiles = new(true), nil

	deployment := &Deployment{Namespace: cmp.Or(last.Labels[bundleNamespaceLabel], v1alpha1.LocalNamespace), Name: last.Name}
	if deployment.Bundle, _, err = bundle.FromSpec(ctx, &spec, bundle.ReadOptions{Limits: in.Limits}); err != nil {
		return nil, err
	}
	deployment.Resolved, err = deployment.Bundle.Resolve(bundle.Selection{})
	return deployment, err
}

func (in Input) resourcesOf(deployment BundleDeployment) ([]v1alpha1.Resource, error) {
	contents, err := objectsOfKind[Content](in, "Content", "fleet target")
	if err != nil {
		return nil, err
	}
	name, _, _ := strings.Cut(deployment.Spec.DeploymentID, ":")
	i := slices.IndexFunc(contents, func(c Content) bool { return c.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("%s lacks the Content %q of the BundleDeployment %s; run fleet target again", in.Name, name, deployment.Name)
	}
	resources, err := contents[i].resources(in.Limits)
	if err != nil {
		return nil, fmt.Errorf("%s: read the Content %s: %w", in.Name, name, err)
	}
	return resources, nil
}

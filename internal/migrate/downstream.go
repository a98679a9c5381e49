package migrate

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"helm.sh/helm/v3/pkg/chartutil"
	helmrelease "helm.sh/helm/v3/pkg/release"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/kubeconfig"
)

// maxUnpacked bounds the JSON of a release or a Content, which is stored in about 1 MiB.
const maxUnpacked = 256 << 20

// downstream is a cluster that a check can read. It is the [render.Cluster] too.
type downstream struct {
	client       client.Client
	capabilities *chartutil.Capabilities
}

// reach returns nil for a cluster that has no kubeconfig, or that did not answer when it was first asked.
func (c *checker) reach(ctx context.Context, cluster *v1alpha1.Cluster) *downstream {
	site, tried := c.sites[cluster]
	if tried {
		return site
	}
	config, err := c.kubeconfigOf(ctx, cluster)
	if config != nil {
		site, err = connect(config)
	}
	if err != nil {
		c.add(Unchecked, cluster, nil, fmt.Sprintf("its releases could not be read: %v; check its kubeconfig", err))
	}
	if c.sites[cluster] = site; site == nil {
		c.report.Unread = append(c.report.Unread, client.ObjectKeyFromObject(cluster).String())
	}
	return site
}

func (c *checker) kubeconfigOf(ctx context.Context, cluster *v1alpha1.Cluster) (*rest.Config, error) {
	if config := c.kubeconfigs[client.ObjectKeyFromObject(cluster)]; config != nil || cluster.Spec.KubeConfigSecret == "" {
		return config, nil
	}
	secret := &corev1.Secret{}
	key := client.ObjectKey{Namespace: cmp.Or(cluster.Spec.KubeConfigSecretNamespace, cluster.Namespace), Name: cluster.Spec.KubeConfigSecret}
	if err := c.hub.Get(ctx, key, secret); err != nil {
		return nil, err
	}
	config, err := kubeconfig.FromSecret(secret)
	if err != nil {
		return nil, fmt.Errorf("the Secret %s: %w", key, err)
	}
	return config, nil
}

func connect(config *rest.Config) (*downstream, error) {
	kinds, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	version, err := kinds.ServerVersion()
	if err != nil {
		return nil, err
	}
	site := &downstream{}
	if site.capabilities, err = render.OfflineCapabilities(version.GitVersion); err != nil {
		return nil, err
	}
	_, lists, err := kinds.ServerGroupsAndResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	site.capabilities.APIVersions = nil
	for _, list := range lists {
		site.capabilities.APIVersions = append(site.capabilities.APIVersions, list.GroupVersion)
		for _, resource := range list.APIResources {
			site.capabilities.APIVersions = append(site.capabilities.APIVersions, list.GroupVersion+"/"+resource.Kind)
		}
	}
	if site.client, err = client.New(config, client.Options{}); err != nil {
		return nil, err
	}
	return site, nil
}

// release returns the last revision of a Helm release, or nil.
func (d *downstream) release(ctx context.Context, namespace, name string) (last *helmrelease.Release, err error) {
	var secrets corev1.SecretList
	if err := d.client.List(ctx, &secrets, client.InNamespace(namespace), client.MatchingLabels{"owner": "helm", "name": name}); err != nil {
		return nil, err
	}
	if len(secrets.Items) == 0 {
		return nil, nil
	}
	// The names end in the revision's number.
	secret := slices.MaxFunc(secrets.Items, func(a, b corev1.Secret) int {
		return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	err = unpackJSON(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(secret.Data["release"])), &last)
	if err != nil || last == nil || last.Info == nil || last.Chart == nil || last.Chart.Metadata == nil {
		return nil, fmt.Errorf("the Secret %s/%s holds no Helm release", namespace, secret.Name)
	}
	return last, nil
}

// unpackJSON reads gzipped JSON. Its error quotes none of it.
func unpackJSON[T any](packed io.Reader, into *T) error {
	reader, err := gzip.NewReader(packed)
	if err != nil || json.NewDecoder(io.LimitReader(reader, maxUnpacked)).Decode(into) != nil {
		return errors.New("it is not gzipped JSON")
	}
	return nil
}

// Lookup implements [render.Cluster].
func (d *downstream) Lookup(ctx context.Context, query render.Query) (found map[string]any, err error) {
	kind := schema.FromAPIVersionAndKind(query.APIVersion, query.Kind)
	if query.Name == "" {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind)
		if err = d.client.List(ctx, list, client.InNamespace(query.Namespace)); err == nil {
			found = list.UnstructuredContent()
		}
	} else {
		object := &unstructured.Unstructured{}
		object.SetGroupVersionKind(kind)
		if err = d.client.Get(ctx, client.ObjectKey{Namespace: query.Namespace, Name: query.Name}, object); err == nil {
			found = object.Object
		}
	}
	if meta.IsNoMatchError(err) {
		return nil, nil
	}
	return found, client.IgnoreNotFound(err)
}

// Namespaced implements [render.Cluster].
func (d *downstream) Namespaced(_ context.Context, kind schema.GroupVersionKind) (bool, error) {
	mapping, err := d.client.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if meta.IsNoMatchError(err) {
		return true, nil
	}
	return err == nil && mapping.Scope.Name() == meta.RESTScopeNameNamespace, err
}

package release

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/agent/outage"
	"github.com/fleet/fleet/internal/bundle/render"
)

// defaultServiceAccount, if it exists in the agent's namespace, deploys the bundles that name no account.
const defaultServiceAccount = "fleet-default"

// access is one identity's way into the cluster, for the length of one action. It is the [render.Cluster] too.
type access struct {
	cluster *Cluster
	started time.Time
	client  *http.Client
	core    corev1client.CoreV1Interface
	objects dynamic.Interface
}

// access returns clients that act as user, or as the agent if that is empty, and fail once ctx has ended.
func (c *Cluster) access(ctx context.Context, user string) (a *access, err error) {
	next := cmp.Or(c.client.Transport, http.DefaultTransport)
	if user != "" {
		next = transport.NewImpersonatingRoundTripper(transport.ImpersonationConfig{UserName: user}, next)
	}
	a = &access{cluster: c, started: time.Now(), client: &http.Client{Transport: actionTransport{ctx, next}}}
	if a.core, err = corev1client.NewForConfigAndClient(c.config, a.client); err != nil {
		return nil, err
	}
	a.objects, err = dynamic.NewForConfigAndClient(c.config, a.client)
	return a, err
}

// as returns the access of a service account in the agent's namespace. With no name it is that of
// [defaultServiceAccount] if there is one, and else a itself.
func (a *access) as(ctx context.Context, account string) (*access, error) {
	namespace, name := a.cluster.options.AgentNamespace, cmp.Or(account, defaultServiceAccount)
	_, err := a.core.ServiceAccounts(namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && account == "":
		return a, nil
	case apierrors.IsNotFound(err):
		return nil, failf(v1alpha1.ReasonServiceAccountMissing,
			"the ServiceAccount %s/%s does not exist in the cluster; create it, or change serviceAccount", namespace, name)
	case err != nil:
		return nil, fmt.Errorf("read the ServiceAccount %s/%s: %w", namespace, name, err)
	}
	return a.cluster.access(ctx, "system:serviceaccount:"+namespace+":"+name)
}

func (a *access) mapping(kind schema.GroupVersionKind) (*meta.RESTMapping, error) {
	return a.cluster.apis.mapping(kind, a.started)
}

// restClient returns the client that Helm needs for the objects of one API version.
func (a *access) restClient(version schema.GroupVersion) (*rest.RESTClient, error) {
	config := dynamic.ConfigFor(a.cluster.config)
	config.ContentConfig = unstructuredContent(version)
	config.APIPath = dynamic.LegacyAPIPathResolverFunc(version.WithKind(""))
	return rest.RESTClientForConfigAndClient(config, a.client)
}

// Lookup implements [render.Cluster].
func (a *access) Lookup(ctx context.Context, query render.Query) (map[string]any, error) {
	mapping, err := a.mapping(schema.FromAPIVersionAndKind(query.APIVersion, query.Kind))
	if meta.IsNoMatchError(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if mapping.Scope.Name() != meta.RESTScopeNameNamespace {
		query.Namespace = ""
	}
	client := a.objects.Resource(mapping.Resource).Namespace(query.Namespace)
	// The agent's Secrets hold its credential, and every namespace's SOPS keys.
	hidden := func(object unstructured.Unstructured) bool {
		kind := mapping.GroupVersionKind.GroupKind()
		return kind == schema.GroupKind{Kind: "Secret"} && protected(kind, object.GetNamespace(), object.GetName(), a.cluster.options.AgentNamespace)
	}
	if query.Name == "" {
		list, err := client.List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, ignoreNotFound(err)
		}
		list.Items = slices.DeleteFunc(list.Items, hidden)
		return list.UnstructuredContent(), nil
	}
	object, err := client.Get(ctx, query.Name, metav1.GetOptions{})
	if err != nil || hidden(*object) {
		return nil, ignoreNotFound(err)
	}
	return object.Object, nil
}

// Namespaced implements [render.Cluster].
func (a *access) Namespaced(_ context.Context, kind schema.GroupVersionKind) (bool, error) {
	mapping, err := a.mapping(kind)
	if meta.IsNoMatchError(err) {
		return true, nil
	}
	return err == nil && mapping.Scope.Name() == meta.RESTScopeNameNamespace, err
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// actionTransport supplies two things that Helm takes from no argument: a context, and the field manager.
type actionTransport struct {
	ctx  context.Context // Helm's requests carry none.
	next http.RoundTripper
}

func (t actionTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := t.ctx
	if own := request.Context(); own.Done() != nil && ctx.Err() == nil {
		ctx = outage.Inherit(own, ctx)
	}
	request = request.Clone(ctx)
	switch request.Method {
	case http.MethodPost, http.MethodPut, http.MethodPatch:
		query := request.URL.Query()
		query.Set("fieldManager", fieldManager)
		request.URL.RawQuery = query.Encode()
	}
	return t.next.RoundTrip(request)
}

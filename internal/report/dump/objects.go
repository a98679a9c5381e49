package dump

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubeversion "k8s.io/apimachinery/pkg/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/listing"
	"github.com/fleet/fleet/internal/protocol"
)

const (
	// pageSize is small because a Bundle with inline content may have a megabyte.
	pageSize = 100
	// answerTimeout bounds a request that is no list and no log.
	answerTimeout = 20 * time.Second
)

// discover notes the cluster's version, and returns Fleet's kinds there. A cluster that is no hub has none.
func (c *collection) discover(ctx context.Context) ([]metav1.APIResource, error) {
	var server kubeversion.Info
	var group metav1.APIResourceList
	get := func(path string, answer any) error {
		data, err := c.core.RESTClient().Get().AbsPath(path).SetHeader("Accept", "application/json").Timeout(answerTimeout).DoRaw(ctx)
		if err != nil {
			return err
		}
		return json.Unmarshal(data, answer)
	}
	if err := get("/version", &server); err != nil {
		return nil, err
	}
	c.summary.Kubernetes = server.GitVersion
	if err := get("/apis/"+v1alpha1.GroupVersion().String(), &group); !apierrors.IsNotFound(err) {
		c.noteGap("objects", err)
	}
	// Contents are Rancher Fleet's copies of files, and hold nothing else.
	return slices.DeleteFunc(group.APIResources, func(r metav1.APIResource) bool { return strings.Contains(r.Name, "/") || r.Kind == "Content" }), nil
}

func (c *collection) addFleetObjects(ctx context.Context, kinds []metav1.APIResource) {
	ours, within := v1alpha1.GroupVersion().String(), client.InNamespace(c.Namespace)
	// The credentials that people write inline must be known before any message that might repeat one is written.
	for _, kind := range []string{"Bundle", "HelmOp", "Cluster", "ClusterRegistration"} {
		_ = c.each(ctx, ours, kind, func(o *unstructured.Unstructured) { c.learn(o.Object["spec"], false, false) }, within) // The second read tells.
	}
	for _, kind := range kinds {
		c.addList(ctx, "objects/"+kind.Name, ours, kind.Kind, within)
	}
	c.addList(ctx, "objects/controllerrevisions", "apps/v1", "ControllerRevision", within, client.HasLabels{protocol.RevisionLabel})
	c.addList(ctx, "objects/heartbeats", "coordination.k8s.io/v1", "Lease", within, client.MatchingFields{"metadata.name": v1alpha1.AgentName})
	c.addList(ctx, "objects/events", "v1", "Event", within, client.MatchingFields{"involvedObject.apiVersion": ours})
}

func (c *collection) each(ctx context.Context, apiVersion, kind string, visit func(*unstructured.Unstructured), options ...client.ListOption) error {
	list := &unstructured.UnstructuredList{Object: object{"apiVersion": apiVersion, "kind": kind + "List"}}
	return listing.Each(ctx, c.Reader, list, visit, append([]client.ListOption{client.Limit(pageSize)}, options...)...)
}

// addList writes a line of JSON for each object.
func (c *collection) addList(ctx context.Context, name, apiVersion, kind string, options ...client.ListOption) {
	name += ".jsonl"
	encoder := json.NewEncoder(c.file(name))
	encoder.SetEscapeHTML(false)
	c.noteGap(name, c.each(ctx, apiVersion, kind, func(o *unstructured.Unstructured) {
		c.redact(o.Object)
		c.summary.Objects[name]++
		_ = encoder.Encode(o.Object) // Decoded JSON encodes, and a write that fails ends ctx.
	}, options...))
}

package cli

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/publish"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/signing"
	"github.com/fleet/fleet/internal/testbed/must"
)

// hubNamespace is a namespace of the shared hub, in which the test plays the controller and the agents.
type hubNamespace struct {
	*testing.T
	namespace string
	client    client.Client
}

func newHubNamespace(t *testing.T, namespace string) hubNamespace {
	h := hubNamespace{T: t, namespace: namespace}
	var err error
	h.client, err = (&kubeFlags{kubeconfig: sharedHub(t).Kubeconfig}).client()
	must.OK(h, err)
	h.apply("{apiVersion: v1, kind: Namespace, metadata: {name: " + namespace + "}}")
	return h
}

func (h hubNamespace) apply(manifest string) { must.OK(h, sharedHub(h.T).Apply(h.Context(), manifest)) }

func (h hubNamespace) fleet(args ...string) ran {
	return runCLI(h.T, "", append(args, "--kubeconfig", sharedHub(h.T).Kubeconfig, "-n", h.namespace)...)
}

// cluster adds a Cluster with the agent's status as JSON, whose agent has found Ready all that has the stamp 1.
func (h hubNamespace) cluster(name, agent string, entries ...v1alpha1.Entry) {
	home, cluster, record := h.namespace+"-"+name, &v1alpha1.Cluster{}, &v1alpha1.ClusterRecord{}
	h.apply("{apiVersion: v1, kind: Namespace, metadata: {name: " + home + "}}")
	cluster.Namespace, cluster.Name, record.Namespace, record.Name, record.Spec.Entries = h.namespace, name, home, "record", entries
	must.OK(h, h.client.Create(h.Context(), cluster))
	must.OK(h, h.client.Status().Patch(h.Context(), cluster, client.RawPatch(types.MergePatchType,
		fmt.Appendf(nil, `{"status": {"namespace": %q, "agent": %s}}`, home, agent))))
	must.OK(h, h.client.Create(h.Context(), record))
	for _, entry := range entries {
		record.Status.Entries = append(record.Status.Entries, v1alpha1.EntryStatus{Bundle: entry.Bundle, Stamp: 1, State: v1alpha1.StateReady})
	}
	must.OK(h, h.client.Status().Update(h.Context(), record))
}

// applyForTest creates objects on the shared hub, with their statuses, for as long as the test runs.
func applyForTest(t *testing.T, manifests string) {
	t.Helper()
	hub, err := client.New(sharedHub(t).Config(), client.Options{})
	must.OK(t, err)
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		var object unstructured.Unstructured
		data, err := yaml.YAMLToJSON([]byte(document))
		if err == nil {
			err = object.UnmarshalJSON(data)
		}
		_, hasStatus := object.Object["status"]
		if err == nil {
			err = hub.Create(t.Context(), &object, client.FieldValidation("Strict"))
		}
		if err == nil && hasStatus {
			err = hub.Status().Patch(t.Context(), &object, client.RawPatch(types.MergePatchType, data))
		}
		if err != nil && (object.GetKind() != "Namespace" || client.IgnoreAlreadyExists(err) != nil) {
			t.Fatalf("%v:\n%s", err, document)
		}
		if object.GetKind() != "Namespace" { // Nothing would finish its deletion.
			t.Cleanup(func() { _ = hub.Delete(context.Background(), &object) })
		}
	}
}

// publish gives a depot a bundle for the namespace, built from path at the commit abc123. It is unsigned if signer is nil.
func (h hubNamespace) publish(to *depot, signer *signing.Signer, path string) oci.DigestRef {
	source := publish.Source{Repository: to.repository().Name(), Scope: h.namespace, URL: "https://git.example.com/shop", Commit: "abc123"}
	content := &bundle.Bundle{Files: bundle.Files{{Path: "a.yaml", Data: []byte(path)}}}
	return must.Get(newPublisher(signer).PublishBundle(h.Context(), source, publish.Bundle{Path: path, Content: content})).Ref
}

package render

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	k8sjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"

	"github.com/fleet/fleet/internal/bundle/render/worker"
)

// A worker has no credentials. It sends each lookup to its parent as a Query in JSON, and gets back the object,
// null if there is none, or nothing if the cluster failed to answer.

// lookupRelay is the parent's side.
type lookupRelay struct {
	cluster Cluster
	secrets secrets
	// err is the cluster's failure, which is not the bundle's fault.
	err error
}

func (l *lookupRelay) answer(ctx context.Context, question []byte) []byte {
	var query Query
	var object map[string]any
	err := json.Unmarshal(question, &query)
	if err == nil && l.cluster != nil {
		object, err = l.cluster.Lookup(ctx, query)
	}
	var answer []byte
	if err == nil {
		answer, err = json.Marshal(object)
	}
	if err != nil {
		l.err = fmt.Errorf("lookup %q %q %q %q: %w", query.APIVersion, query.Kind, query.Namespace, query.Name, err)
		return nil
	}
	if query.Kind == "Secret" {
		l.secrets.addSecret(object)
	}
	return answer
}

// lookupClient is the worker's side.
type lookupClient struct{ ask worker.Ask }

// GetClientFor calls every kind namespaced, and leaves the truth to the Cluster.
func (l *lookupClient) GetClientFor(apiVersion, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	return lookupResource{ask: l.ask, query: Query{APIVersion: apiVersion, Kind: kind}}, true, nil
}

// lookupResource has the three methods that Helm's lookup calls.
type lookupResource struct {
	dynamic.NamespaceableResourceInterface
	ask   worker.Ask
	query Query
}

func (l lookupResource) Namespace(namespace string) dynamic.ResourceInterface {
	l.query.Namespace = namespace
	return l
}

func (l lookupResource) Get(_ context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	l.query.Name = name
	object, err := l.fetch()
	return &unstructured.Unstructured{Object: object}, err
}

func (l lookupResource) List(context.Context, metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	object, err := l.fetch()
	if err != nil {
		return nil, err
	}
	list := &unstructured.UnstructuredList{}
	list.SetUnstructuredContent(object)
	return list, nil
}

func (l lookupResource) fetch() (map[string]any, error) {
	question, err := json.Marshal(l.query)
	if err != nil {
		return nil, err
	}
	var object map[string]any
	if k8sjson.Unmarshal(l.ask(question), &object) != nil {
		return nil, errors.New("the cluster did not answer")
	}
	if object == nil {
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: l.query.Kind}, l.query.Name)
	}
	return object, nil
}

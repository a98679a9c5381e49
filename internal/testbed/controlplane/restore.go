package controlplane

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Restore creates objects that were read from another API server, with their field managers, owners and status. It
// returns them as stored, and leaves out any that exist. A field that this server would drop is an error.
func (c *Cluster) Restore(ctx context.Context, manifests string) ([]*unstructured.Unstructured, error) {
	server, err := client.New(c.Config(), client.Options{FieldValidation: "Strict"})
	if err != nil {
		return nil, err
	}
	var restored []*unstructured.Unstructured
	uids := map[types.UID]types.UID{}
	for decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(manifests), 4096); ; {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(object); errors.Is(err, io.EOF) {
			return restored, nil
		} else if err != nil {
			return nil, err
		}
		err := restore(ctx, server, object, uids)
		if client.IgnoreAlreadyExists(err) != nil {
			return nil, fmt.Errorf("restore %s %s: %w", object.GetKind(), object.GetName(), err)
		}
		if err == nil {
			restored = append(restored, object)
		}
	}
}

// restore notes the object's new UID in uids, under its old one.
func restore(ctx context.Context, server client.Client, object *unstructured.Unstructured, uids map[types.UID]types.UID) error {
	uid, status, owners := object.GetUID(), object.Object["status"], object.GetOwnerReferences()
	for i := range owners {
		owners[i].UID = uids[owners[i].UID]
	}
	object.SetOwnerReferences(owners)
	delete(object.Object, "status")
	object.SetUID("")
	object.SetResourceVersion("")
	// The addresses are of the other server's range.
	unstructured.RemoveNestedField(object.Object, "spec", "clusterIP")
	unstructured.RemoveNestedField(object.Object, "spec", "clusterIPs")
	if err := server.Create(ctx, object); err != nil {
		return err
	}
	if uids[uid] = object.GetUID(); status == nil || object.GetAPIVersion() == "v1" {
		return nil
	}
	// The status is another version's, and may have fields that this one has no use for.
	object.Object["status"] = status
	return server.Status().Update(ctx, object, client.FieldValidation("Ignore"))
}

package release

import (
	"context"
	"encoding/base64"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/protocol"
)

// A copy is no object of a release, since hooks need it first and several releases may share it.
const (
	// copiedFromLabel holds the namespace on the hub.
	copiedFromLabel = "fleet.cattle.io/copied-from"
	// copiedForAnnotation lists the releases that use the copy, with commas between.
	copiedForAnnotation = "fleet.cattle.io/copied-for"
)

func copiedKinds() []string { return []string{"Secret", "ConfigMap"} }

// resourceOf is for one of the [copiedKinds].
func resourceOf(kind string) schema.GroupVersionResource {
	return corev1.SchemeGroupVersion.WithResource(strings.ToLower(kind) + "s")
}

func (a *access) copies(kind, namespace string) dynamic.ResourceInterface {
	return a.objects.Resource(resourceOf(kind)).Namespace(namespace)
}

func usersOf(object metav1.Object) []string {
	return strings.FieldsFunc(object.GetAnnotations()[copiedForAnnotation], func(r rune) bool { return r == ',' })
}

func setUsers(object metav1.Object, users []string) {
	slices.Sort(users)
	object.SetAnnotations(with(object.GetAnnotations(), map[string]string{copiedForAnnotation: strings.Join(slices.Compact(users), ",")}))
}

func findCopy(copies []protocol.Copy, kind, name string) (protocol.Copy, bool) {
	i := slices.IndexFunc(copies, func(c protocol.Copy) bool { return c.Kind == kind && c.Name == name })
	if i < 0 {
		return protocol.Copy{}, false
	}
	return copies[i], true
}

// writeCopies puts the bundle's downstreamResources in the release's namespace.
func (d *deployment) writeCopies(ctx context.Context) error {
	for _, wanted := range d.Copies {
		name := fmt.Sprintf("downstreamResources: the %s %s/%s", wanted.Kind, d.key.Namespace, wanted.Name)
		if protected(schema.GroupKind{Kind: wanted.Kind}, d.key.Namespace, wanted.Name, d.marks.agentNamespace) {
			return failf(v1alpha1.ReasonProtectedObject, "%s is reserved for the agent; give it another name", name)
		}
		d.cluster.copyUsers.add(d.key)
		raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
		err := retry.OnError(retry.DefaultRetry, raced, func() error { return d.writeCopy(ctx, wanted, name) })
		if err != nil {
			return asError(err, v1alpha1.ReasonReleaseFailed, name, "correct it on the hub, or delete it in the cluster")
		}
	}
	return nil
}

func (d *deployment) writeCopy(ctx context.Context, wanted protocol.Copy, name string) error {
	client := d.deployer.copies(wanted.Kind, d.key.Namespace)
	live, err := client.Get(ctx, wanted.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		fresh := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": wanted.Kind}}
		fresh.SetName(wanted.Name)
		fresh.SetLabels(map[string]string{copiedFromLabel: wanted.Namespace})
		_, err = client.Create(ctx, filled(fresh, wanted, d.key.Name), metav1.CreateOptions{})
		d.wroteCopies = true
		return err
	}
	if err != nil {
		return err
	}
	next := live.DeepCopy()
	if d.inheritsCopy(live) {
		next.SetLabels(with(next.GetLabels(), map[string]string{copiedFromLabel: wanted.Namespace}))
	}
	if next.GetLabels()[copiedFromLabel] != wanted.Namespace {
		return failf(v1alpha1.ReasonObjectConflict, "%s exists and is no copy from %s; delete it, or give it the label %s=%[2]s",
			name, wanted.Namespace, copiedFromLabel)
	}
	if next = filled(next, wanted, d.key.Name); !reflect.DeepEqual(live, next) {
		_, err = client.Update(ctx, next, metav1.UpdateOptions{})
		d.wroteCopies = true
	}
	return err
}

// filled gives an object the content of a copy, and one more user.
func filled(object *unstructured.Unstructured, from protocol.Copy, user string) *unstructured.Unstructured {
	setUsers(object, append(usersOf(object), user))
	fields := map[string]map[string]any{"data": {}, "binaryData": {}}
	for key, value := range from.Data {
		switch {
		case from.Kind == "Secret":
			fields["data"][key] = base64.StdEncoding.EncodeToString(value)
		case slices.Contains(from.BinaryKeys, key):
			fields["binaryData"][key] = base64.StdEncoding.EncodeToString(value)
		default:
			fields["data"][key] = string(value)
		}
	}
	for field, values := range fields {
		if object.Object[field] = values; len(values) == 0 {
			delete(object.Object, field)
		}
	}
	if from.Type != "" {
		object.Object["type"] = string(from.Type)
	}
	return object
}

// dropCopies gives up a release's copies but for those that it keeps, and deletes each that no other release uses.
func (a *access) dropCopies(ctx context.Context, deployer *access, key Key, kept []protocol.Copy) error {
	if user, err := a.cluster.copyUsers.include(ctx, key); err != nil {
		return fmt.Errorf("list the copies of downstreamResources: %w", err)
	} else if !user {
		return nil
	}
	for _, kind := range copiedKinds() {
		err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
			list, err := a.copies(kind, key.Namespace).List(ctx, metav1.ListOptions{LabelSelector: copiedFromLabel})
			for i := 0; err == nil && i < len(list.Items); i++ {
				if _, keep := findCopy(kept, kind, list.Items[i].GetName()); !keep {
					err = ignoreNotFound(dropUser(ctx, deployer.copies(kind, key.Namespace), &list.Items[i], key.Name))
				}
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("delete the copies of downstreamResources: %w", err)
		}
	}
	return nil
}

func dropUser(ctx context.Context, client dynamic.ResourceInterface, object *unstructured.Unstructured, user string) error {
	users := usersOf(object)
	switch {
	case !slices.Contains(users, user):
		return nil
	case len(users) == 1:
		return client.Delete(ctx, object.GetName(), metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: new(object.GetResourceVersion())}})
	}
	setUsers(object, slices.DeleteFunc(users, func(other string) bool { return other == user }))
	_, err := client.Update(ctx, object, metav1.UpdateOptions{})
	return err
}

package snapshot

import (
	"context"
	"fmt"
	"reflect"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/model"
	"github.com/fleet/fleet/internal/protocol"
)

// kind is one kind of object that the model is told of.
type kind struct {
	empty   client.ObjectList
	options []client.ListOption
	set     func(*model.Model, client.Object)
	// remove is nil for a kind that bears on all deployments, and seldom changes. When it does, the model is made anew.
	remove func(*model.Model, Key)
}

func kindOf[T client.Object](empty client.ObjectList, set func(*model.Model, T), remove func(*model.Model, Key), options ...client.ListOption) kind {
	return kind{empty, options, func(m *model.Model, object client.Object) {
		if typed, ok := object.(T); ok {
			set(m, typed)
		}
	}, remove}
}

// leaseKind is the place of Leases among [kinds].
const leaseKind = 0

// kinds has Bundles last, so that each is matched once.
func kinds() []kind {
	type m = *model.Model
	all := []kind{
		leaseKind: kindOf(&coordinationv1.LeaseList{}, m.SetLease, m.DeleteLease, client.MatchingFields{"metadata.name": v1alpha1.AgentName}),
		kindOf(&corev1.NamespaceList{}, m.SetNamespace, m.DeleteNamespace),
		kindOf(&v1alpha1.ClusterRecordList{}, m.SetRecord, m.DeleteRecord),
		kindOf(&v1alpha1.ScheduleList{}, m.SetSchedule, nil),
		kindOf(&v1alpha1.ClusterGroupList{}, m.SetGroup, nil),
		kindOf(&v1alpha1.ClusterList{}, m.SetCluster, m.DeleteCluster),
		kindOf(&v1alpha1.BundleNamespaceMappingList{}, m.SetMapping, nil),
		kindOf(&v1alpha1.PolicyList{}, m.SetPolicy, nil),
		kindOf(&v1alpha1.GitRepoRestrictionList{}, m.SetRestriction, nil),
		kindOf(&appsv1.ControllerRevisionList{}, m.SetRevision, m.DeleteRevision, client.MatchingLabels{protocol.RevisionLabel: "true"}),
		kindOf(&v1alpha1.ApprovalList{}, m.SetApproval, m.DeleteApproval),
	}
	for _, source := range v1alpha1.SourceKinds() {
		all = append(all, kindOf(source.NewList(), m.SetSource, func(target m, key Key) { target.DeleteSource(source, key) }))
	}
	return append(all, kindOf(&v1alpha1.BundleList{}, m.SetBundle, m.DeleteBundle))
}

// objects are those of one kind.
type objects struct {
	inOrder []client.Object
	byKey   map[Key]client.Object
}

// listAll returns the objects of each of [kinds]. Of one that has not changed, it returns the very one in known.
func listAll(ctx context.Context, reader client.Reader, known []objects) ([]objects, error) {
	group, ctx := errgroup.WithContext(ctx)
	listed := make([]objects, len(known))
	for i, kind := range kinds() {
		listed[i].byKey = make(map[Key]client.Object, len(known[i].byKey))
		group.Go(func() error {
			return Each(ctx, reader, kind.empty, func(item client.Object) {
				key := client.ObjectKeyFromObject(item)
				object := known[i].byKey[key]
				if object == nil || object.GetResourceVersion() != item.GetResourceVersion() {
					object = detach(item)
				}
				listed[i].inOrder, listed[i].byKey[key] = append(listed[i].inOrder, object), object
			}, kind.options...)
		})
	}
	err := group.Wait()
	if apierrors.IsForbidden(err) {
		err = fmt.Errorf("%w; the state of each deployment takes the right to list Fleet's kinds, Namespaces, Leases and ControllerRevisions in all namespaces", err)
	}
	return listed, err
}

// detach makes a shallow copy of an item, which would otherwise keep its whole list in memory.
func detach(item client.Object) client.Object {
	value := reflect.New(reflect.TypeOf(item).Elem())
	value.Elem().Set(reflect.ValueOf(item).Elem())
	object, _ := value.Interface().(client.Object)
	return object
}

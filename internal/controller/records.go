package controller

import (
	"context"
	"fmt"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/model"
	"github.com/fleet/fleet/internal/controller/plan"
	"github.com/fleet/fleet/internal/protocol"
)

// writeRecords sends a cluster all that is wanted for it by now, in one write for each record that differs.
func (c *controller) writeRecords(ctx context.Context, cluster model.Key) (time.Duration, error) {
	writes, wait := c.model.PlanRecords(cluster)
	for _, record := range writes {
		key, replaced := client.ObjectKeyFromObject(record), record.ResourceVersion
		if err := c.store(ctx, record); err != nil {
			err = fmt.Errorf("write the ClusterRecord %s: %w", key, err)
			if !outdated(err) && ctx.Err() == nil {
				c.model.SetWriteError(cluster, err)
			}
			return 0, err
		}
		c.model.Wrote(key, replaced)
	}
	return wait, nil
}

func (c *controller) store(ctx context.Context, record plan.Write) error {
	// The API server would ignore the agent's status, so it need not travel.
	record.Status = v1alpha1.ClusterRecordStatus{}
	if len(record.Spec.Entries) == 0 {
		return c.hub.Delete(ctx, record, client.Preconditions{ResourceVersion: &record.ResourceVersion})
	}
	request := c.records.Post()
	if record.ResourceVersion != "" {
		request = c.records.Put().Name(record.Name)
	}
	return request.Namespace(record.Namespace).Resource("clusterrecords").SetHeader("Accept", protocol.AcceptMetadata).Body(record).Do(ctx).Error()
}

// recordClient returns a client whose answers need not be decoded. The watch brings each record anyway.
func recordClient(mgr manager.Manager) (rest.Interface, error) {
	kind := v1alpha1.GroupVersion().WithKind("ClusterRecord")
	return apiutil.RESTClientForGVK(kind, true, false, mgr.GetConfig(), serializer.NewCodecFactory(mgr.GetScheme()), mgr.GetHTTPClient())
}

// compactRecord prepares a record for the cache, which is most of the controller's memory. Every cluster's entries
// repeat the same few names and digests, and the decoder leaves room for more entries than there are.
func compactRecord(object any) (any, error) {
	record, ok := object.(*v1alpha1.ClusterRecord)
	if !ok {
		return object, nil
	}
	record.ManagedFields = nil
	record.Spec.Entries, record.Status.Entries = fitted(record.Spec.Entries), fitted(record.Status.Entries)
	for i := range record.Spec.Entries {
		entry := &record.Spec.Entries[i]
		entry.Bundle, entry.Artifact = unique.Make(entry.Bundle).Value(), unique.Make(entry.Artifact).Value()
	}
	for i := range record.Status.Entries {
		line := &record.Status.Entries[i]
		line.Bundle, line.State = unique.Make(line.Bundle).Value(), unique.Make(line.State).Value()
	}
	return record, nil
}

// fitted returns items with no spare capacity.
func fitted[T any](items []T) []T {
	if len(items) == cap(items) {
		return items
	}
	return append(make([]T, 0, len(items)), items...)
}

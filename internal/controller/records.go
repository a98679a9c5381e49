package controller

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/model"
	"github.com/fleet/fleet/internal/controller/plan"
	"github.com/fleet/fleet/internal/protocol"
)

// writeRecords sends a cluster all that is wanted for it by now, in one write for each record that differs.
func (c *controller) writeRecords(ctx context.Context, cluster model.Key) (time.Duration, error) {
	writes, wait := c.model.PlanRecords(cluster)
	if len(writes) == 0 {
		return wait, nil
	}
	// They are one change to the agent, so nothing comes between them. The watch brings the last after the others.
	last := client.ObjectKeyFromObject(writes[len(writes)-1])
	return wait, c.echoes.around(ctx, last, func() error { return c.storeAll(ctx, cluster, writes) })
}

func (c *controller) storeAll(ctx context.Context, cluster model.Key, writes []plan.Write) error {
	for _, record := range writes {
		key, replaced := client.ObjectKeyFromObject(record), record.ResourceVersion
		if err := c.store(ctx, record); err != nil {
			err = fmt.Errorf("write the ClusterRecord %s: %w", key, err)
			if !outdated(err) && ctx.Err() == nil {
				c.model.SetWriteError(cluster, err)
			}
			return err
		}
		c.model.Wrote(key, replaced)
	}
	return nil
}

func (c *controller) setRecord(record *v1alpha1.ClusterRecord) {
	c.model.SetRecord(record)
	c.echoes.heard(client.ObjectKeyFromObject(record))
}

func (c *controller) deleteRecord(key model.Key) {
	c.model.DeleteRecord(key)
	c.echoes.heard(key)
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
	return request.Namespace(record.Namespace).Resource(protocol.RecordResource).SetHeader("Accept", protocol.AcceptMetadata).Body(record).Do(ctx).Error()
}

// recordClient returns a client whose answers need not be decoded. The watch brings each record anyway.
func recordClient(config *rest.Config, scheme *runtime.Scheme, connection *http.Client) (rest.Interface, error) {
	kind := v1alpha1.GroupVersion().WithKind("ClusterRecord")
	return apiutil.RESTClientForGVK(kind, true, false, config, serializer.NewCodecFactory(scheme), connection)
}

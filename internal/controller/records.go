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
	for _, record := range writes {
		key, replaced := client.ObjectKeyFromObject(record), record.ResourceVersion
		err := c.echoes.around(ctx, key, func() error {
			err := c.store(ctx, record)
			if err == nil {
				c.model.Wrote(key, replaced)
			}
			return err
		})
		if err != nil {
			err = fmt.Errorf("write the ClusterRecord %s: %w", key, err)
			if !outdated(err) && ctx.Err() == nil {
				c.model.SetWriteError(cluster, err)
			}
			return 0, err
		}
	}
	return wait, nil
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

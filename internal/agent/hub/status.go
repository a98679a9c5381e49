package hub

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/protocol"
)

// recordStatus is a ClusterRecord without its spec. No lines are sent as null, which is how a patch removes them.
type recordStatus struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Status struct {
		Entries []v1alpha1.EntryStatus `json:"entries"`
	} `json:"status"`
}

// storeStatus writes a record's lines. An update costs the hub less than a patch, but must name the version that it
// replaces. If that has passed, a patch follows that names none: only the agent writes the status, and each line
// carries its stamp.
func (c *Connection) storeStatus(ctx context.Context, next recordStatus) (metav1.PartialObjectMetadata, error) {
	client := c.core.RESTClient()
	next.APIVersion, next.Kind = v1alpha1.GroupVersion().String(), recordKind
	written, err := c.sendStatus(ctx, client.Put().SetHeader("Content-Type", runtime.ContentTypeJSON), next.Name, next)
	if apierrors.IsConflict(err) {
		return c.sendStatus(ctx, client.Patch(types.MergePatchType), next.Name, recordStatus{Status: next.Status})
	}
	return written, err
}

func (c *Connection) sendStatus(ctx context.Context, request *rest.Request, name string, status recordStatus) (written metav1.PartialObjectMetadata, err error) {
	body, err := json.Marshal(status)
	if err != nil {
		return written, err
	}
	result := request.AbsPath("/apis", v1alpha1.GroupVersion().String()).Namespace(c.credential.Load().Namespace).
		Resource(protocol.RecordResource).Name(name).SubResource("status").SetHeader("Accept", protocol.AcceptMetadata).Body(body).Do(ctx)
	if err := result.Error(); err != nil {
		return written, err
	}
	answer, _ := result.Raw()
	return written, json.Unmarshal(answer, &written)
}

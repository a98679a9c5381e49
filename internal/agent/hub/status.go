package hub

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/protocol"
)

// recordStatus is a ClusterRecord without its spec.
type recordStatus struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Status struct {
		Entries []v1alpha1.EntryStatus `json:"entries,omitempty"`
	} `json:"status"`
}

// storeStatus writes a record's lines, if it is still at the version that they were worked out for.
func (c *Connection) storeStatus(ctx context.Context, next recordStatus) (written metav1.PartialObjectMetadata, err error) {
	next.APIVersion, next.Kind = v1alpha1.GroupVersion().String(), recordKind
	body, err := json.Marshal(next)
	if err != nil {
		return written, err
	}
	result := c.core.RESTClient().Put().AbsPath("/apis", v1alpha1.GroupVersion().String()).Namespace(c.credential.Load().Namespace).
		Resource(protocol.RecordResource).Name(next.Name).SubResource("status").
		SetHeader("Content-Type", runtime.ContentTypeJSON).SetHeader("Accept", protocol.AcceptMetadata).Body(body).Do(ctx)
	if err := result.Error(); err != nil {
		return written, err
	}
	answer, _ := result.Raw()
	return written, json.Unmarshal(answer, &written)
}

package hub

import (
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/jsonwatch"
	"github.com/fleet/fleet/internal/protocol"
)

const recordKind = "ClusterRecord"

// rawRecord is a ClusterRecord as the hub sent it. The API's own type would drop the fields that this agent does not
// know, and a map costs several times the memory and the time.
type rawRecord struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   json.RawMessage `json:"spec"`
	Status json.RawMessage `json:"status"`
}

// DeepCopyObject implements [runtime.Object].
func (r *rawRecord) DeepCopyObject() runtime.Object { return r.clone() }

func (r *rawRecord) clone() *rawRecord {
	return &rawRecord{TypeMeta: r.TypeMeta, ObjectMeta: *r.DeepCopy(), Spec: slices.Clone(r.Spec), Status: slices.Clone(r.Status)}
}

type rawRecordList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []rawRecord `json:"items"`
}

// DeepCopyObject implements [runtime.Object].
func (l *rawRecordList) DeepCopyObject() runtime.Object {
	other := &rawRecordList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		other.Items = append(other.Items, *l.Items[i].clone())
	}
	return other
}

// recordClient reads the records of one namespace.
type recordClient struct {
	rest      rest.Interface
	namespace string
}

func (c *Connection) recordClient() (recordClient, error) {
	version, scheme := v1alpha1.GroupVersion(), runtime.NewScheme()
	scheme.AddKnownTypeWithName(version.WithKind(recordKind), &rawRecord{})
	scheme.AddKnownTypeWithName(version.WithKind(recordKind+"List"), &rawRecordList{})
	scheme.AddUnversionedTypes(metav1.Unversioned, &metav1.Status{})
	config := rest.CopyConfig(c.config)
	config.APIPath, config.GroupVersion, config.NegotiatedSerializer = "/apis", &version, serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientForConfigAndClient(config, c.client)
	return recordClient{rest: client, namespace: c.credential.Load().Namespace}, err
}

func (c recordClient) request() *rest.Request {
	return c.rest.Get().Namespace(c.namespace).Resource(protocol.RecordResource)
}

func (c recordClient) List(ctx context.Context, options metav1.ListOptions) (*rawRecordList, error) {
	list := &rawRecordList{}
	return list, c.request().SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).Do(ctx).Into(list)
}

func (c recordClient) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	return jsonwatch.Open(ctx, c.request(), options, func() runtime.Object { return &rawRecord{} })
}

package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/agent/hub"
	"github.com/fleet/fleet/internal/concurrently"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/bench/meter"
)

// floorWriters is enough to keep every core of the hub busy.
const floorWriters = 32

type floorOptions struct {
	// clusters is how many have their records written. All have their watches open.
	clusters int
	// create has new records made, in place of a change to those that there are.
	create bool
	rounds int
}

// floorWrite is all that a record needs, encoded beforehand.
type floorWrite struct {
	agent        *bareClient
	method, path string
	spec         []byte
	record       *v1alpha1.ClusterRecord
}

// measureFloor stops the controller and the agents. Bare clients with their credentials then open the same watches,
// and make one write to the spec and one to the status of each record. They decode no event, and send no heartbeat.
func (f *fleet) measureFloor(ctx context.Context, options floorOptions) (Measurement, error) {
	f.sayf("replacing the controller and the agents with bare clients")
	f.box.Controller.Stop()
	f.agents.Stop()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	controller, agents, err := f.openFloor(ctx)
	if err != nil {
		return Measurement{}, err
	}
	return medianOf(options.rounds, func(round int) (Measurement, error) {
		byCluster := make([][]floorWrite, options.clusters)
		err := concurrently.Each(ctx, floorWriters, f.agents.Credentials()[:options.clusters], func(ctx context.Context, i int, credential hub.Credential) (err error) {
			byCluster[i], err = f.floorWrites(ctx, agents[i], credential.Namespace, options.create)
			return err
		})
		if err != nil {
			return Measurement{}, err
		}
		writes := slices.Concat(byCluster...)
		runtime.GC() // What the agents and the preparation leave is not the floor's to collect.
		return f.measure(ctx, phase{
			name: fmt.Sprint("floor", round), work: "bare clients write each record's spec and its status", size: Size{options.clusters, f.size.Bundles},
			run: func(ctx context.Context, _ *meter.Meter) error {
				return concurrently.Each(ctx, floorWriters, writes, func(ctx context.Context, _ int, w floorWrite) error { return w.send(ctx, controller) })
			},
		})
	})
}

// openFloor returns bare clients whose watches are open until ctx ends. The agents are in the order of their credentials.
func (f *fleet) openFloor(ctx context.Context) (controller *bareClient, agents []*bareClient, err error) {
	account, err := f.box.Hub.ServiceAccountConfig(ctx, v1alpha1.SystemNamespace, "fleet-controller")
	if err != nil {
		return nil, nil, err
	}
	var one v1alpha1.ClusterRecordList
	if err := f.box.Hub.Client.List(ctx, &one, client.Limit(1)); err != nil {
		return nil, nil, err
	}
	fromNow := "resourceVersion=" + one.ResourceVersion
	controller = newBareClient(ctx, f.box.Hub.Cluster, account.BearerToken)
	if err := controller.watch(ctx, fleetAPI+"/clusterrecords", fromNow); err != nil {
		return nil, nil, err
	}
	agents = make([]*bareClient, f.size.Clusters)
	return controller, agents, concurrently.Each(ctx, floorWriters, f.agents.Credentials(), func(_ context.Context, i int, credential hub.Credential) (err error) {
		agents[i], err = f.bareAgent(ctx, credential, fromNow)
		return err
	})
}

// bareAgent opens the watches that an agent has, until ctx ends.
func (f *fleet) bareAgent(ctx context.Context, credential hub.Credential, fromNow string) (*bareClient, error) {
	agent := newBareClient(ctx, f.box.Hub.Cluster, credential.Token)
	for _, watch := range [][2]string{
		{recordsPath(credential.Namespace), fromNow},
		{"/api/v1/namespaces/" + credential.Namespace + "/secrets", "resourceVersion=0&labelSelector=" + protocol.DeliveryLabel + "%3Dtrue"},
		{"/api/v1/namespaces/" + credential.RegistrationNamespace + "/configmaps", "resourceVersion=0&fieldSelector=metadata.name%3D" + protocol.SigningKeysConfigMap},
	} {
		if err := agent.watch(ctx, watch[0], watch[1]); err != nil {
			return nil, err
		}
	}
	return agent, nil
}

func recordsPath(namespace string) string {
	return fleetAPI + "/namespaces/" + namespace + "/clusterrecords"
}

// floorWrites gives each entry and line of a cluster's records a new stamp, so they are the size of ours.
func (f *fleet) floorWrites(ctx context.Context, agent *bareClient, namespace string, create bool) ([]floorWrite, error) {
	var records v1alpha1.ClusterRecordList
	if err := f.box.Hub.Client.List(ctx, &records, client.InNamespace(namespace)); err != nil {
		return nil, err
	}
	var writes []floorWrite
	for _, record := range records.Items {
		stamp := time.Now().UnixMicro()
		for i := range record.Spec.Entries {
			record.Spec.Entries[i].Stamp = stamp
		}
		for i := range record.Status.Entries {
			record.Status.Entries[i].Stamp = stamp
		}
		record.TypeMeta, record.ManagedFields = metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion().String(), Kind: "ClusterRecord"}, nil
		write := floorWrite{agent: agent, method: http.MethodPut, path: recordsPath(namespace) + "/" + record.Name, record: &record}
		if create {
			record.ObjectMeta = metav1.ObjectMeta{Namespace: namespace, Name: "floor-" + record.Name, Annotations: record.Annotations}
			write.method, write.path = http.MethodPost, recordsPath(namespace)
		}
		var err error
		if write.spec, err = json.Marshal(v1alpha1.ClusterRecord{TypeMeta: record.TypeMeta, ObjectMeta: record.ObjectMeta, Spec: record.Spec}); err != nil {
			return nil, err
		}
		record.Spec = v1alpha1.ClusterRecordSpec{}
		writes = append(writes, write)
	}
	return writes, nil
}

func (w *floorWrite) send(ctx context.Context, controller *bareClient) (err error) {
	if w.record.ResourceVersion, err = controller.write(ctx, w.method, w.path, w.spec); err != nil {
		return err
	}
	status, err := json.Marshal(w.record)
	if err == nil {
		_, err = w.agent.write(ctx, http.MethodPut, recordsPath(w.record.Namespace)+"/"+w.record.Name+"/status", status)
	}
	return err
}

package agent_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/internal/agent"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

const (
	leaseKind, agentLease = "coordination.k8s.io/v1 Lease", "$NS-hub/fleet-agent"
	agentDeployment       = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: fleet-agent, namespace: $NS-system}, spec: {
  selector: {matchLabels: {app: fleet-agent}},
  template: {metadata: {labels: {app: fleet-agent}}, spec: {containers: [{name: fleet-agent, image: old}]}}}}`
)

func (s *site) order(orders string) {
	s.Helper()
	s.nextBeat()
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, protocol.AgentOrdersAnnotation, orders)
	must.OK(s, admin.Patch(s.Context(), s.get(leaseKind, agentLease), client.RawPatch(types.MergePatchType, patch)))
}

func (s *site) awaitReport(parts ...string) {
	s.Helper()
	wait.For(s, "the report", func() error { return contains(fmt.Sprintf("%+v", s.nextBeat()), parts...) })
}

func TestANewAgentThatCannotStartLeavesTheOldOneWorking(t *testing.T) {
	s := newSite(t)
	s.options.AcceptUpgrades = true
	s.apply(agentDeployment)
	setStatus := func(status string) { s.setStatus("apps/v1 Deployment", "$NS-system/fleet-agent", status) }
	setStatus(`{"observedGeneration":1,"replicas":1,"updatedReplicas":1,"readyReplicas":1,"availableReplicas":1}`)
	s.start().awaitReport("Image:old Upgrading:false")

	s.order(`{"image":"broken","fromTheFuture":1}`)
	s.awaitReport("Image:broken Upgrading:true UpgradeFailure: ")
	s.apply(`{apiVersion: v1, kind: Pod, metadata: {name: new, namespace: $NS-system, labels: {app: fleet-agent}}, spec: {containers: [{name: fleet-agent, image: broken}]}}`)
	s.setStatus("Pod", "$NS-system/new", `{"containerStatuses":[{"name":"fleet-agent","state":{"waiting":{"reason":"ImagePullBackOff"}}}]}`)
	setStatus(`{"observedGeneration":2,"replicas":2,"conditions":[{"type":"Progressing","status":"False"}]}`)
	s.awaitReport("UpgradeFailure:the pod with the image broken cannot pull it")
	s.await(s.deploy("app", raw("", configMap("a", "v: one"))), "Ready")

	s.order(`{"image":"fixed"}`)
	s.awaitReport("Image:fixed Upgrading:true UpgradeFailure: ")
	setStatus(`{"observedGeneration":3,"replicas":1,"conditions":null}`)
	s.awaitReport("Image:fixed Upgrading:false")
}

func TestAnAgentThatAcceptsNoUpgradeIgnoresTheImageButKeepsThePace(t *testing.T) {
	t.Parallel()
	for _, strict := range []bool{false, true} {
		t.Run(fmt.Sprint("strict=", strict), func(t *testing.T) {
			s := newSite(t)
			s.options.Strict, s.options.AcceptUpgrades, s.options.TrustFile = strict, strict, filepath.Join(t.TempDir(), "trust.yaml")
			must.OK(s, os.WriteFile(s.options.TrustFile, fmt.Appendf(nil, "rules: [{signers: [{key: %q}]}]", stranger.PublicKey()), 0o600))
			s.apply(agentDeployment)
			s.start().order(`{"image":"new","heartbeatSeconds":60}`)
			wait.For(t, "a longer Lease", func() error {
				seconds, _, _ := unstructured.NestedInt64(s.get(leaseKind, agentLease).Object, "spec", "leaseDurationSeconds")
				return contains(fmt.Sprint(seconds, "s"), "180s")
			})
			if generation := s.get("apps/v1 Deployment", "$NS-system/fleet-agent").GetGeneration(); generation != 1 {
				t.Errorf("the Deployment has the generation %d", generation)
			}
		})
	}
}

func TestAStandbyIsReadyOnlyIfItCouldTakeOver(t *testing.T) {
	s := newSite(t).start()
	s.nextBeat()
	s.stop()
	standby, err := agent.New(cluster.Config(), s.options)
	must.OK(s, err)
	request, elected := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/readyz", nil), make(chan struct{})
	must.OK(s, standby.ReadyCheck(elected)(request))

	s.apply(`{apiVersion: v1, kind: Secret, metadata: {name: fleet-agent, namespace: $NS-system}, stringData: {state: '{"version": 99}'}}`)
	check := standby.ReadyCheck(elected)
	must.OK(s, contains(fmt.Sprint(check(request)), "its state has version 99"))
	close(elected)
	must.OK(s, check(request))
}

func TestReadyNodesAreCounted(t *testing.T) {
	s := newSite(t).start()
	for name, status := range map[string]string{"$NS-a": "True", "$NS-b": "Unknown", "$NS-c": "True"} {
		s.apply("{apiVersion: v1, kind: Node, metadata: {name: " + name + "}}")
		s.setStatus("Node", "/"+name, `{"conditions":[{"type":"DiskPressure","status":"True"},{"type":"Ready","status":"`+status+`"}]}`)
		defer func() { must.OK(s, admin.Delete(t.Context(), s.get("Node", "/"+name))) }()
	}
	s.awaitReport("Nodes:3 ReadyNodes:2")
}

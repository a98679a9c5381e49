package agent_test

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/must"
)

func (s *site) makeAvailable(name string, generation int) {
	s.Helper()
	s.setStatus("apps/v1 Deployment", name, fmt.Sprintf(`{"observedGeneration":%d,"replicas":1,"updatedReplicas":1,"readyReplicas":1,
"availableReplicas":1,"conditions":[{"type":"Available","status":"True"},{"type":"Progressing","status":"True","reason":"NewReplicaSetAvailable"}]}`, generation))
}

func (s *site) endJob(name, condition string) {
	s.Helper()
	before := map[string]string{"Complete": "SuccessCriteriaMet", "Failed": "FailureTarget"}[condition]
	end := map[string]string{"Complete": `"succeeded":1,"completionTime":"2026-01-01T00:00:01Z"`, "Failed": `"failed":1`}[condition]
	s.setStatus("batch/v1 Job", name, fmt.Sprintf(`{"startTime":"2026-01-01T00:00:00Z",%s,
"conditions":[{"type":%q,"status":"True"},{"type":%q,"status":"True"}]}`, end, before, condition))
}

func TestReadinessFollowsTheObjects(t *testing.T) {
	s := newSite(t).start()
	entry := s.deploy("app", raw("", deployment("web", "one"), configMap("a", "v: one")))
	s.await(entry, "ObjectsNotReady", "Deployment $NS/web is not ready", "kubectl -n $NS describe deployments.apps web")
	s.makeAvailable("web", 1)
	s.await(entry, "Ready")

	// The status of generation 1 says nothing about generation 2.
	entry = s.deploy("app", raw("", deployment("web", "two"), configMap("a", "v: one")))
	s.await(entry, "ObjectsNotReady", "generation is 2")
	s.makeAvailable("web", 2)
	s.await(entry, "Ready")

	must.OK(s, admin.Delete(t.Context(), s.get("ConfigMap", "a")))
	line := s.await(entry, "Modified", "ConfigMap $NS/a is missing", "forceSyncGeneration")
	missing := v1alpha1.ObjectRef{APIVersion: "v1", Kind: "ConfigMap", Namespace: s.ns, Name: "a"}
	if line.Objects != 2 || len(line.Troubled) != 1 || line.Troubled[0].ObjectRef != missing || line.Troubled[0].State != v1alpha1.ObjectMissing {
		t.Errorf("the line is %+v, want two objects and one of them missing", line)
	}
	entry.ForceSyncGeneration = 1
	entry = s.write(entry)
	s.await(entry, "Ready")

	s.setStatus("apps/v1 Deployment", "web", `{"conditions":[{"type":"Available","status":"True"},
{"type":"Progressing","status":"True","reason":"NewReplicaSetAvailable"},{"type":"Active","status":"False","message":"asleep"}]}`)
	s.await(entry, "ObjectsNotReady", "its condition Active is False (asleep)")
	s.await(s.deploy("app", raw(`ignore: {conditions: [{type: Active, status: "False"}]}`, deployment("web", "two"), configMap("a", "v: one"))), "Ready")
}

func TestWorkloadNamesItsPodsTrouble(t *testing.T) {
	s := newSite(t).start()
	entry := s.deploy("app", raw("", deployment("web", "one")))
	s.await(entry, "NotReady")
	s.apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: $NS}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web-x7k2p, namespace: $NS, labels: {app: web}}, spec: {containers: [{name: main, image: web}]}}`)
	for status, want := range map[string]string{
		`"conditions":[{"type":"PodScheduled","status":"False","reason":"Unschedulable","message":"0/3 nodes"}],"containerStatuses":null`: "a pod is Unschedulable",
		`"conditions":null,"containerStatuses":[{"name":"main","image":"web:1","state":{"waiting":{"reason":"ErrImagePull"}}}]`:           "main is in ImagePullBackOff for web:1",
		`"conditions":null,"containerStatuses":[{"name":"main","restartCount":2,"state":{"waiting":{"reason":"CrashLoopBackOff"}},
"lastState":{"terminated":{"reason":"OOMKilled","exitCode":137}}}]`: "main is in CrashLoopBackOff (OOMKilled, exit code 137)",
	} {
		s.setStatus("Pod", "web-x7k2p", "{"+status+"}")
		line := s.await(entry, "NotReady", "Deployment $NS/web", want)
		if strings.Contains(line.Message, "x7k2p") || !strings.Contains(line.Troubled[0].Message, "Pod web-x7k2p") {
			t.Errorf("the pod's name belongs in the object's message alone: %+v", line)
		}
	}
}

func TestExpiredJobIsNeitherMissingNorRunAgain(t *testing.T) {
	s := newSite(t).start()
	content := func(options, value string) files {
		return raw("correctDrift: {enabled: true}\n"+options, configMap("a", "v: "+value), `---
{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {ttlSecondsAfterFinished: 0,
  template: {spec: {restartPolicy: Never, containers: [{name: main, image: example.com/once}]}}}}`)
	}
	expire := func(entry v1alpha1.Entry, condition string) {
		s.await(entry, "NotReady")
		s.endJob("once", condition)
		must.OK(s, admin.Delete(t.Context(), s.get("batch/v1 Job", "once"), client.PropagationPolicy("Background")))
	}
	entry := s.deploy("app", content("", "one"))
	expire(entry, "Complete")
	s.await(entry, "Ready")
	s.start().await(s.deploy("app", content("helm: {timeoutSeconds: 60, waitForJobs: true}", "two")), "Ready")
	if s.get("batch/v1 Job", "once") != nil {
		t.Fatal("the Job was made again")
	}
	entry = s.deploy("app", content("forceSyncGeneration: 1", "two"))
	expire(entry, "Failed")
	s.await(entry, "NotReady", "Job $NS/once failed, and has expired")
	s.stop()
	entry = s.deploy("app", content("forceSyncGeneration: 1", "three"))
	s.start().await(entry, "NotReady", "Job $NS/once failed, and has expired")

	entry = s.deploy("app", content("forceSyncGeneration: 2", "three"))
	expire(entry, "Complete")
	s.await(entry, "Ready")
	s.stop()
	entry = s.write(entry)
	s.start().await(entry, "Ready")
}

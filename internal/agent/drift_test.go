package agent_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// patch edits an object as someone else would, with a merge patch or a JSON Patch.
func (s *site) patch(kind, name, patch string) {
	s.Helper()
	form := types.MergePatchType
	if patch[0] == '[' {
		form = types.JSONPatchType
	}
	must.OK(s, admin.Patch(s.Context(), s.get(kind, name), client.RawPatch(form, []byte(patch)), client.FieldOwner("someone")))
}

func (s *site) awaitData(name, want string) {
	s.Helper()
	wait.For(s, "the ConfigMap "+name, func() error { return contains(s.data(name), want) })
}

// wantTroubled waits until the line names just these objects, each as NAME: MESSAGE.
func (s *site) wantTroubled(entry v1alpha1.Entry, state string, want ...string) (line v1alpha1.EntryStatus) {
	s.Helper()
	wait.For(s, "the troubled objects", func() error {
		line = s.await(entry, state)
		var got []string
		for _, object := range line.Troubled {
			got = append(got, object.Name+": "+object.Message)
		}
		if fmt.Sprint(got) != fmt.Sprint(want) {
			return fmt.Errorf("they are %q, want %q", got, want)
		}
		return nil
	})
	return line
}

const (
	secretWithText = "---\n{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: hunter22}}\n"
	podTemplate    = `---
apiVersion: v1
kind: PodTemplate
metadata: {name: web, annotations: {}, creationTimestamp: null}
template:
  spec:
    nodeSelector: {}
    tolerations: []
    containers:
    - name: main
      image: example.com/web:one
      args: [x, z]
      env: [{name: A, value: a}, {name: B, value: b}, {name: EMPTY, value: ""}]
      resources: {limits: {cpu: 0.5, memory: 1024Mi}}
`
	container = "/template/spec/containers/0"
)

func TestDriftIsReportedByFieldAndCorrectedWithoutARevision(t *testing.T) {
	s := newSite(t).start()
	objects := []string{secretWithText, configMap("a", "v: one, w: one"), configMap("gone", "v: one"), podTemplate, crd("Widget", "one"), custom("Widget", "size: 1")}
	entry := s.deploy("app", raw("", objects...))
	s.await(entry, "Ready")
	s.patch("Secret", "login", `{"stringData":{"password":"swordfish"}}`)
	s.patch("ConfigMap", "a", `{"data":{"v":"two","w":null,"theirs":"kept"}}`)
	must.OK(s, admin.Delete(t.Context(), s.get("ConfigMap", "gone")))
	s.patch("PodTemplate", "web", `[{"op":"remove","path":"`+container+`/env/1"},{"op":"replace","path":"`+container+`/args","value":["z","x"]},
{"op":"replace","path":"`+container+`/image","value":"other"}]`)
	s.patch("$NS.example.com/v1 Widget", "one", `{"spec":{"size":9}}`)
	line := s.wantTroubled(entry, "Modified", "login: was changed at /data/password", "a: was changed at /data/v, /data/w", "gone: is missing",
		"web: was changed at "+container+"/args, "+container+"/env, "+container+"/image", "one: was changed at /spec/size")
	must.OK(s, contains(line.Message, "5 objects differ", "correctDrift"))

	entry = s.deploy("app", raw("correctDrift: {enabled: true}", objects...))
	s.await(entry, "Ready")
	s.wantData("a", "[theirs:kept v:one w:one]")
	s.wantData("gone", "[v:one]")
	must.OK(s, contains(fmt.Sprint(s.get("PodTemplate", "web"), s.get("Secret", "login"), s.get("$NS.example.com/v1 Widget", "one")),
		"args:[x z]", "name:B", "web:one", "aHVudGVyMjI=", "size:1"))
	s.patch("ConfigMap", "gone", `{"metadata":{"labels":null},"data":{"v":"two"}}`)
	s.awaitData("gone", "[v:one]")

	s.await(s.deploy("app", raw("correctDrift: {enabled: true, force: true}", objects...)), "Ready")
	s.patch("ConfigMap", "a", `{"data":{"v":"two"}}`)
	s.awaitData("a", "[v:one w:one]")
	s.wantRevisions("app", "1:deployed")
	for _, secret := range []string{"hunter22", "aHVudGVyMjI", "swordfish", "c3dvcmRmaXNo"} {
		if strings.Contains(s.logged()+line.Message, secret) {
			t.Errorf("%s shows", secret)
		}
	}
}

// mutate has a webhook rewrite data.always of the site's ConfigMaps on each write, and data.once on creation.
func (s *site) mutate() {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		_ = json.NewDecoder(r.Body).Decode(&review)
		patch := `[{"op":"add","path":"/data/always","value":"mutated"}]`
		if review.Request.Operation == admissionv1.Create {
			patch = `[{"op":"add","path":"/data/once","value":"mutated"},` + patch[1:]
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, Patch: []byte(patch), PatchType: new(admissionv1.PatchTypeJSONPatch)}
		_ = json.NewEncoder(w).Encode(review)
	}))
	s.Cleanup(server.Close)
	ca, err := certutil.EncodeCertificates(server.Certificate())
	must.OK(s, err)
	s.apply(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: $NS}, webhooks: [{
  name: mutate.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: %q, caBundle: %s},
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE]}]}]}`, server.URL, must.Get(json.Marshal(ca))))
	s.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: probe, namespace: $NS}, data: {v: one}}")
	wait.For(s, "the webhook", func() error {
		s.patch("ConfigMap", "probe", `{"data":{"v":"two"}}`)
		return contains(s.data("probe"), "mutated")
	})
}

func TestWhatTheClusterDoesItselfIsNoDrift(t *testing.T) {
	s := newSite(t).start()
	s.mutate()
	s.apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: $NS}}
---
{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: web, namespace: $NS},
  spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: ReplicaSet, name: scaled}}}`)
	entry := s.deploy("app", raw("", secretWithText, podTemplate, configMap("hooked", "always: plain, once: plain"), configMap("marker", "v: one"), `---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {clusterIP: "", ports: [{name: a, port: 80}, {name: b, port: 81}]}, status: {loadBalancer: {}}}
---
# Admission adds tolerations that no apply may take away, so the dry run is refused.
{apiVersion: v1, kind: Pod, metadata: {name: bare}, spec: {hostNetwork: false, tolerations: [{key: a, operator: Exists}],
  containers: [{name: main, image: web, resources: {limits: {cpu: 0.5}}}]}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: scaled}, spec: {replicas: 1, selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: web}]}}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS-sum}, rules: [],
  aggregationRule: {clusterRoleSelectors: [{matchLabels: {part: $NS}}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: $NS}, webhooks: [
  {name: a.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: "https://127.0.0.1", caBundle: Cg==}}]}
`))
	scale := func(replicas int) {
		s.patch("apps/v1 ReplicaSet", "scaled", fmt.Sprintf(`{"spec":{"replicas":%d}}`, replicas))
		s.setStatus("apps/v1 ReplicaSet", "scaled", fmt.Sprintf(`{"observedGeneration":%d,"replicas":%d,"fullyLabeledReplicas":%[2]d,"readyReplicas":%[2]d,"availableReplicas":%[2]d}`,
			s.get("apps/v1 ReplicaSet", "scaled").GetGeneration(), replicas))
	}
	s.await(entry, "NotReady")
	s.wantData("hooked", "[always:mutated once:mutated]")
	scale(3)
	s.setStatus("Pod", "bare", `{"phase":"Succeeded"}`)
	s.patch("PodTemplate", "web", `[{"op":"move","from":"`+container+`/env/0","path":"`+container+`/env/-"},
{"op":"add","path":"/template/spec/containers/0","value":{"name":"sidecar","image":"proxy"}},{"op":"add","path":"/template/spec/tolerations","value":[{"operator":"Exists"}]}]`)
	s.patch("Service", "web", `[{"op":"move","from":"/spec/ports/0","path":"/spec/ports/-"},{"op":"add","path":"/metadata/labels/theirs","value":"x"}]`)
	s.patch("rbac.authorization.k8s.io/v1 ClusterRole", "/$NS-sum", `{"rules":[{"apiGroups":[""],"resources":["pods"],"verbs":["get"]}]}`)
	s.patch("admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration", "/$NS", `[{"op":"replace","path":"/webhooks/0/clientConfig/caBundle","value":"aW5qZWN0ZWQ="}]`)

	// A new process compares every object, and the marker shows that its line has arrived.
	s.stop()
	s.patch("ConfigMap", "marker", `{"data":{"v":"two"}}`)
	s.start().wantTroubled(entry, "Modified", "marker: was changed at /data/v")
	scale(6)
	s.wantTroubled(entry, "Modified", "marker: was changed at /data/v", "scaled: was changed at /spec/replicas")
}

func TestComparePatchesHideFieldsFromReportAndRepair(t *testing.T) {
	s := newSite(t).start()
	const patches = `diff: {comparePatches: [{apiVersion: v1, kind: "Config*", jsonPointers: [/data/p, /data/absent]},
  {apiVersion: v1, kind: ConfigMap, namespace: $NS, name: a, operations: [{op: remove, path: /data/o}]},
  {apiVersion: v1, kind: ConfigMap, namespace: $NS, name: "^opt", operations: [{op: ignore}]}]}
`
	objects := []string{configMap("a", "o: one, p: one, v: one"), configMap("b", "o: one"), configMap("optional", "")}
	entry := s.deploy("app", raw(patches, objects...))
	s.await(entry, "Ready")
	must.OK(s, admin.Delete(t.Context(), s.get("ConfigMap", "optional")))
	s.patch("ConfigMap", "a", `{"data":{"o":"two","p":"two","v":"two"}}`)
	s.patch("ConfigMap", "b", `{"data":{"o":"two"}}`)
	s.wantTroubled(entry, "Modified", "a: was changed at /data/v", "b: was changed at /data/o")
	s.await(s.deploy("app", raw(patches+"correctDrift: {enabled: true}", objects...)), "Ready")
	s.wantData("a", "[o:two p:two v:one]")
	s.wantData("optional", "absent")
	s.wantTroubled(s.deploy("app", raw("", objects...)), "Modified", "a: was changed at /data/o, /data/p", "optional: is missing")
}

func TestAFightOverAnObjectSlowsDown(t *testing.T) {
	s := newSite(t).start()
	entry := s.deploy("app", raw("correctDrift: {enabled: true}", configMap("a", "v: one"),
		"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: frozen}, data: {v: one}}"))
	s.await(entry, "Ready")
	start := time.Now()
	for range 3 {
		s.patch("ConfigMap", "a", `{"data":{"v":"two"}}`)
		s.awaitData("a", "[v:one]")
	}
	if took := time.Since(start); took < 3*time.Second {
		t.Errorf("three repairs took %s, with no pauses of one and two seconds", took)
	}
	s.patch("ConfigMap", "frozen", `{"data":{"v":"two"},"immutable":true}`)
	s.await(entry, "Modified", "cannot repair ConfigMap $NS/frozen", "422 Invalid", "/data/v")
}

func (s *site) setHub(url string) {
	s.patch("Secret", "$NS-system/fleet-agent-bootstrap", fmt.Sprintf(`{"stringData":{"apiServerURL":%q}}`, url))
}

// isolate leaves the next agent with no hub, registry or cache.
func (s *site) isolate() {
	away := httptest.NewTLSServer(http.NotFoundHandler())
	away.Close()
	s.setHub(away.URL)
	s.registry.Down()
	s.cacheDir = s.TempDir()
}

// BenchmarkDriftIsReported times from an edit to the line on the hub that names it, with 100 objects in the release.
func BenchmarkDriftIsReported(b *testing.B) {
	s := newLoneSite(b).start()
	var objects []string
	for i := range 100 {
		objects = append(objects, configMap(fmt.Sprint("c", i), "v: one"))
	}
	entry := s.deploy("app", raw("", objects...))
	var all []time.Duration
	for b.Loop() {
		s.await(entry, "Ready")
		records, err := must.Get(client.NewWithWatch(cluster.Config(), client.Options{Scheme: admin.Scheme()})).
			Watch(b.Context(), &v1alpha1.ClusterRecordList{}, client.InNamespace(s.ns+"-hub"))
		must.OK(s, err)
		start := time.Now()
		s.patch("ConfigMap", "c50", `{"data":{"v":"two"}}`)
		for event := range records.ResultChan() {
			if record, ok := event.Object.(*v1alpha1.ClusterRecord); ok && record.Status.Entries[0].State == v1alpha1.StateModified {
				break
			}
		}
		all = append(all, time.Since(start))
		records.Stop()
		s.patch("ConfigMap", "c50", `{"data":{"v":"one"}}`)
	}
	slices.Sort(all)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(all[len(all)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(all[len(all)-1].Seconds()*1000, "worst-ms")
}

func TestDriftIsCorrectedWithHubAndRegistryAway(t *testing.T) {
	s := newSite(t).start()
	entry := s.deploy("app", raw("correctDrift: {enabled: true}", configMap("a", "v: one")))
	plain := s.deploy("plain", raw("", configMap("b", "v: one")))
	s.await(entry, "Ready")
	s.await(plain, "Ready")
	s.stop()
	s.isolate()
	s.patch("ConfigMap", "a", `{"data":{"v":"two"}}`)
	s.start().awaitLog("cannot connect to the hub")
	s.awaitData("a", "[v:one]")
	must.OK(s, admin.Delete(t.Context(), s.get("ConfigMap", "a")))
	s.awaitData("a", "[v:one]")

	s.patch("ConfigMap", "b", `{"data":{"v":"two"}}`)
	s.setHub(cluster.URL)
	s.await(plain, "Modified", "/data/v")
	s.await(entry, "Ready")

	// A newer entry that cannot be pulled does not end the correction.
	entry.Artifact = entry.Artifact[:len(entry.Artifact)-4] + "0000"
	s.await(s.write(entry), "WaitArtifact")
	s.patch("ConfigMap", "a", `{"data":{"v":"two"}}`)
	s.awaitData("a", "[v:one]")
	s.wantRevisions("app", "1:deployed")
}

func TestDriftIsNotCorrectedAgainstAPolicy(t *testing.T) {
	s := newSite(t).start()
	entry := s.deploy("app", raw("correctDrift: {enabled: true}", configMap("a", "v: one")))
	s.await(entry, "Ready")
	entry.Restrictions = &v1alpha1.Restrictions{NamespaceSelectors: []metav1.LabelSelector{{MatchLabels: map[string]string{"team": "shop"}}}}
	s.await(s.write(entry), "PolicyViolation")
	s.patch("ConfigMap", "a", `{"data":{"v":"two"}}`)
	s.nextBeat()
	s.start().nextBeat()
	s.nextBeat()
	s.wantData("a", "[v:two]")
	entry.Restrictions = nil
	s.await(s.write(entry), "Ready")
	s.wantData("a", "[v:one]")
}

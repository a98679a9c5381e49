package controller_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/must"
)

// The files in testdata are what hubs hold. If one no longer opens, mend the code, and not the file.

const (
	storedRepository = "registry.example.com/fleet/fleet-default/shop"
	storedDigest     = "sha256:4f1c4f1c4f1c4f1c4f1c4f1c4f1c4f1c4f1c4f1c4f1c4f1c4f1c4f1c4f1c4f1c"
)

func wantStored[T any](w workspace, what string, want, got T) {
	w.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		w.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// openStrictly fails unless T has every field of the JSON, and writes the same again.
func openStrictly[T any](w workspace, data []byte) (value T) {
	w.Helper()
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	must.OK(w, decoder.Decode(&value))
	sorted := func(data []byte) string { return string(must.Get(yaml.JSONToYAML(data))) }
	wantStored(w, "what is written again", sorted(data), sorted(must.Get(json.Marshal(value))))
	return value
}

// store puts a file of testdata on the hub, which must take and keep all its fields, and opens it as a T. No Cluster or
// Bundle is there, so the controller leaves it alone.
func store[T any](w workspace, name string) T {
	w.Helper()
	data := must.Get(yaml.YAMLToJSONStrict(must.Get(os.ReadFile(filepath.Join("testdata", name)))))
	file := &unstructured.Unstructured{}
	must.OK(w, file.UnmarshalJSON(data))
	stored, strict := file.DeepCopy(), client.FieldValidation("Strict")
	stored.SetNamespace(w.namespace)
	must.OK(w, admin.Create(w.Context(), stored, strict))
	if status, ok := file.DeepCopy().Object["status"]; ok {
		stored.Object["status"] = status
		must.OK(w, admin.Status().Update(w.Context(), stored, strict))
	}
	stored.Object["metadata"] = file.Object["metadata"]
	wantStored(w, "what the hub keeps", file.Object, stored.Object)
	return openStrictly[T](w, data)
}

func storedSettings() v1alpha1.Settings {
	return v1alpha1.Settings{
		ServiceAccount: "deployer", TargetNamespace: "shop", KeepResources: true, DeleteNamespace: true,
		CorrectDrift: &v1alpha1.CorrectDrift{Enabled: true, Force: true, KeepFailHistory: true}, ForceSyncGeneration: 7,
	}
}

func TestARecordOfTheFirstReleaseOpens(t *testing.T) {
	w := newWorkspace(t, "stored-record")
	record := store[v1alpha1.ClusterRecord](w, "record.yaml")
	const web, old = "fleet-default/shop-web", "fleet-default/shop-old"
	facts := v1alpha1.Facts{
		Name: "edge", Namespace: "fleet-default", Labels: map[string]string{"env": "prod"}, Annotations: map[string]string{"site": "oslo"},
		Values: &runtime.RawExtension{Raw: []byte(`{"ingress":{"class":"nginx"},"replicas":3}`)},
	}
	// Another key for the same facts would stamp every entry anew.
	wantStored(w, "the facts", map[string]v1alpha1.Facts{protocol.FactsKey(&facts): facts}, record.Spec.Facts)
	wantStored(w, "the entries", []v1alpha1.Entry{{
		Bundle: web, Artifact: storedRepository + "@" + storedDigest, Customizations: []string{"prod", "eu"}, Stamp: 1798178400000001,
		Settings: storedSettings(), Facts: protocol.FactsKey(&facts),
		Restrictions: &v1alpha1.Restrictions{
			RequireServiceAccount: true, ServiceAccounts: []string{"deployer"}, Namespaces: []string{"shop"}, NoNamespaceCreation: true,
			NamespaceSelectors: []metav1.LabelSelector{*must.Get(metav1.ParseToLabelSelector("team=shop,tier in (web)"))},
		},
		DependsOn:           []v1alpha1.EntryDependency{{Bundle: "fleet-default/shop-db", AcceptedStates: []v1alpha1.State{v1alpha1.StateReady, v1alpha1.StateModified}}},
		DownstreamResources: []v1alpha1.DownstreamResource{{Kind: "Secret", Name: "tls"}},
		NotAfter:            1798182000, LastGood: "sha256:9b2e9b2e9b2e9b2e9b2e9b2e9b2e9b2e9b2e9b2e9b2e9b2e9b2e9b2e9b2e9b2e",
	}, {Bundle: old, Stamp: 1798178400000002, Remove: true, After: []string{web}}}, record.Spec.Entries)
	wantStored(w, "the status", []v1alpha1.EntryStatus{{
		Bundle: web, Stamp: 1798178400000001, State: v1alpha1.StateNotReady, Reason: v1alpha1.ReasonObjectsNotReady,
		Message: "Deployment shop/web is not available", Objects: 14, MoreTroubled: 2,
		Troubled: []v1alpha1.TroubledObject{{
			ObjectRef: v1alpha1.ObjectRef{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: "web"},
			State:     v1alpha1.ObjectNotReady, Message: "0 of 3 are available",
		}},
	}, {Bundle: old, Stamp: 1798178400000002, State: v1alpha1.StateRemoved}}, record.Status.Entries)
}

func TestARevisionOfTheFirstReleaseOpensUnderItsName(t *testing.T) {
	w := newWorkspace(t, "stored-revision")
	revision := store[appsv1.ControllerRevision](w, "revision.yaml")
	spec := openStrictly[v1alpha1.BundleSpec](w, revision.Data.Raw)
	wantStored(w, "the label", "true", revision.Labels[protocol.RevisionLabel])
	wantStored(w, "the name", revision.Name, protocol.RevisionName(revision.Annotations[protocol.RevisionBundleAnnotation], &spec))
	wantStored(w, "the revision of a Bundle with this spec", spec, protocol.Revision(&spec))
	wantStored(w, "the artifact", storedRepository+"@"+storedDigest, spec.Artifact.Reference())
	wantStored(w, "the settings", storedSettings(), spec.Settings())
	wantStored(w, "the last customization", v1alpha1.Customization{Name: "lab", Criteria: v1alpha1.Criteria{ClusterName: "lab"}, DoNotDeploy: true}, spec.Customizations()[1])
}

func TestAHeartbeatOfTheFirstReleaseOpens(t *testing.T) {
	w := newWorkspace(t, "stored-lease")
	lease := store[coordinationv1.Lease](w, "lease.yaml")
	const image = "registry.example.com/fleet-agent:v1.0.1"
	wantStored(w, "the name", v1alpha1.AgentName, lease.Name)
	wantStored(w, "the report", v1alpha1.AgentReport{
		Namespace: "cattle-fleet-system", Version: "v1.0.0", KubernetesVersion: "v1.35.0", Nodes: 3, ReadyNodes: 2,
		Image: image, Upgrading: true, UpgradeFailure: "ImagePullBackOff", ShortCredential: true, InsecureSkipTLSVerify: true,
		VerificationDisabled: true, OwnTrustRules: true, Strict: true, Orphans: []string{"fleet-default/shop-old"},
	}, openStrictly[v1alpha1.AgentReport](w, []byte(lease.Annotations[protocol.AgentReportAnnotation])))
	wantStored(w, "the orders", protocol.AgentOrders{HeartbeatSeconds: 30, CA: protocol.CADigest("the hub's certificates"), Image: image, Fallback: true},
		openStrictly[protocol.AgentOrders](w, []byte(lease.Annotations[protocol.AgentOrdersAnnotation])))
}

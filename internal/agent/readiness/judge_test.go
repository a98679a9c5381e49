package readiness

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestTrouble(t *testing.T) {
	widget := func(conditions string) string {
		return "{apiVersion: example.com/v1, kind: Widget, status: {conditions: [" + conditions + "]}}"
	}
	for name, test := range map[string]struct {
		object  string
		ignored []map[string]string
		want    string // a part of the trouble, or empty for none
	}{
		"no status":         {object: "{apiVersion: v1, kind: ConfigMap}"},
		"terminating":       {object: `{apiVersion: v1, kind: ConfigMap, metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}}`, want: "deletion"},
		"old generation":    {object: "{apiVersion: example.com/v1, kind: Widget, metadata: {generation: 2}, status: {observedGeneration: 1}}", want: "generation is 2"},
		"ready":             {object: widget(`{type: Ready, status: "True"}, {type: Stalled, status: "False"}, {type: Degraded, status: "False"}`)},
		"not ready":         {object: widget(`{type: Ready, status: "False", message: no quorum}`), want: "Ready is False (no quorum)"},
		"failed":            {object: widget(`{type: Failed, status: "True"}`), want: "Failed is True"},
		"reason Error":      {object: widget(`{type: Synced, status: "True", reason: Error}`), want: "Synced is True (Error)"},
		"in progress":       {object: widget(`{type: Provisioned, status: Unknown}`), want: "Provisioned is Unknown"},
		"scaled to zero":    {object: widget(`{type: ScalingActive, status: "False", reason: ScalingDisabled}`)},
		"ignored":           {object: widget(`{type: Ready, status: "False", reason: Idle}`), ignored: []map[string]string{{"type": "Ready", "reason": "Idle"}}},
		"partly ignored":    {object: widget(`{type: Ready, status: "False", reason: Down}`), ignored: []map[string]string{{"type": "Ready", "reason": "Idle"}}, want: "Down"},
		"empty ignore":      {object: widget(`{type: Ready, status: "False"}`), ignored: []map[string]string{{}}, want: "Ready is False"},
		"odd conditions":    {object: widget(`7`), want: "cannot be read"},
		"no address":        {object: "{apiVersion: v1, kind: Service, spec: {type: LoadBalancer, clusterIP: 10.0.0.1}}", want: "no address"},
		"an address":        {object: "{apiVersion: v1, kind: Service, spec: {type: LoadBalancer, clusterIP: 10.0.0.1}, status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}}"},
		"pod that finished": {object: `{apiVersion: v1, kind: Pod, status: {phase: Succeeded, conditions: [{type: Ready, status: "False"}]}}`},
		"pod that failed":   {object: "{apiVersion: v1, kind: Pod, status: {phase: Failed}}", want: "failed"},
	} {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(test.object), object); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		before := object.DeepCopy()
		if got := troubleOf(object, test.ignored); (got == "") != (test.want == "") || !strings.Contains(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
		if diff := cmp.Diff(before, object); diff != "" {
			t.Errorf("%s: the cached object changed: %s", name, diff)
		}
	}
}

func TestEachConditionCountsInTheStatesThatRancherFleetCounts(t *testing.T) {
	for types, troubled := range map[string]string{
		"Stalled Failed Reconciling": "True",
		"Available Completed":        "False",
		"Ready Active Installed Deployed Initialized Provisioned ScalingActive AbleToScale": "False Unknown",
		"Degraded Progressing Synced": "",
	} {
		for kind := range strings.FieldsSeq(types) {
			for _, status := range []string{"True", "False", "Unknown"} {
				object := &unstructured.Unstructured{Object: map[string]any{
					"apiVersion": "example.com/v1", "kind": "Widget",
					"status": map[string]any{"conditions": []any{map[string]any{"type": kind, "status": status}}},
				}}
				if got := troubleOf(object, nil); (got != "") != strings.Contains(troubled, status) {
					t.Errorf("%s is %s: got %q", kind, status, got)
				}
				if got := troubleOf(object, []map[string]string{{"type": kind}}); got != "" {
					t.Errorf("%s is %s, and ignored: got %q", kind, status, got)
				}
			}
		}
	}
}

package readiness

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/features"
	featuretesting "k8s.io/client-go/features/testing"
	clienttesting "k8s.io/client-go/testing"
)

// A real watch cannot be made to lag on demand, so here a fake one stays at the version before the write.
func TestLaggingWatchCannotMakeAnObjectReady(t *testing.T) {
	featuretesting.SetFeatureDuringTest(t, features.WatchListClient, false) // The fake cannot stream a list.
	widget := func(version string, generation int64) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "example.com/v1", "kind": "Widget",
			"metadata": map[string]any{"namespace": "shop", "name": "one", "resourceVersion": version, "generation": generation},
			"status":   map[string]any{"observedGeneration": int64(1)},
		}}
	}
	ref := Ref{Resource: schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}, Kind: "Widget", Namespace: "shop", Name: "one"}
	for name, versions := range map[string][2]string{"ordered versions": {"9", "10"}, "opaque versions": {"b", "a"}} {
		client := fake.NewSimpleDynamicClient(runtime.NewScheme(), widget(versions[0], 1))
		client.PrependReactor("get", "widgets", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, widget(versions[1], 2), nil
		})
		tracker := NewWatcher(client, "").NewTracker()
		for _, step := range []struct {
			written Version
			ready   bool
		}{
			{Version{}, true},
			{Version{ResourceVersion: versions[1], Generation: 2}, false},
			{Version{}, false}, // Evaluating the entry again does not forget the write.
		} {
			tracker.Track(Set{Objects: []Object{{Ref: ref, Written: step.written}}})
			verdict, err := tracker.Verdict(t.Context())
			for ; err == nil && !verdict.Known; verdict, err = tracker.Verdict(t.Context()) {
				<-tracker.Changed()
			}
			if err != nil || strings.Contains(verdict.Trouble, "generation is 2") == step.ready {
				t.Errorf("%s, after writing %+v: got %+v and %v, want ready %t", name, step.written, verdict, err, step.ready)
			}
		}
		tracker.Close()
		tracker.watcher.Wait()
	}
}

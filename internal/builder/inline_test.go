package builder_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// packed waits for the builder's report on a Bundle's present content.
func (w *world) packed(name string) *v1alpha1.Bundle {
	w.Helper()
	return w.bundle(name, "a report on "+name, func(b *v1alpha1.Bundle) bool {
		return b.Status.Build != nil && b.Status.Build.ContentHash == protocol.ContentHash(&b.Spec)
	})
}

func TestInlineContentIsPackedAndSigned(t *testing.T) {
	w := newWorld(t)
	must.Do(admin.Create(t.Context(), &v1alpha1.Bundle{
		ObjectMeta: w.meta("by.hand"), Spec: v1alpha1.BundleSpec{Resources: []v1alpha1.Resource{{Content: configMap("a", "1")}}},
	}))
	good := w.packed("by.hand")
	wantEqual(t, "packedFrom", protocol.ContentHash(&good.Spec), good.Spec.Artifact.PackedFrom)
	wantEqual(t, "files", bundle.Files{{Path: "manifests/file000.yaml", Data: []byte(configMap("a", "1"))}}, w.content("by.hand").Files)

	w.emptyRegistry()
	w.restart()
	wait.For(t, "the lost artifact", func() error {
		if whole, err := w.publisher.Whole(t.Context(), refOf(good), w.namespace); !whole {
			return errors.Join(errors.New("it is not whole"), err)
		}
		return nil
	})
	wantEqual(t, "the Bundle", good, w.bundles()["by.hand"])

	setContent := func(content string) {
		edit(w, "by.hand", func(b *v1alpha1.Bundle) { b.Spec.Resources[0].Content = content })
	}
	setContent("kind: [")
	broken := w.packed("by.hand")
	wantEqual(t, "the artifact of broken content", good.Spec.Artifact, broken.Spec.Artifact)
	if problem := broken.Status.Build.Error; problem == nil || !strings.Contains(problem.Message, "manifests/file000.yaml:1") {
		t.Errorf("the error is %+v", problem)
	}

	w.registry.Down()
	setContent(configMap("a", "2"))
	wantEqual(t, "the reason", v1alpha1.ReasonPublishFailed, w.packed("by.hand").Status.Build.Error.Reason)
	_ = w.registry.Up()
	w.bundle("by.hand", "the error to go", func(b *v1alpha1.Bundle) bool { return b.Status.Build.Error == nil })
	wantEqual(t, "the file", configMap("a", "2"), string(w.content("by.hand").Files[0].Data))
}

package drift

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleet/fleet/api/v1alpha1"
)

const ignoreOperation = "ignore"

// Patches are a bundle's diff.comparePatches.
type Patches []v1alpha1.ComparePatch

// MayBeMissing tells whether an "ignore" operation names the object.
func (p Patches) MayBeMissing(object v1alpha1.ObjectRef) bool {
	return slices.ContainsFunc(p, func(patch v1alpha1.ComparePatch) bool {
		if patch.APIVersion != object.APIVersion || patch.Kind != object.Kind || patch.Namespace != object.Namespace {
			return false
		}
		named, _ := regexp.MatchString(patch.Name, object.Name) // A name that is no pattern may still be equal.
		return (named || patch.Name == object.Name) &&
			slices.ContainsFunc(patch.Operations, func(step v1alpha1.PatchOperation) bool { return step.Op == ignoreOperation })
	})
}

// Visible returns the changes that still show once the patches are applied to both sides.
func (p Patches) Visible(live *unstructured.Unstructured, changes []Change) ([]Change, error) {
	steps := p.stepsFor(v1alpha1.ObjectRef{
		APIVersion: live.GetAPIVersion(), Kind: live.GetKind(), Namespace: live.GetNamespace(), Name: live.GetName(),
	})
	if len(steps) == 0 || len(changes) == 0 {
		return changes, nil
	}
	before, err := json.Marshal(live.Object)
	if err != nil {
		return nil, err
	}
	seen := applyEach(before, steps...)
	var visible []Change
	for _, change := range changes {
		undo, err := Patch(change)
		if err != nil {
			return nil, err
		}
		if !jsonpatch.Equal(seen, applyEach(applyEach(before, undo), steps...)) {
			visible = append(visible, change)
		}
	}
	return visible, nil
}

// stepsFor returns the JSON Patches for an object.
func (p Patches) stepsFor(object v1alpha1.ObjectRef) (steps [][]byte) {
	add := func(operations ...operation) {
		step, _ := json.Marshal(operations) // It holds only text.
		steps = append(steps, step)
	}
	for _, patch := range p {
		if pointersApply(patch.ObjectRef, object) {
			for _, pointer := range patch.JSONPointers {
				add(operation{Op: "remove", Path: pointer})
			}
		}
		var operations []operation
		for _, step := range patch.Operations {
			if step.Op != ignoreOperation {
				operations = append(operations, operation{Op: step.Op, Path: step.Path, Value: step.Value})
			}
		}
		if patch.ObjectRef == object && len(operations) > 0 {
			add(operations...)
		}
	}
	return steps
}

func pointersApply(pattern, object v1alpha1.ObjectRef) bool {
	group := func(ref v1alpha1.ObjectRef) string { return schema.FromAPIVersionAndKind(ref.APIVersion, "").Group }
	glob := func(pattern, name string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	}
	return (pattern.APIVersion == "*" || glob(group(pattern), group(object))) && glob(pattern.Kind, object.Kind) &&
		(pattern.Namespace == "" || pattern.Namespace == object.Namespace) && (pattern.Name == "" || pattern.Name == object.Name)
}

// applyEach applies JSON Patches in turn, and passes over one that fails.
func applyEach(document []byte, steps ...[]byte) []byte {
	for _, step := range steps {
		if patch, err := jsonpatch.DecodePatch(step); err == nil {
			if patched, err := patch.Apply(document); err == nil {
				document = patched
			}
		}
	}
	return document
}

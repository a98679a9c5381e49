package model

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/rollout"
	"github.com/fleet/fleet/internal/incumbent"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/text"
)

// compile sets the bundle's latest version, or returns why the Bundle cannot be planned.
func (b *bundle) compile() *v1alpha1.Problem {
	object := b.object
	if problem := contentProblem(object); problem != nil {
		return problem
	}
	latest, err := newVersion(object, new(protocol.Revision(&object.Spec)))
	if err != nil {
		return &v1alpha1.Problem{Reason: v1alpha1.ReasonInvalidTarget, Message: err.Error() + "; correct it"}
	}
	if _, err := rollout.Layout(object.Spec.RolloutStrategy, nil); err != nil {
		return &v1alpha1.Problem{Reason: v1alpha1.ReasonInvalidRollout, Message: err.Error()}
	}
	if err := b.space.rules.CheckBundle(&object.Spec); err != nil {
		return &v1alpha1.Problem{Reason: v1alpha1.ReasonPolicyViolation, Message: err.Error()}
	}
	switch {
	case !slices.Contains(object.Finalizers, v1alpha1.BundleFinalizer):
		// Without it a deletion could pass unseen, and leave releases behind.
		return &v1alpha1.Problem{Reason: v1alpha1.ReasonBuilding, Message: "waiting for the controller to add its finalizer"}
	case !object.Spec.Inline() && object.Annotations[v1alpha1.BuiltSpecAnnotation] != "" && !b.source.built():
		// It may come from a backup, and be older than what the clusters run.
		return &v1alpha1.Problem{Reason: v1alpha1.ReasonBuilding, Message: "waiting for the builder to read its source; if that is gone, delete the Bundle"}
	}
	b.latest = latest
	return nil
}

func sameBuild(a, b *v1alpha1.InlineBuild) bool { return equality.Semantic.DeepEqual(a, b) }

func contentProblem(object *v1alpha1.Bundle) *v1alpha1.Problem {
	if problem := incumbent.Unmigrated(object); problem != nil {
		return problem
	}
	spec, build := &object.Spec, object.Status.Build
	if spec.Inline() {
		hash := protocol.ContentHash(spec)
		switch {
		case spec.Artifact != nil && spec.Artifact.PackedFrom == hash:
			return nil
		case build != nil && build.ContentHash == hash && build.Error != nil:
			return build.Error
		}
		return &v1alpha1.Problem{
			Reason:  v1alpha1.ReasonBuilding,
			Message: "waiting for the builder to pack spec.resources; if this lasts, check that fleet-builder is running",
		}
	}
	if spec.Artifact == nil || spec.Artifact.PackedFrom != "" {
		return &v1alpha1.Problem{Reason: v1alpha1.ReasonNoResources, Message: "there is nothing to deploy; set spec.resources, or spec.artifact to a published bundle"}
	}
	if ignored := optionsBesideArtifact(spec); len(ignored) > 0 {
		return &v1alpha1.Problem{Reason: v1alpha1.ReasonUnsupportedField, Message: fmt.Sprintf(
			"%s cannot be set beside spec.artifact, since options come from the signed artifact; set them in its fleet.yaml", text.Some(ignored))}
	}
	return nil
}

// optionsBesideArtifact names the fields of spec that an agent would never see.
func optionsBesideArtifact(spec *v1alpha1.BundleSpec) []string {
	rest := spec.Options
	rest.ServiceAccount, rest.Namespace, rest.ForceSyncGeneration = "", "", 0
	rest.KeepResources, rest.DeleteNamespace, rest.CorrectDrift = nil, nil, nil
	fields := setFields("spec.", rest)
	for i, target := range spec.Targets {
		fields = append(fields, setFields(fmt.Sprintf("spec.targets[%d].", i), target.Options)...)
	}
	return fields
}

func setFields(prefix string, options v1alpha1.Options) []string {
	options.DownstreamResources = nil
	var set map[string]json.RawMessage
	if encoded, err := json.Marshal(options); err != nil || json.Unmarshal(encoded, &set) != nil {
		return []string{prefix + "helm.values"}
	}
	fields := slices.Sorted(maps.Keys(set))
	for i := range fields {
		fields[i] = prefix + fields[i]
	}
	return fields
}

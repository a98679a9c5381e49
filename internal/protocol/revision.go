package protocol

import (
	"strings"

	"github.com/fleet/fleet/api/v1alpha1"
)

// RevisionLabel marks the ControllerRevisions that hold past versions of Bundles.
const RevisionLabel = "fleet.cattle.io/revision"

// RevisionBundleAnnotation on a ControllerRevision names its Bundle, whose name may be too long for a label. The
// revision's data is a [v1alpha1.BundleSpec], and its CommitLabel is the Bundle's at the time.
const RevisionBundleAnnotation = "fleet.cattle.io/revision-of"

// Revision returns the part of a spec that entries are made from, which is what a ControllerRevision holds. Whom the
// source targets, pause and the rollout's rules are not part of it: the current ones always count. The spec must
// have an artifact.
func Revision(s *v1alpha1.BundleSpec) v1alpha1.BundleSpec {
	revision := v1alpha1.BundleSpec{
		Artifact:                &v1alpha1.Artifact{Repository: s.Artifact.Repository, Digest: s.Artifact.Digest, Facts: s.Artifact.Facts},
		Options:                 s.Settings().Options(),
		TargetCustomizationMode: s.TargetCustomizationMode,
		DependsOn:               s.DependsOn,
	}
	revision.DownstreamResources = s.DownstreamResources
	for _, customization := range s.Customizations() {
		customization.Options = v1alpha1.Options{DownstreamResources: customization.DownstreamResources}
		revision.Targets = append(revision.Targets, customization)
	}
	return revision
}

// RevisionName names the ControllerRevision that holds revision, for the Bundle called bundle.
func RevisionName(bundle string, revision *v1alpha1.BundleSpec) string {
	const longestPrefix = 240
	return strings.TrimRight(bundle[:min(len(bundle), longestPrefix)], "-.") + "-" + hashJSON([]string{bundle, SpecHash(revision)})[:10]
}

package builder

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/build"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/builder/hub"
	"github.com/fleet/fleet/internal/builder/problems"
	"github.com/fleet/fleet/internal/builder/publish"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
)

// maxStoppedTrials gives a render that ran out of time two more chances, and a template that never ends no more.
const maxStoppedTrials = 3

// builtBundle is what became of one location, and what that depended on. It holds no files.
type builtBundle struct {
	at       bundle.Location
	commit   string
	settings v1alpha1.Settings
	reads    git.Reads
	// pulled takes the place of commit and reads for a bundle of a set.
	pulled pulledAs

	findings []bundle.Finding
	empty    bool
	// stops counts the trials of this commit that were stopped at a limit.
	stops int
	// member is nil unless the bundle was published.
	member *hub.Member
	// scans are its ImageScans, by name.
	scans map[string]v1alpha1.ImageScanSpec
}

// mayPass reports whether building the same commit again may do better.
func (b *builtBundle) mayPass() bool {
	return slices.ContainsFunc(b.findings, problems.MayPass) || 0 < b.stops && b.stops < maxStoppedTrials
}

func (b *builtBundle) hasSettings(settings v1alpha1.Settings) bool {
	return equality.Semantic.DeepEqual(b.settings, settings)
}

// countStop adds a trial that was stopped at a limit to those of the same commit. earlier may be nil.
func (b *builtBundle) countStop(earlier *builtBundle) {
	if b.stops = 1; earlier != nil && earlier.commit == b.commit {
		b.stops += earlier.stops
	}
}

// publishBundle returns a [bundle.Finding] if the failure is this bundle's alone.
func publishBundle(ctx context.Context, publisher *publish.Publisher, target publish.Source, built build.Outcome) (*v1alpha1.Artifact, error) {
	published, err := publisher.PublishBundle(ctx, target, publish.Bundle{Path: built.Path(), Content: built.Bundle})
	if errors.Is(err, oci.ErrMissing) || ctx.Err() != nil {
		return nil, fmt.Errorf("cannot publish to %s: %w", target.Repository, errors.Join(err, ctx.Err()))
	}
	if err != nil {
		return nil, bundle.Finding{Severity: bundle.SeverityError, Reason: v1alpha1.ReasonPublishFailed, File: built.Path(), Message: err.Error()}
	}
	return artifactOf(published.Ref, built), nil
}

func artifactOf(ref oci.DigestRef, built build.Outcome) *v1alpha1.Artifact {
	return &v1alpha1.Artifact{
		Repository: ref.Repository.String(), Digest: ref.Digest.String(), Facts: built.Bundle.FactsUsed(),
		Objects: slices.Clone(built.Objects[:min(len(built.Objects), v1alpha1.MaxArtifactObjects)]), ObjectCount: len(built.Objects),
	}
}

package builder

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/build"
	"github.com/fleet/fleet/internal/builder/hub"
	"github.com/fleet/fleet/internal/builder/problems"
	"github.com/fleet/fleet/internal/builder/publish"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/text"
)

// release is what one revision of a source comes to: bundles that are published, and locations that failed.
type release struct {
	members []hub.Member
	failed  []bundle.Location
	// inDoubt is true if the source may hold bundles that are in neither list.
	inDoubt  bool
	problems problems.List
	// set is empty if there is nothing to put in one.
	set string
}

func newRelease(scanned []bundle.Finding, results []*builtBundle, running func(bundle.Location) *v1alpha1.Bundle) *release {
	r := &release{inDoubt: slices.ContainsFunc(scanned, build.IsError)}
	r.problems.AddFindings("", scanned)
	// The scan cannot tell that a name is in use by a path whose fleet.yaml is broken.
	holders := map[string]string{}
	for _, result := range results {
		if b := running(result.at); b != nil && result.at.NameInDoubt {
			holders[b.Name] = result.at.Path()
		}
	}
	for _, result := range results {
		findings := result.findings
		switch holder := holders[result.at.Name]; {
		case result.member != nil && holder != "":
			r.failed, findings = append(r.failed, result.at), []bundle.Finding{{
				Severity: bundle.SeverityError, Reason: bundle.ReasonDuplicateName, File: result.at.Path(),
				Message: fmt.Sprintf("the name %q is still that of %s, whose options cannot be read; fix those first", result.at.Name, holder),
			}}
		case result.member != nil:
			r.members = append(r.members, *result.member)
		case !result.empty:
			r.failed = append(r.failed, result.at)
		case running(result.at) != nil:
			r.failed, findings = append(r.failed, result.at), []bundle.Finding{build.Emptied(result.at)}
		}
		r.problems.AddFindings(result.at.Path(), findings)
		r.problems.Passing = r.problems.Passing || result.mayPass()
	}
	if !r.inDoubt && len(r.members)+len(r.failed) == 0 {
		r.inDoubt = true
		r.problems.AddFindings("", []bundle.Finding{build.NothingToDeploy()})
	}
	return r
}

// publishSet publishes the set of all that will run: the members, and the Bundles that stay as they are. It reports
// whether the registry has lost a member.
func (r *release) publishSet(ctx context.Context, publisher *publish.Publisher, target publish.Source, bundles *hub.Bundles) (lostMember bool, err error) {
	var entries []publish.Bundle
	isMember := map[string]bool{}
	for _, m := range r.members {
		entries, isMember[m.Path] = append(entries, publish.Bundle{Path: m.Path, Keep: digest.Digest(m.Artifact().Digest)}), true
	}
	staying, leaving, certain := bundles.Rest(r.members, r.failed)
	if r.inDoubt || !certain {
		staying = append(staying, leaving...)
	}
	for _, b := range staying {
		path, artifact := b.Annotations[v1alpha1.PathAnnotation], b.Spec.Artifact
		if _, listed := isMember[path]; !listed && path != "" && artifact != nil && artifact.Repository == target.Repository.String() {
			entries, isMember[path] = append(entries, publish.Bundle{Path: path, Keep: digest.Digest(artifact.Digest)}), false
		}
	}
	if len(entries) == 0 {
		return false, nil
	}
	result, err := publisher.Publish(ctx, target, entries)
	if err != nil {
		return false, fmt.Errorf("cannot publish to %s: %w", target.Repository, err)
	}
	if result.Set.Digest != "" {
		r.set = result.Set.String()
	}
	for _, path := range result.Lost {
		lostMember = lostMember || isMember[path]
		r.problems.Errors = append(r.problems.Errors, problems.New(v1alpha1.ReasonPublishFailed, path,
			path+": the registry has lost its last good artifact, and it does not build now; fix it, or restore the registry"))
	}
	r.problems.Passing = r.problems.Passing || lostMember
	return lostMember, nil
}

// write writes the members' Bundles, and then withdraws those that have left the source, if that is beyond doubt.
// An error means that the hub failed.
func (r *release) write(ctx context.Context, bundles *hub.Bundles) error {
	refusals := make([]error, len(r.members))
	err := hub.Each(ctx, r.members, func(i int, m hub.Member) error {
		if _, refusals[i] = bundles.Write(ctx, m); isRefusal(refusals[i]) {
			return nil
		}
		return refusals[i]
	})
	if err != nil {
		return err
	}
	for i, err := range refusals {
		switch path := r.members[i].Path; {
		case err == nil:
			continue
		case errors.Is(err, hub.ErrTerminating):
			r.problems.Passing = true
		case errors.Is(err, hub.ErrNameTaken):
			r.problems.AddPassing(problems.New(v1alpha1.ReasonNameTaken, path, path+": "+err.Error()))
		default:
			r.problems.AddPassing(problems.New(v1alpha1.ReasonHubWriteFailed, path, path+": "+err.Error()))
		}
		r.inDoubt = true // It may be one of those that are leaving, under a new name.
	}
	_, leaving, certain := bundles.Rest(r.members, r.failed)
	if len(leaving) > 0 && (r.inDoubt || !certain) {
		r.problems.Warnings = slices.Insert(r.problems.Warnings, 0, problems.New(v1alpha1.ReasonRemovalHeld, "", fmt.Sprintf(
			"the build did not find %s, such as %s; nothing is removed until the build's errors are fixed", text.Count(len(leaving), "running Bundle"), leaving[0].Name)))
		return nil
	}
	return hub.Each(ctx, leaving, func(_ int, b *v1alpha1.Bundle) error { return bundles.Withdraw(ctx, b.Name) })
}

// isRefusal reports whether the failure of a write concerns that Bundle alone.
func isRefusal(err error) bool {
	return errors.Is(err, hub.ErrTerminating) || errors.Is(err, hub.ErrNameTaken) ||
		apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) || apierrors.IsRequestEntityTooLargeError(err)
}

package builder

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
)

// attempt is [poll.fetchAndBuild] for a revision that was found at a given time. It is timed, and keeps the report's
// Change current.
func (p *poll) attempt(ctx context.Context, from upstream, revision string, found time.Time, done func()) (again bool, err error) {
	before, end := *p.report, p.builds.begin(ctx, p.kind)
	again, err = p.fetchAndBuild(ctx, from, done)
	if !errors.Is(err, errSuperseded) {
		end(err == nil && p.report.FetchError == nil && p.report.ErrorCount == 0)
	}
	change := v1alpha1.SourceChange{Revision: revision, FoundAt: metav1.NewMicroTime(found.Truncate(time.Microsecond))}
	p.report.Change = changeAfter(&before, p.report, change, p.memory.failed != nil)
	return again, err
}

// changeAfter returns the change that is on its way after an attempt at found. retrying says that the last one failed.
func changeAfter(before, after *v1alpha1.SourceBuild, found v1alpha1.SourceChange, retrying bool) *v1alpha1.SourceChange {
	if after.Revision != before.Revision {
		found.Revision = after.Revision // The branch may have moved on between the poll and the fetch.
	}
	switch troubled := retrying || before.ErrorCount > 0 || after.FetchError != nil || after.ErrorCount > 0; {
	case before.Change != nil && before.Change.Revision == found.Revision:
		return before.Change
	case found.Revision == before.Revision:
		return nil // Whatever was found since has been taken back.
	case !troubled && after.BundlesHash == before.BundlesHash:
		return before.Change
	}
	return &found
}

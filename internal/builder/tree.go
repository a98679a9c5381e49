package builder

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/build"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/builder/hub"
	"github.com/fleet/fleet/internal/builder/publish"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/render"
)

// treeBuild publishes the bundles of one commit, and works only on those that the commit touches.
type treeBuild struct {
	tree      *git.Tree
	scan      bundle.Scan
	options   build.Options
	publisher *publish.Publisher
	target    publish.Source
	// republish checks every bundle against the registry, also those that are unchanged.
	republish bool
	// imageScan lets bundles have imageScans.
	imageScan bool
	// earlier and built hold the last build of each bundle by path, before and after this one.
	earlier map[string]*builtBundle
	mu      sync.Mutex
	built   map[string]*builtBundle
}

// run publishes the bundles and their set. An error means that the registry or the machine failed, for all bundles.
func (t *treeBuild) run(ctx context.Context, bundles *hub.Bundles) (*release, error) {
	r, err := t.publishBundles(ctx, bundles)
	if err != nil {
		return nil, err
	}
	lost, err := r.publishSet(ctx, t.publisher, t.target, bundles)
	if err == nil && lost && !t.republish {
		t.republish, t.earlier, t.target.Earlier = true, t.built, ""
		return t.run(ctx, bundles)
	}
	return r, err
}

func (t *treeBuild) publishBundles(ctx context.Context, bundles *hub.Bundles) (*release, error) {
	locations, findings := bundle.Discover(t.tree, t.scan)
	running := bundles.Running()
	t.built = make(map[string]*builtBundle, len(locations))
	for _, at := range locations { // If this build stops early, the next one still has these.
		t.built[at.Path()] = t.earlier[at.Path()]
	}
	results, err := build.Each(ctx, locations, t.options, func(ctx context.Context, at bundle.Location) (*builtBundle, error) {
		if earlier := t.earlier[at.Path()]; t.holds(earlier, at) {
			return earlier, nil
		}
		result, err := t.bundle(ctx, at, running(at))
		if err == nil {
			t.mu.Lock()
			defer t.mu.Unlock()
			t.built[at.Path()] = result
		}
		return result, err
	})
	if err != nil {
		return nil, err
	}
	return newRelease(findings, results, running), nil
}

// holds reports whether building a location again would give what it gave earlier.
func (t *treeBuild) holds(earlier *builtBundle, at bundle.Location) bool {
	switch {
	case earlier == nil || earlier.at != at || !earlier.hasSettings(t.options.Settings):
		return false
	case earlier.member == nil:
		// A failed read stops early, and may have gone by a file's size, so its reads do not tell all.
		return earlier.commit == t.tree.Commit() && !earlier.mayPass()
	}
	return !t.republish && t.tree.Matches(earlier.reads)
}

// bundle reads, tries and publishes one location. running is its Bundle, or nil.
func (t *treeBuild) bundle(ctx context.Context, at bundle.Location, running *v1alpha1.Bundle) (*builtBundle, error) {
	files := t.tree.Record()
	read, err := t.read(ctx, files, at, running)
	scans := t.declaredScans(&read.Outcome)
	if err == nil && read.kept == nil {
		read.Outcome, err = build.Try(ctx, read.Outcome, t.options)
	}
	if err != nil {
		return nil, err
	}
	result := &builtBundle{at: at, commit: t.tree.Commit(), settings: t.options.Settings, reads: files.Reads(), findings: read.Findings, empty: read.Empty, scans: scans}
	if read.Stopped {
		result.countStop(t.earlier[at.Path()])
	}
	if read.Bundle == nil {
		return result, nil
	}
	if finding, emptied := emptiedByMistake(read, running); emptied {
		result.findings = []bundle.Finding{finding}
		return result, nil
	}
	artifact := read.kept
	if artifact == nil {
		artifact, err = publishBundle(ctx, t.publisher, t.target, read.Outcome)
	}
	if finding, ok := errors.AsType[bundle.Finding](err); ok {
		result.findings = append(result.findings, finding)
		return result, nil
	}
	if err != nil {
		return nil, err
	}
	result.member = new(hub.Published(at, &read.Bundle.Config, *artifact))
	result.member.Pins = read.pins
	return result, nil
}

// emptiedByMistake finds a bundle that had objects, and now has only documents that cannot be deployed. Those are
// tolerated elsewhere, since a directory may hold any YAML, but here they would uninstall everything.
func emptiedByMistake(read lockedRead, running *v1alpha1.Bundle) (bundle.Finding, bool) {
	dropped := slices.IndexFunc(read.Findings, func(f bundle.Finding) bool { return f.Reason == render.ReasonObjectDropped })
	if dropped < 0 || read.kept != nil || len(read.Objects) > 0 || running == nil || running.Spec.Artifact == nil || running.Spec.Artifact.ObjectCount == 0 {
		return bundle.Finding{}, false
	}
	finding := read.Findings[dropped]
	finding.Severity, finding.Message = bundle.SeverityError, "the bundle has no object left, so its release stays as it is: "+finding.Message
	return finding, true
}

// read loads a bundle with its running Bundle's lock, for as long as that holds.
func (t *treeBuild) read(ctx context.Context, files fs.FS, at bundle.Location, running *v1alpha1.Bundle) (lockedRead, error) {
	var pins hub.Pins
	var artifact *v1alpha1.Artifact
	if running != nil {
		pins, artifact = hub.PinsOf(running), running.Spec.Artifact
	}
	if artifact != nil && (t.republish || artifact.Repository != t.target.Repository.String()) {
		artifact = nil
	}
	return readLocked(pins, t.options.Settings.ForceSyncGeneration, artifact, func(lock bundle.Lock) (build.Outcome, error) {
		return build.Read(ctx, files, at, lock, t.options)
	})
}

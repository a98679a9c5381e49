package diff

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/build"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/artifact"
)

// readRevision returns the bundles of a git revision. Its faults are no error, so that their fix can be previewed.
func (c *Comparison) readRevision(ctx context.Context, report *Report) (state, error) {
	tree, err := git.OpenRevision(c.Local.Root, c.From)
	if err != nil && strings.Contains(c.From, ":") {
		return nil, fmt.Errorf("%q is no git revision; for a published set, write %s%[1]s", c.From, oci.Scheme)
	} else if err != nil {
		return nil, err
	}
	defer tree.Close()
	report.From = fmt.Sprintf("%s (commit %.12s)", c.From, tree.Commit())
	c.selected.widen(tree, c.scan())
	options := c.Build
	options.Renderer = nil
	result, err := c.build(ctx, tree, nil, options)
	if err != nil {
		return nil, fmt.Errorf("at %s: %w", c.From, err)
	}
	for _, finding := range result.Findings {
		// The source may have gained a path since that revision, or the path its first bundle.
		if build.IsError(finding) && finding.Reason != v1alpha1.ReasonPathNotFound && finding.Reason != v1alpha1.ReasonNoResources {
			report.Totals.Incomplete, report.Unknown = true, append(report.Unknown, finding.Error())
		}
	}
	var members []member
	for _, outcome := range result.Bundles {
		if !outcome.Empty {
			own := build.Result{Findings: outcome.Findings}
			members = append(members, member{at: outcome.Location, content: cmp.Or(outcome.Bundle, &bundle.Bundle{}), err: own.Err()})
		}
	}
	return c.Site.place(members)
}

// readWorktree returns the bundles of the working tree, and their warnings.
func (c *Comparison) readWorktree(ctx context.Context, files fs.FS, before state) ([]member, []bundle.Finding, error) {
	result, err := c.build(ctx, files, before, c.Build)
	if err != nil {
		return nil, nil, err
	}
	var members []member
	for _, outcome := range result.Bundles {
		if outcome.Bundle != nil {
			members = append(members, member{at: outcome.Location, content: outcome.Bundle})
		} else if outcome.Empty && before[outcome.Name] != nil {
			result.Findings = append(result.Findings, build.Emptied(outcome.Location))
		}
	}
	return members, result.AllFindings(), result.Err()
}

// scan returns where the source looks for bundles, or nil if it does not say.
func (c *Comparison) scan() *bundle.Scan {
	source := c.Site.source
	if source.scan == nil {
		return nil
	}
	return &bundle.Scan{Name: source.Name, Paths: source.scan.Paths, Bundles: source.scan.Bundles, Limits: c.Build.Limits}
}

// build builds the selected bundles of one side. before is nil when that is itself the earlier one.
func (c *Comparison) build(ctx context.Context, files fs.FS, before state, options build.Options) (*build.Result, error) {
	scan := c.scan()
	if scan == nil {
		if scan = (&bundle.Scan{Name: c.Site.source.Name, Paths: c.selected.roots(files), Limits: options.Limits}); len(scan.Paths) == 0 {
			return &build.Result{}, nil
		}
	}
	locations, findings := bundle.Discover(files, *scan)
	locations = slices.DeleteFunc(locations, func(at bundle.Location) bool { return !c.selected.covers(at.Dir) })
	options.Settings = c.Site.source.Settings
	outcomes, err := build.Each(ctx, locations, options, func(ctx context.Context, at bundle.Location) (build.Outcome, error) {
		outcome, err := read(ctx, files, at, before[at.Name], options)
		if err != nil {
			return outcome, err
		}
		return build.Try(ctx, outcome, options)
	})
	return &build.Result{Findings: findings, Bundles: outcomes}, err
}

// read keeps the pins of a bundle whose own files have not changed, as the builder does.
func read(ctx context.Context, files fs.FS, at bundle.Location, before *placement, options build.Options) (build.Outcome, error) {
	if before != nil && len(before.content.Config.Lock) > 0 {
		pinned, err := build.Read(ctx, files, at, before.content.Config.Lock, options)
		if err != nil || pinned.Bundle != nil && sameContent(pinned.Bundle, before.content) {
			return pinned, err
		}
	}
	return build.Read(ctx, files, at, nil, options)
}

func sameContent(a, b *bundle.Bundle) bool {
	first, firstErr := artifact.Pack(a)
	second, secondErr := artifact.Pack(b)
	return firstErr == nil && secondErr == nil && first.ContentID() == second.ContentID()
}

// locationOf reverses [bundle.Location.Path].
func locationOf(sourcePath string) bundle.Location {
	dir, file, _ := strings.Cut(sourcePath, ":")
	return bundle.Location{Dir: path.Clean(dir), OptionsFile: file}
}

// Package build turns a repository's files into bundles that are known to render. The builder and the offline
// commands share it, so that they agree on every bundle.
package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/concurrently"
)

// Options tune a build. The zero value reads bundles offline, and renders none.
type Options struct {
	// Renderer tries the base and each customization of every bundle. Without one, nothing is tried.
	Renderer *render.Renderer
	// Fetcher gets remote inputs. Without one, a bundle that needs any fails with [bundle.ErrOffline].
	Fetcher bundle.Fetcher
	Limits  bundle.Limits
	// Settings are what the source imposes on its bundles.
	Settings v1alpha1.Settings
	// Concurrency is how many bundles are built at once. The default is 4.
	Concurrency int
}

// Outcome is what became of one location.
type Outcome struct {
	bundle.Location
	// Bundle is nil if Findings holds an error, or if the location is Empty.
	Bundle *bundle.Bundle
	// Empty is true for a directory that has a fleet.yaml but nothing to deploy. That is a warning.
	Empty bool
	// Findings are the bundle's errors, warnings and notes.
	Findings []bundle.Finding
	// Objects names what the trial rendered, for any customization.
	Objects []v1alpha1.ObjectRef
	// Stopped is true if the trial was stopped at a limit. On a busy machine that need not be the bundle's fault.
	Stopped bool
}

// Result is what became of a scan.
type Result struct {
	// Findings are about the scan itself. An error among them means that Bundles may lack one that was meant.
	Findings []bundle.Finding
	// Bundles is sorted by path.
	Bundles []Outcome
}

// AllFindings returns the findings of the scan, followed by those of each bundle.
func (r *Result) AllFindings() []bundle.Finding {
	all := slices.Clone(r.Findings)
	for _, outcome := range r.Bundles {
		all = append(all, outcome.Findings...)
	}
	return all
}

// Err joins all findings that are errors. If it is nil, each outcome has a Bundle or is Empty.
func (r *Result) Err() error {
	var errs []error
	for _, finding := range r.AllFindings() {
		if IsError(finding) {
			errs = append(errs, finding)
		}
	}
	return errors.Join(errs...)
}

// IsError reports whether a finding stops a build.
func IsError(finding bundle.Finding) bool { return finding.Severity == bundle.SeverityError }

// Tree discovers, reads and tries every bundle of a scan. A bundle that fails does not stop the others. The error is
// the context's or the machine's: the repository's faults are findings.
func Tree(ctx context.Context, repo fs.FS, scan bundle.Scan, options Options) (*Result, error) {
	scan.Limits = options.Limits
	locations, findings := bundle.Discover(repo, scan)
	return Locations(ctx, repo, locations, findings, options)
}

// Locations is [Tree] for what [bundle.Discover] returned.
func Locations(ctx context.Context, repo fs.FS, locations []bundle.Location, found []bundle.Finding, options Options) (*Result, error) {
	outcomes, err := Each(ctx, locations, options, func(ctx context.Context, at bundle.Location) (Outcome, error) {
		outcome, err := Read(ctx, repo, at, nil, options)
		if err != nil {
			return Outcome{}, err
		}
		return Try(ctx, outcome, options)
	})
	if err != nil {
		return nil, err
	}
	result := &Result{Findings: found, Bundles: outcomes}
	if !slices.ContainsFunc(found, IsError) && !slices.ContainsFunc(outcomes, func(o Outcome) bool { return !o.Empty }) {
		result.Findings = append(result.Findings, NothingToDeploy())
	}
	return result, nil
}

// NothingToDeploy is the error of a scan whose locations are all empty.
func NothingToDeploy() bundle.Finding {
	return bundle.Finding{
		Severity: bundle.SeverityError, Reason: v1alpha1.ReasonNoResources,
		Message: "the paths hold nothing to deploy; add manifests, a chart or a kustomization, or correct the paths",
	}
}

// Each calls work for the locations, several at once, and returns the results in their order.
func Each[T any](ctx context.Context, locations []bundle.Location, options Options, work func(context.Context, bundle.Location) (T, error)) ([]T, error) {
	results := make([]T, len(locations))
	return results, concurrently.Each(ctx, cmp.Or(options.Concurrency, 4), locations, func(ctx context.Context, i int, at bundle.Location) (err error) {
		defer func() { // One repository's files must not end a builder that serves all.
			if cause := recover(); cause != nil {
				err = fmt.Errorf("%s: a bug in Fleet stopped the build; please report it: %v", at.Path(), cause)
			}
		}()
		results[i], err = work(ctx, at)
		return err
	})
}

// Read loads one bundle, with the remote inputs that lock pins. The error is the context's.
func Read(ctx context.Context, repo fs.FS, at bundle.Location, lock bundle.Lock, options Options) (Outcome, error) {
	content, findings, err := bundle.Read(ctx, repo, at, options.read(lock))
	if errors.Is(err, bundle.ErrEmpty) {
		skipped := bundle.AsFinding(err, at.Dir)
		skipped.Severity, skipped.Reason = bundle.SeverityNote, v1alpha1.ReasonNoResources
		return Outcome{Location: at, Empty: true, Findings: append(findings, skipped)}, nil
	}
	return Outcome{Location: at, Bundle: content, Findings: append(findings, bundle.AsFindings(err, at.Dir)...)}, ctx.Err()
}

// ReadSpec is [Read] for the inline content of a Bundle object.
func ReadSpec(ctx context.Context, name string, spec *v1alpha1.BundleSpec, lock bundle.Lock, options Options) (Outcome, error) {
	content, findings, err := bundle.FromSpec(ctx, spec, options.read(lock))
	at := bundle.Location{Dir: ".", Name: name}
	return Outcome{Location: at, Bundle: content, Findings: append(findings, bundle.AsFindings(err, "")...)}, ctx.Err()
}

func (o Options) read(lock bundle.Lock) bundle.ReadOptions {
	return bundle.ReadOptions{Fetcher: o.Fetcher, Lock: lock, Limits: o.Limits}
}

// Try renders the base and each customization of a bundle that was read, and drops the bundle if one fails. The error
// is the context's or the machine's.
func Try(ctx context.Context, read Outcome, options Options) (Outcome, error) {
	if read.Bundle == nil || options.Renderer == nil {
		return read, nil
	}
	trial, err := options.Renderer.Trial(ctx, render.TrialRequest{Bundle: read.Bundle, Name: read.Name, Path: read.Dir, Settings: options.Settings})
	if err != nil {
		return Outcome{}, err
	}
	read.Findings, read.Objects = slices.Concat(read.Findings, trial.Findings), trial.Objects
	read.Stopped = slices.ContainsFunc(trial.Findings, func(f bundle.Finding) bool { return f.Reason == bundle.ReasonLimitExceeded })
	if slices.ContainsFunc(trial.Findings, IsError) {
		read.Bundle = nil
	}
	return read, nil
}

// Emptied is the error of a location that is Empty, but has a Bundle that runs.
func Emptied(at bundle.Location) bundle.Finding {
	return bundle.Finding{
		Severity: bundle.SeverityError, Reason: v1alpha1.ReasonNoResources, File: at.Dir,
		Message: "it no longer holds anything to deploy; restore its files, or delete the whole directory to remove the bundle",
	}
}

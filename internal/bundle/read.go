package bundle

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle/valuetemplate"
)

// ErrEmpty means that a directory has a fleet.yaml but nothing to deploy. Callers skip it with a warning.
var ErrEmpty = errors.New("the bundle has no files and names no remote chart")

// ReadOptions tune [Read] and [FromSpec]. The zero value works offline.
type ReadOptions struct {
	// Fetcher gets remote inputs. Without one they are refused, with [ErrOffline].
	Fetcher Fetcher
	// Lock holds pins from an earlier build, which are passed to the Fetcher.
	Lock   Lock
	Limits Limits
}

// Read loads one bundle. The findings are warnings and notes, and are returned on failure too. Unless ctx ended, the
// error is a [Finding], or several joined by [errors.Join].
//
// The result depends on nothing but the lock and what Read asks of repo, and it lists no directory outside those that
// it packs. A caller that records those accesses can tell whether another commit changes the bundle.
func Read(ctx context.Context, repo fs.FS, at Location, opts ReadOptions) (*Bundle, []Finding, error) {
	source := repository{fs: repo}
	limits := opts.Limits.WithDefaults()
	file, found, err := readOptionsAt(topOf(source), at, limits)
	if err != nil {
		return nil, found, err
	}
	dir, err := topOf(source).step(at.Dir)
	if err != nil {
		return nil, found, pathFault(place{file: at.Dir}, "the directory", err)
	}
	dir.at = dir.path
	r := newReader(dir, file, opts)
	r.findings, r.bundleDir = found, at.Dir
	return r.finish(ctx, func() error {
		if _, err := r.packDir(ctx, dir); err != nil {
			return err
		}
		for _, name := range append(fleetFiles(), at.OptionsFile) {
			delete(r.pack.files, path.Join(dir.at, name))
		}
		return nil
	})
}

// reader builds one bundle.
type reader struct {
	dir node
	// bundleDir is the directory as the source names it.
	bundleDir string
	config    Config
	layers    []layer
	limits    Limits
	remotes   remotes
	engine    valuetemplate.Engine
	pack      *pack
	// own holds the files of dir, named relative to it.
	own Files
	// ignored maps what a .fleetignore excludes to the rule that does.
	ignored map[string]place
	// used holds the files and directories that some chart or kustomization reads.
	used map[string]bool
	// replaced holds the places of the remote references that packing turns into local paths.
	replaced map[place]bool
	findings findings
}

func newReader(dir node, file OptionsFile, opts ReadOptions) *reader {
	limits := opts.Limits.WithDefaults()
	r := &reader{
		dir:      dir,
		config:   Config{FleetYAML: file.FleetYAML},
		limits:   limits,
		remotes:  newRemotes(opts),
		pack:     newPack(dir.at, limits),
		ignored:  map[string]place{},
		used:     map[string]bool{},
		replaced: map[place]bool{},
	}
	legacy := len(file.Targets)
	r.config.Targets, r.config.TargetCustomizations = nil, slices.Concat(file.Targets, file.TargetCustomizations)
	r.layers = []layer{{Options: &r.config.Options, at: file.root()}}
	older, newer := file.root().key("targets"), file.root().key("targetCustomizations")
	for i := range r.config.TargetCustomizations {
		at := older.item(i)
		if i >= legacy {
			at = newer.item(i - legacy)
		}
		customization := &r.config.TargetCustomizations[i]
		r.layers = append(r.layers, layer{Options: &customization.Options, at: at, customization: customization})
	}
	return r
}

// finish does all that Read and FromSpec share. packOwn packs the bundle's own files.
func (r *reader) finish(ctx context.Context, packOwn func() error) (*Bundle, []Finding, error) {
	r.findings = append(r.findings, validate(&r.config, r.layers)...)
	r.dropReservedKeys()
	if err := packOwn(); err != nil {
		r.fail(err)
	} else {
		r.packInputs(ctx)
		r.refuseCredentials()
	}
	found, err := r.findings.split()
	if ctx.Err() != nil {
		return nil, found, context.Cause(ctx)
	}
	if err != nil {
		return nil, found, err
	}
	config := r.config
	config.TargetCustomizations = v1alpha1.NameCustomizations(config.TargetCustomizations)
	config.Lock = r.remotes.lock()
	bundle := r.pack.bundle(config, r.dir.at)
	if len(bundle.Files) == 0 && len(bundle.Charts) == 0 {
		return nil, found, r.dir.place(0).errorf(v1alpha1.ReasonNoResources, "%w; add manifests, or set helm.chart", ErrEmpty)
	}
	if err := bundle.Validate(); err != nil {
		return nil, found, AsFinding(err, r.dir.path)
	}
	return bundle, found, nil
}

func (r *reader) fail(err error) {
	r.findings = append(r.findings, AsFindings(err, r.dir.path)...)
}

// variant is what decides which files the clusters of one layer need.
type variant struct {
	layer
	chart             chartName
	kustomizeDir      string
	templated         bool
	fetchDependencies bool

	hasChart         bool
	hasKustomization bool
}

// variantOf merges only the options that a variant holds, so that its cost does not grow with the base's size.
func (c *Config) variantOf(l layer) variant {
	var helm v1alpha1.HelmOptions
	var kustomizeDir string
	for _, options := range []*v1alpha1.Options{&c.Options, l.Options} {
		if options.Helm != nil {
			c.customizeChart(&helm, options.Helm)
			replace(&helm.DisablePreProcess, options.Helm.DisablePreProcess)
			replace(&helm.DisableDependencyUpdate, options.Helm.DisableDependencyUpdate)
		}
		if options.Kustomize != nil {
			replace(&kustomizeDir, options.Kustomize.Dir)
		}
	}
	return variant{
		layer: l, chart: chartNameOf(&helm), kustomizeDir: path.Join(".", kustomizeDir),
		templated: !isTrue(helm.DisablePreProcess), fetchDependencies: !isTrue(helm.DisableDependencyUpdate),
	}
}

func (r *reader) packInputs(ctx context.Context) {
	variants := make([]variant, 0, len(r.layers))
	for _, l := range r.layers {
		v := r.config.variantOf(l)
		if l.customization == nil || !l.customization.DoNotDeploy {
			variants = append(variants, v)
		}
		r.foldValues(v)
	}
	r.own = NewFiles(r.pack.files).Under(r.dir.at)
	before := len(r.findings)
	r.packCharts(ctx, variants)
	r.packKustomizations(ctx, variants)
	// After any other failure it is not known which files are used.
	if !slices.ContainsFunc(r.findings[before:], func(f Finding) bool { return f.Severity == SeverityError && !errors.Is(f, ErrOffline) }) {
		r.checkUnused(variants)
	}
	for _, l := range r.layers {
		redactChart(l.Helm)
	}
}

// dropReservedKeys keeps a fleet.yaml from passing its Bundle off as another source's, path's or commit's, and from
// steering its rollout.
func (r *reader) dropReservedKeys() {
	drop := func(name string, entries map[string]string, keys ...string) {
		for _, key := range keys {
			if _, ok := entries[key]; ok {
				delete(entries, key)
				r.findings.add(r.layers[0].at.key(name, key).warn(ReasonIgnoredField, "is set by Fleet alone, and is ignored; remove it"))
			}
		}
	}
	drop("labels", r.config.Labels, v1alpha1.ReservedKeys()...)
	drop("annotations", r.config.Annotations, v1alpha1.ReservedKeys()...)
}

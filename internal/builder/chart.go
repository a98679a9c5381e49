package builder

import (
	"context"
	"errors"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/build"
	"github.com/fleet/fleet/internal/builder/fetch"
	"github.com/fleet/fleet/internal/builder/hub"
	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/builder/publish"
	"github.com/fleet/fleet/internal/bundle"
)

// chartBuild is a [bundle.Fetcher] that gives the versions which a poll resolved, whatever is published meanwhile.
type chartBuild struct {
	fetcher  *fetch.Fetcher
	versions map[bundle.ChartRequest]string
	revision string
	// pinned is true if these versions were built before, and must have the content that they had then.
	pinned bool
}

// Chart implements [bundle.Fetcher].
func (c *chartBuild) Chart(ctx context.Context, request bundle.ChartRequest) (bundle.FetchedChart, error) {
	if version, ok := c.versions[bundle.ChartRequest{Repo: request.Repo, Chart: request.Chart, Version: request.Version}]; ok && request.Repo != "" {
		request.Version = version
	}
	return c.fetcher.Chart(ctx, request)
}

// Remote implements [bundle.Fetcher].
func (c *chartBuild) Remote(ctx context.Context, request bundle.RemoteRequest) (bundle.FetchedRemote, error) {
	return c.fetcher.Remote(ctx, request)
}

// chartFetcher returns the fetcher for one poll of a HelmOp.
func (b *builder) chartFetcher(ctx context.Context, c *followedChart) (_ *fetch.Fetcher, err error) {
	options := fetch.Options{Git: b.Git, Indexes: &b.indexes, Limits: b.Limits, Trust: network.Trust{Insecure: c.Spec.InsecureSkipTLSVerify}}
	if options.Trust, err = b.secrets.WithRancherCAs(ctx, options.Trust); err != nil {
		return nil, err
	}
	if name := c.Spec.HelmSecretName; name != "" {
		if options.Credentials.Default, err = b.secrets.HelmCredential(ctx, c.Namespace, name); err != nil {
			return nil, err
		}
		options.Credentials.Default.InsecureSkipVerify = false // As in Rancher Fleet, only the spec can turn the check off.
		options.Credentials.Allowed, err = fetch.CompileURLPattern(c.serversPattern())
	}
	return fetch.New(options), err
}

func (c *followedChart) fetch(_ context.Context, p *poll) (*fetched, error) {
	target, err := p.target()
	if err != nil {
		return nil, err
	}
	chart := c.charts[0]
	if target.URL = network.Display(chart.Repo); chart.Repo == "" {
		target.URL = network.Display(chart.Chart)
	}
	c.place = &buildPlace{gate: p.turns, registry: target.Repository.Host, fetcher: &c.chartBuild}
	return &fetched{revision: c.revision, place: c.place, build: func(ctx context.Context, bundles *hub.Bundles) (*release, error) {
		running := bundles.Running()
		result, err := c.bundle(ctx, p, target, running)
		if err != nil {
			return nil, err
		}
		p.memory.built = map[string]*builtBundle{result.at.Path(): result}
		r := newRelease(nil, []*builtBundle{result}, running)
		_, err = r.publishSet(ctx, p.Publisher, target, bundles)
		return r, err
	}}, nil
}

// bundle reads, tries and publishes the HelmOp's one bundle.
func (c *followedChart) bundle(ctx context.Context, p *poll, target publish.Source, running func(bundle.Location) *v1alpha1.Bundle) (*builtBundle, error) {
	result := &builtBundle{at: bundle.Location{Dir: ".", Name: c.Name}, commit: c.revision}
	var lock bundle.Lock
	if b := running(result.at); b != nil && c.pinned && p.report.ErrorCount == 0 {
		lock = hub.PinsOf(b).Lock
	}
	options := build.Options{Renderer: p.Renderer, Fetcher: c.place, Limits: p.Limits, Settings: helmOpSettings(&c.Spec)}
	outcome, err := build.ReadSpec(ctx, c.Name, &c.Spec.BundleSpec, lock, options)
	if err == nil {
		outcome, err = build.Try(ctx, outcome, options)
	}
	if err != nil {
		return nil, err
	}
	if result.findings = outcome.Findings; outcome.Stopped {
		result.countStop(p.memory.built[result.at.Path()])
	}
	if outcome.Bundle == nil {
		return result, nil
	}
	artifact, err := publishBundle(ctx, p.Publisher, target, outcome)
	if finding, ok := errors.AsType[bundle.Finding](err); ok {
		result.findings = append(result.findings, finding)
		return result, nil
	}
	if err != nil {
		return nil, err
	}
	config := outcome.Bundle.Config
	config.DependsOn, config.RolloutStrategy = c.Spec.DependsOn, c.Spec.RolloutStrategy
	result.member = new(hub.Published(result.at, &config, *artifact))
	result.member.Pins = hub.Pins{Lock: config.Lock}
	return result, nil
}

package builder

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/build"
	"github.com/fleet/fleet/internal/builder/fetch"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/builder/hub"
	"github.com/fleet/fleet/internal/builder/imagescan"
	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/builder/problems"
	"github.com/fleet/fleet/internal/builder/secrets"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
)

// acceptedRepo is the upstream of a GitRepo.
type acceptedRepo struct {
	*v1alpha1.GitRepo
	url      git.URL
	trust    network.Trust
	helmURLs *fetch.URLPattern
	signed   signatureCheck
	interval time.Duration
	// ref is what resolve asked for, and seen the answer.
	ref  git.Ref
	seen *git.Sighting
}

func acceptGitRepo(repo *v1alpha1.GitRepo) (*acceptedSource, *v1alpha1.Problem) {
	spec := &repo.Spec
	accepted := &acceptedRepo{GitRepo: repo, trust: network.TrustOf(&repo.Spec)}
	interval, err := pollingInterval(spec.PollingInterval)
	if err != nil {
		return reject(v1alpha1.ReasonInvalidSpec, "%v", err)
	}
	accepted.interval = interval
	if accepted.url, err = git.ParseURL(spec.Repo); err != nil {
		return reject(v1alpha1.ReasonInvalidURL, "spec.repo: %v", err)
	}
	if accepted.signed, err = newSignatureCheck(spec); err != nil {
		return reject(v1alpha1.ReasonInvalidSpec, "%v", err)
	}
	if accepted.helmURLs, err = fetch.CompileURLPattern(spec.HelmRepoURLRegex); err != nil {
		return reject(v1alpha1.ReasonInvalidSpec, "spec.helmRepoURLRegex: %v; correct it", err)
	}
	if err := accepted.trust.Validate(); err != nil {
		return reject(v1alpha1.ReasonInvalidSpec, "spec.caBundle %v, encoded as base64", err)
	}
	if err := imagescan.CheckCommit(spec.ImageScanCommit); err != nil {
		return reject(v1alpha1.ReasonInvalidSpec, "spec.imageScanCommit.%v", err)
	}
	return &acceptedSource{upstream: accepted, host: accepted.url.Host(), interval: interval, once: spec.DisablePolling, close: func() { accepted.seen.Close() }}, nil
}

// remoteOf returns the means to reach a GitRepo's repository outside a poll. The namespace's Policies hold for that too.
func (b *builder) remoteOf(ctx context.Context, repo *v1alpha1.GitRepo) (git.Remote, error) {
	repo = repo.DeepCopy()
	_, violation, err := b.applyPolicies(ctx, repo)
	if err != nil {
		return git.Remote{}, err
	}
	_, rejected := acceptGitRepo(repo)
	if problem := cmp.Or(violation, rejected); problem != nil {
		return git.Remote{}, network.Errorf(problem.Reason, "the GitRepo is not accepted: %s", problem.Message)
	}
	url, err := git.ParseURL(repo.Spec.Repo)
	if err != nil {
		return git.Remote{}, err
	}
	return b.secrets.GitRemote(ctx, repo, url, 0)
}

// listingAge is how old another GitRepo's listing may be to serve a poll. A new spec is never served by one.
func (repo *acceptedRepo) listingAge(p *poll) time.Duration {
	if p.fresh() || p.memory.renewed || p.report.BuiltGeneration != repo.Generation {
		return 0
	}
	return min(repo.interval/2, time.Minute)
}

func (repo *acceptedRepo) resolve(ctx context.Context, p *poll, pinned string) (commit string, err error) {
	repo.ref = git.RefOf(&repo.Spec)
	if pinned != "" {
		repo.ref = git.Ref{Revision: pinned}
	}
	listingAge := repo.listingAge(p)
	ask := func(maxSecretAge time.Duration) (string, error) {
		remote, err := p.secrets.GitRemote(ctx, repo.GitRepo, repo.url, maxSecretAge)
		if err != nil {
			return "", err
		}
		repo.seen.Close()
		if repo.seen, err = p.Git.Look(ctx, remote, repo.ref, listingAge); err != nil {
			return "", err
		}
		return repo.seen.Commit, nil
	}
	if listingAge > 0 {
		commit, err = ask(secrets.MaxAge)
	}
	if listingAge == 0 || secrets.MayCure(network.ReasonOf(err)) { // The Secret may have been renewed meanwhile.
		commit, err = ask(0)
	}
	if err == nil && strings.HasPrefix(p.report.Revision, commit) {
		return p.report.Revision, nil // The spec may give only the start of a hash.
	}
	return commit, err
}

func (repo *acceptedRepo) fetch(ctx context.Context, p *poll) (*fetched, error) {
	publisher, target, err := p.destination(ctx)
	if err != nil {
		return nil, err
	}
	fetcher, err := p.fetcher(ctx, repo)
	if err != nil {
		return nil, err
	}
	tree, err := repo.seen.Fetch(ctx)
	if err != nil {
		return nil, err
	}
	if err := repo.signed.verify(tree, repo.ref); err != nil {
		_ = tree.Close()
		return nil, err
	}
	target.URL, target.Commit = repo.url.String(), tree.Commit()
	if earlier, err := oci.ParseDigestRef(p.report.Set); err == nil && p.memory.checked && !p.republish {
		target.Earlier = earlier.Digest
	}
	place := &buildPlace{gate: p.turns, registry: target.Repository.Host, fetcher: fetcher}
	work := &treeBuild{
		tree: tree, publisher: publisher, target: target, republish: p.republish, earlier: p.memory.built, imageScan: p.ImageScan,
		scan:    bundle.Scan{Name: repo.Name, Paths: repo.Spec.Paths, Bundles: repo.Spec.Bundles, Limits: p.Limits},
		options: build.Options{Renderer: p.Renderer, Fetcher: place, Limits: p.Limits, Settings: repo.Spec.Settings},
	}
	run := func(ctx context.Context, bundles *hub.Bundles) (*release, error) {
		defer func() { p.memory.built = work.built }()
		r, err := work.run(ctx, bundles)
		if err == nil && p.ImageScan {
			if err := p.writeDeclaredScans(ctx, repo.GitRepo, work.built, r); err != nil {
				r.problems.AddPassing(problems.New(v1alpha1.ReasonHubWriteFailed, "", "cannot write the ImageScans: "+err.Error()))
			}
		}
		return r, err
	}
	return &fetched{revision: tree.Commit(), commit: tree.Commit(), build: run, place: place, close: func() { _ = tree.Close() }}, nil
}

// fetcher returns the fetcher for one build of a GitRepo.
func (b *builder) fetcher(ctx context.Context, repo *acceptedRepo) (*fetch.Fetcher, error) {
	options := fetch.Options{Git: b.Git, Indexes: &b.indexes, Limits: b.Limits, Trust: repo.trust, Credentials: fetch.Credentials{Allowed: repo.helmURLs}}
	var err error
	if name := repo.Spec.HelmSecretNameForPaths; name != "" {
		options.Credentials.ByPath, err = b.secrets.HelmCredentialsByPath(ctx, repo.Namespace, name)
	} else if name := repo.Spec.HelmSecretName; name != "" {
		options.Credentials.Default, err = b.secrets.HelmCredential(ctx, repo.Namespace, name)
	}
	if err != nil {
		return nil, err
	}
	if options.Trust, err = b.secrets.WithRancherCAs(ctx, options.Trust); err != nil {
		return nil, err
	}
	if options.KnownHosts, err = b.secrets.KnownHosts(ctx); err != nil {
		return nil, err
	}
	return fetch.New(options), nil
}

package builder

import (
	"cmp"
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/hub"
	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/builder/pace"
	"github.com/fleet/fleet/internal/builder/problems"
	"github.com/fleet/fleet/internal/builder/secrets"
	"github.com/fleet/fleet/internal/oci"
)

// errSuperseded ends a poll whose source has changed, which brings on another.
var errSuperseded = errors.New("the source has changed")

// poll is one look at what a source follows, and the build if one is due.
type poll struct {
	*sourceReconciler
	// source is the poll's own copy.
	source v1alpha1.Source
	memory *sourceMemory
	// report starts as the last one, and is written when the poll ends.
	report *v1alpha1.SourceBuild
	// republish is true if the registry lacks something that was published.
	republish bool
	// defaults names what the namespace's Policies have filled in.
	defaults string
}

// failedBuild is an attempt that may succeed if it is made again.
type failedBuild struct {
	revision   string
	generation int64
	fetchError *v1alpha1.Problem
	pace.Backoff
}

func (f *failedBuild) isOf(revision string, generation int64) bool {
	return f != nil && f.revision == revision && f.generation == generation
}

func (r *sourceReconciler) newPoll(source v1alpha1.Source) *poll {
	memory := r.memories.of(source)
	if _, asked := r.asked.LoadAndDelete(client.ObjectKeyFromObject(source)); asked {
		if memory.asked = true; memory.failed != nil {
			memory.failed.Skip()
		}
	}
	if _, renewed := r.renewed.LoadAndDelete(client.ObjectKeyFromObject(source)); renewed {
		if memory.renewed = true; memory.failed != nil {
			memory.failed.Skip()
		}
	}
	report := cmp.Or(memory.report, source.SharedStatus().Build, &v1alpha1.SourceBuild{}).DeepCopy()
	report.ObservedGeneration, report.Rejected, report.FetchError = source.GetGeneration(), nil, nil
	return &poll{sourceReconciler: r, source: source, memory: memory, report: report}
}

// rereading reports whether the controller waits for a read that owes nothing to what the hub held before.
func (p *poll) rereading() bool {
	asked := p.source.SharedStatus().Reread
	return asked != "" && asked != p.report.Reread
}

// fresh reports whether the poll must find the newest revision, and may not go by an earlier answer.
func (p *poll) fresh() bool { return p.memory.asked || p.rereading() }

// run returns the time until the next poll, or zero if only a change brings one.
func (p *poll) run(ctx context.Context) (time.Duration, error) {
	defaults, violation, err := p.applyPolicies(ctx, p.source)
	if err != nil {
		return 0, err
	}
	if p.defaults = defaults; defaults != p.memory.defaults {
		p.memory.defaults, p.memory.failed = defaults, nil // They may cure the failure, so it is not waited out.
	}
	// A pause must not wait for a server. Its end waits for the build, so that nothing outdated is rolled out.
	if sourceOf(p.source).Paused {
		if err := p.follow(ctx); err != nil {
			return 0, err
		}
	}
	accepted, rejected := accept(p.source)
	if p.report.Rejected = cmp.Or(p.Share.refusal(p.source), violation, rejected); p.report.Rejected != nil {
		return 0, nil
	}
	if err := p.sync(ctx, accepted); err != nil {
		return 0, err
	}
	if p.report.FetchError == nil {
		p.memory.asked = p.memory.asked && p.memory.failed != nil
		// A bundle that fails keeps the digest of the backup, which must not be taken for the newest.
		if p.rereading() && p.report.ErrorCount == 0 && p.memory.failed == nil {
			p.report.Reread = p.source.SharedStatus().Reread
		}
	}
	return p.nextPoll(accepted, time.Now()), p.follow(ctx)
}

func (p *poll) nextPoll(accepted *acceptedSource, now time.Time) time.Duration {
	settled := p.report.FetchError == nil && p.memory.checked && !sourceWaitsForArtifact(p.source)
	wait := pace.Jitter(accepted.interval)
	if !settled {
		wait = pace.Jitter(min(accepted.interval, defaultPollingInterval))
	}
	switch failed := p.memory.failed; {
	case failed != nil && failed.Waiting(now):
		return min(wait, failed.Wait(now))
	case accepted.once && failed == nil && settled && !p.rereading():
		return 0
	}
	return wait
}

// sync finds the revision to deploy, and builds it unless the hub and the registry have it already.
func (p *poll) sync(ctx context.Context, accepted *acceptedSource) error {
	take := p.gate.Try
	if p.memory.asked {
		take = p.gate.Queue // One push may concern more sources than its server has places.
	}
	leave, err := take(ctx, accepted.host)
	if err != nil {
		return err
	}
	defer leave()
	if accepted.close != nil {
		defer accepted.close()
	}
	var pinned string
	generation := p.source.GetGeneration()
	if accepted.once && p.report.BuiltGeneration == generation && !p.fresh() {
		pinned = p.report.Revision // A repair must not move to a newer revision.
	}
	polled := p.polls.begin(ctx, p.kind)
	revision, err := p.resolve(ctx, accepted, pinned)
	if polled(err == nil); err != nil {
		p.report.FetchError = new(problems.Of(err, v1alpha1.ReasonFetchFailed))
		return ctx.Err()
	}
	started, failed := time.Now(), p.memory.failed
	if failed.isOf(revision, generation) && failed.Waiting(started) {
		p.report.FetchError = failed.fetchError
		return nil
	}
	if due, err := p.due(ctx, revision); err != nil || !due {
		return err
	}
	again, err := p.attempt(ctx, accepted, revision, started, leave)
	if err != nil {
		return err
	}
	if p.memory.failed = nil; again {
		p.memory.failed = &failedBuild{revision: revision, generation: generation, fetchError: p.report.FetchError}
		if failed.isOf(revision, generation) {
			p.memory.failed.Backoff = failed.Backoff
		}
		p.memory.failed.Backoff = p.memory.failed.After(started, time.Now())
	}
	return nil
}

// resolve puts a changed Secret to the server even for a pinned revision, which needs no request.
func (p *poll) resolve(ctx context.Context, from upstream, pinned string) (string, error) {
	if pinned != "" && p.memory.renewed {
		if _, err := from.resolve(ctx, p, ""); secrets.MayCure(network.ReasonOf(err)) {
			return "", err
		}
	}
	revision, err := from.resolve(ctx, p, pinned)
	p.memory.renewed = p.memory.renewed && err != nil
	return revision, err
}

// due reports whether a build could change anything.
func (p *poll) due(ctx context.Context, revision string) (bool, error) {
	p.checkRegistry(ctx)
	// A new process may have other limits, or be another version, so it gives earlier errors another try.
	untried := p.memory.built == nil && p.report.ErrorCount > 0
	if p.republish || untried || p.report.Defaults != p.defaults || p.memory.failed != nil || p.report.BuiltGeneration != p.source.GetGeneration() || p.report.Revision != revision {
		return true, nil
	}
	differs := func(bundles *hub.Bundles) bool {
		return bundles.Hash() != p.report.BundlesHash || bundles.CheckName() != nil
	}
	bundles, err := p.bundlesIf(ctx, differs)
	return bundles != nil, err
}

// checkRegistry looks for lost artifacts once after a start, and while some agent misses one. A registry that
// cannot say is asked again at the next poll.
func (p *poll) checkRegistry(ctx context.Context) {
	if p.memory.checked && !sourceWaitsForArtifact(p.source) {
		return
	}
	set, err := oci.ParseDigestRef(p.report.Set)
	if err != nil || p.kind == v1alpha1.OCIRepoKind {
		p.memory.checked = true // The builder published nothing.
		return
	}
	whole := false
	publisher, target, err := p.destination(ctx)
	if target.Repository == set.Repository && err == nil {
		whole, err = publisher.Whole(ctx, set, target.Scope)
	}
	p.memory.checked, p.republish = whole, err == nil && !whole
}

// bundlesIf returns the source's Bundles as the hub has them, if they meet a condition. The cache is asked first,
// so that an idle poll costs the hub no list.
func (p *poll) bundlesIf(ctx context.Context, condition func(*hub.Bundles) bool) (*hub.Bundles, error) {
	source := sourceOf(p.source)
	var cached v1alpha1.BundleList
	err := p.cache.List(ctx, &cached, client.InNamespace(source.Namespace), client.MatchingFields{bySource: sourceKey(p.kind, source.Name)}, client.UnsafeDisableDeepCopy)
	if err != nil || !p.rereading() && !condition(hub.From(p.hub, source, cached.Items)) {
		return nil, err
	}
	bundles, err := hub.Load(ctx, p.hub, source)
	if err != nil || !condition(bundles) {
		return nil, err
	}
	return bundles, nil
}

// follow passes the source's labels and pause on to its Bundles.
func (p *poll) follow(ctx context.Context) error {
	bundles, err := p.bundlesIf(ctx, (*hub.Bundles).Behind)
	if bundles == nil {
		return err
	}
	if err := p.stillCurrent(ctx); err != nil {
		return err
	}
	asReported := bundles.Hash() == p.report.BundlesHash
	if err := bundles.Follow(ctx); err != nil {
		return err
	}
	if asReported {
		p.report.BundlesHash = bundles.Hash()
	}
	return nil
}

// stillCurrent keeps a slow poll from writing for a source that has since been paused, changed or deleted.
func (p *poll) stillCurrent(ctx context.Context) error {
	live, err := p.liveSource(ctx, p.source)
	if apierrors.IsNotFound(err) || err == nil && live.GetGeneration() != p.source.GetGeneration() {
		return errSuperseded
	}
	return err
}

// fetchAndBuild reports whether another attempt may do better. It calls done once it is through with the server.
func (p *poll) fetchAndBuild(ctx context.Context, from upstream, done func()) (again bool, err error) {
	work, err := from.fetch(ctx, p)
	if err != nil {
		p.report.FetchError = new(problems.Of(err, v1alpha1.ReasonFetchFailed))
		return true, ctx.Err()
	}
	if work.close != nil {
		defer work.close()
	}
	// Waiting before done keeps fetched revisions from piling up.
	if err := work.place.enter(ctx); err != nil {
		return false, err
	}
	defer work.place.leave()
	done()
	return p.build(ctx, work)
}

// build publishes a revision's bundles, writes their Bundles, and fills in the report.
func (p *poll) build(ctx context.Context, work *fetched) (again bool, err error) {
	end := p.guard.Build(client.ObjectKeyFromObject(p.source))
	defer func() { end(p.report.Set) }()
	source := sourceOf(p.source)
	source.Commit = work.commit
	bundles, err := hub.Load(ctx, p.hub, source)
	if err != nil {
		return false, err
	}
	if err := bundles.CheckName(); err != nil {
		p.report.FetchError = new(problems.Of(err, v1alpha1.ReasonNameTaken))
		return true, nil
	}
	release, err := work.build(ctx, bundles)
	if err != nil {
		stopped := problems.List{Errors: []v1alpha1.Problem{problems.Of(err, v1alpha1.ReasonPublishFailed)}}
		stopped.Fill(p.report)
		return true, ctx.Err()
	}
	if err := p.stillCurrent(ctx); err != nil {
		return false, err
	}
	if err := release.write(ctx, bundles); err != nil {
		return false, err
	}
	p.report.Revision, p.report.BuiltGeneration, p.report.Defaults = work.revision, p.source.GetGeneration(), p.defaults
	p.report.Set, p.report.BundlesHash = release.set, bundles.Hash()
	release.problems.Fill(p.report)
	p.memory.checked = true
	return release.problems.Passing, nil
}

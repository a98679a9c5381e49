package release

import (
	"cmp"
	"context"

	helmrelease "helm.sh/helm/v3/pkg/release"
	"k8s.io/utils/ptr"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/agent/readiness"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/protocol"
)

const correctEither = "correct the bundle or the cluster"

// Request asks for a bundle to run in the cluster.
type Request struct {
	Owner    Owner
	Bundle   *bundle.Bundle
	Resolved *bundle.Resolved
	Bounds   Bounds
	// Copies are the bundle's downstreamResources.
	Copies []protocol.Copy
	// Repeated says that the release was last deployed for this very order, and Forced that forceSyncGeneration has
	// changed since.
	Repeated, Forced bool
	// Begin, if set, is called before the release is changed, and may forbid that. It is told whether an action that
	// was cut short is to be finished.
	Begin    func(interrupted bool) error
	Adoption Adoption
	// ClaimOf tells how another Bundle stands to its releases. Without it, all are [Orphaned].
	ClaimOf func(Owner) Claim
	// Handover, if set, keeps the objects that the release drops for the bundles that want them.
	Handover Handover
	// Waiting, if set, is told when Helm starts to wait for a hook or for readiness.
	Waiting func(what string)
	// Superseded, once closed, ends a wait for readiness, and the revision fails.
	Superseded <-chan struct{}
}

// Key names the release that the request is for.
func (r *Request) Key() Key {
	return Key{Namespace: r.Resolved.ReleaseNamespace(), Name: r.Resolved.ReleaseName(r.Owner.Name)}
}

// Outcome describes a release that is as requested.
type Outcome struct {
	Key      Key
	Revision int
	// Changed is false if the release was so already.
	Changed bool
	// WroteCopies is set if one of the downstreamResources was not as the hub has it.
	WroteCopies bool
	// PassedOn is set if the release has left objects for another bundle to take.
	PassedOn bool
	// Set holds the release's objects.
	readiness.Set
	Notes string
	// Secrets are to be kept out of anything said about the release.
	Secrets Secrets
	// SecretsUnknown is set if the release was read without its artifact, so that Secrets hides nothing.
	SecretsUnknown bool
	Watch          Watch

	cluster        *Cluster
	serviceAccount string
	// wanted holds each object as JSON.
	wanted map[readiness.Ref][]byte
}

// deployment is one call of Deploy.
type deployment struct {
	Request
	cluster *Cluster
	key     Key
	marks   marks
	secrets Secrets
	// lookedUp is set once a template has read an object, which may change unseen.
	lookedUp bool
	// wroteCopies is as in [Outcome].
	wroteCopies bool
	// agent reads what decides ownership. deployer, the bundle's service account, does all else.
	agent, deployer *access
}

// Deploy installs or upgrades a bundle's release, unless its fingerprint shows that nothing would change. The error is
// an [*Error]. Cancelling ctx is like a crash: the next call recovers.
func (c *Cluster) Deploy(ctx context.Context, request Request) (*Outcome, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	d := &deployment{Request: request, cluster: c, key: request.Key(), marks: marks{
		owner:           request.Owner,
		agentNamespace:  c.options.AgentNamespace,
		serviceAccount:  request.Resolved.ServiceAccount,
		keepResources:   ptr.Deref(request.Resolved.KeepResources, false),
		deleteNamespace: ptr.Deref(request.Resolved.DeleteNamespace, false),
	}}
	outcome, err := d.run(ctx)
	if err == nil {
		err = d.agent.dropCopies(ctx, d.deployer, d.key, d.Copies)
	}
	if err != nil {
		failure := asError(err, v1alpha1.ReasonReleaseFailed, "the Helm release "+d.key.String(), correctEither)
		failure.Message = d.secrets.Redact(failure.Message)
		failure.Permanent = failure.Permanent && !d.lookedUp
		return nil, failure
	}
	return outcome, nil
}

func (d *deployment) run(ctx context.Context) (*Outcome, error) {
	unlock, err := d.cluster.lock(ctx, d.key)
	if err != nil {
		return nil, err
	}
	defer unlock()
	revisions, err := d.open(ctx)
	if err != nil {
		return nil, err
	}
	d.marks.setScope = d.setScope(revisions)
	request := render.Request{
		Bundle: d.Bundle, Name: d.Owner.Name, Resolved: d.Resolved, Cluster: notedView{d.templatesView(), &d.lookedUp}, AllowDNS: true,
		Release: render.Release{Name: d.key.Name, Namespace: d.key.Namespace}, SetID: render.SetID(d.Owner.Name, d.marks.setScope),
	}
	if request.ExtraValues, err = d.readValues(ctx); err != nil {
		return nil, err
	}
	// Even a release that stays as it is needs this, to keep the plain text out of what is said about it.
	request.Decrypt = d.decrypter(ctx)
	if err := d.cluster.options.Renderer.TryDecrypt(request); err != nil {
		return nil, renderFailure(err)
	}
	if d.marks.fingerprint, err = d.cluster.options.Renderer.Fingerprint(request); err != nil {
		return nil, renderFailure(err)
	}
	if err := d.renewFingerprint(ctx, revisions, request); err != nil {
		return nil, err
	}
	if err := d.adopt(ctx, revisions, request); err != nil {
		return nil, err
	}
	next := revisions.nextStep(d.marks)
	if next == keep {
		if err := d.prepareNamespace(ctx, nil); err != nil {
			return nil, err
		}
		if err := d.writeCopies(ctx); err != nil {
			return nil, err
		}
		return d.outcome(revisions.last(), nil)
	}
	if request.Release.IsUpgrade = next == upgrade; len(revisions) > 0 {
		request.Release.Revision = revisions.last().Version + 1
	}
	result, err := d.renderWithCRDs(ctx, request, revisions)
	if err != nil {
		return nil, err
	}
	return d.apply(ctx, next, revisions, result)
}

// open gets the two identities, and returns the history of a release that this Bundle may have.
func (d *deployment) open(ctx context.Context) (revisions history, err error) {
	if d.agent, err = d.cluster.access(ctx, ""); err != nil {
		return nil, err
	}
	if err := cmp.Or(d.CheckOptions(), d.checkNamespace(ctx)); err != nil {
		return nil, err
	}
	if d.deployer, err = d.agent.as(ctx, d.marks.serviceAccount); err != nil {
		return nil, err
	}
	if revisions, err = d.agent.mendedHistory(ctx, d.key, d.Owner); err != nil || len(revisions) == 0 {
		return nil, err
	}
	if d.inherits(revisions) {
		return revisions, nil
	}
	return revisions, releaseConflict(d.holderOf(d.key, revisions), d.Owner)
}

// outcome describes a deployed revision. written is nil if this call did not make it.
func (d *deployment) outcome(revision *helmrelease.Release, written map[objectID]readiness.Version) (*Outcome, error) {
	outcome, err := d.agent.describe(d.Owner, revision, d.watch(), written)
	if err == nil {
		outcome.Secrets, outcome.WroteCopies = d.secrets, d.wroteCopies
	}
	return outcome, err
}

// begin precedes each write that changes the release or its objects.
func (d *deployment) begin(revisions history) error {
	if d.Begin == nil {
		return nil
	}
	return d.Begin(revisions.interrupted())
}

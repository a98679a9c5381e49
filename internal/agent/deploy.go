package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/agent/hub"
	"github.com/fleet/fleet/internal/agent/release"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/protocol"
)

// deploy takes a live entry from its artifact to a release whose objects are being watched.
func (w *worker) deploy(ctx, current context.Context, entry hub.Entry) *setback {
	held := &turn{}
	if err := held.take(current, w.session.deploys); err != nil {
		return setbackOf(err)
	}
	defer held.end()
	request, trouble := w.fetch(current, entry)
	if trouble == nil {
		request.Copies, trouble = w.copies(current, request.Resolved.DownstreamResources)
	}
	if trouble != nil {
		trouble.standing = (trouble.reason == v1alpha1.ReasonWaitArtifact || trouble.reason == v1alpha1.ReasonWaitCopy) && w.stand(ctx, entry)
		return trouble
	}
	if err := cmp.Or(w.watchValues(current, request.Watched()), current.Err()); err != nil {
		return &setback{reason: v1alpha1.ReasonValuesUnavailable, message: err.Error()}
	}
	if w.resumed {
		// A restart must not run a failing hook three more times.
		if line, _ := w.session.records.StoredLine(entry); line.Reason == v1alpha1.ReasonRetriesExhausted {
			return &setback{reason: line.Reason, message: line.Message, final: true}
		}
	}
	request.ClaimOf, request.Superseded = w.session.claimOf, current.Done()
	request.Handover = handover{session: w.session, entry: entry, current: current, turn: held}
	return w.release(ctx, entry, request, held.end)
}

// release has Helm make the release as requested, and then uninstalls any that it replaces.
func (w *worker) release(ctx context.Context, entry hub.Entry, request release.Request, endTurn func()) *setback {
	key, firstAttempt := request.Key(), w.attempts.failures == 0
	request.Repeated = w.memory.Applied == entry.Stamp
	request.Forced = w.memory.Release != nil && w.memory.Release.ForceSyncGeneration != request.Resolved.ForceSyncGeneration
	request.Adoption = w.adoption(entry)
	var forbidden *setback
	request.Begin = func(interrupted bool) error {
		if forbidden = w.begin(ctx, entry, interrupted); forbidden != nil {
			return errors.New(forbidden.message)
		}
		return nil
	}
	request.Waiting = func(what string) {
		endTurn()
		// A retry leaves the failure standing, or the state would flap.
		if firstAttempt {
			w.report(entry, v1alpha1.StateWaitApplied, v1alpha1.ReasonInstalling,
				fmt.Sprintf("the Helm release %s is waiting for %s; if this lasts, look there in the cluster", key, what))
		}
	}
	if !slices.Contains(w.touched, key) {
		w.touched = append(w.touched, key)
	}
	w.session.setInstalled(w.bundle, installation{})
	outcome, err := w.session.deployRelease(ctx, request)
	endTurn()
	if err != nil {
		return cmp.Or(forbidden, w.noteDifference(ctx, entry, setbackOf(err)))
	}
	if outcome.WroteCopies && request.Repeated && !outcome.Changed {
		w.restores = w.restores.after()
	}
	if outcome.PassedOn {
		w.session.yielded.fire()
	}
	w.keeper.keep(outcome)
	applied := memory{Bundle: w.bundle, Stamp: entry.Stamp, Entry: entry.Digest(), Applied: entry.Stamp, Release: new(outcome.Watch)}
	if trouble := w.remember(ctx, applied); trouble != nil {
		return trouble
	}
	w.session.setInstalled(w.bundle, installation{stamp: entry.Stamp, key: key})
	replaced := slices.DeleteFunc(w.releases(), func(other release.Key) bool { return other == key })
	return w.uninstall(ctx, replaced, release.Removal{ServiceAccount: entry.ServiceAccount, KeepResources: entry.KeepResources, Restrictions: entry.Restrictions, Replaced: true})
}

// begin precedes the first write for an entry. An action that was cut short is finished even outside its window.
func (w *worker) begin(ctx context.Context, entry hub.Entry, interrupted bool) *setback {
	if trouble := checkWindow(entry); trouble != nil && !interrupted {
		return trouble
	}
	w.keeper.halt()
	next := w.memory
	next.Stamp, next.Entry = entry.Stamp, entry.Digest()
	return w.remember(ctx, next)
}

// stand tells whether the stored release is the one that the entry gave, and has it looked after if so. An agent
// that has lost its cache then needs no registry to say how its releases are.
func (w *worker) stand(ctx context.Context, entry hub.Entry) bool {
	if w.memory.Applied != entry.Stamp || w.memory.Release == nil {
		return false
	}
	outcome, _ := w.session.releases.Stored(ctx, w.owner, *w.memory.Release) // The caller has a setback to report.
	if outcome == nil {
		return false
	}
	if !w.keeper.running() {
		w.keeper.keep(outcome)
	}
	w.session.setInstalled(w.bundle, installation{stamp: entry.Stamp, key: outcome.Key})
	return true
}

// copies returns what the hub has delivered of the resources that the signed artifact names.
func (w *worker) copies(ctx context.Context, resources []v1alpha1.DownstreamResource) ([]protocol.Copy, *setback) {
	copies := make([]protocol.Copy, len(resources))
	for i, resource := range resources {
		var err error
		switch copies[i], err = w.session.deliveries.Copy(ctx, w.owner.Namespace, resource); {
		case errors.Is(err, hub.ErrNotDelivered):
			return nil, &setback{reason: v1alpha1.ReasonWaitCopy, message: "downstreamResources: " + err.Error()}
		case err != nil:
			return nil, &setback{reason: v1alpha1.ReasonCopyUnavailable, message: "downstreamResources: " + err.Error()}
		}
	}
	return copies, nil
}

// fetch pulls and verifies an entry's artifact, and resolves its options for this cluster.
func (w *worker) fetch(ctx context.Context, entry hub.Entry) (release.Request, *setback) {
	request := release.Request{Owner: w.owner, Bounds: release.Bounds{Restrictions: entry.Restrictions, Confined: entry.TargetNamespace != ""}}
	ref, err := oci.ParseDigestRef(entry.Artifact)
	if err != nil {
		return request, &setback{reason: v1alpha1.ReasonInvalidEntry, final: true, message: "the Bundle's spec.artifact: " + err.Error()}
	}
	verifier, err := w.session.verifier(ctx)
	if err != nil {
		return request, &setback{reason: v1alpha1.ReasonNoTrustRules, message: err.Error()}
	}
	pulled, err := w.session.registries.pull(ctx, ref, verifier, w.owner.Namespace)
	if err != nil {
		return request, setbackOf(err)
	}
	request.Bundle = pulled.Bundle
	request.Resolved, err = pulled.Bundle.Resolve(bundle.Selection{
		Customizations: entry.Customizations, Facts: entry.ClusterFacts, Settings: entry.Settings,
	})
	if err != nil {
		return request, &setback{reason: v1alpha1.ReasonRenderFailed, final: true, message: err.Error()}
	}
	request.Resolved.ServiceAccount = cmp.Or(pulled.Verified.ServiceAccount(), request.Resolved.ServiceAccount)
	if err := request.CheckOptions(); err != nil {
		return request, &setback{reason: v1alpha1.ReasonPolicyViolation, final: true, message: err.Error()}
	}
	return request, nil
}

// adoption says what an entry may do to a release of Rancher Fleet's. The first entry was granted as if the cluster
// ran nothing, so only one that the hub sends after hearing of a difference may upgrade it.
func (w *worker) adoption(entry hub.Entry) release.Adoption {
	if w.memory.Differed != 0 && entry.Stamp > w.memory.Differed {
		return release.AdoptOrUpgrade
	}
	return release.AdoptIfEqual
}

// noteDifference remembers an AdoptionDiffers before it is reported, and passes any setback on.
func (w *worker) noteDifference(ctx context.Context, entry hub.Entry, trouble *setback) *setback {
	if trouble.reason != v1alpha1.ReasonAdoptionDiffers {
		return trouble
	}
	next := w.memory
	next.Differed = entry.Stamp
	return cmp.Or(w.remember(ctx, next), trouble)
}

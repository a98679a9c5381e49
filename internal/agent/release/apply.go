package release

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/kube"
	helmrelease "helm.sh/helm/v3/pkg/release"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle/render"
)

const defaultMaxHistory = 2

// quotedPatch matches the object or patch that the API server repeats when it cannot decode one. For a Secret that is
// its data, and for any kind it would crowd the cause out of a status.
var quotedPatch = regexp.MustCompile(`patch: Invalid value: "(?:[^"\\]|\\.)*"`)

// apply makes a new revision from a render.
func (d *deployment) apply(ctx context.Context, next step, revisions history, result *render.Result) (*Outcome, error) {
	client := d.deployer.helmClient(ctx, d.key)
	client.waiting, client.superseded = d.Waiting, d.Superseded
	client.rerunJobs = d.Forced
	found, err := d.prepare(ctx, client, next, revisions, result)
	if err != nil {
		return nil, err
	}
	d.forgetQuietly(revisions.excess(d.maxHistory()))
	revision, err := d.runHelm(client, next, revisions, result, found)
	if len(definitions(result.Objects)) > 0 {
		d.cluster.apis.invalidate()
	}
	if err == nil && !slices.ContainsFunc(revisions, func(revision *helmrelease.Release) bool { return !succeeded(revision) }) {
		d.forgetQuietly(slices.Concat(revisions, history{revision}).excess(d.maxHistory()))
	} else {
		d.trimAfterFailure()
	}
	if err != nil {
		failure := d.helmFailure(next, err, client.ranHooks)
		if !failure.Disruptive && !failure.Permanent {
			failure.Permanent, failure.Namespace = d.refusedForGood(ctx, found.targets, err.Error())
		}
		return nil, failure
	}
	d.cluster.options.Log.Info("deployed", "bundle", d.Owner.String(), "release", d.key.String(), "revision", revision.Version)
	outcome, err := d.outcome(revision, client.written)
	if err == nil {
		outcome.PassedOn = len(client.passed) > 0
	}
	return outcome, err
}

// prepare checks that the release may have its objects, and then makes all that Helm needs to be there.
func (d *deployment) prepare(ctx context.Context, client *helmClient, next step, revisions history, result *render.Result) (claims, error) {
	inEffect, err := d.deployer.objectsOf(ctx, revisions.inEffect())
	if err != nil {
		return claims{}, err
	}
	stored := slices.Concat(inEffect...)
	found, err := d.claimObjects(ctx, result, stored)
	if err != nil {
		return found, err
	}
	_, client.adopted = split(found.existing, stored)
	_, dropped := split(stored, found.targets)
	if client.passed, err = d.passOn(dropped); err != nil {
		return found, err
	}
	if client.earlier, err = d.deployer.objectsOf(ctx, found.former); err != nil {
		return found, err
	}
	if err := d.begin(revisions); err != nil {
		return found, err
	}
	if err := d.prepareNamespace(ctx, result.Objects); err != nil {
		return found, err
	}
	if err := d.writeCopies(ctx); err != nil {
		return found, err
	}
	if err := d.applyNeededCRDs(ctx, result); err != nil {
		return found, err
	}
	if len(revisions) > 0 && unfinished(revisions.last()) {
		if err := d.deployer.markInterrupted(revisions.last()); err != nil {
			return found, err
		}
	}
	if next == upgrade && revisions.last().Info.Status == helmrelease.StatusDeployed {
		return found, nil
	}
	client.earlier = append(client.earlier, inEffect...)
	// What only failed revisions have goes first. Helm may find nothing to update, and once there is a later revision
	// they may be trimmed from the history, so that nothing would remember those objects.
	_, leftovers := split(dropped, client.passed)
	if next == upgrade {
		_, leftovers = split(leftovers, inEffect[0])
	}
	return found, client.deleteOwned(leftovers, Key{})
}

// objectsOf reads the manifests of stored revisions.
func (a *access) objectsOf(ctx context.Context, revisions history) ([]kube.ResourceList, error) {
	lists := make([]kube.ResourceList, len(revisions))
	for i, revision := range revisions {
		var err error
		lists[i], err = a.helmClient(ctx, Key{revision.Namespace, revision.Name}).Build(strings.NewReader(revision.Manifest), false)
		if err != nil {
			return nil, err
		}
	}
	return lists, nil
}

func (d *deployment) runHelm(client *helmClient, next step, revisions history, result *render.Result, found claims) (*helmrelease.Release, error) {
	config, err := client.configuration()
	if err != nil {
		return nil, err
	}
	chart, err := carrier(result, d.marks)
	if err != nil {
		return nil, err
	}
	manifest, err := render.Manifest(result.Objects)
	if err != nil {
		return nil, err
	}
	options := d.Resolved.Helm
	timeout := time.Duration(max(options.TimeoutSeconds, 0)) * time.Second
	wait := timeout > 0 || ptr.Deref(options.Atomic, false)
	timeout = cmp.Or(timeout, defaultTimeout)
	force := ptr.Deref(options.Force, false) || d.watch().CorrectDrift.Force
	labels := ownerLabels(d.Owner, d.marks.agentNamespace)

	if next == install {
		stored := &installStorage{Driver: config.Releases.Driver, empty: len(revisions) == 0}
		config.Releases.Driver = stored
		helm := action.NewInstall(config)
		helm.ReleaseName, helm.Namespace, helm.Labels, helm.PostRenderer = d.key.Name, d.key.Namespace, labels, finished(manifest)
		helm.Wait, helm.WaitForJobs, helm.Timeout = wait, ptr.Deref(options.WaitForJobs, false), timeout
		helm.Force, helm.TakeOwnership, helm.Replace = force, found.adopts, true
		// Undoing an install deletes its objects, and those that exist may have been running before the first attempt.
		helm.Atomic = ptr.Deref(options.Atomic, false) && len(found.existing) == 0
		revision, err := helm.Run(chart, result.Values)
		return revision, cmp.Or(err, stored.unrecorded)
	}
	helm := action.NewUpgrade(config)
	helm.Namespace, helm.Labels, helm.PostRenderer = d.key.Namespace, labels, finished(manifest)
	helm.Wait, helm.WaitForJobs, helm.Timeout = wait, ptr.Deref(options.WaitForJobs, false), timeout
	helm.Force, helm.TakeOwnership, helm.Atomic = force, found.adopts, ptr.Deref(options.Atomic, false)
	helm.ResetValues = true
	return helm.Run(d.key.Name, chart, result.Values)
}

// maxHistory is never given to Helm, which trims before it stores a new revision. A crash in between would lose the
// failed revision before it, the only one that may name some object.
func (d *deployment) maxHistory() int {
	return cmp.Or(max(d.Resolved.Helm.MaxHistory, 0), defaultMaxHistory)
}

// trimAfterFailure drops retries first, so that they do not push good revisions out of the history.
func (d *deployment) trimAfterFailure() {
	revisions, err := d.agent.history(d.key)
	if err != nil {
		d.cluster.options.Log.Debug("cannot trim a release's history", "release", d.key.String(), "cause", err)
		return
	}
	retries := revisions.repeatedFailures()
	rest := slices.DeleteFunc(revisions, func(revision *helmrelease.Release) bool { return slices.Contains(retries, revision) })
	d.forgetQuietly(slices.Concat(retries, rest.excess(d.maxHistory())))
}

// forgetQuietly deletes revisions. What it misses, the next action finds.
func (d *deployment) forgetQuietly(revisions history) {
	if err := d.deployer.forget(revisions); err != nil {
		d.cluster.options.Log.Debug("cannot trim a release's history", "release", d.key.String(), "cause", err)
	}
}

func (d *deployment) helmFailure(next step, err error, ranHooks bool) *Error {
	if tooLarge(err) {
		return failf(v1alpha1.ReasonReleaseTooLarge, "the Helm release %s does not fit the 1 MiB of the Secret that stores it, "+
			"even with its objects and values stored apart; shorten the chart's NOTES.txt or Chart.yaml", d.key)
	}
	failure := asError(err, v1alpha1.ReasonReleaseFailed, fmt.Sprintf("%s of the Helm release %s", next, d.key), correctEither)
	failure.Message = quotedPatch.ReplaceAllLiteralString(failure.Message, "patch: Invalid value: "+redacted)
	failure.Disruptive = ranHooks || ptr.Deref(d.Resolved.Helm.Atomic, false) && strings.Contains(err.Error(), "due to atomic being set")
	return failure
}

// tooLarge recognises the refusals of a release's Secret: by validation, by the limit on a request, and by etcd.
func tooLarge(err error) bool {
	message := err.Error()
	return strings.HasPrefix(message, createFailed) && (apierrors.IsRequestEntityTooLargeError(err) ||
		strings.Contains(message, "Too long") || strings.Contains(message, "too large"))
}

package builder

import (
	"context"
	"errors"
	"time"

	"github.com/opencontainers/go-digest"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrlbuilder "sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	ctrlsource "sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/build"
	"github.com/fleet/fleet/internal/builder/fetch"
	"github.com/fleet/fleet/internal/builder/hub"
	"github.com/fleet/fleet/internal/builder/pace"
	"github.com/fleet/fleet/internal/builder/problems"
	"github.com/fleet/fleet/internal/builder/publish"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/incumbent"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/protocol"
)

const inlineWorkers = 8

// inlineReconciler packs and signs the content of Bundles that hold it inline.
type inlineReconciler struct {
	*builder
	gate     *pace.Gate
	memories memories[inlineMemory]
}

type inlineMemory struct {
	// settled is the hash of the content that this process has found published, or found broken for good.
	settled string
	backoff pace.Backoff
	// stops counts the trials since then that were stopped at a limit.
	stops int
}

func setupInline(mgr manager.Manager, b *builder) error {
	b.doubts.inline = make(chan event.GenericEvent)
	watches := ctrlbuilder.ControllerManagedBy(mgr).For(&v1alpha1.Bundle{}, ctrlbuilder.WithPredicates(predicate.Funcs{UpdateFunc: inlineChanged})).
		WatchesRawSource(ctrlsource.Channel(b.doubts.inline, &handler.EnqueueRequestForObject{}))
	_, err := b.workers.Run(mgr, "inline-builder", watches, &inlineReconciler{builder: b, gate: pace.NewGate(inlineWorkers)})
	return err
}

func inlineChanged(change event.UpdateEvent) bool {
	old, wasBundle := change.ObjectOld.(*v1alpha1.Bundle)
	b, isBundle := change.ObjectNew.(*v1alpha1.Bundle)
	return wasBundle && isBundle && (old.UID != b.UID || old.Generation != b.Generation ||
		old.Labels[v1alpha1.ShardLabel] != b.Labels[v1alpha1.ShardLabel] || bundleWaitsForArtifact(b) && !bundleWaitsForArtifact(old))
}

func bundleWaitsForArtifact(b *v1alpha1.Bundle) bool {
	return waitsForArtifact(b.Status.Conditions, b.Status.Summary)
}

// Reconcile returns an error only if the hub fails. Every other failure goes into status.build.
func (r *inlineReconciler) Reconcile(ctx context.Context, request reconcile.Request) (_ reconcile.Result, failure error) {
	doubted, settle := r.doubts.take(inlineKind, request.NamespacedName)
	defer func() {
		if failure == nil {
			settle()
		}
	}()
	if doubted {
		r.memories.forget(request.NamespacedName)
	}
	var b *v1alpha1.Bundle
	place := &buildPlace{gate: r.gate, fetcher: fetch.New(fetch.Options{Git: r.Git, Indexes: &r.indexes, Limits: r.Limits})}
	defer place.leave()
	for _, reader := range []client.Reader{r.cache, r.hub} {
		b = &v1alpha1.Bundle{}
		err := reader.Get(ctx, request.NamespacedName, b)
		if apierrors.IsNotFound(err) || err == nil && !r.packs(ctx, b) {
			r.memories.forget(request.NamespacedName)
			return reconcile.Result{}, nil
		}
		if err != nil || r.memories.of(b).settled == protocol.ContentHash(&b.Spec) && reported(b) && !bundleWaitsForArtifact(b) {
			return reconcile.Result{}, err
		}
		if err := place.enter(ctx); err != nil {
			return reconcile.Result{}, err
		}
	}
	memory, started := r.memories.of(b), time.Now()
	again, err := r.sync(ctx, b, place)
	switch {
	case ctx.Err() != nil:
		return reconcile.Result{}, nil
	case err != nil:
		return reconcile.Result{}, client.IgnoreNotFound(err)
	case again || bundleWaitsForArtifact(b):
		memory.settled, memory.backoff = "", memory.backoff.After(started, time.Now())
		return reconcile.Result{RequeueAfter: memory.backoff.Wait(time.Now())}, nil
	}
	*memory = inlineMemory{settled: protocol.ContentHash(&b.Spec)}
	return reconcile.Result{}, nil
}

// packs tells whether a Bundle is this reconciler's. One that Rancher Fleet stored for a source is that source's to replace.
func (r *inlineReconciler) packs(ctx context.Context, b *v1alpha1.Bundle) bool {
	if !b.Spec.Inline() || !r.Share.owns(b) || b.DeletionTimestamp != nil || b.Labels[v1alpha1.HelmOpNameLabel] != "" || incumbent.Unmigrated(b) != nil {
		return false
	}
	repo := hub.Source{Kind: hub.GitRepo, Name: b.Labels[v1alpha1.RepoNameLabel]}
	return repo.Name == "" || !repo.Owns(b) || r.cache.Get(ctx, client.ObjectKey{Namespace: b.Namespace, Name: repo.Name}, &v1alpha1.GitRepo{}) != nil
}

// reported tells whether a Bundle shows an artifact or an error for its present content.
func reported(b *v1alpha1.Bundle) bool {
	report := b.Status.Build
	return report != nil && report.ContentHash == protocol.ContentHash(&b.Spec) && (report.Error != nil || packed(b))
}

func packed(b *v1alpha1.Bundle) bool {
	return b.Spec.Artifact != nil && b.Spec.Artifact.PackedFrom == protocol.ContentHash(&b.Spec)
}

// sync reports whether another attempt may do better.
func (r *inlineReconciler) sync(ctx context.Context, b *v1alpha1.Bundle, fetcher bundle.Fetcher) (again bool, err error) {
	defer r.guard.Build(client.ObjectKeyFromObject(b))("")
	repository, err := r.repository(b.Namespace, b.Name)
	if err != nil {
		return false, r.report(ctx, b, problems.List{Errors: []v1alpha1.Problem{problems.Of(err, v1alpha1.ReasonInvalidSpec)}})
	}
	var lock bundle.Lock
	if packed(b) && b.Spec.Artifact.Repository == repository.String() {
		ref := repository.At(digest.Digest(b.Spec.Artifact.Digest))
		whole, err := r.Publisher.Whole(ctx, ref, b.Namespace)
		if reported(b) && b.Status.Build.Error == nil && (whole || err != nil) {
			return err != nil, nil
		}
		if config, err := r.Publisher.Config(ctx, ref, b.Namespace); err == nil { // Else the lock is lost with the artifact.
			lock = config.Lock
		}
	}
	built := r.builds.begin(ctx, inlineKind)
	artifact, found := r.pack(ctx, b, repository, lock, fetcher)
	built(len(found.Errors) == 0)
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	if artifact != nil && !equality.Semantic.DeepEqual(artifact, b.Spec.Artifact) {
		// This needs no resource version: if the content has changed since, PackedFrom shows it.
		changed := b.DeepCopy()
		changed.Spec.Artifact = artifact
		if err := r.hub.Patch(ctx, changed, client.MergeFrom(b)); err != nil {
			return false, err
		}
	}
	return found.Passing, r.report(ctx, b, found)
}

// pack returns nil if the content could not be published, and the problems say why.
func (r *inlineReconciler) pack(ctx context.Context, b *v1alpha1.Bundle, repository oci.Repository, lock bundle.Lock, fetcher bundle.Fetcher) (*v1alpha1.Artifact, problems.List) {
	options := build.Options{Renderer: r.Renderer, Limits: r.Limits, Fetcher: fetcher}
	outcome, err := build.ReadSpec(ctx, b.Name, &b.Spec, lock, options)
	if err == nil {
		outcome, err = build.Try(ctx, outcome, options)
	}
	var found problems.List
	found.AddFindings("", outcome.Findings)
	if memory := r.memories.of(b); outcome.Stopped {
		memory.stops++
		found.Passing = found.Passing || memory.stops < maxStoppedTrials
	}
	var artifact *v1alpha1.Artifact
	if err == nil && outcome.Bundle != nil {
		artifact, err = publishBundle(ctx, r.Publisher, publish.Source{Repository: repository, Scope: b.Namespace}, outcome)
	}
	if finding, ok := errors.AsType[bundle.Finding](err); ok {
		found.AddFindings("", []bundle.Finding{finding})
	} else if err != nil {
		found.AddPassing(problems.Of(err, v1alpha1.ReasonPublishFailed))
	}
	if artifact != nil {
		artifact.PackedFrom = protocol.ContentHash(&b.Spec)
	}
	return artifact, found
}

// report patches status.build if it has changed.
func (r *inlineReconciler) report(ctx context.Context, b *v1alpha1.Bundle, found problems.List) error {
	report := &v1alpha1.InlineBuild{ContentHash: protocol.ContentHash(&b.Spec), Warnings: problems.First(found.Warnings)}
	if len(found.Errors) > 0 {
		report.Error = &found.Errors[0]
	}
	if equality.Semantic.DeepEqual(report, b.Status.Build) {
		return nil
	}
	if log := r.Logger.With("bundle", client.ObjectKeyFromObject(b).String()); report.Error != nil {
		log.Warn("cannot pack", "reason", report.Error.Reason, "cause", report.Error.Message)
	} else {
		log.Info("packed", "warnings", len(found.Warnings))
	}
	changed := b.DeepCopy()
	changed.Status.Build = report
	return r.hub.Status().Patch(ctx, changed, client.MergeFrom(b))
}

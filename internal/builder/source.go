package builder

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"
	ctrlbuilder "sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/hub"
	"github.com/fleet/fleet/internal/builder/pace"
	"github.com/fleet/fleet/internal/builder/secrets"
	"github.com/fleet/fleet/internal/optimistic"
)

// bySource indexes the cached Bundles by the KIND/NAME of their source.
const bySource = "builder.source"

// sourceReconciler keeps the Bundles of each source of one kind in step with what it follows.
type sourceReconciler struct {
	*builder
	kind     v1alpha1.SourceKind
	gate     *pace.Gate
	work     *pace.Runner
	memories memories[sourceMemory]
	// asked holds the keys of the sources that [builder.pollNow] was called for since their last poll began.
	asked sync.Map
	// renewed holds the keys of those that have a changed Secret to try.
	renewed sync.Map
}

// sourceMemory saves work on a source. Losing it costs time, and changes no result.
type sourceMemory struct {
	// report is the last one written. The cache may not show it yet.
	report *v1alpha1.SourceBuild
	// built holds the last build of each bundle, by path. It is nil until this process has built the source.
	built map[string]*builtBundle
	// registry serves an OCIRepo.
	registry registryLogin
	// checked is true once this process has seen the set whole in the registry.
	checked bool
	// failed is the last build, if it is to be tried again.
	failed *failedBuild
	// defaults is what the namespace's Policies filled in for the last poll.
	defaults string
	// asked is true from a call of [builder.pollNow] until the newest revision has been read.
	asked bool
	// renewed is true from the change of a Secret until the server has answered a poll.
	renewed bool
}

func setupSources(ctx context.Context, mgr manager.Manager, b *builder) error {
	err := mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.Bundle{}, bySource, func(object client.Object) (keys []string) {
		for _, kind := range v1alpha1.SourceKinds() {
			if name := object.GetLabels()[kind.NameLabel()]; name != "" {
				keys = append(keys, sourceKey(kind, name))
			}
		}
		return keys
	})
	if err != nil {
		return fmt.Errorf("watch Bundles (is the chart fleet-crd installed?): %w", err)
	}
	b.sources = map[v1alpha1.SourceKind]*sourceReconciler{}
	for _, kind := range v1alpha1.SourceKinds() {
		r := &sourceReconciler{builder: b, kind: kind, gate: b.workers.NewServerGate()}
		b.sources[kind] = r
		watches := ctrlbuilder.ControllerManagedBy(mgr).
			For(kind.New(), ctrlbuilder.WithPredicates(predicate.Funcs{UpdateFunc: sourceChanged})).
			Watches(&v1alpha1.Bundle{}, handler.Funcs{DeleteFunc: r.bundleDeleted}).
			Watches(&v1alpha1.Policy{}, handler.EnqueueRequestsFromMapFunc(r.governedBy)).
			Watches(&v1alpha1.GitRepoRestriction{}, handler.EnqueueRequestsFromMapFunc(r.governedBy))
		if r.work, err = b.workers.Run(mgr, strings.ToLower(string(kind))+"-builder", watches, r); err != nil {
			return err
		}
	}
	return mgr.Add(manager.RunnableFunc(b.secrets.Watch))
}

func sourceKey(kind v1alpha1.SourceKind, name string) string { return string(kind) + "/" + name }

// pollNow has a source's newest revision read soon, even if it is not polled or is waiting after a failure. Calls
// that come before the poll begins make one poll. It reports false, and does nothing, if this replica does not lead.
func (b *builder) pollNow(source v1alpha1.Source) bool {
	if !b.Share.owns(source) {
		return false
	}
	r, key := b.sources[source.SourceKind()], client.ObjectKeyFromObject(source)
	r.asked.Store(key, true)
	leads := r.work.Enqueue(key)
	if !leads {
		r.asked.Delete(key)
	}
	return leads
}

// trySecrets has a source polled with its changed Secret. Unlike [builder.pollNow], it moves none that is not polled.
func (r *sourceReconciler) trySecrets(key client.ObjectKey) {
	r.renewed.Store(key, true)
	r.work.Enqueue(key)
}

func sourceChanged(change event.UpdateEvent) bool {
	old, wasSource := change.ObjectOld.(v1alpha1.Source)
	source, isSource := change.ObjectNew.(v1alpha1.Source)
	if !wasSource || !isSource {
		return false
	}
	was, is := old.SharedStatus(), source.SharedStatus()
	return isMarked(source) || old.GetUID() != source.GetUID() || old.GetGeneration() != source.GetGeneration() || !maps.Equal(old.GetLabels(), source.GetLabels()) ||
		len(source.GetFinalizers()) < len(old.GetFinalizers()) || was.Build != nil && is.Build == nil ||
		is.Reread != "" && is.Reread != was.Reread || sourceWaitsForArtifact(source) && !sourceWaitsForArtifact(old)
}

func sourceWaitsForArtifact(source v1alpha1.Source) bool {
	return waitsForArtifact(source.SharedStatus().Conditions, source.SharedStatus().Summary)
}

func (r *sourceReconciler) bundleDeleted(_ context.Context, deletion event.DeleteEvent, queue pace.Requests) {
	if name := deletion.Object.GetLabels()[r.kind.NameLabel()]; name != "" {
		queue.Add(reconcile.Request{NamespacedName: client.ObjectKey{Namespace: deletion.Object.GetNamespace(), Name: name}})
	}
}

// Reconcile returns an error only if the hub fails or the server is busy. Every other failure goes into the report.
func (r *sourceReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	source := r.kind.New()
	doubted, settle := r.doubts.take(r.kind, request.NamespacedName)
	err := r.getOwn(ctx, request.NamespacedName, source)
	if err == nil && source.GetDeletionTimestamp() == nil && !controllerutil.ContainsFinalizer(source, r.kind.Finalizer()) {
		source, err = r.changeFinalizer(ctx, source, controllerutil.AddFinalizer)
	}
	if err != nil || source.GetDeletionTimestamp() != nil {
		if apierrors.IsNotFound(err) {
			r.memories.forget(request.NamespacedName)
			r.asked.Delete(request.NamespacedName)
			r.renewed.Delete(request.NamespacedName)
			r.secrets.Forget(string(r.kind), request.NamespacedName)
		} else if err == nil {
			err = r.finalize(ctx, source)
		}
		settle()
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if err := r.takeMark(ctx, source); err != nil {
		return reconcile.Result{}, err
	}
	p := r.newPoll(source)
	p.memory.checked = p.memory.checked && !doubted
	recording, read := secrets.Recording(ctx)
	wait, err := p.run(recording)
	if err == nil {
		settle()
		r.secrets.Await(string(r.kind), request.NamespacedName, secrets.User{
			Generation: source.GetGeneration(), Read: read, Failing: p.report.FetchError != nil || p.report.ErrorCount > 0, Wake: r.trySecrets,
		})
		err = r.writeReport(ctx, source, p.memory, p.report)
	}
	switch {
	case ctx.Err() != nil || errors.Is(err, errSuperseded):
		return reconcile.Result{}, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: wait}, nil
}

// finalize deletes the Bundles, and lets the source go once they are gone. Each one that goes brings it back here.
func (r *sourceReconciler) finalize(ctx context.Context, source v1alpha1.Source) error {
	if !controllerutil.ContainsFinalizer(source, r.kind.Finalizer()) {
		return nil
	}
	bundles, err := hub.Load(ctx, r.hub, sourceOf(source))
	if err != nil {
		return err
	}
	if gone, err := bundles.Delete(ctx); err != nil || !gone {
		return err
	}
	_, err = r.changeFinalizer(ctx, source, controllerutil.RemoveFinalizer)
	return err
}

// changeFinalizer returns the source as the hub has it afterwards.
func (r *sourceReconciler) changeFinalizer(ctx context.Context, cached v1alpha1.Source, change func(client.Object, string) bool) (source v1alpha1.Source, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if source, err = r.liveSource(ctx, cached); err != nil {
			return err
		}
		before, _ := source.DeepCopyObject().(client.Object)
		if (source.GetDeletionTimestamp() == nil) != (cached.GetDeletionTimestamp() == nil) || !change(source, r.kind.Finalizer()) {
			return nil
		}
		return r.hub.Patch(ctx, source, optimistic.MergeFrom(before))
	})
	return source, err
}

// liveSource reads a source from the hub. Another one of the same name counts as not found.
func (r *sourceReconciler) liveSource(ctx context.Context, cached v1alpha1.Source) (v1alpha1.Source, error) {
	source := r.kind.New()
	if err := r.hub.Get(ctx, client.ObjectKeyFromObject(cached), source); err != nil {
		return nil, err
	}
	if source.GetUID() != cached.GetUID() {
		return nil, apierrors.NewNotFound(v1alpha1.GroupVersion().WithResource(string(r.kind)).GroupResource(), cached.GetName())
	}
	return source, nil
}

// writeReport patches status.build if it has changed.
func (r *sourceReconciler) writeReport(ctx context.Context, cached v1alpha1.Source, memory *sourceMemory, report *v1alpha1.SourceBuild) error {
	same := func(other *v1alpha1.SourceBuild) bool { return equality.Semantic.DeepEqual(report, other) }
	known := memory.report == nil || same(memory.report)
	if memory.report = report; known && same(cached.SharedStatus().Build) {
		return nil
	}
	source, err := r.liveSource(ctx, cached)
	if err != nil || same(source.SharedStatus().Build) {
		return client.IgnoreNotFound(err)
	}
	before, _ := source.DeepCopyObject().(client.Object)
	source.SharedStatus().Build = report.DeepCopy()
	if err := r.hub.Status().Patch(ctx, source, client.MergeFrom(before)); err != nil {
		return client.IgnoreNotFound(fmt.Errorf("write status.build: %w", err))
	}
	r.logReport(source, report)
	return nil
}

func (r *sourceReconciler) logReport(source v1alpha1.Source, report *v1alpha1.SourceBuild) {
	log := r.Logger.With(strings.ToLower(string(r.kind)), client.ObjectKeyFromObject(source).String())
	switch {
	case report.Rejected != nil:
		log.Warn("not accepted", "reason", report.Rejected.Reason, "cause", report.Rejected.Message)
	case report.FetchError != nil:
		log.Warn("cannot fetch", "reason", report.FetchError.Reason, "cause", report.FetchError.Message)
	case report.ErrorCount > 0:
		log.Warn("the build has errors", "errors", report.ErrorCount, "reason", report.Errors[0].Reason, "cause", report.Errors[0].Message)
	default:
		log.Info("built", "revision", report.Revision, "set", report.Set, "warnings", report.WarningCount)
	}
}

// cachedSources returns sources that the caller must not change.
func (b *builder) cachedSources(ctx context.Context, kind v1alpha1.SourceKind, filter client.ListOption) (sources []v1alpha1.Source) {
	list := kind.NewList()
	if err := b.cache.List(ctx, list, filter, client.UnsafeDisableDeepCopy); err != nil {
		if ctx.Err() == nil {
			b.Logger.Warn("cannot list the sources", "kind", kind, "cause", err)
		}
		return nil
	}
	_ = meta.EachListItem(list, func(item runtime.Object) error { // It fails only for what is no list.
		if source, ok := item.(v1alpha1.Source); ok {
			sources = append(sources, source)
		}
		return nil
	})
	return sources
}

package imagescan

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrlbuilder "sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/builder/pace"
	"github.com/fleet/fleet/internal/conditions"
)

// writer commits what a GitRepo's ImageScans have found, all in one commit.
type writer struct {
	Options
	cache client.Reader
	gate  *pace.Gate
}

func setupWriter(mgr manager.Manager, options Options) error {
	// Only these can change what git should have.
	matters := ctrlbuilder.WithPredicates(predicate.Funcs{UpdateFunc: func(change event.UpdateEvent) bool {
		return change.ObjectOld.GetGeneration() != change.ObjectNew.GetGeneration() || newestOf(change.ObjectOld) != newestOf(change.ObjectNew)
	}})
	toGitRepo := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		if scan, ok := object.(*v1alpha1.ImageScan); ok && scan.Spec.GitRepoName != "" {
			return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: scan.Namespace, Name: scan.Spec.GitRepoName}}}
		}
		return nil
	})
	watches := ctrlbuilder.ControllerManagedBy(mgr).For(&v1alpha1.GitRepo{}, matters).Watches(&v1alpha1.ImageScan{}, toGitRepo, matters)
	_, err := options.Workers.Run(mgr, "image-writer", watches, writer{options, mgr.GetCache(), options.Workers.NewServerGate()})
	return err
}

// newestOf returns a GitRepo's commit, or the image that an ImageScan has found for its present spec.
func newestOf(object client.Object) string {
	switch object := object.(type) {
	case *v1alpha1.GitRepo:
		return cmp.Or(object.Status.Build, &v1alpha1.SourceBuild{}).Revision
	case *v1alpha1.ImageScan:
		if status := &object.Status; status.ObservedGeneration == object.Generation && conditions.IsTrue(status.Conditions, v1alpha1.ConditionImageScanned) {
			return status.LatestImage + "@" + status.LatestDigest
		}
	}
	return ""
}

// Reconcile returns an error only if the hub fails.
func (w writer) Reconcile(ctx context.Context, request reconcile.Request) (result reconcile.Result, err error) {
	var list v1alpha1.ImageScanList
	if err := w.cache.List(ctx, &list, client.InNamespace(request.Namespace)); err != nil {
		return result, err
	}
	scans := slices.DeleteFunc(list.Items, func(scan v1alpha1.ImageScan) bool {
		return scan.Spec.GitRepoName != request.Name || scan.Spec.Suspend || newestOf(&scan) == ""
	})
	if len(scans) == 0 {
		return result, nil
	}
	repo := &v1alpha1.GitRepo{}
	if err := w.Hub.Get(ctx, request.NamespacedName, repo); client.IgnoreNotFound(err) != nil || !w.Owns(repo) {
		return result, client.IgnoreNotFound(err)
	} else if apierrors.IsNotFound(err) || repo.DeletionTimestamp != nil {
		return result, w.report(ctx, scans, func(string) error {
			return network.Errorf(v1alpha1.ReasonInvalidSpec, "there is no GitRepo %s; correct spec.gitrepoName", request.Name)
		})
	}
	return w.sync(ctx, repo, scans)
}

func (w writer) sync(ctx context.Context, repo *v1alpha1.GitRepo, scans []v1alpha1.ImageScan) (result reconcile.Result, err error) {
	var wait time.Duration
	if last, interval := repo.Status.LastSyncedImageScanTime, repo.Spec.ImageScanInterval; last != nil && interval != nil {
		wait = time.Until(last.Add(interval.Duration))
	}
	images, disputed := imagesOf(scans)
	met, failure := w.commit(ctx, repo, images, wait > 0)
	switch changed := slices.Contains(slices.Collect(maps.Values(met)), true); {
	case ctx.Err() != nil:
		return result, nil
	case failure != nil:
		result.RequeueAfter = pace.Jitter(pace.LastRetry)
	case changed && wait > 0:
		result.RequeueAfter = wait
	case changed:
		w.Pushed(repo)
		patch := client.MergeFrom(repo.DeepCopy())
		repo.Status.LastSyncedImageScanTime = new(metav1.Now())
		err = client.IgnoreNotFound(w.Hub.Status().Patch(ctx, repo, patch))
	}
	return result, errors.Join(err, w.report(ctx, scans, func(tagName string) error {
		switch changed, marked := met[tagName]; {
		case failure != nil:
			return failure
		case disputed[tagName]:
			return network.Errorf(v1alpha1.ReasonInvalidSpec, "another scan has the tagName %q, and finds another image; rename one", tagName)
		case !marked:
			return network.Errorf(v1alpha1.ReasonNoMarker, `no YAML file in the GitRepo's paths has a value followed by # {"$imagescan": %q}; add that`, tagName)
		case changed && wait > 0:
			return network.Errorf(v1alpha1.ReasonWaitInterval, "the commit waits for the GitRepo's imageScanInterval to pass")
		}
		return nil
	}))
}

// imagesOf returns the images by tagName, without those that scans disagree on.
func imagesOf(scans []v1alpha1.ImageScan) (images map[string]Image, disputed map[string]bool) {
	images, disputed = map[string]Image{}, map[string]bool{}
	for _, scan := range scans {
		image := Image{Name: scan.Spec.Image, Tag: scan.Status.LatestTag, Digest: scan.Status.LatestDigest}
		if other, ok := images[scan.Spec.TagName]; ok && other != image {
			disputed[scan.Spec.TagName] = true
		}
		images[scan.Spec.TagName] = image
	}
	maps.DeleteFunc(images, func(tagName string, _ Image) bool { return disputed[tagName] })
	return images, disputed
}

func (w writer) commit(ctx context.Context, repo *v1alpha1.GitRepo, images map[string]Image, dryRun bool) (map[string]bool, error) {
	if repo.Spec.Verify != nil {
		return nil, network.Errorf(v1alpha1.ReasonInvalidSpec, "the GitRepo builds only signed commits, and the builder signs none; remove the scan or spec.verify")
	}
	remote, err := w.RemoteOf(ctx, repo)
	if err != nil {
		return nil, err
	}
	leave, err := w.gate.Await(ctx, remote.URL.Host())
	if err != nil {
		return nil, err
	}
	defer leave()
	update := Update{Remote: remote, Ref: git.RefOf(&repo.Spec), Paths: slices.Clone(repo.Spec.Paths), Images: images, Commit: repo.Spec.ImageScanCommit, DryRun: dryRun}
	for _, at := range repo.Spec.Bundles {
		update.Paths = append(update.Paths, at.Base)
	}
	return update.Apply(ctx, w.Git)
}

func (w writer) report(ctx context.Context, scans []v1alpha1.ImageScan, failure func(tagName string) error) (err error) {
	for _, scan := range scans {
		err = errors.Join(err, w.writeScan(ctx, &scan, v1alpha1.ConditionImageSynced, failure(scan.Spec.TagName), func(*v1alpha1.ImageScanStatus) {}))
	}
	return err
}

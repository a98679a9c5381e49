package builder

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	ctrlbuilder "sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/imagescan"
	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/optimistic"
)

const defaultScanInterval = 15 * time.Minute

// imageScanner keeps the newest tag in each ImageScan's status.
type imageScanner struct {
	*builder
	gate *hostGate
	work *unblocking
}

func setupImageScans(mgr manager.Manager, b *builder) error {
	scanner := imageScanner{b, b.newServerGate(), &unblocking{}}
	watches := ctrlbuilder.ControllerManagedBy(mgr).For(&v1alpha1.ImageScan{}, ctrlbuilder.WithPredicates(predicate.GenerationChangedPredicate{}))
	if err := scanner.work.complete(mgr, b, "image-scanner", watches, scanner); err != nil || !b.ImageScan {
		return err
	}
	return setupImageWriter(mgr, b)
}

// Reconcile returns an error only if the hub fails or the registry is busy.
func (s imageScanner) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	scan, id := &v1alpha1.ImageScan{}, objectID{"ImageScan", request.NamespacedName}
	if err := s.cache.Get(ctx, request.NamespacedName, scan); err != nil || scan.Spec.Suspend || s.Share.Shard != "" {
		s.secrets.forget(id)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	wait := max(cmp.Or(cmp.Or(scan.Spec.Interval, &metav1.Duration{}).Duration, defaultScanInterval), time.Second)
	recording, secrets := recordingSecrets(ctx)
	image, canonical, err := s.scan(recording, scan)
	if ctx.Err() != nil || errors.Is(err, errHostBusy) {
		return reconcile.Result{}, err
	}
	s.secrets.await(id, secretUser{generation: scan.Generation, read: secrets, failing: err != nil, wake: func(key client.ObjectKey) { s.work.enqueue(key) }})
	if err != nil {
		wait = min(wait, lastRetry)
	}
	return reconcile.Result{RequeueAfter: jitter(wait)}, s.writeScan(ctx, scan, v1alpha1.ConditionImageScanned, err, func(status *v1alpha1.ImageScanStatus) {
		if status.ObservedGeneration = scan.Generation; err == nil {
			status.LastScanTime, status.CanonicalImageName = new(metav1.Now()), canonical
			status.LatestImage, status.LatestTag, status.LatestDigest = image.String(), image.Tag, image.Digest
		}
	})
}

func (s imageScanner) scan(ctx context.Context, scan *v1alpha1.ImageScan) (image imagescan.Image, canonical string, err error) {
	if !s.ImageScan {
		return image, "", errImageScanOff()
	}
	repository, err := imagescan.ParseRepository(scan.Spec.Image)
	if err != nil {
		return image, "", err
	}
	leave, err := s.gate.try(ctx, repository.RegistryStr())
	if err != nil {
		return image, "", err
	}
	defer leave()
	login, loginErr := s.login(ctx, scan, repository)
	trust, trustErr := s.withRancherCAs(ctx, network.Trust{})
	if err := errors.Join(loginErr, trustErr); err != nil {
		return image, "", err
	}
	image, err = imagescan.Scan(ctx, &scan.Spec, login, s.Git.Connections.Transport(trust))
	return image, repository.Name(), err
}

func errImageScanOff() error {
	return network.Errorf(v1alpha1.ReasonImageScanOff, "image scanning is off on this hub; remove the scan, or start the builder with --imagescan")
}

// login takes only a Docker config, which names its servers: whoever can commit chooses both the Secret and the image.
func (s imageScanner) login(ctx context.Context, scan *v1alpha1.ImageScan, repository name.Repository) (authn.AuthConfig, error) {
	if scan.Spec.SecretRef == nil || scan.Spec.SecretRef.Name == "" {
		return authn.AuthConfig{}, nil
	}
	secret, _, err := s.secret(ctx, scan.Namespace, scan.Spec.SecretRef.Name, "secretRef")
	if err != nil {
		return authn.AuthConfig{}, err
	}
	if secret.Data[corev1.DockerConfigJsonKey] == nil {
		return authn.AuthConfig{}, invalidSecret(secret.Name, "it has no %s; make it with kubectl create secret docker-registry", corev1.DockerConfigJsonKey)
	}
	host := repository.RegistryStr()
	if host == name.DefaultRegistry {
		host = "docker.io"
	}
	found, err := registryCredential(ctx, secret, host)
	return authn.AuthConfig{Username: found.Username, Password: found.Password, IdentityToken: found.IdentityToken, RegistryToken: found.RegistryToken}, err
}

// writeScan sets one condition from the failure, which may be nil, and makes any other change to the status.
func (b *builder) writeScan(ctx context.Context, of *v1alpha1.ImageScan, conditionType string, failure error, change func(*v1alpha1.ImageScanStatus)) error {
	condition := conditions.New(conditionType, true, v1alpha1.ReasonSucceeded, "")
	if failure != nil {
		problem := problemOf(failure, v1alpha1.ReasonFetchFailed)
		condition = conditions.New(conditionType, false, problem.Reason, problem.Message)
	}
	return client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		old := &v1alpha1.ImageScan{}
		if err := b.hub.Get(ctx, client.ObjectKeyFromObject(of), old); err != nil || old.Generation != of.Generation {
			return err
		}
		scan := old.DeepCopy()
		wanted := slices.Clone(scan.Status.Conditions)
		if i := slices.IndexFunc(wanted, func(c v1alpha1.Condition) bool { return c.Type == conditionType }); i >= 0 {
			wanted[i] = condition
		} else {
			wanted = append(wanted, condition)
		}
		scan.Status.Conditions = conditions.Replace(old.Status.Conditions, wanted, scan.Generation, time.Now())
		if change(&scan.Status); equality.Semantic.DeepEqual(old.Status, scan.Status) {
			return nil
		}
		return b.hub.Status().Patch(ctx, scan, optimistic.MergeFrom(old))
	}))
}

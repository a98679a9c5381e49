package imagescan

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
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/builder/pace"
	"github.com/fleet/fleet/internal/builder/problems"
	"github.com/fleet/fleet/internal/builder/secrets"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/optimistic"
)

const (
	scanKind            = "ImageScan"
	defaultScanInterval = 15 * time.Minute
)

// Options are what image scans need of the builder.
type Options struct {
	// Enabled turns scanning on. Without it, each ImageScan is told that it is off.
	Enabled bool
	// Sharded leaves the scanning to the main builder. The commits to its own GitRepos are still this one's.
	Sharded bool
	// Hub must have no cache.
	Hub     client.Client
	Git     *git.Client
	Secrets *secrets.Reader
	Workers pace.Workers
	// Owns reports whether a GitRepo is this builder's.
	Owns func(client.Object) bool
	// RemoteOf returns the means to reach a GitRepo's repository.
	RemoteOf func(context.Context, *v1alpha1.GitRepo) (git.Remote, error)
	// Pushed is told of each commit.
	Pushed func(*v1alpha1.GitRepo)
}

// scanner keeps the newest tag in each ImageScan's status.
type scanner struct {
	Options
	cache client.Reader
	gate  *pace.Gate
	work  *pace.Runner
}

// Setup adds to a manager what scans images, and what commits their tags.
func Setup(mgr manager.Manager, options Options) (err error) {
	s := &scanner{Options: options, cache: mgr.GetCache(), gate: options.Workers.NewServerGate()}
	watches := ctrlbuilder.ControllerManagedBy(mgr).For(&v1alpha1.ImageScan{}, ctrlbuilder.WithPredicates(predicate.GenerationChangedPredicate{}))
	if s.work, err = options.Workers.Run(mgr, "image-scanner", watches, s); err != nil || !options.Enabled {
		return err
	}
	return setupWriter(mgr, options)
}

// Reconcile returns an error only if the hub fails or the registry is busy.
func (s *scanner) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	scan := &v1alpha1.ImageScan{}
	if err := s.cache.Get(ctx, request.NamespacedName, scan); err != nil || scan.Spec.Suspend || s.Sharded {
		s.Secrets.Forget(scanKind, request.NamespacedName)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	wait := max(cmp.Or(cmp.Or(scan.Spec.Interval, &metav1.Duration{}).Duration, defaultScanInterval), time.Second)
	recording, read := secrets.Recording(ctx)
	image, canonical, err := s.scan(recording, scan)
	if ctx.Err() != nil || errors.Is(err, pace.ErrBusy) {
		return reconcile.Result{}, err
	}
	s.Secrets.Await(scanKind, request.NamespacedName, secrets.User{
		Generation: scan.Generation, Read: read, Failing: err != nil, Wake: func(key client.ObjectKey) { s.work.Enqueue(key) },
	})
	if err != nil {
		wait = min(wait, pace.LastRetry)
	}
	return reconcile.Result{RequeueAfter: pace.Jitter(wait)}, s.writeScan(ctx, scan, v1alpha1.ConditionImageScanned, err, func(status *v1alpha1.ImageScanStatus) {
		if status.ObservedGeneration = scan.Generation; err == nil {
			status.LastScanTime, status.CanonicalImageName = new(metav1.Now()), canonical
			status.LatestImage, status.LatestTag, status.LatestDigest = image.String(), image.Tag, image.Digest
		}
	})
}

func (s *scanner) scan(ctx context.Context, scan *v1alpha1.ImageScan) (image Image, canonical string, err error) {
	if !s.Enabled {
		return image, "", ErrOff()
	}
	repository, err := parseRepository(scan.Spec.Image)
	if err != nil {
		return image, "", err
	}
	leave, err := s.gate.Try(ctx, repository.RegistryStr())
	if err != nil {
		return image, "", err
	}
	defer leave()
	login, loginErr := s.login(ctx, scan, repository)
	trust, trustErr := s.Secrets.WithRancherCAs(ctx, network.Trust{})
	if err := errors.Join(loginErr, trustErr); err != nil {
		return image, "", err
	}
	image, err = scanImage(ctx, &scan.Spec, login, s.Git.Connections.Transport(trust))
	return image, repository.Name(), err
}

// ErrOff returns the failure of a scan on a hub that has scanning turned off.
func ErrOff() error {
	return network.Errorf(v1alpha1.ReasonImageScanOff, "image scanning is off on this hub; remove the scan, or start the builder with --imagescan")
}

// login takes only a Docker config, which names its servers: whoever can commit chooses both the Secret and the image.
func (s *scanner) login(ctx context.Context, scan *v1alpha1.ImageScan, repository name.Repository) (authn.AuthConfig, error) {
	if scan.Spec.SecretRef == nil || scan.Spec.SecretRef.Name == "" {
		return authn.AuthConfig{}, nil
	}
	secret, _, err := s.Secrets.Named(ctx, scan.Namespace, scan.Spec.SecretRef.Name, "secretRef")
	if err != nil {
		return authn.AuthConfig{}, err
	}
	if secret.Data[corev1.DockerConfigJsonKey] == nil {
		return authn.AuthConfig{}, secrets.Invalid(secret.Name, "it has no %s; make it with kubectl create secret docker-registry", corev1.DockerConfigJsonKey)
	}
	host := repository.RegistryStr()
	if host == name.DefaultRegistry {
		host = "docker.io"
	}
	found, err := secrets.RegistryCredential(ctx, secret, host)
	return authn.AuthConfig{Username: found.Username, Password: found.Password, IdentityToken: found.IdentityToken, RegistryToken: found.RegistryToken}, err
}

// writeScan sets one condition from the failure, which may be nil, and makes any other change to the status.
func (o Options) writeScan(ctx context.Context, of *v1alpha1.ImageScan, conditionType string, failure error, change func(*v1alpha1.ImageScanStatus)) error {
	condition := conditions.New(conditionType, true, v1alpha1.ReasonSucceeded, "")
	if failure != nil {
		problem := problems.Of(failure, v1alpha1.ReasonFetchFailed)
		condition = conditions.New(conditionType, false, problem.Reason, problem.Message)
	}
	return client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		old := &v1alpha1.ImageScan{}
		if err := o.Hub.Get(ctx, client.ObjectKeyFromObject(of), old); err != nil || old.Generation != of.Generation {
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
		return o.Hub.Status().Patch(ctx, scan, optimistic.MergeFrom(old))
	}))
}

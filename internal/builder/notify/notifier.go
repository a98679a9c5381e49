package notify

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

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
)

// resendInterval is the time between attempts at a place that fails.
const resendInterval = 15 * time.Second

// Options are what notifications need of the builder.
type Options struct {
	// Hub must have no cache.
	Hub     client.Client
	Git     *git.Client
	Secrets *secrets.Reader
	Workers pace.Workers
	// Owns reports whether a GitRepo is this builder's.
	Owns func(client.Object) bool
	// RemoteOf returns the means to reach a GitRepo's repository.
	RemoteOf func(context.Context, *v1alpha1.GitRepo) (git.Remote, error)
}

// notifier tells each of a GitRepo's spec.notifications of a change of state, and keeps in the status what each has
// been told, so that a restart repeats nothing.
type notifier struct {
	Options
	cache client.Reader
	gate  *pace.Gate
}

// Setup adds the sending of notifications to a manager.
func Setup(mgr manager.Manager, options Options) error {
	notifies := predicate.NewPredicateFuncs(func(object client.Object) bool {
		repo, ok := object.(*v1alpha1.GitRepo)
		return ok && len(repo.Spec.Notifications)+len(repo.Status.Notifications) > 0
	})
	watches := ctrlbuilder.ControllerManagedBy(mgr).For(&v1alpha1.GitRepo{}, ctrlbuilder.WithPredicates(notifies))
	_, err := options.Workers.Run(mgr, "notifier", watches, notifier{options, mgr.GetCache(), options.Workers.NewServerGate()})
	return err
}

// Reconcile returns an error only if the hub fails.
func (n notifier) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	repo := &v1alpha1.GitRepo{}
	if err := n.cache.Get(ctx, request.NamespacedName, repo); err != nil || !n.Owns(repo) || upToDate(repo) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	repo = &v1alpha1.GitRepo{} // The cache may not show the last delivery yet.
	if err := n.Hub.Get(ctx, request.NamespacedName, repo); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	var result reconcile.Result
	told := lastTold(repo)
	event, settled := EventOf(repo)
	for i, last := range told {
		if !settled || !event.NewTo(last) {
			told[i].Error = ""
		} else if err := n.send(ctx, repo, last.Notification, event); err != nil {
			told[i].Error, result.RequeueAfter = problems.Of(err, "").Message, pace.Jitter(resendInterval)
		} else {
			told[i] = v1alpha1.NotificationStatus{Notification: last.Notification, Commit: event.Commit, State: event.State, Reason: event.Reason}
		}
	}
	if ctx.Err() != nil || slices.Equal(told, repo.Status.Notifications) {
		return result, nil
	}
	patch := client.MergeFrom(repo.DeepCopy())
	repo.Status.Notifications = told
	return result, client.IgnoreNotFound(n.Hub.Status().Patch(ctx, repo, patch))
}

// lastTold returns a status for each entry of the spec.
func lastTold(repo *v1alpha1.GitRepo) (told []v1alpha1.NotificationStatus) {
	for _, place := range repo.Spec.Notifications {
		last := v1alpha1.NotificationStatus{Notification: place}
		if i := slices.IndexFunc(repo.Status.Notifications, func(s v1alpha1.NotificationStatus) bool { return s.Notification == place }); i >= 0 {
			last = repo.Status.Notifications[i]
		}
		told = append(told, last)
	}
	return told
}

func upToDate(repo *v1alpha1.GitRepo) bool {
	event, settled := EventOf(repo)
	told := lastTold(repo)
	behind := func(last v1alpha1.NotificationStatus) bool { return event.NewTo(last) || last.Error != "" }
	return !settled || slices.Equal(told, repo.Status.Notifications) && !slices.ContainsFunc(told, behind)
}

func (n notifier) send(ctx context.Context, repo *v1alpha1.GitRepo, place v1alpha1.Notification, event Event) (err error) {
	target := Target{Type: place.Type, URL: place.APIURL}
	if place.SecretName == "" {
		pace.FreeWorker(ctx) // A GitHub App's token comes from the git host.
		err = n.useGitCredential(ctx, repo, &target)
	} else {
		err = n.useSecret(ctx, repo, place.SecretName, &target)
	}
	if err != nil {
		return err
	}
	leave, err := n.gate.Await(ctx, target.Host())
	if err != nil {
		return err
	}
	defer leave()
	return target.Send(ctx, event)
}

func (n notifier) useGitCredential(ctx context.Context, repo *v1alpha1.GitRepo, target *Target) error {
	remote, err := n.RemoteOf(ctx, repo)
	if err != nil {
		return err
	}
	login, err := n.Git.Login(ctx, remote)
	if remote.App != nil {
		target.URL = remote.App.API
	}
	target.Repo, target.Transport, target.Token = remote.URL, n.Git.Transport(remote), cmp.Or(login.Password, login.Username)
	if err == nil && target.Token == "" {
		return errors.New("the GitRepo's credential is no token; name a Secret with the key token in secretName")
	}
	return err
}

func (n notifier) useSecret(ctx context.Context, repo *v1alpha1.GitRepo, name string, target *Target) error {
	secret, _, err := n.Secrets.Named(ctx, repo.Namespace, name, "notifications")
	if err != nil {
		return err
	}
	if target.Token = secrets.Line(secret, "token"); target.Token == "" && target.Type != v1alpha1.NotifySlack {
		return secrets.Invalid(name, "it has no key token; add it")
	}
	trust := network.TrustOf(&repo.Spec)
	if isCommitStatus(target.Type) {
		target.Repo, err = git.ParseURL(repo.Spec.Repo)
	} else if target.URL, trust.Insecure = strings.TrimSpace(secrets.Line(secret, "url")), false; target.URL == "" {
		err = secrets.Invalid(name, "it has no key url; add it")
	}
	if err == nil {
		trust, err = n.Secrets.WithRancherCAs(ctx, trust)
	}
	target.Transport = n.Git.Connections.Transport(trust)
	return err
}

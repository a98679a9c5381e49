package builder

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	ctrlbuilder "sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/builder/notify"
)

// notifier tells each of a GitRepo's spec.notifications of a change of state, and keeps in the status what each has
// been told, so that a restart repeats nothing.
type notifier struct {
	*builder
	gate *hostGate
}

func setupNotifications(mgr manager.Manager, b *builder) error {
	notifies := predicate.NewPredicateFuncs(func(object client.Object) bool {
		repo, ok := object.(*v1alpha1.GitRepo)
		return ok && len(repo.Spec.Notifications)+len(repo.Status.Notifications) > 0
	})
	watches := ctrlbuilder.ControllerManagedBy(mgr).For(&v1alpha1.GitRepo{}, ctrlbuilder.WithPredicates(notifies))
	return new(unblocking).complete(mgr, b, "notifier", watches, notifier{b, b.newServerGate()})
}

// Reconcile returns an error only if the hub fails.
func (n notifier) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	repo := &v1alpha1.GitRepo{}
	if err := n.getOwn(ctx, request.NamespacedName, repo); err != nil || upToDate(repo) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	repo = &v1alpha1.GitRepo{} // The cache may not show the last delivery yet.
	if err := n.hub.Get(ctx, request.NamespacedName, repo); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	var result reconcile.Result
	told := lastTold(repo)
	event, settled := notify.EventOf(repo)
	for i, last := range told {
		if !settled || !event.NewTo(last) {
			told[i].Error = ""
		} else if err := n.send(ctx, repo, last.Notification, event); err != nil {
			told[i].Error, result.RequeueAfter = problemOf(err, "").Message, jitter(defaultPollingInterval)
		} else {
			told[i] = v1alpha1.NotificationStatus{Notification: last.Notification, Commit: event.Commit, State: event.State, Reason: event.Reason}
		}
	}
	if ctx.Err() != nil || slices.Equal(told, repo.Status.Notifications) {
		return result, nil
	}
	patch := client.MergeFrom(repo.DeepCopy())
	repo.Status.Notifications = told
	return result, client.IgnoreNotFound(n.hub.Status().Patch(ctx, repo, patch))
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
	event, settled := notify.EventOf(repo)
	told := lastTold(repo)
	behind := func(last v1alpha1.NotificationStatus) bool { return event.NewTo(last) || last.Error != "" }
	return !settled || slices.Equal(told, repo.Status.Notifications) && !slices.ContainsFunc(told, behind)
}

func (n notifier) send(ctx context.Context, repo *v1alpha1.GitRepo, place v1alpha1.Notification, event notify.Event) (err error) {
	target := notify.Target{Type: place.Type, URL: place.APIURL}
	if place.SecretName == "" {
		freeWorker(ctx) // A GitHub App's token comes from the git host.
		err = n.useGitCredential(ctx, repo, &target)
	} else {
		err = n.useSecret(ctx, repo, place.SecretName, &target)
	}
	if err != nil {
		return err
	}
	leave, err := n.gate.await(ctx, target.Host())
	if err != nil {
		return err
	}
	defer leave()
	return target.Send(ctx, event)
}

func (n notifier) useGitCredential(ctx context.Context, repo *v1alpha1.GitRepo, target *notify.Target) error {
	remote, err := n.remoteOf(ctx, repo)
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

func (n notifier) useSecret(ctx context.Context, repo *v1alpha1.GitRepo, name string, target *notify.Target) error {
	secret, _, err := n.secret(ctx, repo.Namespace, name, "notifications")
	if err != nil {
		return err
	}
	if target.Token = line(secret, "token"); target.Token == "" && target.Type != v1alpha1.NotifySlack {
		return invalidSecret(name, "it has no key token; add it")
	}
	trust := trustOf(repo)
	if notify.IsCommitStatus(target.Type) {
		target.Repo, err = git.ParseURL(repo.Spec.Repo)
	} else if target.URL, trust.Insecure = strings.TrimSpace(line(secret, "url")), false; target.URL == "" {
		err = invalidSecret(name, "it has no key url; add it")
	}
	if err == nil {
		trust, err = n.withRancherCAs(ctx, trust)
	}
	target.Transport = n.Git.Connections.Transport(trust)
	return err
}

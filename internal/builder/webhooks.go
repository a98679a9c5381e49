package builder

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/builder/webhook"
)

const (
	defaultWebhookSecret = "gitjob-webhook"
	// byRepository indexes the cached GitRepos and OCIRepos by their webhook key.
	byRepository = "builder.repository"
	// startTimeout is how long a call waits for a replica that has just started. GitHub gives up after ten seconds.
	startTimeout = 5 * time.Second
)

var errStarting = errors.New("the sources are not read yet")

// subscriptions tells the webhook handler about the hub's sources.
type subscriptions struct {
	*builder
	relay     *relay
	informers cache.Informers
}

func setupWebhooks(ctx context.Context, mgr manager.Manager, b *builder) error {
	if b.Webhooks == nil {
		return nil
	}
	relay := newRelay(b)
	if err := mgr.Add(relay); err != nil {
		return err
	}
	for _, kind := range []v1alpha1.SourceKind{v1alpha1.GitRepoKind, v1alpha1.OCIRepoKind} {
		if err := mgr.GetFieldIndexer().IndexField(ctx, kind.New(), byRepository, repositoryKey); err != nil {
			return err
		}
	}
	return mgr.Add(&manager.Server{Name: "webhooks", Listener: b.Webhooks, ShutdownTimeout: new(5 * time.Second), Server: &http.Server{
		Handler:           webhook.Handler{Directory: subscriptions{b, relay, mgr.GetCache()}, MaxBodyBytes: b.MaxWebhookBytes},
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, WriteTimeout: time.Minute,
		ErrorLog: slog.NewLogLogger(b.Logger.Handler(), slog.LevelDebug),
	}})
}

func repositoryKey(source client.Object) []string {
	switch source := source.(type) {
	case *v1alpha1.GitRepo:
		return webhook.Keys(source.Spec.Repo)
	case *v1alpha1.OCIRepo:
		return []string{webhook.RegistryKey(source.Spec.Repo)}
	}
	return nil
}

// Subscribers implements [webhook.Directory].
func (s subscriptions) Subscribers(ctx context.Context, push webhook.Push) (subscribers []webhook.Subscriber, err error) {
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if !s.informers.WaitForCacheSync(starting) {
		return nil, errStarting
	}
	kind := v1alpha1.GitRepoKind
	if push.Registry {
		kind = v1alpha1.OCIRepoKind
	}
	for _, key := range push.Repositories {
		for _, source := range s.cachedSources(ctx, kind, client.MatchingFields{byRepository: key}) {
			var subscriber webhook.Subscriber
			if subscriber.Secret, err = s.secretOf(ctx, source); err != nil {
				return nil, err
			}
			if repo, isGit := source.(*v1alpha1.GitRepo); !isGit {
				subscriber.Poll = func() { s.relay.pollThrice(source) }
			} else if slices.ContainsFunc(push.Refs, func(name string) bool { return git.RefOf(&repo.Spec).MovedBy(name, push.DefaultBranch) }) {
				subscriber.Poll = func() { s.relay.poll(source) }
			}
			subscribers = append(subscribers, subscriber)
		}
	}
	return subscribers, nil
}

func (s subscriptions) secretOf(ctx context.Context, source v1alpha1.Source) (webhook.Secret, error) {
	var name string
	switch source := source.(type) {
	case *v1alpha1.GitRepo:
		name = source.Spec.WebhookSecret
	case *v1alpha1.OCIRepo:
		name = source.Spec.WebhookSecret
	}
	if name = strings.TrimSpace(name); name == "" {
		return s.DefaultSecret(ctx)
	}
	secret, err := s.webhookSecret(ctx, source.GetNamespace(), name)
	if secret == nil {
		secret = webhook.Secret{} // While the Secret is missing, no call counts.
	}
	return secret, err
}

// DefaultSecret implements [webhook.Directory].
func (s subscriptions) DefaultSecret(ctx context.Context) (webhook.Secret, error) {
	return s.webhookSecret(ctx, s.Namespace, defaultWebhookSecret)
}

// webhookSecret returns nil only if there is no such Secret.
func (s subscriptions) webhookSecret(ctx context.Context, namespace, name string) (webhook.Secret, error) {
	secret, err := s.secrets.Optional(ctx, namespace, name, time.Second) // A flood of calls must not reach the hub.
	switch {
	case secret == nil:
		return nil, err
	case secret.Data == nil:
		return webhook.Secret{}, nil
	}
	return secret.Data, nil
}

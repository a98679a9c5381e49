// Package builder runs on the hub. It follows sources, publishes their bundles as signed artifacts, and writes the
// Bundles that point at them. Its subpackages each own a step:
//
//   - git: reading repositories
//   - gitsig: checking signed commits and tags
//   - fetch: remote charts and bases
//   - network: trust, credentials and failures, for both of those
//   - secrets: the Secrets that sources name
//   - pace: turns and retries, so that one server holds up no other
//   - problems: failures, as a status shows them
//   - webhook: notices of a push
//   - notify: commit statuses and messages
//   - imagescan: new image tags, written back to git
//   - build: from files to bundles that render
//   - publish: from bundles to signed artifacts
//   - keyring: the signing key's Secret, and its rotation
//   - hub: from artifacts to Bundle objects
//   - builtin: the hub's own registry
//   - sweep: removing old artifacts
//   - checkout: the commit that local files are from
//   - apply: from local files to Bundles with inline content
package builder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/fetch"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/builder/imagescan"
	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/builder/notify"
	"github.com/fleet/fleet/internal/builder/pace"
	"github.com/fleet/fleet/internal/builder/publish"
	"github.com/fleet/fleet/internal/builder/secrets"
	"github.com/fleet/fleet/internal/builder/sweep"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/names"
	"github.com/fleet/fleet/internal/oci"
)

// DefaultWorkers is high because a worker mostly waits for the network.
const DefaultWorkers = 64

// Options configure a builder.
type Options struct {
	// Registry is HOST[/PREFIX]. Each source is published to Registry/NAMESPACE/NAME. Without it the builder
	// follows only OCIRepos, and has no key.
	Registry string
	// Publisher, if it has no signer, signs with the key in the builder's Secret, which is made if need be.
	Publisher *publish.Publisher
	Renderer  *render.Renderer
	Git       *git.Client
	Limits    bundle.Limits
	// Namespace is where the builder runs. The default is cattle-fleet-system.
	Namespace string
	// RegistrationNamespace is where the public key is published. The default is cattle-fleet-clusters-system.
	RegistrationNamespace string
	// Workers is how many builds for one registry run at once. One server is asked for an eighth as many at once.
	Workers int
	// Webhooks, if set, is where git hosts and registries tell of a push.
	Webhooks net.Listener
	// MaxWebhookBytes bounds the body of a webhook. The default is 25 MiB.
	MaxWebhookBytes int64
	// ImageScan turns image scans on.
	ImageScan bool
	// PruneAfter is how long an artifact must have been unneeded before it is removed. With zero, none is.
	PruneAfter time.Duration
	Share      Share
	// Store is set if Registry is the built-in one.
	Store  Store
	Logger *slog.Logger
	// Metrics, if set, gets the builder's metrics.
	Metrics prometheus.Registerer
}

// builder is what the reconcilers share.
type builder struct {
	Options
	// cache lags, and so serves only to find that there is nothing to do. Every write is based on a read from hub.
	cache   client.Reader
	hub     client.Client
	indexes fetch.Indexes
	guard   sweep.Guard
	sources map[v1alpha1.SourceKind]*sourceReconciler
	turns   *pace.Gate
	workers pace.Workers
	secrets *secrets.Reader
	doubts  doubts

	polls, builds steps
}

// Setup adds the builder's reconcilers to a manager.
func Setup(ctx context.Context, mgr manager.Manager, options Options) error {
	options.Registry = strings.TrimRight(options.Registry, "/")
	options.Namespace = cmp.Or(options.Namespace, v1alpha1.SystemNamespace)
	options.RegistrationNamespace = cmp.Or(options.RegistrationNamespace, v1alpha1.RegistrationNamespace)
	options.Workers = cmp.Or(options.Workers, DefaultWorkers)
	options.Logger = cmp.Or(options.Logger, slog.Default())
	hub, err := client.New(mgr.GetConfig(), client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
	if err != nil {
		return err
	}
	b := &builder{
		Options: options, cache: mgr.GetCache(), hub: hub, turns: pace.NewGate(options.Workers),
		workers: pace.Workers{Count: options.Workers, Logger: options.Logger}, secrets: secrets.NewReader(hub, options.Namespace),
	}
	b.setupMetrics()
	if !b.publishes() {
		return errors.Join(setupSources(ctx, mgr, b), setupFeedback(ctx, mgr, b), setupInline(mgr, b))
	}
	if _, err := b.repository("namespace", "name"); err != nil {
		return fmt.Errorf("--registry is %q, not HOST[/PREFIX]: %w", options.Registry, err)
	}
	if err := b.setupKey(ctx, mgr); err != nil {
		return err
	}
	return errors.Join(setupSources(ctx, mgr, b), setupFeedback(ctx, mgr, b), setupInline(mgr, b), b.setupSweeps(mgr), b.setupRechecks(mgr))
}

func (b *builder) setupSweeps(mgr manager.Manager) error {
	if b.PruneAfter < 0 {
		return fmt.Errorf("--prune-after is %s; make it positive, or 0 to remove nothing", b.PruneAfter)
	}
	if b.PruneAfter == 0 {
		return nil
	}
	return mgr.Add(&sweep.Sweeper{Hub: b.hub, Clients: b.ownRegistries, Signer: b.Publisher.Signer, Guard: &b.guard, Grace: b.PruneAfter, Logger: b.Logger})
}

// setupFeedback adds what runs between the hub and a git host besides polls.
func setupFeedback(ctx context.Context, mgr manager.Manager, b *builder) error {
	return errors.Join(
		setupWebhooks(ctx, mgr, b),
		notify.Setup(mgr, notify.Options{Hub: b.hub, Git: b.Git, Secrets: b.secrets, Workers: b.workers, Owns: b.Share.owns, RemoteOf: b.remoteOf}),
		imagescan.Setup(mgr, imagescan.Options{
			Enabled: b.ImageScan, Sharded: b.Share.Shard != "", Hub: b.hub, Git: b.Git, Secrets: b.secrets, Workers: b.workers,
			Owns: b.Share.owns, RemoteOf: b.remoteOf, Pushed: func(repo *v1alpha1.GitRepo) { b.pollNow(repo) },
		}),
	)
}

func (b *builder) publishes() bool { return b.Registry != "" }

// repository returns where a source is published.
func (b *builder) repository(namespace, name string) (oci.Repository, error) {
	if !b.publishes() {
		return oci.Repository{}, network.Errorf(v1alpha1.ReasonNoRegistry,
			"this hub's builder publishes nothing; start it with --registry, or push from CI and use an OCIRepo")
	}
	return oci.ParseRepository(b.Registry + "/" + namespace + "/" + names.Concat(name))
}

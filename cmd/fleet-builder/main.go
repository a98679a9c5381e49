// Command fleet-builder follows the hub's sources, publishes their bundles as signed artifacts, and writes Bundles.
package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder"
	"github.com/fleet/fleet/internal/builder/builtin"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/builder/publish"
	"github.com/fleet/fleet/internal/builder/sweep"
	"github.com/fleet/fleet/internal/builder/webhook"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/daemon"
	"github.com/fleet/fleet/internal/incumbent"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/signing"
)

func main() {
	render.ServeIfWorker()
	os.Exit(daemon.Run(newCommand()))
}

type settings struct {
	daemon   daemon.Options
	builder  builder.Options
	render   render.Options
	git      git.Client
	registry registry.Flags

	webhookAddr, keyFile, builtInAddr string
}

func newCommand() *cobra.Command {
	var s settings
	cmd := &cobra.Command{
		Use:   "fleet-builder [--registry HOST[/PREFIX]] [--key FILE]",
		Short: "Publish the bundles of GitRepos as signed artifacts, and write their Bundles",
		Long: `fleet-builder polls each GitRepo and HelmOp, packs and signs its bundles, and writes Bundles that point at them.
It verifies the set that each OCIRepo follows, which takes no registry or key of its own.
It also packs Bundles that hold their content inline. The key's password is read from $COSIGN_PASSWORD.`,
		Example: "  COSIGN_PASSWORD=... fleet-builder --registry registry.example.com/fleet --key cosign.key --cache-dir /var/cache/fleet",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// Each shard has its own name in metrics, so that its leader does not hide the lack of another's.
			return s.daemon.Serve(cmd.Context(), s.builder.Share.Lease(), s.run)
		},
	}
	flags := cmd.Flags()
	s.daemon.AddFlags(flags)
	s.builder.Limits.AddFlags(flags)
	s.git.Limits.AddFlags(flags)
	s.git.Limits.AddCacheFlag(flags)
	s.git.Connections.AddFlags(flags)
	s.render.AddFlags(flags)
	s.builder.Share.AddFlags(flags)
	flags.StringVar(&s.builtInAddr, "builtin-registry", "", "`HOST:PORT` of the built-in registry's port for builders; --registry is then its --address")
	flags.StringVar(&s.builder.Registry, "registry", "", "`HOST[/PREFIX]` to publish to; each source gets the repository NAMESPACE/NAME below it. Without it, only OCIRepos work")
	s.registry.AddFlags(flags)
	flags.StringVar(&s.keyFile, "key", "", "cosign private key `file` to sign with; the default is the key in the Secret fleet-signing-key, which is made if need be")
	flags.StringVar(&s.git.Dir, "cache-dir", os.TempDir(), "`directory` that holds git data")
	flags.StringVar(&s.builder.RegistrationNamespace, "registration-namespace", v1alpha1.RegistrationNamespace, "the namespace where the public key is published")
	flags.DurationVar(&s.builder.PruneAfter, "prune-after", sweep.DefaultGrace, "how long an artifact that the builder published must have been unneeded before it is removed; 0 removes none")
	flags.BoolVar(&s.builder.ImageScan, "imagescan", false, "act on ImageScans, and so commit to the repositories of GitRepos")
	flags.StringVar(&s.webhookAddr, "webhook-addr", "", "`address` to take webhooks on, such as :8080; off if empty")
	flags.Int64Var(&s.builder.MaxWebhookBytes, "max-webhook-bytes", webhook.DefaultMaxBodyBytes, "the largest body that a webhook may have")
	flags.IntVar(&s.builder.Workers, "workers", builder.DefaultWorkers, "builds that run at once for one registry; one server gets an eighth as many polls at once")
	cmd.AddCommand(newRegistryCommand())
	return cmd
}

func (s *settings) run(ctx context.Context, process *daemon.Process) error {
	if err := s.check(); err != nil {
		return err
	}
	options := s.builder
	options.Git, options.Namespace = &s.git, s.daemon.Namespace
	options.Logger, options.Metrics = process.Log, process.Metrics
	access, err := s.registry.Options()
	if err != nil {
		return err
	}
	signer, err := s.signer()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(s.git.Dir, 0o700); err != nil {
		return fmt.Errorf("--cache-dir: %w", err)
	}
	if s.webhookAddr != "" {
		if options.Webhooks, err = new(net.ListenConfig).Listen(ctx, "tcp", s.webhookAddr); err != nil {
			return fmt.Errorf("--webhook-addr: %w", err)
		}
	}
	config, err := s.daemon.RESTConfig()
	if err != nil {
		return err
	}
	if err := incumbent.AwaitControllers(ctx, config, s.daemon.Namespace, options.Logger); err != nil {
		return err
	}
	mgr, err := process.NewManager(config, options.Share.Lease(), manager.Options{Cache: cache.Options{DefaultTransform: cache.TransformStripManagedFields()}})
	if err != nil {
		return err
	}
	if s.builtInAddr != "" {
		writer := builtin.NewWriter(mgr.GetAPIReader(), s.daemon.Namespace, s.builtInAddr)
		access, options.Store = writer.Options(), writer
	}
	options.Publisher = &publish.Publisher{Signer: signer, Limits: options.Limits}
	if options.Publisher.Client, err = registry.NewClient(access); err != nil {
		return err
	}
	s.render.Limits = options.Limits
	options.Renderer = render.New(s.render)
	defer options.Renderer.Close()
	if err := builder.Setup(ctx, mgr, options); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func (s *settings) check() error {
	switch {
	case s.builder.Registry == "" && s.keyFile != "":
		return errors.New("--key signs what is published; give --registry too, or neither to follow only OCIRepos")
	case s.builtInAddr != "" && (s.builder.Registry == "" || s.registry != registry.Flags{}):
		return errors.New("--builtin-registry needs --registry, and takes its credential and CA from the hub; give no other --registry- flag")
	}
	return s.builder.Share.Check()
}

// signer returns nil if there is no --key.
func (s *settings) signer() (*signing.Signer, error) {
	if s.keyFile == "" {
		return nil, nil
	}
	key, err := os.ReadFile(s.keyFile)
	if err != nil {
		return nil, fmt.Errorf("--key: %w", err)
	}
	signer, err := signing.LoadKey(key, []byte(os.Getenv("COSIGN_PASSWORD")))
	if err != nil {
		return nil, fmt.Errorf("--key %s: %w", s.keyFile, err)
	}
	return signer, nil
}

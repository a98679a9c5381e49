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

type flags struct {
	daemon  daemon.Options
	builder builder.Options
	render  render.Options
	git     git.Client

	webhookAddr, keyFile, registryConfig, registryCAFile, builtInAddr string
	plainHTTP                                                         bool
}

func newCommand() *cobra.Command {
	f := &flags{}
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
			return f.daemon.Serve(cmd.Context(), f.builder.Share.Lease(), f.run)
		},
	}
	set := cmd.Flags()
	f.daemon.AddFlags(set)
	f.builder.Limits.AddFlags(set)
	f.git.Limits.AddFlags(set)
	f.git.Connections.AddFlags(set)
	f.render.AddFlags(set)
	f.builder.Share.AddFlags(set)
	set.StringVar(&f.builtInAddr, "builtin-registry", "", "`HOST:PORT` of the built-in registry's port for builders; --registry is then its --address")
	set.StringVar(&f.builder.Registry, "registry", "", "`HOST[/PREFIX]` to publish to; each source gets the repository NAMESPACE/NAME below it. Without it, only OCIRepos work")
	set.StringVar(&f.registryConfig, "registry-config", "", "Docker config.json `file` with the registry's credential")
	set.StringVar(&f.registryCAFile, "registry-ca-file", "", "PEM `file` with the registry's CA")
	set.BoolVar(&f.plainHTTP, "registry-plain-http", false, "reach the registry without TLS, as is always done on loopback")
	set.StringVar(&f.keyFile, "key", "", "cosign private key `file` to sign with; the default is the key in the Secret fleet-signing-key, which is made if need be")
	set.StringVar(&f.git.Dir, "cache-dir", os.TempDir(), "`directory` that holds git data")
	set.StringVar(&f.builder.RegistrationNamespace, "registration-namespace", v1alpha1.RegistrationNamespace, "the namespace where the public key is published")
	set.DurationVar(&f.builder.PruneAfter, "prune-after", sweep.DefaultGrace, "how long an artifact that the builder published must have been unneeded before it is removed; 0 removes none")
	set.BoolVar(&f.builder.ImageScan, "imagescan", false, "act on ImageScans, and so commit to the repositories of GitRepos")
	set.StringVar(&f.webhookAddr, "webhook-addr", "", "`address` to take webhooks on, such as :8080; off if empty")
	set.Int64Var(&f.builder.MaxWebhookBytes, "max-webhook-bytes", webhook.DefaultMaxBodyBytes, "the largest body that a webhook may have")
	set.IntVar(&f.builder.Workers, "workers", builder.DefaultWorkers, "builds that run at once for one registry; one server gets an eighth as many polls at once")
	cmd.AddCommand(newRegistryCommand())
	return cmd
}

func (f *flags) run(ctx context.Context, process *daemon.Process) error {
	if err := f.check(); err != nil {
		return err
	}
	options := f.builder
	options.Git, options.Namespace = &f.git, f.daemon.Namespace
	options.Logger, options.Metrics = process.Log, process.Metrics
	access, err := f.registryAccess()
	if err != nil {
		return err
	}
	signer, err := f.signer()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(f.git.Dir, 0o700); err != nil {
		return fmt.Errorf("--cache-dir: %w", err)
	}
	if f.webhookAddr != "" {
		if options.Webhooks, err = new(net.ListenConfig).Listen(ctx, "tcp", f.webhookAddr); err != nil {
			return fmt.Errorf("--webhook-addr: %w", err)
		}
	}
	config, err := f.daemon.RESTConfig()
	if err != nil {
		return err
	}
	if err := incumbent.AwaitControllers(ctx, config, f.daemon.Namespace, options.Logger); err != nil {
		return err
	}
	mgr, err := process.NewManager(config, options.Share.Lease(), manager.Options{Cache: cache.Options{DefaultTransform: cache.TransformStripManagedFields()}})
	if err != nil {
		return err
	}
	if f.builtInAddr != "" {
		writer := builtin.NewWriter(mgr.GetAPIReader(), f.daemon.Namespace, f.builtInAddr)
		access, options.Store = writer.Options(), writer
	}
	options.Publisher = &publish.Publisher{Signer: signer, Limits: options.Limits}
	if options.Publisher.Client, err = registry.NewClient(access); err != nil {
		return err
	}
	f.render.Limits = options.Limits
	options.Renderer = render.New(f.render)
	defer options.Renderer.Close()
	if err := builder.Setup(ctx, mgr, options); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func (f *flags) check() error {
	switch {
	case f.builder.Registry == "" && f.keyFile != "":
		return errors.New("--key signs what is published; give --registry too, or neither to follow only OCIRepos")
	case f.builtInAddr != "" && (f.builder.Registry == "" || f.registryConfig != "" || f.registryCAFile != "" || f.plainHTTP):
		return errors.New("--builtin-registry needs --registry, and takes its credential and CA from the hub; give no other --registry- flag")
	}
	return f.builder.Share.Check()
}

// signer returns nil if there is no --key.
func (f *flags) signer() (*signing.Signer, error) {
	if f.keyFile == "" {
		return nil, nil
	}
	key, err := os.ReadFile(f.keyFile)
	if err != nil {
		return nil, fmt.Errorf("--key: %w", err)
	}
	signer, err := signing.LoadKey(key, []byte(os.Getenv("COSIGN_PASSWORD")))
	if err != nil {
		return nil, fmt.Errorf("--key %s: %w", f.keyFile, err)
	}
	return signer, nil
}

func (f *flags) registryAccess() (access registry.Options, err error) {
	access.PlainHTTP = f.plainHTTP
	if f.registryConfig != "" {
		access.Credentials = registry.DockerCredentials(f.registryConfig)
	}
	if f.registryCAFile != "" {
		if access.CA, err = os.ReadFile(f.registryCAFile); err != nil {
			return access, fmt.Errorf("--registry-ca-file: %w", err)
		}
	}
	return access, nil
}

package main

import (
	"context"
	"fmt"
	"net"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/fleet/fleet/internal/builder/builtin"
	"github.com/fleet/fleet/internal/daemon"
)

type registrySettings struct {
	daemon              daemon.Options
	server              builtin.Options
	readAddr, writeAddr string
}

func newRegistryCommand() *cobra.Command {
	var s registrySettings
	cmd := &cobra.Command{
		Use:   "registry --address HOST[:PORT] --data-dir DIRECTORY",
		Short: "Serve the built-in registry",
		Long: `This serves the hub's own registry over TLS. Builders write to one port. On the other, each namespace's credential
reads that namespace's repositories, and none can write. The CA and the passwords are kept in the Secret fleet-registry.`,
		Example: "  fleet-builder registry --address registry.example.com:5000 --data-dir /var/lib/registry",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return s.daemon.Serve(cmd.Context(), "fleet-registry", s.run)
		},
	}
	flags, common := cmd.Flags(), pflag.NewFlagSet("", pflag.ContinueOnError)
	s.daemon.AddFlags(common)
	// There is one registry, and so no election.
	s.daemon.LeaderElect = false
	common.VisitAll(func(flag *pflag.Flag) {
		if !strings.HasPrefix(flag.Name, "leader-elect") {
			flags.AddFlag(flag)
		}
	})
	flags.StringVar(&s.server.Address, "address", "", "`HOST[:PORT]` by which agents reach the registry")
	flags.StringVar(&s.server.Dir, "data-dir", "/var/lib/registry", "`directory` that holds the content")
	flags.StringVar(&s.server.TLSDir, "tls-dir", "", "`directory` with the tls.crt, tls.key and optional ca.crt that readers see; the default is a generated certificate")
	flags.StringVar(&s.readAddr, "read-addr", ":5000", "`address` to serve readers on")
	flags.StringVar(&s.writeAddr, "write-addr", ":5001", "`address` to serve builders on")
	return cmd
}

func (s *registrySettings) run(ctx context.Context, process *daemon.Process) error {
	options := s.server
	options.Logger = process.Log
	config, err := s.daemon.RESTConfig()
	if err != nil {
		return err
	}
	uncached := client.Options{Cache: &client.CacheOptions{DisableFor: []client.Object{&corev1.Secret{}}}}
	mgr, err := process.NewManager(config, "", manager.Options{Client: uncached})
	if err != nil {
		return err
	}
	options.Hub, options.Namespace = mgr.GetClient(), s.daemon.Namespace
	if options.Readers, err = new(net.ListenConfig).Listen(ctx, "tcp", s.readAddr); err != nil {
		return fmt.Errorf("--read-addr: %w", err)
	}
	if options.Writers, err = new(net.ListenConfig).Listen(ctx, "tcp", s.writeAddr); err != nil {
		return fmt.Errorf("--write-addr: %w", err)
	}
	server, err := builtin.Open(ctx, options)
	if err != nil {
		return err
	}
	if err := mgr.Add(server); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

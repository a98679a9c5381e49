package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fleet/fleet/internal/report/dashboard"
)

func newUICommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Serve a live, read-only dashboard of the hub to your browser",
		Long: `Serves a map of bundles by clusters, failures by cause, rollouts, sources, and the answer of
"fleet explain" for each cell. It listens on loopback, reads with your kubeconfig, and prints a
link with a key that is good for this run. Signers are checked as "fleet explain" checks them.`,
		Example: `  fleet ui
  fleet ui --context prod --address 127.0.0.1:7481
  fleet ui --namespace team-a --key ci.pub`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	kube := addKubeFlags(flags)
	signers := addSignerLookupFlags(cmd, kube)
	address := flags.String("address", "127.0.0.1:7480", "loopback `host:port` to listen on; port 0 is any free one")
	namespace := flags.StringP("namespace", "n", "", "show this namespace alone; the default is all that you may read")
	_, _ = flags.MarkHidden("username"), flags.MarkHidden("password-stdin")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if flags.Changed("username") || flags.Changed("password-stdin") {
			return errors.New("--username and --password-stdin name no registry here, and any Bundle's would get them; use docker login, or $DOCKER_CONFIG")
		}
		listener, err := dashboard.Listen(cmd.Context(), *address)
		if err != nil {
			return fmt.Errorf("--address: %w", err)
		}
		defer listener.Close()
		options, err := dashboardOptions(cmd, kube, signers, *namespace)
		if err != nil {
			return err
		}
		if err := options.CheckHub(cmd.Context()); err != nil {
			return err
		}
		printProgress(cmd, "Open this link, and keep it to yourself: it holds this run's key. Ctrl-C stops.")
		fmt.Fprintln(cmd.OutOrStdout(), listener.URL())
		return dashboard.Serve(cmd.Context(), listener, options)
	}
	return cmd
}

func dashboardOptions(cmd *cobra.Command, kube *kubeFlags, signers *signerLookupFlags, namespace string) (options dashboard.Options, err error) {
	options = dashboard.Options{Namespace: namespace, Fallback: kube.clusterNamespace(namespace)}
	if options.Name, err = kube.name(); err != nil {
		return options, err
	}
	if options.Hub, err = kube.client(); err != nil {
		return options, err
	}
	lookup, err := signers.lookup(cmd, options.Hub)
	options.AddSigners = lookup.AddSigners
	return options, err
}

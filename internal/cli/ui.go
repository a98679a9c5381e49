package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/daemon"
	"github.com/fleet/fleet/internal/report/dashboard"
	"github.com/fleet/fleet/internal/report/snapshot"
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
	lookup := addSignerLookupFlags(cmd, kube)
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
		options, err := kube.dashboardOptions(*namespace)
		if err != nil {
			return err
		}
		if options.AddSigners, err = lookup.adder(cmd, options.Hub); err != nil {
			return err
		}
		// The dashboard waits for a hub that goes away, but a wrong context should fail at once.
		err = snapshot.Each(cmd.Context(), options.Hub, &v1alpha1.ClusterGroupList{}, func(*v1alpha1.ClusterGroup) {}, client.InNamespace(options.Fallback))
		if err != nil && !apierrors.IsForbidden(err) {
			return err
		}
		printProgress(cmd, "Open this link, and keep it to yourself: it holds this run's key. Ctrl-C stops.")
		fmt.Fprintln(cmd.OutOrStdout(), listener.URL())
		return dashboard.Serve(cmd.Context(), listener, options)
	}
	return cmd
}

func (k *kubeFlags) dashboardOptions(namespace string) (dashboard.Options, error) {
	options := dashboard.Options{Namespace: namespace, Fallback: cmp.Or(namespace, k.contextNamespace(), "fleet-default")}
	config, err := k.restConfig()
	if err != nil {
		return options, err
	}
	raw, _ := k.loader().RawConfig() // It has just been loaded.
	options.Name = cmp.Or(k.context, raw.CurrentContext, config.Host)
	scheme, err := daemon.NewScheme()
	if err != nil {
		return options, err
	}
	options.Hub, err = client.NewWithWatch(config, client.Options{Scheme: scheme})
	return options, err
}

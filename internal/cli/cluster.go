package cli

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/registration/invite"
)

func newClusterCommand() *cobra.Command {
	return newGroup("cluster", "Register clusters with the hub", newClusterTokenCommand())
}

func newClusterTokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token [NAME]",
		Short: "Print the values with which the fleet-agent chart registers a cluster",
		Long: `Prints the values of the ClusterRegistrationToken NAME, and the helm command that uses them.
The token is created if it does not exist; without NAME, a new one is. The values hold a
credential, which registers any number of clusters until the token expires.`,
		Example: `  fleet cluster token --label env=prod > values.yaml
  fleet cluster token stores -n retail --ttl 720h > values.yaml`,
		Args: cobra.MaximumNArgs(1),
	}
	flags, request := cmd.Flags(), invite.Request{}
	kube := addKubeFlags(flags)
	namespace := flags.StringP("namespace", "n", "", "where the clusters register; the default is the context's, or fleet-default")
	flags.DurationVar(&request.TTL, "ttl", 24*time.Hour, "how long a new token lasts; 0 is for ever")
	flags.StringToStringVarP(&request.Labels, "label", "l", nil, "`KEY=VALUE` label for the Cluster that the agent creates; repeatable")
	flags.StringVar(&request.ClientID, "client-id", "", "bind the agent to the Cluster with this spec.clientID")
	flags.StringVar(&request.APIServerURL, "api-server-url", "", "`URL` by which this cluster reaches the hub, if not the controller's")
	timeout := flags.Duration("timeout", time.Minute, "how long to wait for the controller")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if request.TTL < 0 || *timeout <= 0 {
			return errors.New("--ttl cannot be negative, and --timeout must be positive")
		}
		request.Token = client.ObjectKey{Namespace: kube.clusterNamespace(*namespace), Name: cmp.Or(args...)}
		hub, err := kube.client()
		if err != nil {
			return err
		}
		invitation, err := invite.Get(cmd.Context(), hub, request, *timeout)
		if err != nil {
			return err
		}
		if _, err := cmd.OutOrStdout().Write(invitation.Values); err != nil {
			return err
		}
		printInvitation(cmd, invitation, flags.Changed("ttl"))
		return nil
	}
	return cmd
}

func printInvitation(cmd *cobra.Command, invitation *invite.Invitation, ttlGiven bool) {
	token, life := invitation.Token, "does not expire"
	if token.Status.Expires != nil {
		life = "expires at " + token.Status.Expires.UTC().Format(time.RFC3339)
	}
	if ttlGiven && !invitation.Created {
		printProgress(cmd, "warning: the token exists, so --ttl has no effect")
	}
	printProgress(cmd, "The token %s/%s %s. Save these values as values.yaml, and run against the cluster:", token.Namespace, token.Name, life)
	fmt.Fprintf(cmd.ErrOrStderr(), "  helm install fleet-agent dist/charts/fleet-agent.tgz -n %s --create-namespace -f values.yaml \\\n"+
		"    --set global.cattle.systemDefaultRegistry=REGISTRY   # where Fleet's images were pushed\n", v1alpha1.SystemNamespace)
}

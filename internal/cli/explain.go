package cli

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/inspect"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/report/explain"
	"github.com/fleet/fleet/internal/report/snapshot"
)

// signerTimeout keeps a registry that only clusters can reach from holding up an explanation.
const signerTimeout = 15 * time.Second

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain BUNDLE CLUSTER",
		Short: "Say why a cluster does or does not run a bundle",
		Long: `Says which target and customization match the cluster or which label does not, the commit, digest
and signer, the stage at which the bundle waits, since when, and what to do. Each name may be
NAMESPACE/NAME. Signers are checked against the builder's key, unless the flags name others.`,
		Example: `  fleet explain shop-web cluster3
  fleet explain team-a/shop-web fleet-default/cluster3 --key ci.pub -o json`,
		Args: cobra.ExactArgs(2),
	}
	flags := cmd.Flags()
	kube, output := addKubeFlags(flags), addOutputFlag(flags)
	lookup := addSignerLookupFlags(cmd, kube)
	namespace := flags.StringP("namespace", "n", "", "the bundle's namespace, if its name is in more than one")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		reader, err := kube.client()
		if err != nil {
			return err
		}
		addSigners, err := lookup.adder(cmd, reader)
		if err != nil {
			return err
		}
		hub, err := snapshot.Read(cmd.Context(), reader)
		if err != nil {
			return err
		}
		explanation, err := explain.Explain(hub, snapshot.ParseName(args[0], *namespace), snapshot.ParseName(args[1], ""))
		if err != nil {
			return err
		}
		addSigners(cmd.Context(), explanation)
		return printResult(cmd, output, explanation)
	}
	return cmd
}

// signerLookupFlags say how to find out who signed the artifacts of an explanation.
type signerLookupFlags struct {
	access        *registryFlags
	trusted       *trustFlags
	keysNamespace *string
}

func addSignerLookupFlags(cmd *cobra.Command, kube *kubeFlags) *signerLookupFlags {
	flags := cmd.Flags()
	f := &signerLookupFlags{addHubRegistryFlags(flags, kube), addTrustFlags(flags, kube), addRegistrationNamespaceFlag(flags)}
	_ = flags.MarkHidden("scope") // It is the Bundle's namespace.
	cmd.PreRunE = func(*cobra.Command, []string) error { return refuseScope(flags) }
	return f
}

// adder returns a function that adds the signers to an explanation. It is not safe for concurrent use.
func (f *signerLookupFlags) adder(cmd *cobra.Command, hub client.Reader) (_ func(context.Context, *explain.Explanation), err error) {
	given := inspect.Inspector{Limits: f.access.limits}
	hubKeys := !f.trusted.spellsRule(cmd) && !cmd.Flags().Changed("trust-file")
	if !hubKeys {
		if given.Verifier, _, err = f.trusted.verifier(cmd); err != nil {
			return nil, err
		}
	}
	open := f.access.opener(cmd)
	return func(ctx context.Context, explanation *explain.Explanation) {
		ctx, cancel := context.WithTimeout(ctx, signerTimeout)
		defer cancel()
		inspector, keysErr := given, error(nil)
		if hubKeys {
			inspector.Verifier, keysErr = snapshot.HubVerifier(ctx, hub, *f.keysNamespace)
		}
		explanation.AddSigners(ctx, func(name oci.Repository) (_ inspect.Inspector, err error) {
			if err = keysErr; err == nil {
				inspector.Repository, err = open(name)
			}
			return inspector, err
		})
	}, nil
}

func refuseScope(flags *pflag.FlagSet) error {
	if flags.Changed("scope") {
		return errors.New("--scope is always the bundle's namespace here; remove it")
	}
	return nil
}

func addRegistrationNamespaceFlag(flags *pflag.FlagSet) *string {
	return flags.String("registration-namespace", v1alpha1.RegistrationNamespace, "where the builder publishes its public key")
}

// opener returns a function that opens repositories with one client, which gives --username to the first one's host alone.
func (r *registryFlags) opener(cmd *cobra.Command) func(oci.Repository) (*registry.Repository, error) {
	var host string
	connect := sync.OnceValues(func() (*registry.Client, error) { return r.client(cmd, host) })
	return func(name oci.Repository) (*registry.Repository, error) {
		host = name.Host
		client, err := connect()
		if err != nil {
			return nil, err
		}
		return client.Repository(name), nil
	}
}

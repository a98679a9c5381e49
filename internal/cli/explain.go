package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/internal/report/explain"
	"github.com/fleet/fleet/internal/report/snapshot"
)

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
	signers := addSignerLookupFlags(cmd, kube)
	namespace := flags.StringP("namespace", "n", "", "the bundle's namespace, if its name is in more than one")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		reader, err := kube.client()
		if err != nil {
			return err
		}
		lookup, err := signers.lookup(cmd, reader)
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
		lookup.AddSigners(cmd.Context(), explanation)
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
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if flags.Changed("scope") {
			return errors.New("--scope is always the bundle's namespace here; remove it")
		}
		return nil
	}
	return f
}

func (f *signerLookupFlags) lookup(cmd *cobra.Command, hub client.Reader) (lookup explain.SignerLookup, err error) {
	lookup = explain.SignerLookup{Open: f.access.opener(cmd), Limits: f.access.limits, Hub: hub, RegistrationNamespace: *f.keysNamespace}
	if f.trusted.given(cmd) {
		lookup.Verifier, _, err = f.trusted.verifier(cmd)
	}
	return lookup, err
}

package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/oci/trust"
	"github.com/fleet/fleet/internal/report/audit"
	"github.com/fleet/fleet/internal/report/snapshot"
)

const outputCSV = "csv"

type auditFlags struct {
	kube                  *kubeFlags
	trust                 *trustFlags
	registry              *registryFlags
	filter                audit.Filter
	registrationNamespace string
}

func newAuditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "List what every cluster runs, and verify it against the registry now",
		Long: `Lists, for every cluster and bundle, the digest, its signers, and the source and commit that they attest.
Each distinct digest is pulled and verified once, for its Bundle's namespace. It exits 1 if any row is not
verified. With no key or rules given, it trusts the key that the hub publishes.`,
		Example: `  fleet audit --key cosign.pub
  fleet audit --trust-file trust.yaml -n fleet-default -o csv > audit.csv
  fleet audit --key cosign.pub -o json | jq '.rows[] | select(.verified | not)'`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	kube := addKubeFlags(flags)
	f := &auditFlags{kube: kube, registry: addHubRegistryFlags(flags, kube), trust: addTrustFlags(flags, kube)}
	flags.Lookup("scope").Hidden = true
	output := addOutputFlag(flags, outputCSV)
	flags.StringVarP(&f.filter.Namespace, "namespace", "n", "", "audit the Clusters of this namespace alone; the default is all")
	flags.StringVar(&f.filter.Cluster, "cluster", "", "audit the Clusters of this `name` alone")
	flags.StringVar(&f.registrationNamespace, "registration-namespace", v1alpha1.RegistrationNamespace, "where the hub publishes its key")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		report, err := f.run(cmd)
		if err != nil {
			return err
		}
		write := map[string]func(io.Writer) error{
			outputText: report.WriteTable, outputCSV: report.WriteCSV, outputJSON: func(w io.Writer) error { return printJSON(w, report) },
		}[output.value]
		return cmp.Or(write(cmd.OutOrStdout()), report.Err())
	}
	return cmd
}

func (f *auditFlags) run(cmd *cobra.Command) (*audit.Report, error) {
	if cmd.Flags().Changed("scope") {
		return nil, errors.New("--scope has no use here, since each artifact is verified for its Bundle's namespace; leave it out")
	}
	hub, err := f.kube.client()
	if err != nil {
		return nil, err
	}
	auditor := audit.Auditor{Limits: f.registry.limits}
	if auditor.Verifier, err = f.verifier(cmd, hub); err != nil {
		return nil, err
	}
	rows, err := audit.Read(cmd.Context(), hub, f.filter)
	if err != nil {
		return nil, err
	}
	if auditor.Client, err = f.registry.clientOfHosts(cmd, audit.Hosts(rows)); err != nil {
		return nil, err
	}
	return auditor.Verify(cmd.Context(), rows)
}

func (f *auditFlags) verifier(cmd *cobra.Command, hub client.Reader) (*trust.Verifier, error) {
	if f.trust.given(cmd) {
		verifier, _, err := f.trust.verifier(cmd)
		return verifier, err
	}
	verifier, err := snapshot.HubVerifier(cmd.Context(), hub, f.registrationNamespace)
	if err != nil {
		return nil, fmt.Errorf("%w; give --key or --trust-file", err)
	}
	printProgress(cmd, "warning: trusting the key that the hub publishes; to audit the hub too, give --key or --trust-file")
	return verifier, nil
}

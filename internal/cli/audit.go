package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/oci/trust"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/report/audit"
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
	var hosts []string
	for _, row := range rows {
		if host, _, _ := strings.Cut(row.Artifact, "/"); host != "" && !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	if len(hosts) > 1 && f.registry.username != "" {
		return nil, fmt.Errorf(`--username is for one registry, and the artifacts are in %d; use "docker login" for each`, len(hosts))
	}
	if auditor.Client, err = f.registry.client(cmd, cmp.Or(hosts...)); err != nil {
		return nil, err
	}
	return auditor.Verify(cmd.Context(), rows)
}

func (f *auditFlags) verifier(cmd *cobra.Command, hub client.Reader) (*trust.Verifier, error) {
	if f.trust.given(cmd) {
		verifier, _, err := f.trust.verifier(cmd)
		return verifier, err
	}
	var published corev1.ConfigMap
	var policy trust.Policy
	key := client.ObjectKey{Namespace: f.registrationNamespace, Name: protocol.SigningKeysConfigMap}
	err := hub.Get(cmd.Context(), key, &published)
	if err == nil {
		policy, err = trust.PolicyFromKeys([]byte(published.Data[protocol.SigningKeysKey]))
	}
	if err != nil {
		return nil, fmt.Errorf("read the hub's key from the ConfigMap %s: %w; give --key or --trust-file", key, err)
	}
	printProgress(cmd, "warning: trusting the key that the hub publishes; to audit the hub too, give --key or --trust-file")
	return trust.NewVerifier(policy)
}

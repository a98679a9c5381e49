package cli

import (
	"errors"
	"io/fs"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/charts"
	"github.com/fleet/fleet/internal/report/doctor"
	"github.com/fleet/fleet/internal/version"
)

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check an installation: CRDs, programs, versions, keys, registry, hub URL and agents",
		Long:  "Checks an installation from this machine, and changes nothing. It exits 1 if a check fails, but not for a warning.",
		Example: `  fleet doctor
  fleet doctor -o json | jq '.findings[] | select(.result != "ok")'`,
		Args: cobra.NoArgs,
	}
	checks, output := addDoctorFlags(cmd.Flags()), addOutputFlag(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options, err := checks.options(cmd)
		if err != nil {
			return err
		}
		report := doctor.Examine(cmd.Context(), options)
		return errors.Join(printResult(cmd, output, report), report.Err())
	}
	return cmd
}

// doctorFlags say where an installation is.
type doctorFlags struct {
	kube                     *kubeFlags
	access                   *registryFlags
	namespace, keysNamespace *string
}

func addDoctorFlags(flags *pflag.FlagSet) *doctorFlags {
	kube := addKubeFlags(flags)
	return &doctorFlags{
		kube: kube, access: addHubRegistryFlags(flags, kube), keysNamespace: addRegistrationNamespaceFlag(flags),
		namespace: flags.String("system-namespace", v1alpha1.SystemNamespace, "where the controller and the builder run"),
	}
}

func (f *doctorFlags) options(cmd *cobra.Command) (options doctor.Options, err error) {
	options = doctor.Options{
		Namespace: *f.namespace, RegistrationNamespace: *f.keysNamespace, Version: version.Get().Version,
		Repository: f.access.opener(cmd), Limits: f.access.limits,
	}
	if options.Hub, err = f.kube.client(); err != nil {
		return options, err
	}
	options.CRDs, err = fs.Sub(charts.Files, "fleet-crd/templates")
	return options, err
}

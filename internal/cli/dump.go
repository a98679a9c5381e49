package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleet/fleet/internal/report/doctor"
	"github.com/fleet/fleet/internal/report/dump"
	"github.com/fleet/fleet/internal/text"
)

func newDumpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dump",
		Short: "Write a support archive with no secret in it",
		Long: `Writes a zip archive of Fleet's objects, events and Leases, its pods with their logs and metrics,
versions, and the findings of fleet doctor, and prints its name. It reads no Secret, and leaves
out inline values, inline resources, environment values, annotations and credentials in text.
What cannot be read is named, and the rest is still written, with exit code 0. On a cluster that
is no hub, it collects the agent's part.`,
		Example: `  fleet dump
  fleet dump -n team-a -f team-a.zip
  fleet dump --context edge-1 -f - > edge-1.zip`,
		Args: cobra.NoArgs,
	}
	flags, options := cmd.Flags(), dump.Options{}
	checks := addDoctorFlags(flags)
	file := flags.StringP("file", "f", "", "the archive's `file`, or - for standard output; the default is fleet-dump-TIME.zip")
	force := flags.Bool("force", false, "replace the file if it exists")
	flags.StringVarP(&options.Namespace, "namespace", "n", "", "read Fleet's objects in this namespace alone; the default is all")
	agentNamespace := flags.String("agent-namespace", "cattle-fleet-local-system", "where the agent runs, if not in --system-namespace")
	flags.Int64Var(&options.LogLines, "log-lines", 10000, "how many of each log's last lines to keep; 0 keeps all")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if options.LogLines < 0 {
			return errors.New("--log-lines is negative; give 0 to keep all")
		}
		examination, err := checks.options(cmd)
		if err != nil {
			return err
		}
		if options.Config, err = checks.kube.restConfig(); err != nil {
			return err
		}
		options.Reader, options.Examine = examination.Hub, func(ctx context.Context) *doctor.Report { return doctor.Examine(ctx, examination) }
		options.ProgramNamespaces = slices.DeleteFunc(slices.Compact([]string{examination.Namespace, *agentNamespace}), func(name string) bool { return name == "" })
		if *file == "" {
			*file = "fleet-dump-" + time.Now().UTC().Format("20060102-150405") + ".zip"
		}
		return writeDump(cmd, *file, *force, options)
	}
	return cmd
}

func writeDump(cmd *cobra.Command, file string, force bool, options dump.Options) (err error) {
	var summary *dump.Summary
	switch {
	case file != "-":
		if summary, err = dump.WriteFile(cmd.Context(), file, force, options); err == nil {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), text.Printable(file))
		}
	case isTerminal(cmd.OutOrStdout()):
		return errors.New("standard output is a terminal; redirect it, or give -f a file")
	default:
		summary, err = dump.Write(cmd.Context(), cmd.OutOrStdout(), options)
	}
	if err != nil {
		return err
	}
	for _, gap := range summary.Gaps {
		printProgress(cmd, "warning: %s is missing or incomplete: %s", gap.File, gap.Cause)
	}
	return nil
}

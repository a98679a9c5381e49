package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/internal/report/snapshot"
	"github.com/fleet/fleet/internal/report/status"
)

type statusFlags struct {
	output *outputFlag
	query  status.Query
	watch  status.Watch
}

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [source|bundle|cluster [[NAMESPACE/]NAME]]",
		Short: "List the hub's sources, bundles and clusters, with the state of each",
		Long: `Lists sources, bundles and clusters, or those of one kind. In place of "source", give gitrepo,
ocirepo or helmop for that kind alone. With a name it also lists each of that object's
deployments, however many there are.`,
		Example: `  fleet status
  fleet status bundle shop-web --watch
  fleet status gitrepo fleet-default/shop --wait --revision "$(git rev-parse HEAD)" --timeout 10m
  fleet status --deployments -o json | jq '.deployments[] | select(.state != "Ready")'`,
		Args: cobra.MaximumNArgs(2), ValidArgsFunction: completeStatus,
	}
	flags := cmd.Flags()
	kube, f := addKubeFlags(flags), &statusFlags{output: addOutputFlag(flags)}
	flags.StringVarP(&f.query.Namespace, "namespace", "n", "", "list this namespace alone; the default is all")
	flags.BoolVar(&f.query.Deployments, "deployments", false, "list each deployment, which reads all namespaces; the default with a name, unless --wait is given")
	flags.BoolVarP(&f.watch.ShowEach, "watch", "w", false, "print again after each change")
	flags.BoolVar(&f.watch.Wait, "wait", false, "wait until all that is listed is Ready, and exit 1 if --timeout passes first")
	flags.DurationVar(&f.watch.Timeout, "timeout", 5*time.Minute, "how long --wait waits; 0 is for ever")
	flags.StringVar(&f.watch.Revision, "revision", "", "with --wait and one source, also wait for this `commit`, tag, digest or chart version")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := f.complete(cmd, args); err != nil {
			return err
		}
		hub, err := kube.client()
		if err != nil {
			return err
		}
		if f.watch.ShowEach || f.watch.Wait {
			return f.follow(cmd, hub)
		}
		report, err := f.query.Read(cmd.Context(), hub)
		if err != nil {
			return err
		}
		return printResult(cmd, f.output, report)
	}
	return cmd
}

// complete reads the arguments into the query, and refuses flags that do not go together.
func (f *statusFlags) complete(cmd *cobra.Command, args []string) (err error) {
	changed, q := cmd.Flags().Changed, &f.query
	if len(args) > 0 {
		if q.Subject, err = status.ParseSubject(args[0]); err != nil {
			return err
		}
	}
	if len(args) > 1 {
		key := snapshot.ParseName(args[1], q.Namespace)
		q.Namespace, q.Name = key.Namespace, key.Name
		q.Deployments = q.Deployments || !changed("deployments") && !f.watch.Wait
	}
	switch {
	case len(args) > 1 && q.Name == "":
		return errors.New("the name is empty; give NAME or NAMESPACE/NAME")
	case !f.watch.Wait && (changed("timeout") || changed("revision")):
		return errors.New("--timeout and --revision go with --wait; add it")
	case f.watch.Timeout < 0:
		return errors.New("--timeout is negative; give 0 to wait for ever")
	case changed("revision") && (f.watch.Revision == "" || q.Name == "" || q.Subject == status.Bundles || q.Subject == status.Clusters):
		return errors.New("--revision needs a value and one source, as in: fleet status gitrepo shop --wait --revision COMMIT")
	}
	return nil
}

func (f *statusFlags) follow(cmd *cobra.Command, hub client.Reader) error {
	f.watch.Waiting = func(cause error) { printProgress(cmd, "waiting: %v", cause) }
	f.watch.Show = func(report *status.Report) error {
		if f.watch.ShowEach {
			printProgress(cmd, "--- %s", time.Now().Format(time.TimeOnly))
		}
		return printResult(cmd, f.output, report)
	}
	return f.query.Watch(cmd.Context(), hub, f.watch)
}

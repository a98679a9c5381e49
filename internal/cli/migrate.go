package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/migrate"
)

func newMigrateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "migrate [CLUSTER...]",
		Short: "Move a hub's clusters over from Rancher Fleet",
		Long: `With --check, reads a hub that runs Rancher Fleet and lists what a move would change. It
also reads the releases of each cluster that has a kubeConfigSecret or a --cluster-kubeconfig.

Without it, moves the named clusters, or all, one at a time: it lets the new agent register,
waits until that has adopted the cluster's releases, and then deletes what Rancher Fleet kept
for the cluster. It can be run again at any point. docs/migration.md gives the steps before it.`,
		Example: `  fleet migrate --check
  fleet migrate edge-1 --keep
  fleet migrate`,
	}
	flags := cmd.Flags()
	kube, output := addKubeFlags(flags), addOutputFlag(flags)
	mover := migrate.Mover{Progress: func(line string) { fmt.Fprintln(cmd.ErrOrStderr(), line) }}
	check := flags.Bool("check", false, "change nothing, and list what would differ and what needs attention")
	kubeconfigs := flags.StringToString("cluster-kubeconfig", nil, "with --check, a Cluster's kubeconfig as `[NAMESPACE/]NAME=FILE`; the default namespace is fleet-default")
	namespace := flags.StringP("namespace", "n", "", "the namespace of the named Clusters; the default is the context's, or fleet-default")
	flags.StringVar(&mover.SystemNamespace, "system-namespace", v1alpha1.SystemNamespace, "where the controllers run")
	flags.DurationVar(&mover.Timeout, "timeout", migrate.DefaultTimeout, "how long to wait for each cluster")
	flags.BoolVar(&mover.Keep, "keep", false, "delete nothing of Rancher Fleet's, so that the way back stays open")
	flags.BoolVar(&mover.LeaveUnadopted, "leave-unadopted", false, "go on once the new agent has reported, although some releases are not adopted")
	for _, name := range []string{"namespace", "system-namespace", "timeout", "keep", "leave-unadopted"} {
		cmd.MarkFlagsMutuallyExclusive("check", name)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		switch {
		case *check && len(args) > 0:
			return errors.New("--check reads the whole hub; name no cluster")
		case !*check && len(*kubeconfigs) > 0:
			return errors.New("only --check reads a cluster; leave out --cluster-kubeconfig")
		case !*check && output.isJSON():
			return errors.New("only --check has a result to print as JSON")
		case *namespace != "" && len(args) == 0:
			return errors.New("--namespace is that of the named Clusters; name them, or leave it out to move every cluster")
		}
		if mover.Hub, err = kube.client(); err != nil {
			return err
		}
		if *check {
			return checkMigration(cmd, mover.Hub, *kubeconfigs, output)
		}
		clusters := make([]client.ObjectKey, len(args))
		for i, name := range args {
			clusters[i] = client.ObjectKey{Namespace: kube.clusterNamespace(*namespace), Name: name}
		}
		return mover.Move(cmd.Context(), clusters)
	}
	return cmd
}

func checkMigration(cmd *cobra.Command, hub client.Reader, files map[string]string, output *outputFlag) error {
	kubeconfigs := map[client.ObjectKey]*rest.Config{}
	for cluster, file := range files {
		config, err := (&kubeFlags{kubeconfig: file}).restConfig()
		if file == "" {
			err = errors.New("name its file")
		}
		if err != nil {
			return fmt.Errorf("--cluster-kubeconfig %s: %w", cluster, err)
		}
		namespace, name := path.Split(cluster)
		kubeconfigs[client.ObjectKey{Namespace: cmp.Or(strings.TrimSuffix(namespace, "/"), defaultNamespace), Name: name}] = config
	}
	renderer := render.New(render.Options{})
	defer renderer.Close()
	report, err := migrate.Check(cmd.Context(), hub, renderer, kubeconfigs)
	if err != nil {
		return err
	}
	return printResult(cmd, output, report)
}

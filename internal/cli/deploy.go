package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/agent/release"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/report/preview"
)

type deployFlags struct {
	inputFile, namespace, agentNamespace string
	dryRun                               bool
	offline                              *offlineFlags
	kube                                 *kubeFlags
}

func newDeployCommand() *cobra.Command {
	f := &deployFlags{}
	cmd := &cobra.Command{
		Use:   "deploy -i FILE",
		Short: "Install the output of fleet target on a cluster, or render it",
		Long: `Deploy takes the last BundleDeployment that fleet target printed, and installs it on
the current cluster as an agent would, but with no registry and no signature. It prints
a YAML list that names the release's objects.

With --dry-run it needs no cluster, and prints a list of the whole objects, hooks last.`,
		Example: `  fleet target -b bundle.yaml -n fleet-default > targets.yaml
  fleet deploy -i targets.yaml --dry-run
  fleet deploy -i targets.yaml --context dev-cluster`,
		Args: cobra.NoArgs,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.inputFile, "input-file", "i", "", "`file` with the output of fleet target, or - for standard input")
	flags.BoolVarP(&f.dryRun, "dry-run", "d", false, "print the objects, and install nothing")
	flags.StringVarP(&f.namespace, "namespace", "n", "", "namespace of a release whose options name none; the default is the context's, then default")
	flags.StringVarP(&f.agentNamespace, "agent-namespace", "a", v1alpha1.SystemNamespace, "namespace of the agent that may take the release over, and of its service accounts")
	f.offline, f.kube = addOfflineFlags(flags), addKubeFlags(flags)
	return cmd
}

func (f *deployFlags) run(cmd *cobra.Command, _ []string) error {
	if f.inputFile == "" {
		return errors.New("give --input-file; fleet target writes one")
	}
	for _, name := range []string{"kube-version", "values-from"} {
		if !f.dryRun && cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s needs --dry-run, since an install asks the cluster", name)
		}
	}
	input, err := readInput(cmd, f.inputFile, f.offline.render.Limits)
	if err != nil {
		return err
	}
	deployment, err := input.Deployment(cmd.Context(), cmp.Or(f.namespace, f.kube.contextNamespace()))
	if err != nil {
		return err
	}
	if !f.dryRun {
		return f.install(cmd, deployment)
	}
	result, err := f.offline.renderOnce(cmd, render.Request{Bundle: deployment.Bundle, Name: deployment.Name, Resolved: deployment.Resolved})
	if err != nil {
		return err
	}
	return preview.WriteDocuments(cmd.OutOrStdout(), preview.Contents(result.CRDs, result.Objects, result.Hooks))
}

func (f *deployFlags) install(cmd *cobra.Command, deployment *preview.Deployment) error {
	config, err := f.kube.restConfig()
	if err != nil {
		return err
	}
	renderer := render.New(f.offline.render)
	defer renderer.Close()
	cluster, err := release.Connect(config, release.Options{Renderer: renderer, AgentNamespace: f.agentNamespace, Limits: f.offline.render.Limits})
	if err != nil {
		return err
	}
	outcome, err := cluster.Deploy(cmd.Context(), release.Request{
		Owner:    release.Owner{Namespace: deployment.Namespace, Name: deployment.Name},
		Bundle:   deployment.Bundle,
		Resolved: deployment.Resolved,
		Waiting:  func(what string) { printComment(cmd, "%s", what) },
	})
	if err != nil {
		return err
	}
	state := "is already at"
	if outcome.Changed {
		state = "is now at"
	}
	printComment(cmd, "The release %s %s revision %d", outcome.Key, state, outcome.Revision)
	installed := make([]v1alpha1.ObjectRef, len(outcome.Objects))
	for i, object := range outcome.Objects {
		installed[i] = v1alpha1.ObjectRef{APIVersion: object.Resource.GroupVersion().String(), Kind: object.Kind, Namespace: object.Namespace, Name: object.Name}
	}
	return preview.WriteDocuments(cmd.OutOrStdout(), installed)
}

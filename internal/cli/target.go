package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/report/preview"
	"github.com/fleet/fleet/internal/text"
)

type targetFlags struct {
	bundleFile, namespace string
	dumpInputs            bool
	limits                bundle.Limits
	kube                  *kubeFlags
	fetch                 *fetchFlags
}

func newTargetCommand() *cobra.Command {
	f := &targetFlags{}
	cmd := &cobra.Command{
		Use:   "target -b FILE",
		Short: "Print what each of a hub's clusters would get from a Bundle",
		Long: `Target matches Bundles from a file against the clusters of a hub, and changes nothing.
For each Bundle it prints a Content with its files, and for each matching cluster a
BundleDeployment with the merged options and the templated values. fleet deploy reads them.`,
		Example: `  fleet apply -o bundle.yaml shop examples/helm
  fleet target -b bundle.yaml -n fleet-default`,
		Args: cobra.NoArgs,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.bundleFile, "bundle-file", "b", "", "`file` with Bundle objects, or - for standard input")
	flags.StringVarP(&f.namespace, "namespace", "n", "", "namespace of the clusters; the default is the Bundle's, then the context's, then fleet-local")
	flags.BoolVarP(&f.dumpInputs, "dump-input-list", "l", false, "also print the Clusters and ClusterGroups to standard error")
	f.kube, f.fetch = addKubeFlags(flags), addFetchFlags(flags, "")
	f.limits.AddFlags(flags)
	return cmd
}

func (f *targetFlags) run(cmd *cobra.Command, _ []string) error {
	if f.bundleFile == "" {
		return errors.New("give --bundle-file; fleet apply -o FILE writes one")
	}
	input, err := readInput(cmd, f.bundleFile, f.limits)
	if err != nil {
		return err
	}
	objects, err := input.Bundles()
	if err != nil {
		return err
	}
	fetcher, err := f.fetch.fetcher(f.limits)
	if err != nil {
		return err
	}
	hub, err := f.kube.client()
	if err != nil {
		return err
	}
	fleets, contextNamespace := map[string]preview.Fleet{}, f.kube.contextNamespace()
	var failures []error
	for _, object := range objects {
		object.Namespace = cmp.Or(f.namespace, object.Namespace, contextNamespace, v1alpha1.LocalNamespace)
		if _, read := fleets[object.Namespace]; !read {
			if fleets[object.Namespace], err = f.readFleet(cmd, hub, object.Namespace); err != nil {
				return err
			}
		}
		failures = append(failures, f.target(cmd, fleets[object.Namespace], &object, bundle.ReadOptions{Fetcher: fetcher, Limits: f.limits}))
	}
	return errors.Join(failures...)
}

func (f *targetFlags) readFleet(cmd *cobra.Command, hub client.Reader, namespace string) (preview.Fleet, error) {
	fleet, err := preview.ReadFleet(cmd.Context(), hub, namespace)
	if err != nil || !f.dumpInputs {
		return fleet, err
	}
	stderr := cmd.ErrOrStderr()
	return fleet, errors.Join(preview.WriteDocuments(stderr, fleet.Clusters...), preview.WriteDocuments(stderr, fleet.Groups...))
}

func (f *targetFlags) target(cmd *cobra.Command, fleet preview.Fleet, object *v1alpha1.Bundle, options bundle.ReadOptions) error {
	content, err := loadInline(cmd, object, options)
	if err != nil {
		return err
	}
	plan, err := fleet.Target(cmd.Context(), object, content, f.limits)
	if err != nil {
		return fmt.Errorf("bundle %s: %w", object.Name, err)
	}
	if len(plan.Deployments)+len(plan.Failures) == 0 {
		printComment(cmd, "warning: the bundle %s matches none of the %s in %s; check its targets, and --namespace",
			object.Name, text.Count(len(fleet.Clusters), "cluster"), object.Namespace)
	}
	stdout := cmd.OutOrStdout()
	return errors.Join(preview.WriteDocuments(stdout, plan.Content), preview.WriteDocuments(stdout, plan.Deployments...), errors.Join(plan.Failures...))
}

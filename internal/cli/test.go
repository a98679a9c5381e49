package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/build"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/report/preview"
	"github.com/fleet/fleet/internal/text"
)

// The bundle's name and set ID in Rancher Fleet's fleet test, whose output people have recorded.
const (
	testBundleName = "test"
	testSetID      = "-test"
)

type testFlags struct {
	cluster                 preview.Description
	clusterFile, target     string
	optionsFile, bundleFile string
	quiet, all              bool
	offline                 *offlineFlags
	fetch                   *fetchFlags
}

func newTestCommand() *cobra.Command {
	f := &testFlags{}
	cmd := &cobra.Command{
		Use:   "test [DIR]",
		Short: "Print the objects that a cluster would get from a directory",
		Long: `Test renders one bundle as a cluster's agent would, with the matching customizations
and templated values. It needs no cluster: the flags describe one.

Objects go to standard output. What matched, and any warning, goes to standard error.`,
		Example: `  fleet test examples/helm -l env=prod
  fleet test --target dev --all

  # As a real cluster, with its labels, annotations and templateValues
  kubectl -n fleet-default get clusters.fleet.cattle.io edge-1 -o yaml | fleet test --cluster-file -`,
		Args: cobra.MaximumNArgs(1),
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringSliceVarP(&f.cluster.Labels, "label", "l", nil, "a label of the cluster, as `KEY=VALUE`")
	flags.StringArrayVar(&f.cluster.Annotations, "annotation", nil, "an annotation of the cluster, as `KEY=VALUE`")
	flags.StringSliceVarP(&f.cluster.Groups, "group", "g", nil, "`name` of a ClusterGroup that the cluster is in")
	flags.StringSliceVarP(&f.cluster.GroupLabels, "group-label", "L", nil, "a label of that group, as `KEY=VALUE`")
	flags.StringVarP(&f.cluster.Name, "name", "N", "", `the cluster's name (default "test")`)
	flags.StringVarP(&f.cluster.Namespace, "namespace", "n", "", `the cluster's namespace on the hub (default "fleet-default")`)
	flags.StringVar(&f.clusterFile, "cluster-file", "", "`file` with a Cluster object, which the other flags change")
	flags.StringVarP(&f.target, "target", "t", "", "take the customization of this `name`, and match nothing")
	flags.StringVarP(&f.optionsFile, "file", "f", "", "options `file` in DIR to use in place of fleet.yaml")
	flags.StringVarP(&f.bundleFile, "bundle-file", "b", "", "`file` with a Bundle object to render in place of DIR")
	flags.BoolVar(&f.all, "all", false, "also print the chart's crds/ and the hooks")
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "print what matched, but no objects")
	f.offline, f.fetch = addOfflineFlags(flags), addFetchFlags(flags, "")
	cmd.MarkFlagsMutuallyExclusive("file", "bundle-file")
	return cmd
}

func (f *testFlags) run(cmd *cobra.Command, args []string) error {
	request, spec, err := f.load(cmd, args)
	if err != nil {
		return err
	}
	choice, err := f.choose(cmd, spec)
	if err != nil {
		return err
	}
	printComment(cmd, "Matched: %s", choice)
	if !choice.Deploy {
		return nil
	}
	if request.Resolved, err = choice.Resolve(request.Bundle, v1alpha1.Settings{}); err != nil {
		return err
	}
	result, err := f.offline.renderOnce(cmd, request)
	if err != nil || f.quiet {
		return err
	}
	if f.all {
		return preview.WriteDocuments(cmd.OutOrStdout(), preview.Contents(result.CRDs, result.Objects, result.Hooks)...)
	}
	if len(result.CRDs)+len(result.Hooks) > 0 {
		printComment(cmd, "Add --all to see %s and %s from crds/", text.Count(len(result.Hooks), "hook"), text.Count(len(result.CRDs), "object"))
	}
	return preview.WriteDocuments(cmd.OutOrStdout(), preview.Contents(result.Objects)...)
}

// load returns a request that names the bundle, and the bundle's targets.
func (f *testFlags) load(cmd *cobra.Command, args []string) (render.Request, *v1alpha1.BundleSpec, error) {
	fetcher, err := f.fetch.fetcher(f.offline.render.Limits)
	if err != nil {
		return render.Request{}, nil, err
	}
	options := bundle.ReadOptions{Fetcher: fetcher, Limits: f.offline.render.Limits}
	if f.bundleFile != "" {
		if len(args) > 0 {
			return render.Request{}, nil, errors.New("give a directory or --bundle-file, not both")
		}
		return f.loadObject(cmd, options)
	}
	dir, err := bundleDir(args)
	if err != nil {
		return render.Request{}, nil, err
	}
	local, err := build.OpenLocal([]string{dir})
	if err != nil {
		return render.Request{}, nil, err
	}
	defer local.Close()
	scan := bundle.Scan{Name: testBundleName, Limits: options.Limits, Bundles: []v1alpha1.BundlePath{{Base: local.Paths[0], Options: f.optionsFile}}}
	locations, findings := bundle.Discover(local.FS, scan)
	if err := commentOnFindings(cmd, findings); err != nil || len(locations) == 0 {
		return render.Request{}, nil, cmp.Or[error](err, build.NothingToDeploy())
	}
	content, findings, err := bundle.Read(cmd.Context(), local.FS, locations[0], options)
	if err := errors.Join(commentOnFindings(cmd, findings), err); err != nil {
		return render.Request{}, nil, err
	}
	request := render.Request{Bundle: content, Name: cmp.Or(content.Config.Name, testBundleName), Path: locations[0].Dir, SetID: testSetID}
	return request, preview.SourceTargets(content.Config), nil
}

// bundleDir returns the directory that the arguments name, by itself or by its fleet.yaml or kustomization.
func bundleDir(args []string) (string, error) {
	dir := append(args, ".")[0]
	info, err := os.Stat(dir)
	switch {
	case err != nil:
		return "", fmt.Errorf("%s: %w; give a bundle's directory", dir, errors.Unwrap(err))
	case info.IsDir():
		return dir, nil
	case slices.Contains(append(konfig.RecognizedKustomizationFileNames(), "fleet.yaml", "fleet.yml"), info.Name()):
		return filepath.Dir(dir), nil
	}
	return "", fmt.Errorf("%s is a file; give a bundle's directory, and name another options file in it with --file", dir)
}

func (f *testFlags) loadObject(cmd *cobra.Command, options bundle.ReadOptions) (render.Request, *v1alpha1.BundleSpec, error) {
	input, err := readInput(cmd, f.bundleFile, options.Limits)
	if err != nil {
		return render.Request{}, nil, err
	}
	objects, err := input.Bundles()
	if err != nil {
		return render.Request{}, nil, err
	}
	if len(objects) > 1 {
		return render.Request{}, nil, fmt.Errorf("%s holds %d Bundles; give one", input.Name, len(objects))
	}
	content, err := loadInline(cmd, &objects[0], options)
	return render.Request{Bundle: content, Name: cmp.Or(objects[0].Name, testBundleName), SetID: testSetID}, &objects[0].Spec, err
}

func (f *testFlags) choose(cmd *cobra.Command, spec *v1alpha1.BundleSpec) (preview.Choice, error) {
	var base v1alpha1.Cluster
	if f.clusterFile != "" {
		input, err := readInput(cmd, f.clusterFile, f.offline.render.Limits)
		if err == nil {
			base, err = input.Cluster()
		}
		if err != nil {
			return preview.Choice{}, err
		}
	}
	cluster, err := f.cluster.Apply(base)
	if err != nil {
		return preview.Choice{}, err
	}
	if f.target != "" {
		return preview.ChooseByName(spec, f.target, cluster)
	}
	return preview.Choose(spec, cluster)
}

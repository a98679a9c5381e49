package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/apply"
	"github.com/fleet/fleet/internal/builder/build"
	"github.com/fleet/fleet/internal/builder/hub"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/text"
)

type applyFlags struct {
	kube    *kubeFlags
	fetch   *fetchFlags
	render  render.Options
	request apply.Request
	drift   v1alpha1.CorrectDrift

	output, targetsFile, optionsFile, separator string
	drivenScan, debug                           bool
}

func newApplyCommand() *cobra.Command {
	f := &applyFlags{}
	cmd := &cobra.Command{
		Use:   "apply NAME [PATH...]",
		Short: "Put local bundles on the hub, as Bundles with inline content",
		Long: `Find the bundles under each PATH as a GitRepo named NAME would, try to render them, and create or update
their Bundles. The hub's builder then packs and signs them. Bundles of an earlier "fleet apply NAME" that
are no longer found are withdrawn from their clusters. If any bundle fails to build, nothing is written.`,
		Example: `  fleet apply shop ./apps
  fleet apply shop ./apps -n fleet-default --targets-file targets.yaml
  fleet apply shop ./apps -o -    # print the Bundles; needs no cluster`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("give a NAME, which the Bundles' names start with, such as: fleet apply shop ./apps")
			}
			return nil
		},
		RunE: f.run,
	}
	flags := cmd.Flags()
	f.kube, f.fetch = addKubeFlags(flags), addFetchFlags(flags, "")
	f.request.Build.Limits.AddFlags(flags)
	f.render.AddFlags(flags)
	f.addSourceFlags(flags)
	flags.StringVarP(&f.output, "output", "o", "", "write the Bundles to this `file`, or - for stdout, and not to a cluster")
	flags.BoolVarP(&f.request.Compress, "compress", "c", false, "store every file compressed")
	flags.StringVarP(&f.optionsFile, "file", "f", "", "options `file` in each PATH to use in place of fleet.yaml; each PATH is then one bundle")
	flags.StringVarP(&f.optionsFile, "bundle-file", "b", "", "the same as --`file`")
	flags.BoolVar(&f.drivenScan, "driven-scan", false, "take each PATH as exactly one bundle, written DIR or DIR:OPTIONS-FILE")
	flags.StringVar(&f.separator, "driven-scan-sep", ":", "the separator in the paths of --driven-scan")
	flags.IntVar(&f.request.Build.Concurrency, "bundle-creation-max-concurrency", 4, "bundles that are built at once")
	flags.BoolVar(&f.debug, "debug", false, "also print the directory that is taken for the repository, and the paths in it")
	refuseFlag(flags, "oci-registry-secret", "", "the hub's builder publishes every bundle to its own registry")
	refuseFlag(flags, "imagescan-enabled", "true", "images are scanned only for a GitRepo")
	refuseFlag(flags, "debug-level", "", "there is only --debug")
	return cmd
}

func (f *applyFlags) addSourceFlags(flags *pflag.FlagSet) {
	source := &f.request.Source
	flags.StringVarP(&source.Namespace, "namespace", "n", "", "the Bundles' namespace; the default is $NAMESPACE, the kubeconfig context's, or fleet-local")
	flags.StringToStringVarP(&source.Labels, "label", "l", nil, "a label for the Bundles, as `KEY=VALUE`")
	flags.StringVar(&source.Commit, "commit", "", "the commit to label changed Bundles with; the default is $COMMIT, or git's HEAD")
	flags.StringVar(&f.targetsFile, "targets-file", "", "YAML `file` with targets and targetRestrictions")
	flags.BoolVar(&source.Paused, "paused", false, "keep every cluster on what it has")
	flags.StringVar(&source.Settings.TargetNamespace, "target-namespace", "", "the namespace of every release and object")
	flags.StringVarP(&source.Settings.ServiceAccount, "service-account", "a", "", "the account, in the agent's namespace, to deploy as")
	flags.Int64Var(&source.Settings.ForceSyncGeneration, "sync-generation", 0, "a new value deploys everything again")
	flags.BoolVar(&source.Settings.KeepResources, "keep-resources", false, "leave the objects in place when a bundle is removed")
	flags.BoolVar(&source.Settings.DeleteNamespace, "delete-namespace", false, "delete a release's namespace when its bundle is removed")
	flags.BoolVar(&f.drift.Enabled, "correct-drift", false, "undo changes that others make to the objects")
	flags.BoolVar(&f.drift.Force, "correct-drift-force", false, "correct drift by replacing objects")
	flags.BoolVar(&f.drift.KeepFailHistory, "correct-drift-keep-fail-history", false, "set correctDrift.keepFailHistory, which changes nothing, since a correction makes no revision")
}

// refuseFlag declares a flag of Rancher Fleet's that fails with the reason why. implied is its value when it is given
// bare, and is empty for a flag that needs one.
func refuseFlag(flags *pflag.FlagSet, name, implied, why string) {
	flags.Func(name, "not supported", func(string) error { return fmt.Errorf("it is not supported, since %s; leave it out", why) })
	flag := flags.Lookup(name)
	flag.NoOptDefVal, flag.Hidden = implied, true
}

func (f *applyFlags) run(cmd *cobra.Command, args []string) error {
	if err := f.complete(args[0]); err != nil {
		return err
	}
	request := f.request
	paths, optionsFiles := f.splitPaths(args[1:])
	local, err := build.OpenLocal(paths)
	if err != nil {
		return err
	}
	defer func() { _ = local.Close() }()
	if f.debug {
		cmd.PrintErrln(text.Printable(fmt.Sprintf("repository %s, paths %q", local.Root, local.Paths)))
	}
	request.Local, request.OptionsFiles = local, optionsFiles
	request.Source.Commit = cmp.Or(request.Source.Commit, os.Getenv("COMMIT"), local.Commit)
	f.render.Limits = request.Build.Limits
	request.Build.Renderer = render.New(f.render)
	defer request.Build.Renderer.Close()
	plan, err := apply.Build(cmd.Context(), request)
	if err != nil {
		return err
	}
	for _, warning := range plan.Warnings {
		cmd.PrintErrln("warning: " + text.Printable(warning.Error()))
	}
	return f.write(cmd, plan)
}

// complete fills in what the flags only point at.
func (f *applyFlags) complete(name string) (err error) {
	source := &f.request.Source
	source.Name, source.Unrestricted = name, true
	source.Namespace = cmp.Or(source.Namespace, os.Getenv("NAMESPACE"), f.kube.contextNamespace(), v1alpha1.LocalNamespace)
	switch {
	case f.drift.Enabled:
		source.Settings.CorrectDrift = &f.drift
	case f.drift != v1alpha1.CorrectDrift{}:
		return errors.New("--correct-drift-force and --correct-drift-keep-fail-history do nothing alone; add --correct-drift")
	}
	if f.request.Build.Concurrency < 1 || f.separator == "" {
		return errors.New("--bundle-creation-max-concurrency must be at least 1, and --driven-scan-sep must not be empty")
	}
	if f.targetsFile != "" {
		data, err := readFlagFile("targets-file", f.targetsFile)
		if err != nil {
			return err
		}
		if source.Targets, source.Unrestricted, err = apply.ParseTargets(data); err != nil {
			return fmt.Errorf("%s: %w", f.targetsFile, err)
		}
	}
	f.request.Build.Fetcher, err = f.fetch.fetcher(f.request.Build.Limits)
	return err
}

func (f *applyFlags) splitPaths(args []string) (paths, optionsFiles []string) {
	if !f.drivenScan && f.optionsFile == "" {
		return args, nil
	}
	if len(args) == 0 {
		args = []string{"."}
	}
	for _, dir := range args {
		var file string
		if f.drivenScan {
			dir, file, _ = strings.Cut(dir, f.separator)
		}
		paths, optionsFiles = append(paths, dir), append(optionsFiles, cmp.Or(file, f.optionsFile))
	}
	return paths, optionsFiles
}

func (f *applyFlags) write(cmd *cobra.Command, plan *apply.Plan) error {
	if f.output == "" {
		cluster, err := f.kube.client()
		if err != nil {
			return fmt.Errorf("%w; with -o - it needs none", err)
		}
		return plan.Write(cmd.Context(), cluster, func(name string, action hub.Action) {
			_, _ = fmt.Fprintf(cmd.OutOrStdout(), "bundle %s/%s %s\n", f.request.Source.Namespace, name, action)
		})
	}
	stream, err := plan.YAML()
	if err != nil {
		return err
	}
	if f.output != "-" {
		return os.WriteFile(f.output, stream, 0o600)
	}
	_, err = cmd.OutOrStdout().Write(stream)
	return err
}

package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/fleet/fleet/internal/builder/build"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/daemon"
	"github.com/fleet/fleet/internal/diff"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/trust"
)

const outputMarkdown = "markdown"

// The exit codes of fleet diff, which are those of diff.
const (
	exitChanges = 1
	exitTrouble = 2
)

type diffFlags struct {
	query          diff.Query
	from, clusters string
	offline        offlineFlags
	output         *outputFlag
	kube           *kubeFlags
	registry       *registryFlags
	trust          *trustFlags
	fetch          *fetchFlags
}

func newDiffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff [PATH...]",
		Short: "Show what the working tree would change on each cluster",
		Long: `Diff renders what each cluster would get from the bundles at or below each PATH, and compares it
with what the hub has deployed, or with --from. Clusters with the same change are shown together.
The values of Secrets are masked, and nothing is decrypted. Files that git ignores are left out.
The default PATH is the current directory.

It exits 0 for no change, 1 for changes, and 2 for an error.`,
		Example: `  fleet diff
  fleet diff --name shop -n fleet-default apps/web
  fleet diff --from oci://registry.example.com/shop:v1.4.0 --name shop

  # For a pull request, with no hub
  fleet diff --from origin/main --clusters .ci/clusters.yaml -o markdown`,
	}
	flags := cmd.Flags()
	kube := addKubeFlags(flags)
	f := &diffFlags{kube: kube, registry: addHubRegistryFlags(flags, kube), fetch: addFetchFlags(flags, "helm-"), output: addOutputFlag(flags, outputMarkdown)}
	f.trust = addTrustFlags(flags, f.kube)
	f.offline.addClusterFlags(flags)
	flags.StringVar(&f.from, "from", "", "compare with this git `revision`, or with a published set as oci://HOST/PATH:TAG")
	flags.StringVar(&f.clusters, "clusters", "", "`file` with Clusters, and any ClusterGroups and source, in place of a hub; it needs --from")
	flags.StringVar(&f.query.Name, "name", "", "the GitRepo's or OCIRepo's `name`; the default is the GitRepo that follows this checkout's origin")
	flags.StringVarP(&f.query.Namespace, "namespace", "n", "", "the source's namespace; the default is to search all")
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return daemon.ExitError{Code: exitTrouble, Err: cmd.Parent().FlagErrorFunc()(cmd, err)}
	})
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		report, err := f.compare(cmd, paths)
		if err == nil {
			err = f.write(cmd.OutOrStdout(), report)
		}
		switch {
		case err != nil:
			return daemon.ExitError{Code: exitTrouble, Err: err}
		case len(report.Bundles) > 0:
			return daemon.ExitError{Code: exitChanges}
		}
		return nil
	}
	return cmd
}

func (f *diffFlags) compare(cmd *cobra.Command, paths []string) (*diff.Report, error) {
	f.offline.render.Limits = f.registry.limits
	comparison, err := f.comparison(cmd)
	if err != nil {
		return nil, err
	}
	if comparison.Local, err = build.OpenLocal(paths); err != nil {
		return nil, err
	}
	defer comparison.Local.Close()
	if err := f.findSite(cmd, comparison); err != nil {
		return nil, err
	}
	comparison.Build.Renderer = render.New(f.offline.render)
	defer comparison.Build.Renderer.Close()
	report, warnings, err := comparison.Run(cmd.Context())
	if err != nil {
		return nil, err
	}
	return report, commentOnFindings(cmd, warnings)
}

// comparison returns what follows from the flags alone.
func (f *diffFlags) comparison(cmd *cobra.Command) (*diff.Comparison, error) {
	switch changed := cmd.Flags().Changed; {
	case changed("from") && f.from == "", changed("clusters") && f.clusters == "":
		return nil, errors.New("--from or --clusters is empty; give it a value, or leave it out")
	case f.clusters != "" && f.from == "":
		return nil, errors.New("--clusters does not say what is deployed; add --from with a git revision or a published set")
	}
	if _, err := render.OfflineCapabilities(f.offline.kubeVersion); err != nil {
		return nil, fmt.Errorf("--kube-version: %w", err)
	}
	fetcher, err := f.fetch.fetcher(f.registry.limits)
	if err != nil {
		return nil, err
	}
	c := &diff.Comparison{
		From: f.from, KubeVersion: f.offline.kubeVersion, Build: build.Options{Fetcher: fetcher, Limits: f.registry.limits},
		Verifier: trust.Insecure(), Scope: trust.AnyNamespace(), ConfigHome: os.Getenv("XDG_CONFIG_HOME"),
		Connect: func(hosts []string) (*registry.Client, error) { return f.registry.clientOfHosts(cmd, hosts) },
	}
	if f.trust.given(cmd) {
		if c.Verifier, c.Scope, err = f.trust.verifier(cmd); err != nil {
			return nil, err
		}
	}
	c.ValuesFrom, err = f.offline.readValues(cmd)
	return c, err
}

func (f *diffFlags) findSite(cmd *cobra.Command, c *diff.Comparison) (err error) {
	f.query.URL = c.Local.URL
	if f.clusters == "" {
		if c.Hub, err = f.kube.client(); err != nil {
			return fmt.Errorf("%w; or compare with no hub, by --from and --clusters", err)
		}
		c.Site, err = diff.ReadHub(cmd.Context(), c.Hub, f.query)
		return err
	}
	input, err := readInput(cmd, f.clusters, f.registry.limits)
	if err != nil {
		return fmt.Errorf("--clusters: %w", err)
	}
	c.Site, err = diff.ReadFile(input, f.query, filepath.Base(c.Local.Root))
	return err
}

func (f *diffFlags) write(w io.Writer, report *diff.Report) error {
	switch f.output.value {
	case outputJSON:
		return printJSON(w, report)
	case outputMarkdown:
		return report.WriteMarkdown(w)
	}
	return report.WriteText(w, wantsColour(isTerminal(w)))
}

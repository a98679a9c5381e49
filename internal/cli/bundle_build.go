package cli

import (
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleet/fleet/internal/builder/build"
	"github.com/fleet/fleet/internal/builder/checkout"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/text"
)

// fetchPrefix keeps the flags for remote charts apart from the registry's.
const fetchPrefix = "fetch-"

// checkoutFlags say how the bundles of a checkout are built.
type checkoutFlags struct {
	fetch  *fetchFlags
	render render.Options
}

func addCheckoutFlags(flags *pflag.FlagSet) *checkoutFlags {
	c := &checkoutFlags{fetch: addFetchFlags(flags, fetchPrefix)}
	c.render.AddFlags(flags)
	return c
}

// build builds the bundles under paths, and prints the warnings.
func (c *checkoutFlags) build(cmd *cobra.Command, name string, paths []string, limits bundle.Limits) (*checkout.Built, error) {
	fetcher, err := c.fetch.fetcher(limits)
	if err != nil {
		return nil, err
	}
	c.render.Limits = limits
	renderer := render.New(c.render)
	defer renderer.Close()
	built, err := checkout.Build(cmd.Context(), name, paths, build.Options{Renderer: renderer, Fetcher: fetcher, Limits: limits})
	if err != nil {
		return nil, err
	}
	for _, finding := range built.Findings {
		printProgress(cmd, "%s: %v", finding.Severity, finding)
	}
	return built, nil
}

func newBundleBuildCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "build [PATH...]",
		Short: "Print the digests of the bundles under the paths, and publish nothing",
		Example: `  fleet bundle build apps
  fleet bundle build -o json | jq -r .set`,
	}
	flags, output := addCheckoutFlags(cmd.Flags()), addOutputFlag(cmd.Flags())
	var limits bundle.Limits
	limits.AddFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		built, err := flags.build(cmd, "bundle", paths, limits) // No digest depends on the source's name.
		if err != nil {
			return err
		}
		digests, err := built.Digests()
		if err != nil {
			return err
		}
		if output.isJSON() {
			return printJSON(cmd.OutOrStdout(), digests)
		}
		rows := [][]string{{"KIND", "PATH", "DIGEST"}, {"set", "-", string(digests.Set)}}
		for _, b := range digests.Bundles {
			rows = append(rows, []string{"bundle", b.Path, string(b.Digest)})
		}
		_, err = io.WriteString(cmd.OutOrStdout(), text.Table(rows))
		return err
	}
	return cmd
}

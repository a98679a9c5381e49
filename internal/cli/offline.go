package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/render"
)

// offlineFlags stand in for a cluster in a render that has none.
type offlineFlags struct {
	valuesFiles []string
	kubeVersion string
	render      render.Options
}

func addOfflineFlags(flags *pflag.FlagSet) *offlineFlags {
	f := &offlineFlags{}
	f.addClusterFlags(flags)
	f.render.Limits.AddFlags(flags)
	return f
}

// addClusterFlags adds all but the limits, which a command may have already.
func (f *offlineFlags) addClusterFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.valuesFiles, "values-from", nil, "values `file` that stands in for the cluster's helm.valuesFrom")
	flags.StringVar(&f.kubeVersion, "kube-version", render.DefaultKubeVersion, "Kubernetes `version` that charts see")
	f.render.AddFlags(flags)
}

// renderOnce renders, and prints the warnings.
func (f *offlineFlags) renderOnce(cmd *cobra.Command, request render.Request) (*render.Result, error) {
	var err error
	if request.ExtraValues, err = f.valuesFrom(cmd, request.Resolved); err != nil {
		return nil, err
	}
	if request.Capabilities, err = render.OfflineCapabilities(f.kubeVersion); err != nil {
		return nil, fmt.Errorf("--kube-version: %w", err)
	}
	renderer := render.New(f.render)
	defer renderer.Close()
	result, err := renderer.Render(cmd.Context(), request)
	if err != nil {
		return nil, err
	}
	return result, commentOnFindings(cmd, result.Warnings)
}

func (f *offlineFlags) valuesFrom(cmd *cobra.Command, resolved *bundle.Resolved) ([]map[string]any, error) {
	if len(resolved.Helm.ValuesFrom) > 0 && len(f.valuesFiles) == 0 {
		printComment(cmd, "note: helm.valuesFrom is read on the cluster, and is left out here; --values-from FILE stands in for it")
	}
	return f.readValues(cmd)
}

func (f *offlineFlags) readValues(cmd *cobra.Command) ([]map[string]any, error) {
	var layers []map[string]any
	for _, file := range f.valuesFiles {
		input, err := readInput(cmd, file, f.render.Limits)
		if err != nil {
			return nil, err
		}
		values, err := bundle.ParseValues(input.Data, input.Limits)
		if err != nil {
			return nil, bundle.AsFinding(err, input.Name)
		}
		layers = append(layers, values)
	}
	return layers, nil
}

package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/report/preview"
	"github.com/fleet/fleet/internal/text"
)

// readInput reads a file of objects, or standard input for "-".
func readInput(cmd *cobra.Command, file string, limits bundle.Limits) (preview.Input, error) {
	input, source := preview.Input{Name: "standard input", Limits: limits}, cmd.InOrStdin()
	if file != "-" {
		opened, err := os.Open(file)
		if err != nil {
			return input, err
		}
		defer opened.Close()
		input.Name, source = file, opened
	}
	err := input.Fill(source)
	return input, err
}

// printComment writes a line that is no result to standard error, as a YAML comment.
func printComment(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintf(cmd.ErrOrStderr(), "# %s\n", text.Line(fmt.Sprintf(format, args...), 4096))
}

// commentOnFindings prints the warnings and notes, and returns the errors.
func commentOnFindings(cmd *cobra.Command, findings []bundle.Finding) error {
	var errs []error
	for _, finding := range findings {
		if finding.Severity == bundle.SeverityError {
			errs = append(errs, finding)
		} else {
			printComment(cmd, "%s: %v", finding.Severity, finding)
		}
	}
	return errors.Join(errs...)
}

// loadInline reads the content of a Bundle object.
func loadInline(cmd *cobra.Command, object *v1alpha1.Bundle, options bundle.ReadOptions) (*bundle.Bundle, error) {
	content, findings, err := bundle.FromSpec(cmd.Context(), &object.Spec, options)
	if err = errors.Join(commentOnFindings(cmd, findings), err); err != nil {
		return nil, fmt.Errorf("bundle %s: %w", object.Name, err)
	}
	return content, nil
}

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

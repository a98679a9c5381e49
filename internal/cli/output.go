package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/text"
)

const (
	outputText = "text"
	outputJSON = "json"
)

// outputFlag is the -o flag. Its value is one of a fixed list, the first of which is the default.
type outputFlag struct {
	value   string
	choices []string
}

// addOutputFlag declares -o with the choices text, json and any others.
func addOutputFlag(flags *pflag.FlagSet, others ...string) *outputFlag {
	output := &outputFlag{value: outputText, choices: append([]string{outputText, outputJSON}, others...)}
	flags.VarP(output, "output", "o", "output format: "+strings.Join(output.choices, ", "))
	return output
}

func (o *outputFlag) String() string { return o.value }
func (o *outputFlag) Type() string   { return "format" }

func (o *outputFlag) Set(value string) error {
	if !slices.Contains(o.choices, value) {
		return fmt.Errorf("use one of %s", strings.Join(o.choices, ", "))
	}
	o.value = value
	return nil
}

func (o *outputFlag) isJSON() bool { return o.value == outputJSON }

func printJSON[T any](w io.Writer, value T) error {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	// JSON lets some control characters stand, and reads these escapes of them as the same text.
	_, err := io.WriteString(w, text.Printable(encoded.String()))
	return err
}

// printResult writes a result as JSON or as its own text.
func printResult(cmd *cobra.Command, output *outputFlag, result interface{ WriteText(io.Writer) error }) error {
	if output.isJSON() {
		return printJSON(cmd.OutOrStdout(), result)
	}
	return result.WriteText(cmd.OutOrStdout())
}

// printProgress writes one line to standard error.
func printProgress(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), text.Line(fmt.Sprintf(format, args...), 4096))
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

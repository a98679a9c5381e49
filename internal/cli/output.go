package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"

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

package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/yamldoc"
	"github.com/fleet/fleet/internal/report/preview"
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

// loadInline reads the content of a Bundle object.
func loadInline(cmd *cobra.Command, object *v1alpha1.Bundle, options bundle.ReadOptions) (*bundle.Bundle, error) {
	content, findings, err := bundle.FromSpec(cmd.Context(), &object.Spec, options)
	if err = errors.Join(commentOnFindings(cmd, findings), err); err != nil {
		return nil, fmt.Errorf("bundle %s: %w", object.Name, err)
	}
	return content, nil
}

// readFlagFile returns nothing for a flag that was not given.
func readFlagFile(flag, path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	return data, nil
}

// readTextFile is readFlagFile for text, however it was saved. An empty file is a mistake, not a flag left out.
func readTextFile(flag, path string) ([]byte, error) {
	data, err := readFlagFile(flag, path)
	if err != nil || path == "" {
		return nil, err
	}
	if data, err = yamldoc.UTF8(data); err != nil {
		return nil, fmt.Errorf("--%s: %s is not text: %w", flag, path, err)
	}
	if len(data) == 0 {
		return nil, fmt.Errorf("--%s: %s is empty", flag, path)
	}
	return data, nil
}

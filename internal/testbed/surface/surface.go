// Package surface reads all that a user can write: the programs' commands and flags, the fields of the CRDs, the charts'
// values, the Go names that other modules can import, and the servers' routes. The references are written from it, and a
// test keeps any of it from disappearing. It asks the built programs for their help, and so links none of them.
package surface

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// PromisesFile, below the checkout, has a line for each name that [Surface.Names] has ever given.
const PromisesFile = "internal/testbed/surface/promises.txt"

// Surface is what one checkout offers.
type Surface struct {
	// CLI and Servers hold each command after its parent.
	CLI, Servers []Command
	Kinds        []Root
	Charts       []Root
	// Exports are Go names, and Routes are those of the probes and the metrics. Webhooks have none: any path will do.
	Exports, Routes []string
}

// Read takes the checkout, and a directory with the programs that were built from it.
func Read(ctx context.Context, checkout, programs string) (s Surface, err error) {
	if s.CLI, err = readCommands(ctx, programs, "fleet"); err != nil {
		return s, err
	}
	for _, server := range []string{"fleet-controller", "fleet-builder", "fleet-agent"} {
		commands, err := readCommands(ctx, programs, server)
		if err != nil {
			return s, err
		}
		s.Servers = append(s.Servers, commands...)
	}
	if s.Kinds, err = readKinds(checkout); err != nil {
		return s, err
	}
	if s.Exports, err = readExports(checkout, "api/v1alpha1", "charts"); err != nil {
		return s, err
	}
	if s.Routes, err = readRoutes(checkout, "internal/daemon"); err != nil {
		return s, err
	}
	s.Charts, err = readCharts(checkout)
	return s, err
}

// Names lists every command, flag, field, value, Go name and route, sorted.
func (s Surface) Names() (names []string) {
	for _, command := range slices.Concat(s.CLI, s.Servers) {
		names = append(names, command.Path)
		for _, flag := range command.Flags {
			if names = append(names, command.Path+" --"+flag.Name); flag.Shorthand != "" {
				names = append(names, command.Path+" -"+flag.Shorthand)
			}
		}
	}
	for prefix, roots := range map[string][]Root{"kind ": s.Kinds, "chart ": s.Charts} {
		for _, root := range roots {
			root.Walk(func(path string, field *Schema) bool {
				if !field.Deprecated {
					names = append(names, prefix+root.Name+" "+path)
				}
				return true
			})
		}
	}
	for prefix, list := range map[string][]string{"go ": s.Exports, "route ": s.Routes} {
		for _, name := range list {
			names = append(names, prefix+name)
		}
	}
	slices.Sort(names)
	return names
}

// Broken returns the promises that the checkout does not keep.
func (s Surface) Broken(promises []string) []string {
	names := s.Names()
	return slices.DeleteFunc(slices.Clone(promises), func(promise string) bool {
		_, kept := slices.BinarySearch(names, promise)
		return kept
	})
}

// Promises returns the lines of [PromisesFile], or none if there is no such file.
func Promises(checkout string) ([]string, error) {
	data, err := os.ReadFile(filepath.Join(checkout, PromisesFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' }), err
}
